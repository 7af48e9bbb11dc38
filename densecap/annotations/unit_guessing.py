"""Which unit some times are in, if it is not seconds.

A poor model and sparse annotations must pass. So a unit is named only if it makes the times fit,
and something shows that this is no chance: an impossible size, a pattern that holds across many
videos, or a close match with the other side's events.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import correlation, fmean, median
from typing import NamedTuple

from densecap.annotations.units import DAYS, FRACTION, MILLISECONDS, MINUTES, PERCENT, Unit
from densecap.annotations.units import bins as in_bins
from densecap.annotations.units import frames as in_frames
from densecap.events import Event

_RATES = (30, 25, 24, 60, 50, 15, 10, 16, 20, 12, 8, 6, 5, 4, 3, 2, 100, 1e6, 1e9)
_BINS = (32, 64, 100, 128, 256, 300, 1000)
_MANY = 8  # videos, for a pattern
_IMPOSSIBLE = 10  # times the duration
_CLOSE = 0.7  # mean tIoU


class Timed(NamedTuple):
    """One video's doubted events, and what is known of it in seconds."""

    events: Sequence[Event]
    duration: float | None
    others: Sequence[Event] = ()

    @property
    def last(self) -> float:
        return last_end(self.events)

    @property
    def extent(self) -> float:
        return self.duration or last_end(self.others)


class Guess(NamedTuple):
    unit: Unit
    fit: float  # higher is better
    close: bool = False  # whether it makes the events match the other side's


def last_end(events: Sequence[Event]) -> float:
    return max([event.end for event in events], default=0.0)


def guess_unit(videos: Sequence[Timed]) -> Guess | None:
    """The likeliest unit other than seconds. Every video has a `last` and an `extent` above 0."""
    if not videos:
        return None
    lasts, extents = [video.last for video in videos], [video.extent for video in videos]
    ratio = median(last / extent for last, extent in zip(lasts, extents, strict=True))
    compared = any(video.others for video in videos)
    guesses, as_seconds = [], None
    for unit, certain in _candidates(videos, lasts, extents, ratio):
        scales = [unit.length(extent) for extent in extents]
        ends = [last * scale for last, scale in zip(lasts, scales, strict=True)]
        # Without a duration, the others' last event only shows how long the video is at least.
        room = (v.duration or 3 * extent for v, extent in zip(videos, extents, strict=True))
        inside = fmean(end <= 1.1 * most + 1 for end, most in zip(ends, room, strict=True))
        reaches = sorted(end / extent for end, extent in zip(ends, extents, strict=True))
        if inside < 0.8 or not (0.05 if certain else 0.4) < median(reaches) < 1.7:
            continue
        if not compared:
            if certain:
                guesses.append(Guess(unit, -abs(math.log(reaches[len(reaches) * 9 // 10]))))
            continue
        if as_seconds is None:
            as_seconds = _overlap(videos, [1.0] * len(videos))
        overlap = _overlap(videos, scales)
        gain = 1.25 if unit.relative else 1.5
        close = overlap >= _CLOSE and sum(len(video.events) for video in videos) > 1
        if overlap > gain * as_seconds and (certain or (close and overlap > 2 * as_seconds)):
            pairs = [(e, last_end(v.others)) for e, v in zip(ends, videos, strict=True)]
            late = median([end / other for end, other in pairs if other > 0] or [1])
            guesses.append(Guess(unit, overlap - abs(math.log(late)) / 2, close))
    return max(guesses, key=lambda guess: guess.fit, default=None)


def _candidates(
    videos: Sequence[Timed], lasts: list[float], extents: list[float], ratio: float
) -> Iterator[tuple[Unit, bool]]:
    """Units of about the right size, and whether the sizes alone rule seconds out."""
    most, typical = max(lasts), median(lasts)
    if ratio > 1.7:
        known = all(video.duration for video in videos)
        impossible = ratio > (_IMPOSSIBLE if known else 200)
        certain = impossible or ((known or ratio > 4) and _in_step(lasts, extents))
        yield MILLISECONDS, certain
        yield from ((in_frames(rate), certain) for rate in _RATES)
    spans = {(event.start, event.end) for video in videos for event in video.events[:20]}
    if ratio < 0.2 and len(spans) > 1:
        if most <= 1.05:
            yield FRACTION, len(spans) > 2 and typical > 0.3
            yield DAYS, ratio < 1e-4
        yield MINUTES, _in_step(lasts, extents) and (any(v.others for v in videos) or _ends(videos))
    # A baseline that gives every video the same events ends at the same time in all, too.
    varied = len(spans) > max(len(video.events[:20]) for video in videos)
    for count in _BINS:
        if 0.9 * count <= most <= count and typical >= 0.6 * count and len(spans) > 1:
            certain = varied and _capped(videos, count)
            whole = all(time % 1 == 0 for span in spans for time in span)
            if count == PERCENT.count and not (whole and most < count):
                yield PERCENT, certain
            elif whole:
                yield in_bins(count), certain


def _in_step(lasts: list[float], extents: list[float]) -> bool:
    """Whether many videos' times are in proportion to their lengths."""
    if len(lasts) < _MANY or len(set(lasts)) == 1 or len(set(extents)) == 1:
        return False
    return correlation([*map(math.log, lasts)], [*map(math.log, extents)]) > 0.8


def _ends(videos: Sequence[Timed]) -> bool:
    """Whether, as minutes, the events of several videos end just with the video, and none after."""
    reaches = [60 * video.last / video.extent for video in videos]
    return fmean(0.9 < r < 1.05 for r in reaches) > 0.25 and fmean(r > 1.1 for r in reaches) < 0.03


def _capped(videos: Sequence[Timed], cap: float) -> bool:
    """Whether the times run up to `cap` in short and long videos alike."""
    many = len(videos) >= _MANY
    compared = any(video.others for video in videos)
    # With no other side, videos not much shorter than `cap` are all there is to go by.
    limit = (0.6 if compared else 0.75) * cap
    if short := [v.last > 1.05 * v.duration for v in videos if v.duration and v.duration < limit]:
        return fmean(short) > 0.6 and (many or max(video.last for video in videos) >= 0.99 * cap)
    return many and compared and cap == PERCENT.count


def _overlap(videos: Sequence[Timed], scales: Sequence[float]) -> float:
    """The mean, over the first events of some videos, of the best tIoU with the other side."""
    best = []
    for video, scale in list(zip(videos, scales, strict=True))[:: len(videos) // 100 + 1]:
        for event in video.events[:10]:
            start, end = event.start * scale, event.end * scale
            shares = (
                (min(end, other.end) - max(start, other.start))
                / (max(end, other.end) - min(start, other.start))
                for other in video.others[:50]
                if min(end, other.end) > max(start, other.start)
            )
            best.append(max(shares, default=0.0))
    return fmean(best)
