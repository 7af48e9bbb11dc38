"""Several systems, each of one or more seeds, scored on one set of videos."""

import glob
import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from densecap.analysis import seeds
from densecap.analysis.runs import Run, no_predictions, run_of
from densecap.errors import InputError, printable, some
from densecap.metrics.inputs import Source, Submission, name_of
from densecap.metrics.measures import RESAMPLES, Scores, interval, resample
from densecap.metrics.scoring import Evaluator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Estimate:
    """One metric of one system: the mean over its seeds, and how sure that is.

    `seed_sd` is None for a single run. `difference`, its paired interval and `p_value` are against
    the first system, and None for that system itself, or one that did another task.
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
    """`predicted` is how many of the compared videos its least complete run has.

    `events` and `selected_on` are as in a result's `origin`. `flags` say in a word what is wrong
    with any of its runs, and `untested` why it was not tested against the first system.
    """

    name: str
    runs: int
    predicted: int
    estimates: dict[str, Estimate]
    signature: str
    events: str | None
    selected_on: str | None
    flags: tuple[str, ...]
    untested: str | None


@dataclass(frozen=True)
class Comparison:
    systems: list[System]
    videos: int
    signature: str
    confidence: float
    resamples: int
    caveats: list[str]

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
    paired_seeds: Collection[str] = (),
    **options: Any,
) -> Comparison:
    """Compare systems, each a name and a list of its runs' predictions, with the first.

    `subset` keeps the videos that every run has. Without it, a video that only some runs have is
    an empty list in the others, so that none gains by leaving it out. `paired_seeds` names the
    systems whose runs are the first's, in order, such as decoded another way. `options` are
    `Evaluator`'s.
    """
    if not 0 < confidence < 1:
        raise InputError(f"the confidence is {confidence:g}: give a share, such as 0.95")
    if resamples < 100 or seed < 0:
        raise InputError("give at least 100 resamples, and a seed that is not negative")
    if not systems or not all(isinstance(runs, list | tuple) and runs for runs in systems.values()):
        raise InputError("give each system a list with the predictions of at least one run")
    sizes = [len(runs) for runs in systems.values()]
    if odd := [name for name in paired_seeds if len(systems.get(name, ())) != sizes[0]]:
        raise InputError(f"to pair the seeds of {some(odd)}, give one run for each of the first's")
    evaluator = Evaluator(references, protocol, **options)
    groups = [_Group.read(name, runs, evaluator, subset) for name, runs in systems.items()]
    scores = iter(score_alike(evaluator, [run for g in groups for run in g.submissions], subset))
    scored = [[next(scores) for _ in group.submissions] for group in groups]
    first = scored[0][0]
    metrics = [m for m in first.measures if all(m in r.measures for runs in scored for r in runs)]

    results, baseline = [], None
    for number, (group, runs) in enumerate(zip(groups, scored, strict=True)):
        seeds.refuse_mixed_events(group.name, [run.name for run in group.submissions], runs)
        drawn_as = 0 if group.name in paired_seeds else number
        draws = _Draws.of(runs, metrics, resamples, seed, drawn_as)
        untested = untestable(first, runs[0])
        estimates = {
            metric: draws.estimate(
                row, None if untested else baseline, confidence, len(first.videos)
            )
            for row, metric in enumerate(metrics)
        }
        results.append(group.system(runs, estimates, untested))
        baseline = baseline or draws
    caveats = list(dict.fromkeys(_caveats(groups, evaluator)))
    for caveat in caveats:
        log.warning("%s", printable(caveat))
    signature = _signature([system.signature for system in results])
    return Comparison(results, len(first.videos), signature, confidence, resamples, caveats)


@dataclass(frozen=True)
class _Group:
    """A system's predictions, and the runs behind those that are a run's."""

    name: str
    submissions: list[Submission]
    runs: list[Run]

    @classmethod
    def read(
        cls, name: str, sources: Sequence[Source], evaluator: Evaluator, subset: bool
    ) -> _Group:
        submissions, runs, videos = [], [], []
        for source in sources:
            if run := run_of(source):
                found = run.predictions()
                runs.append(run)
                videos.append(set(found))
                submissions.append(evaluator.read(found, name_of(source, name), in_seconds=True))
            else:
                submissions.append(evaluator.read(source, name))
        seeds.refuse_mixed_runs(name, runs)
        if not subset:
            seeds.refuse_mixed_videos(name, runs, videos)
        return cls(name, submissions, runs)

    def system(
        self, scores: list[Scores], estimates: dict[str, Estimate], untested: str | None
    ) -> System:
        first = scores[0]
        predicted = min(len({*run.covered} & {*first.videos}) for run in self.submissions)
        choices = [score.origin["selected_on"] for score in scores]
        selected_on = "validation" if "validation" in choices else choices[0]
        flags = {
            "unfinished": not all(run.finished for run in self.runs),
            "references changed": any(run.references_changed for run in self.runs),
        }
        about = first.signature, first.origin["events"], selected_on
        raised = tuple(flag for flag, holds in flags.items() if holds)
        return System(self.name, len(scores), predicted, estimates, *about, raised, untested)


def _caveats(groups: list[_Group], evaluator: Evaluator) -> Iterator[str]:
    for run in (run for group in groups for run in group.runs):
        yield from run.caveats
        if not (run.references_changed or run.scored_against(evaluator.references)):
            yield f"{run.name} is scored here against other references than in its metrics.json."
    trained = {group.name: seeds.training_data(group.runs[0]) for group in groups if group.runs}
    for (first, theirs), (name, own) in product([*trained.items()][:1], trained.items()):
        if differs := [what for what in own if theirs.get(what, own[what]) != own[what]]:
            yield f"{first} and {name} differ in {' and '.join(differs)}."


def _signature(signatures: list[str]) -> str:
    """That of all the systems. Theirs differ in nothing but the events."""
    if len(set(signatures)) == 1:
        return signatures[0]
    return re.sub(r"(?<=\|)events:\w+", "events:mixed", max(signatures, key=len), count=1)


def score_alike(evaluator: Evaluator, runs: list[Submission], subset: bool) -> list[Scores]:
    if subset:
        if not (shared := set.intersection(*(set(run.covered) for run in runs))):
            names = some([run.name for run in runs])
            raise InputError(f"no video is in all of {names}: leave out --subset")
        return [evaluator.score_videos(run, sorted(shared)) for run in runs]
    anywhere = {video for run in runs for video in run.predictions}
    lacking = [sorted(anywhere - run.predictions.keys()) for run in runs]
    scores = [
        evaluator.score_videos(run, None, gaps) for run, gaps in zip(runs, lacking, strict=True)
    ]
    if not any(lacking):
        return scores
    return [replace(score, signature=f"{score.signature}|missing:empty") for score in scores]


def untestable(first: Scores, other: Scores) -> str | None:
    """Why a difference between two systems would say nothing of which is better, if it would."""
    if (first.origin["events"] == "true") == (other.origin["events"] == "true"):
        return None
    if None in (first.origin["events"], other.origin["events"]):
        return "One was given the true events, and the other's file does not say whether it was."
    return "One was given the true events and the other was not, so they did different tasks."


@dataclass(frozen=True)
class _Draws:
    """A system's scores by (metric, run), and their means in each resample (metric, resample)."""

    values: np.ndarray
    samples: np.ndarray

    @classmethod
    def of(
        cls, runs: list[Scores], metrics: list[str], resamples: int, seed: int, system: int
    ) -> _Draws:
        """All systems draw the same videos, which pairs them. Each `system` draws its seeds."""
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
        raise no_predictions(some(missing))
    return paths


def _short_name(path: Path) -> str:
    return path.absolute().parent.name if path.name == "predictions.json" else path.stem
