"""Times as a language model writes them, and what its words say of their unit."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# Seconds; a number that may be anything; one of a `from 00 to 14`; a frame's; or `<time=14>`.
type Kind = Literal["seconds", "bare", "from", "frame", "token"]

_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:[.,]\d{1,3}(?!\d|:))?"
_UNITS = r"milliseconds?|ms|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s|秒"
_SECONDS = {"ms": 1e-3, "mil": 1e-3, "h": 3600, "m": 60, "s": 1, "秒": 1}
_AMOUNT = rf"{_NUMBER} {{0,2}}(?:{_UNITS})(?![a-z])"
TIME = rf"(?:frames? #?)?(?:{CLOCK}(?: ?(?:{_UNITS})\b)?|(?:{_AMOUNT} ?){{0,2}}{_AMOUNT}|{_NUMBER})"
_TO = r"[ *>]{0,3}(?:-{1,2}>?|[–—−~→到至]|to|and|until|through)[ *<]{0,3}"
RANGE = re.compile(
    rf"(?<![\w:]\d)(?<![a-z\d])(?P<from>(?:from|between) )?(?P<start>{TIME}){_TO}(?P<end>{TIME})"
    r"(?![\d:]\d|\d)",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    """An event in the answer's own numbers. Without an `end` it lasts until the next."""

    start: float
    end: float | None
    kind: Kind
    sentence: str


@dataclass
class Reading:
    mentions: list[Mention] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # text that has a time, and gave no event


def mention(start: str, end: str | None, sentence: str, after_from: bool = False) -> Mention | None:
    """None unless both are times. A unit on one serves the other: `2 - 3 minutes`."""
    texts = [each.strip(" *`<>[]()").lower() for each in (start, end) if each is not None]
    if not all(re.fullmatch(TIME, text) for text in texts):
        return None
    units = [unit for text in texts for unit in re.findall(rf"\d ?({_UNITS})$", text)]
    times = [_value(text, units[-1] if units else "s") for text in texts]
    kind: Kind = "from" if after_from else "bare"
    if units or any(":" in text for text in texts):
        kind = "seconds"
    elif any("frame" in text for text in texts):
        kind = "frame"
    return Mention(times[0], None if end is None else times[1], kind, sentence)


def ranged(match: re.Match[str], sentence: str) -> Mention | None:
    return mention(match["start"], match["end"], sentence, bool(match["from"]))


def _value(text: str, usual_unit: str) -> float:
    if clock := re.search(CLOCK, text):
        parts = reversed(clock[0].replace(",", ".").split(":"))
        return round(sum(float(part) * 60**place for place, part in enumerate(parts)), 6)
    total = 0.0
    for number, unit in re.findall(rf"({_NUMBER}) *({_UNITS})?", text):
        name = unit or usual_unit
        total += float(number) * next(n for key, n in _SECONDS.items() if name.startswith(key))
    return round(total, 6)
