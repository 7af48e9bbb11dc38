"""Several systems, each of one or more seeds, scored on one set of videos."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from densecap.errors import InputError, some
from densecap.metrics.inputs import Source, Submission
from densecap.metrics.measures import RESAMPLES, Scores, interval, resample
from densecap.metrics.scoring import Evaluator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Estimate:
    """One metric of one system: the mean over its seeds, and how sure that is.

    `seed_sd` is None for a single run. `difference`, its paired interval and `p_value` are against
    the first system, and None for that system itself.
    """

    value: float
    low: float
    high: float
    seed_sd: float | None = None
    difference: float | None = None
    difference_interval: tuple[float, float] | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class System:
    """`predicted` is how many of the compared videos its least complete run has."""

    name: str
    runs: int
    predicted: int
    estimates: dict[str, Estimate]


@dataclass(frozen=True)
class Comparison:
    systems: list[System]
    videos: int
    signature: str
    confidence: float
    resamples: int

    @property
    def metrics(self) -> list[str]:
        return list(self.systems[0].estimates)


def compare(
    systems: Mapping[str, Sequence[Source]],
    references: Source | Sequence[Source],
    protocol: str | None = None,
    subset: bool = False,
    *,
    confidence: float = 0.95,
    resamples: int = RESAMPLES,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Compare systems, each a name and a list of its runs' predictions, with the first.

    `subset` keeps the videos that every run has. Without it, a video that only some runs have is
    an empty list in the others, so that none gains by leaving it out. `options` are `Evaluator`'s.
    """
    if not 0 < confidence < 1:
        raise InputError(f"the confidence is {confidence:g}: give a share, such as 0.95")
    if resamples < 100 or seed < 0:
        raise InputError("give at least 100 resamples, and a seed that is not negative")
    if not systems or not all(isinstance(runs, list | tuple) and runs for runs in systems.values()):
        raise InputError("give each system a list with the predictions of at least one run")
    evaluator = Evaluator(references, protocol, **options)
    groups = [[evaluator.read(run, name) for run in runs] for name, runs in systems.items()]
    scores = iter(score_alike(evaluator, [run for group in groups for run in group], subset))
    scored = [[next(scores) for _ in group] for group in groups]
    first = scored[0][0]
    metrics = [m for m in first.measures if all(m in r.measures for runs in scored for r in runs)]

    results, baseline = [], None
    for number, (name, group, runs) in enumerate(zip(systems, groups, scored, strict=True)):
        draws = _Draws.of(runs, metrics, resamples, seed, number)
        estimates = {
            metric: draws.estimate(row, baseline, confidence, len(first.videos))
            for row, metric in enumerate(metrics)
        }
        predicted = min(len(run.predictions.keys() & first.videos) for run in group)
        results.append(System(name, len(runs), predicted, estimates))
        baseline = baseline or draws
    return Comparison(results, len(first.videos), first.signature, confidence, resamples)


def score_alike(evaluator: Evaluator, runs: list[Submission], subset: bool) -> list[Scores]:
    covered = [set(run.predictions) for run in runs]
    shared, anywhere = set.intersection(*covered), set.union(*covered)
    if subset:
        if not shared:
            names = some([run.name for run in runs])
            raise InputError(f"no video is in all of {names}: leave out --subset")
        return [evaluator.score_videos(run, sorted(shared)) for run in runs]
    scores = []
    for run in runs:
        if lacking := sorted(anywhere - run.predictions.keys()):
            log.warning(
                "%s: %s videos that other runs have are missing (%s), and score 0 in every "
                "metric. To compare on the videos that all have, use --subset.",
                *(run.name, f"{len(lacking):,}", some(lacking, 3)),
            )
        filled = replace(run, predictions=run.predictions | {video: [] for video in lacking})
        scores.append(evaluator.score_videos(filled, None))
    if shared == anywhere:
        return scores
    return [replace(score, signature=f"{score.signature}|missing:empty") for score in scores]


@dataclass(frozen=True)
class _Draws:
    """A system's scores by (metric, run), and their means in each resample (metric, resample)."""

    values: np.ndarray
    samples: np.ndarray

    @classmethod
    def of(
        cls, runs: list[Scores], metrics: list[str], resamples: int, seed: int, system: int
    ) -> _Draws:
        """All systems draw the same videos, which pairs them. Each draws its own seeds."""
        measures = [run.measures[metric] for metric in metrics for run in runs]
        shape = len(metrics), len(runs)
        values = np.reshape([measure.value for measure in measures], shape)
        samples = resample(measures, resamples, seed).reshape(*shape, resamples)
        drawn = np.random.default_rng([seed, 1, system]).integers(len(runs), size=samples.shape[1:])
        return cls(values, np.take_along_axis(samples, drawn[None], axis=1).mean(1))

    def estimate(
        self, row: int, baseline: _Draws | None, confidence: float, videos: int
    ) -> Estimate:
        values, samples = self.values[row], self.samples[row]
        spread = float(values.std(ddof=1)) if len(values) > 1 else None
        estimate = Estimate(float(values.mean()), *interval(samples, confidence), spread)
        if baseline is None:
            return estimate
        difference = float(values.mean() - baseline.values[row].mean())
        paired = samples - baseline.samples[row]
        noise = paired - difference
        noise = noise[np.isfinite(noise)]
        p_value = (1 + np.sum(np.abs(noise) >= abs(difference) - 1e-9)) / (1 + len(noise))
        # Resampling a handful of videos shows too little noise: winning on all is this likely.
        p_value = max(float(p_value), 2.0 ** (1 - videos))
        return replace(
            estimate,
            difference=difference,
            difference_interval=interval(paired, confidence),
            p_value=p_value,
        )


def find_systems(arguments: Sequence[str]) -> dict[str, list[Path]]:
    """Each file or run folder is a system; `NAME=GLOB` makes its matches the seeds of one."""
    found: list[tuple[str | None, Path]] = []
    for argument in arguments:
        name, equals, pattern = argument.partition("=")
        # Sweeps name their folders like seed=1, so an equals sign may belong to the path.
        if equals and name and not _matches(argument):
            found += [(name, path) for path in _predictions(pattern, argument)]
        else:
            found += [(None, path) for path in _predictions(argument, argument)]
    names = Counter(name or _short_name(path) for name, path in found)
    systems: dict[str, list[Path]] = {}
    for label, path in found:
        name = label or (_short_name(path) if names[_short_name(path)] == 1 else str(path))
        while label is None and name in systems:
            name += " (again)"
        runs = systems.setdefault(name, [])
        if not any(map(path.samefile, runs)):
            runs.append(path)
    return systems


def _matches(pattern: str) -> list[Path]:
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111  Path's own raises for ~nobody.
    if path.exists():
        return [path] if pattern else []
    return sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207  May be absolute.


def _predictions(pattern: str, argument: str) -> list[Path]:
    paths = [path / "predictions.json" if path.is_dir() else path for path in _matches(pattern)]
    if not paths:
        raise InputError(f"{argument}: no file matches: check the path")
    if missing := [str(path.parent) for path in paths if not path.exists()]:
        raise InputError(f"{some(missing)}: no predictions.json here: finish the run or omit it")
    return paths


def _short_name(path: Path) -> str:
    return path.absolute().parent.name if path.name == "predictions.json" else path.stem
