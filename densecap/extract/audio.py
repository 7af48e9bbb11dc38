"""A file's sound as 16 kHz mono, a block at a time, on the same clock as its pictures."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av import AudioFrame, AudioResampler, AudioStream
from av.container import InputContainer

from densecap.errors import InputError
from densecap.extract.containers import damaged, opened
from densecap.files import PathLike

RATE = 16_000
_GAP = 0.1  # seconds without samples that are a hole, and not the rounding of timestamps
_STATE_THEIR_LENGTH = {"mov", "matroska"}


class AudioFile:
    """The main sound track of a video or audio file. `duration` is None if it is not stated."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with opened(self.path) as container:
            self.has_sound = bool(container.streams.audio)
            self.duration = container.duration / av.time_base if container.duration else None

    def length(self) -> float:
        """In seconds. A file that does not state it, as a browser's recording may not, is read."""
        if self.duration:
            return self.duration
        with opened(self.path) as container:
            timed = (packet for packet in container.demux() if packet.pts is not None)
            ends = ((each.pts or 0) * float(each.time_base or 0) for each in timed)
            return max(ends, default=0) - (container.start_time or 0) / av.time_base

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        """Yield `size` samples at a time, and then the rest. Holes in the track are silence."""
        held: list[np.ndarray] = []
        count = 0
        for samples in self._samples() if self.has_sound else ():
            held.append(samples)
            count += len(samples)
            if count >= size:
                joined, whole = np.concatenate(held), count - count % size
                yield from joined[:whole].reshape(-1, size)
                held, count = [joined[whole:]], count - whole
        if count:
            yield np.concatenate(held)

    def _samples(self) -> Iterator[np.ndarray]:
        with opened(self.path) as container:
            origin = (container.start_time or 0) / av.time_base
            resampler, form, clock = None, None, 0.0
            for frame in self._frames(container):
                start = clock if frame.time is None else frame.time - origin
                hole = start - clock if clock + _GAP < start < (self.duration or clock + 60) else 0
                current = frame.format.name, frame.layout.name, frame.sample_rate
                if resampler is None or hole or current != form:  # a broadcast may change its form
                    yield from _resampled(resampler, None)
                    resampler, form = AudioResampler("flt", "mono", RATE, frame_size=RATE), current
                for left in range(round(hole * RATE), 0, -RATE):
                    yield np.zeros(min(left, RATE), np.float32)
                clock += hole + frame.samples / frame.sample_rate
                frame.pts = None
                yield from _resampled(resampler, frame)
            yield from _resampled(resampler, None)

    def _frames(self, container: InputContainer) -> Iterator[AudioFrame]:
        """A bad packet leaves a hole, as in a player. A file that is cut short is refused."""
        stream = container.streams.best("audio")
        if not isinstance(stream, AudioStream) or stream.codec_context is None:
            raise InputError(f"{self.path}: FFmpeg cannot decode its sound: convert it to AAC")
        reached, packets, decoded = 0.0, 0, 0
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                stop = packet.pts + (packet.duration or 0)
                reached = max(reached, stop * float(packet.time_base))
            if packet.stream is stream:
                packets += bool(packet.size)
                with suppress(av.InvalidDataError):
                    yield from stream.decode(packet)
                    decoded += bool(packet.size)
        if decoded < packets / 2:
            raise damaged(self.path, "most of its sound cannot be decoded")
        stated = self.duration or 0
        if container.format.name.split(",")[0] in _STATE_THEIR_LENGTH and reached < stated - 1:
            raise damaged(self.path, f"it stops at {reached:.1f} s of {stated:.1f} s")


def _resampled(resampler: AudioResampler | None, frame: AudioFrame | None) -> Iterator[np.ndarray]:
    for each in resampler.resample(frame) if resampler else ():
        yield np.nan_to_num(each.to_ndarray()[0], posinf=0, neginf=0)
