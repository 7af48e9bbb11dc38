"""Timing a whole command, and a video to time it on."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np


@dataclass(frozen=True)
class Cost:
    """`megabytes` is the peak of the largest process."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s wall {self.cpu_seconds:7.2f} s CPU {self.megabytes:6.0f} MB"


def timed(*command: object, folder: Path | None = None) -> Cost:
    """Run a command, and stop the benchmark if it fails."""
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, stdout=output, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{errors.read()}\nfailed: {shlex.join(words)}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def densecap(*words: object) -> Cost:
    return timed(sys.executable, "-m", "densecap", *words)


def write_video(path: Path, seconds: int) -> Path:
    rng = np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=2, options={"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = 320, 240
        for _ in range(2 * seconds):
            pixels = rng.integers(256, size=(6, 8, 3), dtype=np.uint8).repeat(40, 0).repeat(40, 1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path
