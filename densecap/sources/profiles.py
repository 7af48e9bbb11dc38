"""What a stream's training features were like, and whether other features can be of their kind.

An extractor keeps its size of values, its pattern of channel means and its main directions of
variation whatever it is shown. How well it keeps them is measured on held-out training videos, and
a test is used only where those pass it by a wide margin.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from densecap.errors import require
from densecap.features.tracks import Track

_ROWS = 16  # of each video
_MANY = 8  # videos, whose median is taken to be typical
_VIDEOS_FOR_AXES = 32  # the directions of fewer miss some new videos altogether
_MOST_RATIO = 4.0
_MOST_AXES = 32
_LEAST_WIDTH = 16  # in fewer channels, anything agrees or differs by chance
_UNIT_SLACK = 0.005  # half precision, and bfloat16


@dataclass(frozen=True)
class Profile:
    """`size`, `pattern` and `share` are the (lowest, median, highest) over the `videos`.

    A video's size is the length of its rows, its pattern the correlation of its channel means with
    `mean`, and its share the part of its distance from `mean` that lies along the `axes`.
    """

    unit: bool  # every row has length 1
    silent: bool  # some videos are all zeros
    videos: int  # of the others
    mean: Tensor  # (width,)
    spread: float  # of a channel around it
    axes: Tensor  # (axes, width)
    size: Sequence[float]
    pattern: Sequence[float]
    share: Sequence[float]

    def __post_init__(self) -> None:
        numbers = self.videos, self.spread, *self.size, *self.pattern, *self.share
        require(
            self.mean.shape == self.axes.shape[1:] == (self.width,)
            and len(self.axes) < self.width
            and len(self.size) == len(self.pattern) == len(self.share) == 3
            and self.videos > 0 < self.size[1]
            and all(map(math.isfinite, numbers)),
            "its features' statistics are out of range",
        )

    @classmethod
    def of(cls, videos: Sequence[Tensor]) -> Self:
        """From each video's `sample`, of which at least one must have rows."""
        filled = [rows for rows in videos if len(rows)]
        rows = torch.cat(filled)
        mean, axes = _mean_and_axes(rows)
        patterns, shares = [], []
        halves = filled[::2], filled[1::2]
        for fitted, held_out in (halves, halves[::-1]) if halves[1] else ():
            centre, directions = _mean_and_axes(torch.cat(fitted))
            patterns += [_correlation(each, centre) for each in held_out]
            shares += [_share(each, centre, directions) for each in held_out]
        spread = float((rows - mean).double().square().mean().sqrt())
        ranges = map(_range, (list(map(_length, filled)), patterns, shares))
        silent = len(filled) < len(videos)
        return cls(_is_unit(rows), silent, len(filled), mean, spread, axes.half(), *ranges)

    @classmethod
    def estimated(cls, mean: Tensor, spread: float, from_clip: bool, silent: bool) -> Self:
        """The little that a mean and a spread tell, as if from few videos."""
        size = math.sqrt(float(mean.square().sum()) + len(mean) * spread**2)
        variation = float(mean.std(correction=0))
        pattern = variation / math.hypot(variation, spread)
        unit = from_clip and 0.5 < size < 1 + _UNIT_SLACK  # as it comes, CLIP's is 10 or more
        ranges = [size] * 3, [pattern - 0.15, pattern, pattern], [0.0] * 3
        return cls(unit, silent, 4, mean, spread, mean.new_empty(0, len(mean)), *ranges)

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def centred(self) -> bool:
        return self.videos >= _MANY and float(self.mean.norm()) < 0.2 * self.size[1]

    def difference(self, videos: Sequence[Tensor]) -> str | None:
        """How these videos' samples differ from the training videos more than new scenes can."""
        filled = [rows for rows in videos if len(rows)]
        if not filled:
            return None if self.silent and len(videos) < _MANY else "its values are all zero"
        rows, width, many = torch.cat(filled), self.width, len(filled) >= _MANY
        lowest, usual, highest = [self.size[1]] * 3 if many else self.size
        size = _range(list(map(_length, filled)))[1]
        if not min(lowest / 2, usual / _MOST_RATIO) < size < max(highest * 2, usual * _MOST_RATIO):
            return f"its values are {size / usual:.2g} times as large"
        if _is_unit(rows) and not lowest / 1.5 < 1 < highest * 1.5:
            return f"its rows are scaled to length 1, and those had a length of {usual:.3g}"
        if width < _LEAST_WIDTH:
            return None
        expected = int(many)  # the median, or else the lowest
        if self.pattern[expected] > 0.4 + 1 / self.videos:
            correlation = _correlation(rows, self.mean)
            if correlation < min(0.25, 3 / math.sqrt(width)):
                return f"the correlation of their channel means is {correlation:.2f}"
            if correlation > self.pattern[expected] / 2:
                return None
        chance = len(self.axes) / width
        if self.videos >= _VIDEOS_FOR_AXES and self.share[expected] > 1.75 * chance > 0:
            share = _range([_share(each, self.mean, self.axes) for each in filled])[1]
            if share - chance < max(0.3 * chance, 0.2 * (self.share[expected] - chance)):
                return (
                    f"{share:.0%} of its variation is in their main directions, as for noise, and "
                    f"not {self.share[1]:.0%}"
                )
        return None

    def surprise(self, rows: Tensor) -> float:
        """A row's mean negative log-likelihood, under a normal distribution with this profile."""
        width, count = self.width, len(self.axes)
        rows = F.normalize(rows) if self.unit else rows
        expected = min(max(self.share[1], count / width), 0.99) if count else 0.0
        found = _share(rows, self.mean, self.axes)
        variance = width * max(self.spread, 1e-12) ** 2
        distance = float((rows - self.mean).double().square().sum(1).mean()) / variance
        parts = (count, expected, found), (width - count, 1 - expected, 1 - found)
        return sum(
            n / 2 * (math.log(variance * ours / n) + distance * theirs / ours)
            for n, ours, theirs in parts
            if n
        )


def sample(track: Track) -> Tensor:
    """Some of a video's rows, but none of zeros, which stand for silence or padding."""
    rows = torch.tensor(track.values[:: len(track.values) // _ROWS + 1], dtype=torch.float32)
    return rows[rows.any(1)]


def _mean_and_axes(rows: Tensor) -> tuple[Tensor, Tensor]:
    mean, count = rows.mean(0), min(rows.shape[1] // 8, len(rows) - 1, _MOST_AXES)
    if not count:
        return mean, rows.new_empty(0, len(mean))
    centred = rows - mean
    with torch.random.fork_rng(devices=[]):  # the run's own random numbers stay as they are
        torch.default_generator.manual_seed(0)
        axes = torch.svd_lowrank(centred / centred.abs().max().clamp(min=1e-30), count)[2]
    return mean, axes.T.contiguous()


def _length(rows: Tensor) -> float:
    return float(rows.double().norm(dim=1).mean())


def _is_unit(rows: Tensor) -> bool:
    return rows.shape[1] > 1 and bool(((rows.norm(dim=1) - 1).abs() < _UNIT_SLACK).all())


def _correlation(rows: Tensor, mean: Tensor) -> float:
    ours, theirs = (each - each.mean() for each in (mean.double(), rows.double().mean(0)))
    return float((ours @ theirs / (ours.norm() * theirs.norm())).nan_to_num())


def _share(rows: Tensor, mean: Tensor, axes: Tensor) -> float:
    centred = (rows - mean).double()
    return float(((centred @ axes.double().T).square().sum() / centred.square().sum()).nan_to_num())


def _range(values: Sequence[float]) -> list[float]:
    ordered = sorted(values) or [0.0]
    return [ordered[0], ordered[len(ordered) // 2], ordered[-1]]
