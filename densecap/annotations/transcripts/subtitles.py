"""WebVTT, SubRip and SBV, in which one line of speech may be spread over many cues."""

import html
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from reprlib import repr as brief

import webvtt
from webvtt.errors import WebVTTError

from densecap.annotations.fields import seconds
from densecap.annotations.transcripts.lines import Line, spoken, until_next_if_scrolling
from densecap.errors import InputError

_TAG = re.compile(r"<[^<>]*>")
# What a converter leaves of WebVTT's and SubStation's markup in SubRip, where it counts as text.
_LEFTOVER = re.compile(r"</?[cv](?:[. ][^<>]*)?>|<[\d:.]{9,}>|\{\\[^{}]*\}")
_HIGHLIGHT = re.compile(r"<([ubc])\b[^<>]*>.*?</\1>", re.DOTALL)
_SPEAKER = re.compile(r"^(?:-\s|-(?=[^\W\d]|\[)|>>+)")
_INSTANT = 0.05


@dataclass(frozen=True)
class _Cue:
    start: float
    end: float
    rows: list[str]  # without markup, and without blank ones
    highlight: tuple[int, int] | None  # where in the text a marked word starts and ends

    @property
    def text(self) -> str:
        return " ".join(self.rows)

    def follows(self, other: _Cue) -> bool:
        return self.start - other.end <= _INSTANT


def subtitle_lines(text: str, kind: str) -> list[Line]:
    """`kind` is vtt, srt or sbv."""
    try:
        parsed = webvtt.from_string(text.lstrip() if kind == "vtt" else text, format=kind)
    except WebVTTError as error:
        raise InputError(f"it is not valid {kind.upper()} ({error}): correct it") from None
    for issue in parsed.parse_issues:
        if not issue.lines[0].startswith(("STYLE", "REGION")):  # these hold no speech
            raise InputError(f"line {issue.line} starts no cue: correct {brief(issue.lines)}")
    cues = _join_growing(_join_highlighted([_cue(caption, kind) for caption in parsed.captions]))
    if _is_rolling(cues):
        cues = _unroll(cues)
    lines = [(cue.start, cue.end, _said(cue.rows)) for cue in cues if cue.rows]
    return until_next_if_scrolling(lines)


def _cue(caption: webvtt.Caption, kind: str) -> _Cue:
    def plain(marked: str) -> str:
        text = html.unescape(_TAG.sub("", marked))
        return text if kind == "vtt" else html.unescape(_LEFTOVER.sub("", text))

    marked = "\n".join(caption.lines)
    rows = [" ".join(row.split()) for row in plain(marked).split("\n") if row.strip()]
    highlight = None
    if match := _HIGHLIGHT.search(marked):
        before, through = (" ".join(plain(marked[:place]).split()) for place in match.span())
        highlight = len(before), len(through)
    return _Cue(seconds(caption.start, "start"), seconds(caption.end, "end"), rows, highlight)


def _said(rows: list[str]) -> str:
    """A cue of labels alone stays as it is, because its start may end the line before."""
    return " ".join(spoken(_SPEAKER.sub("", row)) for row in rows).strip() or "[silence]"


def _join_highlighted(cues: list[_Cue]) -> list[_Cue]:
    """Join the cues that show one line while a mark moves along its words."""
    joined: list[_Cue] = []
    for cue in cues:
        if joined and cue.rows == (last := joined[-1]).rows and _moves_on(last, cue):
            joined[-1] = replace(last, end=cue.end, highlight=cue.highlight or last.highlight)
        else:
            joined.append(cue)
    return joined


def _moves_on(last: _Cue, cue: _Cue) -> bool:
    if not last.highlight:  # the line may show before its first word is said
        return cue.highlight is not None and cue.follows(last)
    if not cue.highlight:  # a pause between two words
        return bool(re.search(r"\w", last.text[last.highlight[1] :]))
    return cue.highlight[1] > last.highlight[1]


def _join_growing(cues: list[_Cue]) -> list[_Cue]:
    """In a file whose lines appear word by word, join the cues of each line."""
    grows = [b.follows(a) and b.text.startswith(f"{a.text} ") for a, b in pairwise(cues)]
    if sum(grows) < max(3, len(cues) / 2) or not any(map(all, pairwise(grows))):
        return cues
    joined = cues[:1]
    for cue, grown in zip(cues[1:], grows, strict=True):
        joined.append(replace(cue, start=joined.pop().start) if grown else cue)
    return joined


def _is_rolling(cues: list[_Cue]) -> bool:
    """Whether rows move up the screen, as in YouTube's automatic captions and on live TV."""
    pairs = [(a, b) for a, b in pairwise(cues) if b.rows]
    if any(_is_instant(b) and a.text.endswith(b.text) for a, b in pairs):
        return True
    carried = [_carried(a, b) > 0 for a, b in pairs if len(b.rows) > 1]
    return sum(carried) >= max(2, len(carried) / 2)


def _is_instant(cue: _Cue) -> bool:
    return cue.end - cue.start < _INSTANT


def _carried(last: _Cue, cue: _Cue) -> int:
    """How many rows at the top of a cue, short of all, were at the bottom of the last one."""
    counts = range(min(len(last.rows), len(cue.rows) - 1), 0, -1)
    return next((count for count in counts if cue.rows[:count] == last.rows[-count:]), 0)


def _unroll(cues: list[_Cue]) -> list[_Cue]:
    """Leave each cue only its new rows. A line that is said again is on the screen twice."""
    fresh = cues[:1]
    for last, cue in pairwise(cues):
        if _is_instant(cue) and last.text.endswith(cue.text):
            rows = []
        elif carried := _carried(last, cue):
            rows = cue.rows[carried:]
        elif cue.follows(last) and cue.rows == last.rows[-len(cue.rows) :]:
            rows = []
        elif _is_instant(last) and len(cue.rows) == 1:  # a converter may have joined the rows
            rows = [cue.text.removeprefix(f"{last.text} ")]
        else:
            rows = cue.rows
        fresh.append(replace(cue, rows=rows))
    return fresh
