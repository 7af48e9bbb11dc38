"""The units that times are written in, and their conversion to seconds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from densecap.errors import InputError
from densecap.events import Event

UNITS = "s, ms, minutes, days, fraction, percent, frames:FPS or bins:N"


@dataclass(frozen=True)
class Unit:
    """`count` of these make a second or, if they are `relative`, the whole video.

    An `indexed` end is the number of the event's last part, which the event includes.
    """

    name: str
    meaning: str
    count: float
    relative: bool = False
    indexed: bool = False

    def length(self, duration: float) -> float:
        """The seconds in one of these, in a video of this duration."""
        return (duration if self.relative else 1) / self.count

    def convert(self, events: Iterable[Event], duration: float | None) -> list[Event]:
        if self.relative and duration is None:
            raise InputError(
                f"{self.meaning} need the video's duration: add 'duration' to the annotations"
            )
        length = self.length(duration or 1)
        if self.indexed:
            events = (replace(e, end=e.end + (e.end < self.count)) for e in events)
        # Rounding makes 77,210 ms the same float as 77.21 s.
        return [
            replace(e, start=round(e.start * length, 9), end=round(e.end * length, 9))
            for e in events
        ]


SECONDS = Unit("s", "seconds", 1)
MILLISECONDS = Unit("ms", "milliseconds", 1000)
MINUTES = Unit("minutes", "minutes", 1 / 60)
DAYS = Unit("days", "days, which is how a spreadsheet stores a time", 1 / 86_400)
FRACTION = Unit("fraction", "fractions of the video", 1, relative=True)
PERCENT = Unit("percent", "percentages of the video", 100, relative=True)
_NAMED = {unit.name: unit for unit in (SECONDS, MILLISECONDS, MINUTES, DAYS, FRACTION, PERCENT)}


def frames(rate: float) -> Unit:
    return Unit(f"frames:{rate:g}", f"frames, at about {rate:g} a second", rate)


def bins(count: float) -> Unit:
    return Unit(f"bins:{count:g}", f"bins, {count:g} to a video", count, True, True)


def parse_unit(text: str) -> Unit:
    if text in _NAMED:
        return _NAMED[text]
    kind, _, number = str(text).partition(":")
    try:
        count = float(number)
    except ValueError:
        count = math.nan
    if kind not in ("frames", "bins") or not 1e-6 < count < 1e12:
        raise InputError(f"the time unit is {text!r}: give {UNITS}, as in frames:25")
    return frames(count) if kind == "frames" else bins(count)
