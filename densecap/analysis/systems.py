"""A system's predictions, scored and matched to the references: what tables and plots are of."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from densecap.analysis.compare import score_alike
from densecap.analysis.matching import Matches, match_events, with_meteor
from densecap.analysis.oracles import oracle_scores
from densecap.analysis.runs import Run, run_of
from densecap.errors import InputError, printable, require, some
from densecap.events import Results
from densecap.metrics.inputs import References, Source, Task, load_predictions
from densecap.metrics.measures import Scores, resample
from densecap.metrics.protocols import Protocol, find_protocol
from densecap.metrics.scoring import Evaluator

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Analysis:
    """`scores` is None without references, and `run` for predictions that came as a file."""

    name: str
    protocol: Protocol
    task: Task
    references: References
    scores: Scores | None = None
    run: Run | None = None
    without_features: Collection[str] = ()

    def __repr__(self) -> str:
        return f"<Analysis of {self.name}: {len(self.task.videos):,} videos>"

    @cached_property
    def captioned(self) -> bool:
        return any(event.sentence for events in self.task.predictions for event in events)

    @property
    def timed(self) -> bool:
        """Whether events have times that matter, as those of clips and paragraphs do not."""
        return self.protocol.unit == "event"

    @property
    def localised(self) -> bool:
        """Whether there are true times to compare the predicted ones with."""
        return self.timed and self.scores is not None

    @property
    def on_true_events(self) -> bool:
        return self.scores is not None and self.scores.origin.get("events") == "true"

    @property
    def finds_events(self) -> bool:
        """Whether its times can be wrong, which they cannot if it was given the true ones."""
        return self.localised and not self.on_true_events

    @property
    def caveats(self) -> list[str]:
        """Why the scores are not those of its run's settings, or of its metrics.json."""
        if not (run := self.run):
            return []
        if not (self.scores and run.metrics) or run.references_changed:
            return run.caveats
        other = f"{self.name} is scored here against other references than in its metrics.json."
        return run.caveats if run.scored_against(self.references) else [*run.caveats, other]

    @property
    def scored(self) -> Scores:
        if self.scores is None:
            raise InputError(f"{self.name} has no scores: give its references")
        return self.scores

    @cached_property
    def matches(self) -> Matches:
        matches = match_events(self.task, self.protocol.order_ends)
        return with_meteor(matches, self.protocol) if self.localised and self.captioned else matches

    @cached_property
    def wordings(self) -> pd.Series:
        """For each prediction, the first sentence that differs only in case and punctuation."""
        sentences = self.matches.predicted.sentence
        first: dict[str, str] = {}
        prepare = self.protocol.prepare
        return sentences.map({s: first.setdefault(prepare(s) or s, s) for s in sentences.unique()})

    @cached_property
    def oracles(self) -> pd.DataFrame:
        """The scores as predicted, and with the true times, the true sentences or both."""
        require(
            self.localised and self.captioned,
            f"{self.name}: telling localisation from wording needs times, captions and references",
        )
        return oracle_scores(self.task, self.protocol)

    @cached_property
    def bootstrap(self) -> dict[str, np.ndarray]:
        """Each metric on resampled videos. Systems that were analysed together draw the same."""
        measures = self.scored.measures
        return dict(zip(measures, resample(list(measures.values())), strict=True))

    def of_run(self, run: Run) -> Analysis:
        """An analysis made in memory, under the names of the run and the files that it is of."""
        files = run.config["data"]["val"] or self.references.names
        return replace(
            self, name=run.name, run=run, references=replace(self.references, names=files)
        )

    def scores_of(self, rows: np.ndarray) -> dict[str, float]:
        """The scores on the videos at these positions."""
        measures = self.scored.measures.items()
        return {name: float(each.of(each.statistics[rows].sum(0))) for name, each in measures}


def analyse(
    system: Source,
    references: Source | Sequence[Source] | None = None,
    protocol: str | None = None,
    subset: bool = False,
    split: str | None = None,
    time_unit: str | None = None,
    reference_time_unit: str | None = None,
) -> Analysis:
    """Analyse a run folder, a predictions file or predictions in memory.

    A run has its own references and protocol. The other arguments are those of `evaluate`.
    """
    units = time_unit, reference_time_unit
    return analyse_together([system], references, protocol, subset, split, *units)[0]


def analyse_together(
    systems: Sequence[Source],
    references: Source | Sequence[Source] | None = None,
    protocol: str | None = None,
    subset: bool = False,
    split: str | None = None,
    time_unit: str | None = None,
    reference_time_unit: str | None = None,
) -> list[Analysis]:
    """Like `analyse`, for systems on the same videos. The first run's references serve them all."""
    runs = list(map(run_of, systems))
    sources = [run.predictions() if run else each for run, each in zip(runs, systems, strict=True)]
    names = _names(systems, runs)
    folders = (run for run, each in zip(runs, systems, strict=True) if run and _is_folder(each))
    if first := next(folders, None):
        references, protocol = references or first.references(), protocol or first.protocol
    if references:
        evaluator = Evaluator(
            references,
            protocol,
            split=split,
            time_unit=time_unit,
            reference_time_unit=reference_time_unit,
        )
        analyses = _scored(names, sources, runs, evaluator, subset)
    else:
        require(
            not (time_unit or reference_time_unit),
            "times are converted along with the references: give them with --references",
        )
        analyses = _unscored(names, sources, runs, find_protocol(protocol))
    for caveat in (caveat for each in analyses for caveat in each.caveats):
        log.warning("%s", printable(caveat))
    return analyses


def _scored(
    names: list[str],
    sources: list[Source],
    runs: list[Run | None],
    evaluator: Evaluator,
    subset: bool,
) -> list[Analysis]:
    # Our own models answer in seconds, however poor their times are.
    submissions = [
        evaluator.read(source, name, in_seconds=bool(run) or isinstance(source, Results))
        for source, name, run in zip(sources, names, runs, strict=True)
    ]
    protocol, references, analyses = evaluator.protocol, evaluator.references, []
    for name, submission, scores, run in zip(
        names, submissions, score_alike(evaluator, submissions, subset), runs, strict=True
    ):
        predictions = [submission.predictions.get(video, []) for video in scores.videos]
        task = Task(scores.videos, predictions, references.events(scores.videos))
        unseen = submission.without_features
        analyses.append(Analysis(name, protocol, task, references, scores, run, unseen))
    return analyses


def _unscored(
    names: list[str], sources: list[Source], runs: list[Run | None], protocol: Protocol
) -> list[Analysis]:
    systems = [
        load_predictions(source, protocol, str(_path(source) or name))
        for source, name in zip(sources, names, strict=True)
    ]
    videos = list({video: None for predictions in systems for video in predictions})
    if not videos:
        raise InputError(f"{some(names)}: there are no videos in it")
    tasks = [Task(videos, [found.get(video, []) for video in videos], []) for found in systems]
    return [
        Analysis(name, protocol, task, References([], []), run=run)
        for name, task, run in zip(names, tasks, runs, strict=True)
    ]


def _path(source: Source) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def _is_folder(source: Source) -> bool:
    return (path := _path(source)) is not None and path.is_dir()


def _names(systems: Sequence[Source], runs: list[Run | None]) -> list[str]:
    """Short names where those tell the systems apart, else their paths, else numbers."""
    paths = [_path(system) or Path("predictions") for system in systems]
    short = [run.name if run else path.stem for run, path in zip(runs, paths, strict=True)]
    numbered = [f"{name} ({number})" for number, name in enumerate(short, 1)]
    choices = short, ["/".join(path.parts[-2:]) for path in paths], numbered
    return next(names for names in choices if len(set(names)) == len(names))
