"""Where someone speaks, and the stretches of sound that Whisper is given."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

from densecap.extract.audio import RATE

FRAME = 512  # samples
TICK = FRAME / RATE  # seconds
BLOCK = 1024 * FRAME
_LONGEST = 30 * RATE // FRAME  # Whisper hears 30 s
_CONTEXT = 64
_FAINT = 0.2
_MARGIN = 8  # frames kept on each side of speech, for soft consonants


class VoiceDetector(nn.Module):
    """Silero VAD. Its own code needs TorchScript or ONNX, and takes one frame a call."""

    def __init__(self) -> None:
        super().__init__()
        self.stft_conv = nn.Conv1d(1, 258, 256, stride=128, bias=False)
        self.conv1 = nn.Conv1d(129, 128, 3, padding=1)
        self.conv2 = nn.Conv1d(128, 64, 3, stride=2, padding=1)
        self.conv3 = nn.Conv1d(64, 64, 3, stride=2, padding=1)
        self.conv4 = nn.Conv1d(64, 128, 3, padding=1)
        self.lstm = nn.LSTM(128, 128)
        self.final_conv = nn.Conv1d(128, 1, 1)
        path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
        self.load_state_dict(
            {
                name.replace("_cell", "") + "_l0" * ("_cell" in name): weight
                for name, weight in load_file(str(path)).items()
            }
        )

    @torch.inference_mode()
    def listen(self, blocks: Iterable[np.ndarray]) -> Iterator[Sound]:
        """Rate each block. All but the last must be a whole number of frames."""
        state, before, first = None, torch.zeros(_CONTEXT), 0
        for block in blocks:
            samples = F.pad(torch.from_numpy(block), (0, -len(block) % FRAME))
            frames = torch.cat([before, samples]).unfold(0, _CONTEXT + FRAME, FRAME)
            x = self.stft_conv(F.pad(frames[:, None], (0, _CONTEXT), "reflect"))
            x = torch.hypot(*x.chunk(2, 1))
            for convolution in (self.conv1, self.conv2, self.conv3, self.conv4):
                x = convolution(x).relu()
            x, state = self.lstm(x[..., 0], state)
            voice = self.final_conv(x.relu()[..., None]).sigmoid().flatten()
            yield Sound(first, samples.view(-1, FRAME).numpy(), voice.numpy())
            before, first = samples[-_CONTEXT:], first + len(voice)


@dataclass(frozen=True)
class Sound:
    """Consecutive frames from number `first`, and the chance that each is speech."""

    first: int
    frames: np.ndarray  # (count, FRAME)
    voice: np.ndarray  # (count,)

    def __len__(self) -> int:
        return len(self.voice)

    def __getitem__(self, part: slice) -> Sound:
        return Sound(self.first + part.indices(len(self))[0], self.frames[part], self.voice[part])

    def __add__(self, following: Sound) -> Sound:
        frames = np.concatenate([self.frames, following.frames])
        return Sound(self.first, frames, np.concatenate([self.voice, following.voice]))

    @property
    def start(self) -> float:
        return self.first * TICK

    @property
    def end(self) -> float:
        return (self.first + len(self)) * TICK

    def speech_seconds(self, chance: float = 0.5) -> float:
        return float((self.voice > chance).sum()) * TICK

    def between(self, start: float, end: float) -> Sound:
        """The part between two times, which count from this sound's start."""
        return self[round(start / TICK) : round(end / TICK)]

    def trimmed(self, margin: int = _MARGIN) -> Sound:
        """From the first voice to the last; empty if there is none."""
        heard = np.flatnonzero(self.voice > _FAINT)
        return self[max(0, heard[0] - margin) : heard[-1] + 1 + margin] if len(heard) else self[:0]

    def cut_at_pause(self, earliest: int, latest: int) -> tuple[Sound, Sound]:
        """Cut between two frame counts where it is quietest, and as late as does no harm."""
        loudness = self.frames[: latest + _MARGIN].std(1)
        activity = self.voice[: len(loudness)] + 0.2 * loudness / (loudness.max() + 1e-9)
        smooth = np.convolve(activity, np.hanning(13) / 6, "same")[earliest:latest]
        cut = earliest + int(np.argmin(smooth + np.linspace(0.3, 0, len(smooth))))
        return self[:cut], self[cut:]


def windows(sounds: Iterable[Sound]) -> Iterator[Sound]:
    """Stretches of at most 30 s that hold all the speech, and start and end in pauses."""
    for window in _cut(sounds):
        if window.speech_seconds(0.8) > 0.1:  # music reaches this for a frame or two
            yield window.trimmed()


def _cut(sounds: Iterable[Sound]) -> Iterator[Sound]:
    held = None
    for sound in sounds:
        held = _from_first_voice(sound if held is None else held + sound)
        while len(held) > _LONGEST + _MARGIN:
            window, rest = held.cut_at_pause(_LONGEST // 2, _LONGEST)
            yield window
            held = _from_first_voice(rest)
    if held and len(held := held.trimmed()) > _LONGEST:
        yield from held.cut_at_pause(_LONGEST // 2, _LONGEST)
    elif held:
        yield held


def _from_first_voice(sound: Sound) -> Sound:
    voiced = sound.trimmed()
    return sound[voiced.first - sound.first :] if voiced else sound[-_MARGIN:]
