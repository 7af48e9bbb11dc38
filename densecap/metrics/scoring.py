"""From predictions and references to scores."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from densecap import __version__
from densecap.annotations.ids import canonical_id
from densecap.annotations.timing import predictions_in_seconds
from densecap.errors import InputError, located, printable
from densecap.events import Predictions
from densecap.metrics import checks, origin, pitfalls
from densecap.metrics.corpus import score_corpus
from densecap.metrics.dense import score_events
from densecap.metrics.diversity import diversity
from densecap.metrics.extras import Extras
from densecap.metrics.inputs import (
    Source,
    Submission,
    Task,
    load_predictions,
    load_references,
    name_of,
    short_hash,
)
from densecap.metrics.measures import Measure, Scores
from densecap.metrics.proposals import average_recall
from densecap.metrics.protocols import PROTOCOLS, find_protocol

log = logging.getLogger(__name__)


def evaluate(
    predictions: Source,
    references: Source | Sequence[Source],
    protocol: str | None = None,
    subset: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Score predictions against one or more sets of references, each a path or an object.

    Returns the scores times 100, with their signature and coverage. The default `protocol` is
    anet2018. `subset` scores only the videos that are predicted, and had features. `options` are
    those of `Evaluator`.
    """
    return Evaluator(references, protocol, **options).score(predictions, subset).summary()


class Evaluator:
    """References and settings, read once, against which any number of systems can be scored.

    `split` picks the part of a `database` file, and `soda` another form of SODA_c than the
    protocol's. `time_unit` and `reference_time_unit` name a unit other than seconds, such as "ms";
    "s" vouches for times that look like another. `extras` are the options of `Extras`: the metrics
    given on request.
    """

    def __init__(
        self,
        references: Source | Sequence[Source],
        protocol: str | None = None,
        *,
        split: str | None = None,
        soda: str | None = None,
        time_unit: str | None = None,
        reference_time_unit: str | None = None,
        **extras: Any,
    ) -> None:
        self.protocol = find_protocol(protocol, soda)
        self.references = load_references(references, self.protocol, split)
        pitfalls.refuse_placeholders(self.references, self.protocol, captioned=False)
        self._units = time_unit, reference_time_unit
        if self.protocol.unit == "event":
            self.references = self.references.in_seconds(reference_time_unit)
        elif {*self._units} - {None, "s"}:
            raise InputError(
                f"the {self.protocol.name} protocol ignores times: leave out their unit"
            )
        self._cautions = [
            *checks.language(self.references, self.protocol, bool(protocol)),
            *pitfalls.about_references(self.references),
        ]
        self.extras = Extras(self.protocol, **extras)

    def score(self, predictions: Source, subset: bool = False) -> Scores:
        """Per-video statistics, from which come the scores and their intervals."""
        submission = self.read(predictions)
        return self.score_videos(submission, submission.covered if subset else None)

    def read(
        self, predictions: Source, name: str = "predictions", *, in_seconds: bool = False
    ) -> Submission:
        """Read predictions, and give them the references' ids and unit of time.

        `in_seconds` vouches for their times, as for those of a run, however poor they are.
        """
        name, references = name_of(predictions, name), self.references
        read = Submission.of(name, load_predictions(predictions, self.protocol, name), references)
        if self.protocol.unit != "event" or in_seconds:
            return read
        converted, doubts = predictions_in_seconds(
            read.predictions, references.sets, *self._units, names=(name, references.names)
        )
        return replace(read, predictions=converted, doubts=doubts)

    def score_videos(
        self, submission: Submission, subset: Sequence[str] | None, elsewhere: Collection[str] = ()
    ) -> Scores:
        """Score the reference videos named in `subset`, or all of them.

        `elsewhere` are videos that it lacks and other systems have. They count as empty lists.
        """
        scores = self._score(submission, subset, elsewhere)
        for warning in scores.warnings:
            log.warning("%s", printable(f"{submission.name}: {warning}"))
        if subset is None and submission.without_features and submission.covered:
            seen = self._score(submission, submission.covered, ())
            values = {name: measure.value for name, measure in seen.measures.items()}
            scores.details["with_features"] = values | {"signature": seen.signature}
        return scores

    def _score(
        self, submission: Submission, subset: Sequence[str] | None, elsewhere: Collection[str]
    ) -> Scores:
        protocol, references = self.protocol, self.references
        if subset is not None and not subset:
            raise InputError(f"{submission.name}: none of its videos had features: extract them")
        videos = references.videos if subset is None else sorted(subset)
        if protocol.unit != "event":  # A video without references cannot be an item.
            files = zip(videos, *references.events(videos), strict=True)
            videos = [video for video, *events in files if any(events)]
        listed: Predictions = submission.predictions | {video: [] for video in elsewhere}
        found = {video: listed[video] for video in videos if video in listed}
        if not found:
            raise InputError(
                f"{submission.name}: none of its videos has a reference caption to score against"
            )
        task = Task(videos, [found.get(video, []) for video in videos], references.events(videos))
        if any(event.sentence for events in found.values() for event in events):
            pitfalls.refuse_placeholders(references, protocol, captioned=True)
        with located(submission.name):
            predicted = np.array([video in found for video in videos])
            measures, details = self._measure(task, predicted, origin.by_span(submission, protocol))
        warnings = [
            *self._cautions,
            *checks.absences(submission, videos, elsewhere, protocol),
            *checks.warnings(found, protocol),
            *submission.doubts,
            *pitfalls.about_captions(task, protocol),
        ]
        made = origin.describe(submission, references, protocol)
        coverage = checks.coverage(submission, len(references.videos))
        signature = self.signature(subset, made["events"])
        return Scores(videos, signature, coverage, measures, details, warnings, made)

    def _measure(
        self, task: Task, predicted: np.ndarray, by_span: bool
    ) -> tuple[dict[str, Measure], dict[str, Any]]:
        protocol, extras = self.protocol, self.extras
        events = [event for video in task.predictions for event in video]
        captioned = not events or any(event.sentence for event in events)
        similarities = extras.similarities(task, self.references) if captioned else {}
        parts: list[tuple[dict[str, Measure], dict[str, Any]]]
        if protocol.unit != "event":
            parts = [(score_corpus(task, protocol, similarities, by_span), {})]
        else:
            parts = [score_events(task, predicted, protocol, captioned, similarities)]
            if extras.average_recall or not captioned:
                parts.append(average_recall(task))
        if extras.diversity and captioned:
            parts.append(diversity(task.predictions, protocol.prepare, extras.training_sentences))
        measures = {name: measure for part, _ in parts for name, measure in part.items()}
        return measures, {name: value for _, part in parts for name, value in part.items()}

    def signature(self, subset: Sequence[str] | None, events: str | None) -> str:
        """What is scored, and how. It names the `events` unless the system found them itself."""
        protocol, references = self.protocol, self.references
        fields = {"protocol": protocol.name, "refs": f"{len(references.sets)}-{references.digest}"}
        if events and events != "predicted":
            fields["events"] = events
        if protocol.soda != PROTOCOLS[protocol.name].soda:
            fields["soda"] = protocol.soda
        if subset is not None:
            videos = short_hash(sorted(map(canonical_id, subset)))
            fields["subset"] = f"{len(subset)}of{len(references.videos)}-{videos}"
        fields |= self.extras.signature() | {"densecap": __version__}
        return "|".join(f"{name}:{value}" for name, value in fields.items())
