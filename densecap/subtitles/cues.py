"""WebVTT and SubRip. A sentence is one line of plain text in both, whatever it contains."""

import html
import re
from collections.abc import Iterator, Sequence

from densecap.events import Event

# SubRip has no escapes. An invisible word joiner after the first character of whatever a player
# would take for a tag, an entity, an ASS code or a timing line keeps it on screen as text.
_SRT_MARKUP = re.compile(r"<(?=.*>|/?\w)|&(?=#?\w+;)|\{(?=\\|\w:)|\\(?=[Nnh{}])|-(?=->)")
WORD_JOINER = "\u2060"


def webvtt(events: Sequence[Event]) -> str:
    cues = (
        f"\n{timing}\n{html.escape(text, quote=False)}\n" for timing, text in _cues(events, ".")
    )
    return "WEBVTT\n" + "".join(cues)


def srt(events: Sequence[Event]) -> str:
    return "".join(
        f"{number}\n{timing}\n{_SRT_MARKUP.sub(lambda match: match[0] + WORD_JOINER, text)}\n\n"
        for number, (timing, text) in enumerate(_cues(events, ","), start=1)
    )


def one_line(text: str) -> str:
    """Without control characters or line breaks, since a blank line would end a cue."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


def _cues(events: Sequence[Event], decimal: str) -> Iterator[tuple[str, str]]:
    """The timing line and text of each event that has a sentence."""
    for event in events:
        if text := one_line(event.sentence):
            start = max(0, round(event.start * 1000))
            end = max(start + 1, round(event.end * 1000))  # a cue must end after it starts
            yield f"{_timestamp(start, decimal)} --> {_timestamp(end, decimal)}", text


def _timestamp(milliseconds: int, decimal: str) -> str:
    seconds, fraction = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal}{fraction:03}"
