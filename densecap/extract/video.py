"""The frames that are on screen at given times, with as little decoding as the codec allows."""

import os
from array import array
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video import VideoFrame, VideoStream

from densecap.errors import InputError, located
from densecap.extract.clock import Packets, shifts_to_join
from densecap.extract.containers import damaged, opened
from densecap.extract.stills import how_to_join, is_image
from densecap.files import PathLike

# These state their length, and give every packet the time at which its frame is shown.
_INDEXED_FORMATS = {"mov", "matroska"}
_LENGTH_TOLERANCE = 1.0


class VideoFile:
    """A video's timeline, read from its packets without decoding them.

    Times are seconds on a player's clock. They come from timestamps, never from a frame's number,
    so a variable frame rate makes no difference. Recordings that were joined follow one another.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with self._open() as (container, stream):
            assert stream.time_base
            self._tick = float(stream.time_base)
            self._origin = (container.start_time or 0) / av.time_base
            self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
            self._scan(container, stream)

    def frames(self, times: np.ndarray, threads: int = 1) -> Generator[VideoFrame]:
        """Yield the frame on screen at each of the ascending `times`; it may be the same twice."""
        ticks = (times + self._origin) / self._tick + 1e-3
        done = 0
        if self._indexed:
            for frame in self._decode_needed(ticks, threads):
                done += 1
                yield frame
        if done < len(ticks):  # also where a keyframe proved not to be a place to start from
            yield from self._decode_all(ticks[done:], threads)

    @contextmanager
    def _open(self, threads: int = 1) -> Iterator[tuple[InputContainer, VideoStream]]:
        with opened(self.path) as container:
            videos = container.streams.video
            stream = next(
                (s for s in videos if Disposition.attached_pic not in s.disposition), None
            )
            if stream is None or stream.codec_context is None:
                raise InputError(f"{self.path}: it has no picture that FFmpeg can decode")
            decoder = stream.codec_context
            decoder.thread_type, decoder.thread_count = "AUTO", threads
            yield container, stream

    def _scan(self, container: InputContainer, stream: VideoStream) -> None:
        """Note each packet's timestamp and kind, in decoding order, and find the duration."""
        kind = container.format.name.split(",")[0]
        usual_length = 1 / float(stream.guessed_rate or 25) / self._tick
        stamps, lengths, keys, shown = array("d"), array("d"), array("b"), array("b")
        decoded, torn, sound = array("d"), array("b"), array("d")
        self._stamped = kind != "avi"  # AVI has a clock, but stores frames in decoding order
        file_end, bytes_read = 0.0, 0
        kinds = {each.index: each.type for each in container.streams}
        for packet in container.demux():
            content = kinds.get(packet.stream_index)
            if packet.pts is not None and packet.time_base:
                stop = packet.pts + (packet.duration or 0)
                file_end = max(file_end, stop * float(packet.time_base))
                if content == "audio":
                    sound.append(stop * float(packet.time_base))
            if packet.size and (packet.stream_index == stream.index or content != "video"):
                bytes_read = max(bytes_read, (packet.pos or bytes_read) + packet.size)
            if packet.stream_index != stream.index or not packet.size:
                continue
            self._stamped &= packet.pts is not None
            stamp = packet.dts if kind == "avi" else packet.pts
            stamps.append(np.nan if stamp is None else stamp)
            lengths.append(packet.duration or usual_length)
            keys.append(packet.is_keyframe)
            shown.append(not packet.is_discard)  # what a trim has hidden is still in the file
            decoded.append(np.nan if packet.dts is None else packet.dts)
            torn.append(packet.is_corrupt)
        if not any(shown):
            raise damaged(self.path, "it has no frames")
        if len(stamps) == 1 and (kind.endswith(("image2", "_pipe", "gif")) or is_image(self.path)):
            raise InputError(f"{self.path} is a still image, not a video: {how_to_join(self.path)}")
        joinable = bool(container.format.flags & Flags.ts_discont.value)
        if joinable or kind == "flv":
            self._check_tail(bytes_read)
        self._stamps, self._keys = np.array(stamps), np.array(keys, bool)
        self._shown = np.flatnonzero(shown)
        if np.isnan(self._stamps).any():
            self._stamps = self._origin / self._tick + usual_length * np.arange(len(stamps))
        self._shifts = np.zeros(len(stamps))
        shown_at, decoded_at = (
            np.array(each)[self._shown] * self._tick for each in (self._stamps, decoded)
        )
        key_flags, torn_flags = (np.array(each, bool)[self._shown] for each in (keys, torn))
        packets = Packets(shown_at, decoded_at, key_flags, torn_flags, np.array(sound))
        with located(self.path):
            shifts = shifts_to_join(packets, joinable)
        self._shifts[self._shown] = (shifts / self._tick).round()
        self._stamps += self._shifts
        self._shown = self._shown[np.argsort(self._stamps[self._shown], kind="stable")]
        self._indexed = self._stamped and kind in _INDEXED_FORMATS

        last = self._shown[-1]
        end = float(self._stamps[last] + lengths[last]) * self._tick
        self.duration = end - self._origin
        if not self.duration > 0:
            raise damaged(self.path, "its timestamps run backwards")
        if self._indexed:
            if stream.duration:
                self._check_end(end, ((stream.start_time or 0) + stream.duration) * self._tick)
            else:
                self._check_end(max(end, file_end), (container.duration or 0) / av.time_base)

    def _check_tail(self, bytes_read: int) -> None:
        """A second recording with streams of its own is passed over by the first one's reader."""
        with self.path.open("rb") as file:
            unread = file.seek(0, os.SEEK_END) - bytes_read
            file.seek(bytes_read + unread // 4)
            is_padding = len(set(file.read(1 << 16))) < 64
        if unread > max(2048, bytes_read / 10) and not is_padding:
            raise InputError(
                f"{self.path}: the file goes on after its picture ends, as when different "
                "recordings are joined: give the parts separately, or keep the first with "
                "`ffmpeg -i IN -c copy OUT.mp4`"
            )

    def _check_end(self, reached: float, stated: float) -> None:
        if reached < stated - _LENGTH_TOLERANCE:
            raise damaged(self.path, f"it stops at {reached:.1f} s of {stated:.1f} s")

    def _decode_needed(self, ticks: np.ndarray, threads: int) -> Iterator[VideoFrame]:
        """Yield the frames for `ticks`, but stop at the first that does not come out.

        A frame needs only the packets between its keyframe and itself, and of those only the ones
        that other frames refer to.
        """
        places = np.searchsorted(self._stamps[self._shown], ticks, side="right") - 1
        targets = self._shown[places.clip(min=0)]
        wanted, needed = np.zeros((2, len(self._stamps)), bool)
        wanted[targets] = True
        starts = np.union1d([0], np.flatnonzero(self._keys))
        for target in np.unique(targets):
            key = np.searchsorted(starts, target, side="right") - 1
            # In an open group, a frame shown before its keyframe leans on the previous group too.
            if key and self._stamps[starts[key]] > self._stamps[target]:
                key -= 1
            needed[starts[key] : target + 1] = True

        expected = self._stamps[targets].tolist()[::-1]
        with self._open(threads) as (container, stream), suppress(av.InvalidDataError):
            for frame in _decode_marked(container, stream, needed, wanted):
                while expected and frame.pts == expected[-1]:
                    expected.pop()
                    yield frame
                if not expected or frame.pts is None or frame.pts > expected[-1]:
                    return

    def _decode_all(self, ticks: np.ndarray, threads: int) -> Iterator[VideoFrame]:
        waiting = ticks.tolist()[::-1]
        clock = iter(self._stamps[self._shown].tolist())
        previous, stamp = None, 0.0
        with self._open(threads) as (container, stream):
            for frame in _decode_from_first_picture(container, stream, self._shifts):
                stamp = frame.pts if self._stamped and frame.pts is not None else next(clock, stamp)
                while waiting and waiting[-1] < stamp:
                    waiting.pop()
                    yield previous or frame
                if not waiting:
                    return
                previous = frame
        if previous is None:
            raise damaged(self.path, "no frame can be decoded")
        self._check_end(stamp * self._tick, self._stamps.max() * self._tick)
        yield from [previous] * len(waiting)


def _decode_marked(
    container: InputContainer, stream: VideoStream, needed: np.ndarray, wanted: np.ndarray
) -> Iterator[VideoFrame]:
    """Decode the `needed` packets, leaving out those not `wanted` that nothing refers to."""
    decoder = stream.codec_context
    packets = (packet for packet in container.demux(stream) if packet.size)
    for index, packet in zip(range(len(needed)), packets, strict=False):
        if not needed[index]:
            continue
        if decoder.name in ("h264", "hevc"):
            decoder.skip_frame = "DEFAULT" if wanted[index] else "NONREF"
        yield from decoder.decode(packet)
        if index + 1 == len(needed) or not needed[index + 1]:  # start afresh, as after a seek
            yield from decoder.decode(None)
            decoder.flush_buffers()


def _decode_from_first_picture(
    container: InputContainer, stream: VideoStream, shifts: np.ndarray
) -> Iterator[VideoFrame]:
    """Decode every frame. A recording may begin with packets that lean on a keyframe it missed."""
    begun, later = False, map(int, shifts)
    for packet in container.demux(stream):
        if packet.size and (shift := next(later, 0)) and packet.pts is not None:
            packet.pts += shift
        begun |= packet.is_keyframe
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            if begun:
                raise
