"""Scores kept as per-video statistics and a formula, so that any set of videos can be scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from densecap.metrics.ragged import ratio

RESAMPLES = 1000
_WEIGHTS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Measure:
    """A score from 0 to 100. `formula` turns sums of `statistics` (videos, k) into a fraction.

    It takes any leading dimensions, and gives NaN where no video counts.
    """

    statistics: np.ndarray
    formula: Callable[[np.ndarray], np.ndarray]

    @property
    def value(self) -> float:
        return float(np.nan_to_num(self.of(self.statistics.sum(0))))

    @property
    def per_video(self) -> np.ndarray:
        return self.of(self.statistics)

    def of(self, totals: np.ndarray) -> np.ndarray:
        return 100 * self.formula(totals)


def mean_of(values: np.ndarray, counted: np.ndarray | float = 1.0) -> Measure:
    """The mean over the videos that count. `counted` may also weigh them."""
    weights = np.broadcast_to(counted, len(values))
    return ratio_of(values * weights, weights)


def ratio_of(numerators: np.ndarray, denominators: np.ndarray) -> Measure:
    """One sum over the videos, divided by another."""
    statistics = np.column_stack([numerators, denominators]).astype(np.float64)
    return Measure(statistics, lambda totals: ratio(totals[..., 0], totals[..., 1], np.nan))


def combine(parts: Sequence[Measure], function: Callable[..., np.ndarray]) -> Measure:
    """A function of other measures' values, which it is given as fractions."""
    cuts = np.cumsum([part.statistics.shape[1] for part in parts])[:-1]

    def formula(totals: np.ndarray) -> np.ndarray:
        pieces = np.split(totals, cuts, axis=-1)
        return function(*(part.formula(piece) for part, piece in zip(parts, pieces, strict=True)))

    return Measure(np.hstack([part.statistics for part in parts]), formula)


def average(parts: Sequence[Measure]) -> Measure:
    """The mean of those measures that are defined."""

    def mean(*values: np.ndarray) -> np.ndarray:
        return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(0), np.nan)

    return combine(parts, mean)


def batches(draws: int, videos: int) -> Iterator[int]:
    """Sizes of batches of random draws, each of which has a weight for every video."""
    step = max(1, _WEIGHTS_AT_ONCE // videos)
    return (min(step, draws - done) for done in range(0, draws, step))


def resample(measures: Sequence[Measure], resamples: int = RESAMPLES, seed: int = 0) -> np.ndarray:
    """(measures, resamples): all scored on the same bootstrap samples of the videos."""
    videos = len(measures[0].statistics)
    random = np.random.default_rng(seed)
    scores = []
    for size in batches(resamples, videos):
        draws = (random.integers(videos, size=videos) for _ in range(size))
        weights = np.array([np.bincount(draw, minlength=videos) for draw in draws], np.float64)
        scores.append([measure.of(weights @ measure.statistics) for measure in measures])
    return np.concatenate(scores, axis=1)


def interval(samples: np.ndarray, confidence: float = 0.95) -> tuple[float, float]:
    """The percentile interval of bootstrap scores."""
    defined = samples[np.isfinite(samples)] if np.isfinite(samples).any() else np.zeros(1)
    low, high = np.quantile(defined, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


@dataclass(frozen=True)
class Scores:
    """An evaluation before it is reduced to numbers. Every measure's rows follow `videos`.

    `details` holds what has no per-video form: the values by threshold, diversity, curves.
    `origin` says where the events came from, and how the model was made.
    """

    videos: list[str]
    signature: str
    coverage: dict[str, Any]
    measures: dict[str, Measure]
    details: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    origin: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """The JSON-able object that `evaluate` returns."""
        return {
            **{name: measure.value for name, measure in self.measures.items()},
            "signature": self.signature,
            "coverage": self.coverage,
            "origin": self.origin,
            **self.details,
            "warnings": self.warnings,
        }

    def per_video(self) -> dict[str, dict[str, float | None]]:
        """Video -> metric -> score; None where the protocol leaves the video out of a metric."""
        columns = {name: measure.per_video.tolist() for name, measure in self.measures.items()}
        return {
            video: {name: None if np.isnan(v[row]) else v[row] for name, v in columns.items()}
            for row, video in enumerate(self.videos)
        }

    def intervals(
        self, confidence: float = 0.95, resamples: int = RESAMPLES, seed: int = 0
    ) -> dict[str, tuple[float, float]]:
        """Each metric's bootstrap interval over videos."""
        samples = resample(list(self.measures.values()), resamples, seed)
        rows = zip(self.measures, samples, strict=True)
        return {name: interval(row, confidence) for name, row in rows}
