"""What every layout's lines go through: their times are checked, and only the speech is kept."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from reprlib import repr as brief
from statistics import median

from densecap.errors import InputError
from densecap.events import Event

Transcripts = dict[str, list[Event]]
type Line = tuple[float, float, str]

# [Music], [SPEAKER_00]: and the >> of a new speaker, but not a[0] or [1, 2].
_LABEL = re.compile(r"(?<!\S)(?:\[(?=[^\[\]]*[^\W\d]{2})[^\[\]]{2,80}\])+[:.,]?(?!\S)|^>>+|[♪♫]")
_ASIDE = re.compile(r"\([^()]*\)\.?|\*[^*]*\*")
_WORD = re.compile(r"\w")
_ALIGNER_SLIP = 1.0  # seconds by which an aligner may put an end before its start


class UnknownLayout(InputError):
    """A file that is no transcript of a kind that can be read."""

    def __init__(self, found: str) -> None:
        super().__init__(
            f"it is {found}, which cannot be read as a transcript: convert it to SRT or WebVTT, "
            'or to {"ID": [{"start": 1.2, "end": 4.0, "text": "..."}]} in seconds'
        )


def spoken(text: str) -> str:
    """The text without labels of sounds and speakers; empty if nothing is said."""
    if "[" in text or ">" in text or not text.isascii():
        text = _LABEL.sub(" ", text.strip())
    text = " ".join(text.split())
    return text if _WORD.search(text) and not _ASIDE.fullmatch(text) else ""


def speech(lines: Iterable[Line]) -> list[Event]:
    """The lines in which something is said, by start."""
    events = []
    for start, end, text in lines:
        if end < start - _ALIGNER_SLIP:
            raise InputError(f"{brief(text)} ends at {end:g} s, before its start at {start:g} s")
        if end >= 0 and (said := spoken(text)):
            events.append(Event(max(start, 0.0), max(start, end), said))
    _check_pace(events)
    return sorted(events, key=lambda event: event.start)


def until_next(lines: list[Line]) -> list[Line]:
    """For layouts whose lines stay on the screen: the speech ends when the next line starts."""
    starts = [*sorted(start for start, _, text in lines if text.strip()), float("inf")]
    return [(a, min(b, starts[bisect_right(starts, a)]), text) for a, b, text in lines]


def until_next_if_scrolling(lines: list[Line]) -> list[Line]:
    """For layouts that hold either kind of end. Two speakers overlap only now and then."""
    overlaps = sum(a[0] < b[0] < a[1] for a, b in pairwise(lines))
    return until_next(lines) if overlaps >= max(2, len(lines) / 2) else lines


def _check_pace(events: list[Event]) -> None:
    """Speech takes about 0.07 s a character. Times in another unit are far from that."""
    lengths = [event.end - event.start for event in events]
    seconds, characters = sum(lengths), sum(len(event.sentence) for event in events)
    # Whisper hears "you" in each 30 s of silence, and a short remark may be given a long span.
    slow = seconds > max(1200, 3 * characters) and median(lengths) > 60
    if slow or (characters > 200 and seconds < 0.003 * characters):
        guess = ", such as milliseconds" if slow else ""
        raise InputError(
            f"{characters:,} characters are said in {seconds:,.1f} s, so the times are in "
            f"another unit{guess}: write them in seconds"
        )
