"""Times that are frame numbers, in files that give each video's frame rate, as TACoS does."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from densecap.annotations import fields
from densecap.annotations.unit_guessing import last_end
from densecap.annotations.units import frames
from densecap.errors import InputError, some
from densecap.events import Annotations

log = logging.getLogger(__name__)


def frames_to_seconds(
    videos: Annotations, records: Mapping[str, Mapping[str, Any]], decimal_mark: str = "."
) -> Annotations:
    """Convert the videos whose `records` have an `fps`, if their times can only be frames.

    Seconds stand beside a rate as often, so it takes events that most videos are too short for.
    """
    rates = {name: _positive(record["fps"], decimal_mark) for name, record in records.items()}
    counts = {name: _positive(r.get("frames"), decimal_mark) for name, r in records.items()}
    # One small count for all the videos is how many frames were sampled from each.
    if len(counts) > 2 and len({*counts.values()}) == 1 and max(counts.values()) <= 128:
        counts = dict.fromkeys(counts, 0.0)
    lengths, votes = {}, []
    for name, rate in rates.items():
        duration, count = videos[name].duration, counts[name]
        lengths[name] = count / rate if rate and count and duration in (None, count) else duration
        if rate and (length := lengths[name]) and videos[name].events:
            votes.append(1.25 * length + 1 < last_end(videos[name].events) <= 1.25 * length * rate)
    if 2 * sum(votes) <= len(votes):
        return videos
    if unknown := [name for name, video in videos.items() if video.events and not rates.get(name)]:
        raise InputError(f"its times are frame numbers, but {some(unknown)} has no 'fps': add it")
    log.info("The times are frame numbers, and are read at each video's 'fps'.")
    return videos | {
        name: replace(
            videos[name],
            duration=lengths[name],
            events=tuple(frames(rate).convert(videos[name].events, None)),
        )
        for name, rate in rates.items()
        if rate
    }


def numbered_span(record: Mapping[str, Any], decimal_mark: str = ".") -> tuple[float, float]:
    """The seconds of an event that has `start_frame` and `end_frame`."""
    if not (rate := _positive(record.get("fps"), decimal_mark)):
        raise InputError("its times are frame numbers: give the video's 'fps' beside them")
    start, end = (fields.number(record[key], key, decimal_mark) for key in fields.FRAME_SPAN)
    return round(start / rate, 9), round(end / rate, 9)


def _positive(value: Any, decimal_mark: str) -> float:
    """A number, or a ratio such as 30000/1001; 0 for anything else."""
    parts = value.split("/", 1) if isinstance(value, str) else [value]
    try:
        first, *below = (fields.number(part, "number", decimal_mark) for part in parts)
        result = first / math.prod(below)
    except InputError, ZeroDivisionError:
        return 0.0
    return result if 1e-6 < result < 1e12 else 0.0
