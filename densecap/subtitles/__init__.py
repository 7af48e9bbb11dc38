"""A video's events as JSON, subtitles or chapters, or as a page with the player and a timeline."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from densecap.annotations.predictions import record
from densecap.errors import InputError
from densecap.events import Event
from densecap.subtitles.chapters import ffmetadata, youtube
from densecap.subtitles.cues import srt, webvtt
from densecap.subtitles.page import page

# Each format, and the ending of its files.
FORMATS = {name: name for name in ("json", "vtt", "srt", "html", "ffmetadata")} | {"youtube": "txt"}


def render(format: str, events: Sequence[Event], video: Path, output: Path | None = None) -> str:
    """The text of a file in one of `FORMATS`, with the events in order of time.

    A page finds its video relative to `output`, or to the current folder if there is none.
    """
    ordered = sorted(events, key=lambda event: (event.start, event.end))
    match format:
        case "json":
            return json_results({video.stem: ordered})
        case "vtt":
            return webvtt(ordered)
        case "srt":
            return srt(ordered)
        case "youtube":
            return youtube(ordered)
        case "ffmetadata":
            return ffmetadata(ordered)
        case "html":
            return page(ordered, video, output.parent if output else Path())
    raise InputError(f"there is no format {format!r}: choose one of {', '.join(FORMATS)}")


def json_results(videos: Mapping[str, Sequence[Event]]) -> str:
    """The `results` of a submission file, which `evaluate` and `report` read."""
    results = {name: list(map(record, events)) for name, events in videos.items()}
    return json.dumps({"results": results}, indent=2, allow_nan=False) + "\n"
