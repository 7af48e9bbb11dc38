"""Videos and audio files in which espeak-ng says given lines at given times."""

import shutil
import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from densecap.extract.audio import RATE, AudioFile

WHISPER = "openai/whisper-tiny"
needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is missing")


def say(text, voice="en-us"):
    """The text as float32 samples at 16 kHz."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "said.wav"
        command = ["espeak-ng", "-v", voice, "-s", "140", "-w", str(path), "--stdin"]
        subprocess.run(command, input=text.encode(), check=True)
        return np.concatenate(list(AudioFile(path).blocks(RATE)))


def soundtrack(lines, seconds, voice="en-us"):
    """`lines` maps a start in seconds to what is said from then. A word takes about 0.4 s."""
    samples = np.zeros(round(seconds * RATE), np.float32)
    for start, text in lines.items():
        said = say(text, voice)
        samples[round(start * RATE) :][: len(said)] += said
    return samples


def write_spoken_video(path, lines, seconds, frames=None):
    """Write `soundtrack(lines, seconds)` under pictures, and return the path.

    `frames` are uint8 of shape (n, height, width, 3), spread over the video; grey by default.
    """
    if frames is None:
        frames = np.full((round(seconds), 64, 64, 3), 128, np.uint8)
    return write_sound(path, soundtrack(lines, seconds), frames)


def write_sound(path, samples, frames=None, *, codec="aac", starts=None):
    """`starts` are the times at which each second of `samples` plays, for a track with holes."""
    with av.open(str(path), "w") as container:
        sound = container.add_stream(codec, rate=RATE, layout="mono")
        sound.codec_context.bit_rate = 48_000  # at its default, AAC may never finish 16 kHz mono
        if frames is not None:
            seconds = len(samples) / RATE if starts is None else starts[-1] + 1
            rate = Fraction(len(frames) / seconds).limit_denominator(1001)
            pictures = container.add_stream("libx264", rate=rate, options={"preset": "veryfast"})
            pictures.codec_context.height, pictures.codec_context.width = frames.shape[1:3]
            for pixels in frames:
                container.mux(pictures.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            container.mux(pictures.encode())
        for index, first in enumerate(range(0, len(samples), RATE)):
            second = samples[None, first : first + RATE].astype(np.float32)
            frame = av.AudioFrame.from_ndarray(second, format="flt", layout="mono")
            frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
            frame.pts = first if starts is None else round(starts[index] * RATE)
            container.mux(sound.encode(frame))
        container.mux(sound.encode())
    return path
