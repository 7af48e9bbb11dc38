"""Inputs that a model reads as they are: the video files, and the lines that are said in them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from densecap.data.timeline import Clip
from densecap.events import Event
from densecap.models.vlm import SPOKEN_LINES, VIDEOS
from densecap.registry import register
from densecap.sources.source import RecordSource
from densecap.sources.speech import Transcribed

if TYPE_CHECKING:
    from densecap.extract.footage import Footage


@register("source", VIDEOS)
class Videos(RecordSource):
    """A folder of video files, each named after its id."""

    def read(self, path: str) -> Mapping[str, Path]:
        from densecap.extract.collection import find_videos

        return find_videos([path])

    def duration(self, record: Path) -> float:
        from densecap.extract.video import VideoFile

        return VideoFile(record).duration

    def part(self, record: Path, clip: Clip) -> Footage:
        from densecap.extract.footage import Footage

        return Footage(Path(record), clip.start, clip.duration)


@register("source", SPOKEN_LINES)
class SpokenLines(Transcribed, RecordSource):
    def part(self, record: list[Event], clip: Clip) -> list[Event]:
        """Timed from the clip's start."""
        inside = (line for line in record if line.end > clip.start and line.start < clip.end)
        return [replace(e, start=e.start - clip.start, end=e.end - clip.start) for e in inside]
