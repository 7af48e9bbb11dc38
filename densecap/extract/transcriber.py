"""What is said in a video or audio file, and when."""

import logging
import zlib
from collections.abc import Iterator
from itertools import batched

import torch

from densecap.annotations.transcripts.lines import spoken
from densecap.events import Event
from densecap.extract.audio import AudioFile
from densecap.extract.voice import BLOCK, Sound, VoiceDetector, windows
from densecap.extract.whisper import Heard, Whisper
from densecap.files import PathLike
from densecap.hardware import choose_device, describe_device, reuse_freed_memory
from densecap.progress import progress

log = logging.getLogger(__name__)

CPU_MODEL, GPU_MODEL = "openai/whisper-small", "openai/whisper-large-v3-turbo"
_CACHE_BYTES = 1 << 30  # for the keys and values of a batch
_MOST_WINDOWS = 16
_SHORTEST = 4.0  # seconds of a window that is not worth cutting again


class Transcriber:
    """Whisper, given only the stretches in which someone speaks, several at a time.

    `model` is a name on the Hugging Face hub or a folder. `language` is a code or an English name;
    without it, the language is detected.
    """

    def __init__(
        self, model: str | None = None, device: str | None = None, language: str | None = None
    ) -> None:
        where = choose_device(device)
        self.name = model or (GPU_MODEL if where.type == "cuda" else CPU_MODEL)
        self.language = language
        self.whisper, self.detector = Whisper(self.name, where, language), VoiceDetector()
        self.revision = self.whisper.revision
        config = self.whisper.model.config
        cached = 2 * config.decoder_layers * config.max_source_positions * config.d_model
        fitting = _CACHE_BYTES // (cached * self.whisper.dtype.itemsize)
        self.batch_size = max(1, min(_MOST_WINDOWS, fitting))
        reuse_freed_memory()
        log.info(
            "Transcribing with %s on %s", self.name, describe_device(where, self.whisper.dtype)
        )

    def transcribe(self, path: PathLike) -> list[Event]:
        """The lines of speech by start. Silence, music and a file with no sound give none."""
        audio, lines = AudioFile(path), []
        with progress(None, "Transcribing", "s", audio.duration or 0) as bar:
            for reached, more in self.stream(audio):
                lines += more
                bar.update(max(0, min(reached, bar.total) - bar.n))
        return lines

    def stream(self, audio: AudioFile, after: float = 0) -> Iterator[tuple[float, list[Event]]]:
        """Yield the time reached and the new lines. `after` resumes from such a time."""
        votes = torch.zeros(len(self.whisper.languages))
        spoken_parts = windows(self.detector.listen(audio.blocks(BLOCK)))
        remaining = (window for window in spoken_parts if window.end > after)
        for batch in batched(remaining, self.batch_size, strict=False):
            lines, waiting = [], list(batch)
            while waiting:
                now, waiting = waiting[: self.batch_size], waiting[self.batch_size :]
                heard = self.whisper.hear([window.frames.ravel() for window in now], votes)
                for window, result in zip(now, heard, strict=True):
                    kept, again = _review(window, result)
                    lines += kept
                    waiting += again
            yield batch[-1].end, sorted(lines, key=lambda line: line.start)


def _review(window: Sound, heard: Heard) -> tuple[list[Event], list[Sound]]:
    """The lines to keep, and the parts of the window to hear again. Each part is shorter."""
    if heard.no_speech > 0.3 and window.speech_seconds(0.95) < 0.25:  # both models are in doubt
        return [], []
    text = " ".join(text for *_, text in heard.lines).encode()
    if not heard.finished or len(text) > 2.4 * len(zlib.compress(text)):
        # Whisper may be stuck in a loop, which a different cut breaks. Real repeats survive it.
        if window.end - window.start > _SHORTEST:
            halves = window.cut_at_pause(len(window) // 3, 2 * len(window) // 3)
            return [], [half.trimmed() for half in halves if half.speech_seconds()]
        if not heard.finished:
            return [], []
    lines = []
    for start, end, said in heard.lines:
        part = window.between(start, end)
        # Words at the very end may be timed past it. Elsewhere, words with no voice are invented.
        voiced = part.trimmed(margin=2) if part else window[-1:]
        if voiced and (said := spoken(said)):
            lines.append(Event(round(voiced.start, 2), round(voiced.end, 2), said))
    # Whisper sometimes stops early.
    stopped = heard.lines[-1][1] if heard.lines else 0
    rest = window.between(stopped, 30)
    return lines, [rest.trimmed()] if stopped > 0.5 and rest.speech_seconds(0.8) > 1 else []
