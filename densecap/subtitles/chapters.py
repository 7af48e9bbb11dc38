"""Events as chapters, which follow one another: YouTube's description lines, and FFmpeg's file."""

import logging
import re
from collections.abc import Sequence

from densecap.events import Event
from densecap.subtitles.cues import one_line

log = logging.getLogger(__name__)

_SHORTEST, _FEWEST = 10, 3  # YouTube's rules: seconds, and chapters


def youtube(events: Sequence[Event]) -> str:
    """The first chapter starts at 0:00. A description may hold no angle brackets."""
    chapters = _chapters(events, _SHORTEST)
    if len(chapters) < _FEWEST:
        log.warning(f"YouTube shows chapters only from {_FEWEST}, and there are {len(chapters)}.")
    lines = []
    for number, chapter in enumerate(chapters):
        minutes, seconds = divmod(int(chapter.start) if number else 0, 60)
        clock = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
        lines.append(
            f"{clock}:{seconds:02} {chapter.sentence.translate(str.maketrans('<>', '‹›'))}\n"
        )
    return "".join(lines)


def ffmetadata(events: Sequence[Event]) -> str:
    """For `ffmpeg -i VIDEO -i THIS -map_chapters 1 -codec copy OUT`."""
    sections = (
        f"\n[CHAPTER]\nTIMEBASE=1/1000\nSTART={round(chapter.start * 1000)}\n"
        f"END={round(chapter.end * 1000)}\ntitle={_escaped(chapter.sentence)}\n"
        for chapter in _chapters(events, 0.001)
    )
    return ";FFMETADATA1\n" + "".join(sections)


def _escaped(title: str) -> str:
    # FFmpeg takes even an escaped backslash at a line's end to continue the line.
    return re.sub(r"[=;#\\]", r"\\\g<0>", title) + " " * title.endswith("\\")


def _chapters(events: Sequence[Event], shortest: float) -> list[Event]:
    """Each lasts until the next. Of two that start closer than `shortest`, the surer one stays."""
    kept: list[Event] = []
    for event in sorted(events, key=lambda event: (-(event.score or 0), event.start)):
        if one_line(event.sentence) and all(abs(event.start - e.start) >= shortest for e in kept):
            kept.append(event)
    kept.sort(key=lambda event: event.start)
    ends = [*(event.start for event in kept), max((event.end for event in events), default=0)][1:]
    return [
        Event(max(0, event.start), max(end, event.start + 0.001), one_line(event.sentence))
        for event, end in zip(kept, ends, strict=True)
    ]
