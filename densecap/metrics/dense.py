"""The protocols that match predicted events to true ones by temporal IoU."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from densecap.events import Event
from densecap.metrics import meteor
from densecap.metrics.corpus import CorpusScorer, Match, Similarity
from densecap.metrics.inputs import Task
from densecap.metrics.measures import Measure, average, combine, mean_of
from densecap.metrics.ngrams import Items
from densecap.metrics.protocols import SODA_FORMS, THRESHOLDS, Protocol
from densecap.metrics.ragged import Ragged, harmonic_mean, offsets_of, ratio, row_sums, rows_of
from densecap.metrics.soda import soda_c
from densecap.metrics.temporal import Pairs, Timelines, tiou, video_batches

GARBAGE = -1  # As an event's position: the one after the last.


def score_events(
    task: Task,
    predicted: np.ndarray,
    protocol: Protocol,
    captioned: bool,
    similarities: Mapping[str, Similarity],
) -> tuple[dict[str, Measure], dict[str, Any]]:
    """The measures and their breakdowns. `predicted` marks the videos that the submission has."""
    batches = []
    for part in video_batches(task.predictions, task.references):
        batch = _Batch(task[part], protocol)
        batches.append((batch.captions(similarities) if captioned else {}) | batch.localisation())
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    everyone = np.ones_like(predicted)
    counted = predicted if protocol.drop_missing else everyone
    soda = columns.pop("soda_c", None)
    starts = {name: columns.pop(f"start_{name}") for name in ("precision", "recall")}
    by_threshold = _by_column(columns, counted)
    measures = {name: mean_of(values.mean(1), counted) for name, values in columns.items()}
    if protocol.f1 == "per_video":
        f1 = harmonic_mean(columns["precision"].mean(1), columns["recall"].mean(1))
        measures["f1"] = mean_of(f1, counted)
    elif protocol.f1 == "per_threshold":
        measures["f1"] = average(by_threshold["f1"])
    else:
        measures["f1"] = combine([measures["precision"], measures["recall"]], harmonic_mean)

    details = {"per_threshold": {"tiou": list(THRESHOLDS), **_values(by_threshold)}}
    if protocol.tolerances:
        by_tolerance = _values(_by_column(starts, counted))
        details["per_tolerance"] = {"seconds": list(protocol.tolerances), **by_tolerance}
    if soda is not None:
        by_list = _soda_means(
            soda, task, predicted if protocol.drop_missing_from_soda else everyone
        )
        measures |= {name: average(parts) for name, parts in by_list.items()}
        if soda.shape[1] > 1:
            details["per_reference"] = _values(by_list)
    return measures, details


def _soda_means(soda: np.ndarray, task: Task, counted: np.ndarray) -> dict[str, list[Measure]]:
    """SODA_c against each list of references, over the videos that the list has."""
    annotated = np.array([[len(events) > 0 for events in file] for file in task.references])
    if soda.shape[1] == 1:
        annotated = annotated.max(0, keepdims=True)
    return {
        name: [mean_of(soda[:, i, k], has & counted) for i, has in enumerate(annotated)]
        for k, name in enumerate(("soda_c", "soda_c_precision", "soda_c_recall"))
    }


def _by_column(columns: dict[str, np.ndarray], counted: np.ndarray) -> dict[str, list[Measure]]:
    means = {name: [mean_of(v, counted) for v in values.T] for name, values in columns.items()}
    pairs = zip(means["precision"], means["recall"], strict=True)
    return means | {"f1": [combine(pair, harmonic_mean) for pair in pairs]}


def _values(measures: dict[str, list[Measure]]) -> dict[str, list[Any]]:
    return {name: [measure.value for measure in row] for name, row in measures.items()}


class _Batch:
    """Scores each of some videos. Results are arrays of (videos, thresholds)."""

    def __init__(self, task: Task, protocol: Protocol) -> None:
        self.task, self.protocol = task, protocol
        kept = [video[: protocol.limit] for video in task.predictions]
        self.kept = Timelines.of(kept, protocol.order_ends)
        files = [Timelines.of(file, protocol.order_ends) for file in task.references]
        self.pairs = [Pairs.of(self.kept, file) for file in files]
        self.events = [event for file in files for event in file.events]
        self.tious = [tiou(*pairs.spans, protocol.prediction_length_first) for pairs in self.pairs]

    def localisation(self) -> dict[str, np.ndarray]:
        gaps = [np.abs(np.subtract(*pairs.spans)[:, 0]) for pairs in self.pairs]
        hits = [[tious > threshold for tious in self.tious] for threshold in THRESHOLDS]
        hits += [[gap < seconds for gap in gaps] for seconds in self.protocol.tolerances]
        # Precision and recall each take the reference file that suits them best.
        best = [
            np.max([*map(Pairs.precision_recall, self.pairs, hit, strict=True)], axis=0)
            for hit in hits
        ]
        overlaps, starts = np.split(np.stack(best, axis=-1), [len(THRESHOLDS)], axis=-1)
        names = ("precision", "recall", "start_precision", "start_recall")
        return dict(zip(names, [*overlaps, *starts], strict=True))

    def captions(self, similarities: Mapping[str, Similarity]) -> dict[str, np.ndarray]:
        task, protocol = self.task, self.protocol
        videos = chain(task.predictions, *task.references)
        sentences = dict.fromkeys(event.sentence for video in videos for event in video)
        numbers = {sentence: number for number, sentence in enumerate(sentences)}
        scorer = CorpusScorer([*sentences, protocol.garbage], protocol)

        def numbered(events: list[Event]) -> np.ndarray:
            return np.array([numbers[event.sentence] for event in events], np.int64)

        def swapped_meteor(pairs: Pairs, chosen: np.ndarray) -> np.ndarray:
            events = numbered(pairs.events.events)[pairs.event[chosen]]
            predictions = numbered(pairs.predictions.events)[pairs.prediction[chosen]]
            return meteor.score(scorer.aligner.statistics(events, predictions))

        prediction, event, corpora = self.matches()
        references = np.append(numbered(self.events), len(sentences))[event]
        items = Items(numbered(self.kept.events)[prediction], Ragged.singles(references))
        scores = {
            name: np.nan_to_num(measure.formula(measure.statistics))
            for name, measure in scorer.measures(items, corpora, corpora).items()
        }
        for name, similarity in similarities.items():
            values = self._similarities(similarity, prediction, event)
            scores[name] = ratio(row_sums(values, corpora), np.diff(corpora))
        columns = {name: values.reshape(len(THRESHOLDS), -1).T for name, values in scores.items()}
        form = SODA_FORMS[protocol.soda]
        soda = soda_c(task.predictions, task.references, form, protocol.order_ends, swapped_meteor)
        return columns | {"soda_c": soda}

    def matches(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pair each prediction with every event that it overlaps enough, or else with GARBAGE.

        Returns each item's prediction and event, and the offsets of the corpora. A corpus is one
        video at one threshold.
        """
        firsts = offsets_of([len(pairs.events.events) for pairs in self.pairs])
        events = np.concatenate([pairs.event + firsts[i] for i, pairs in enumerate(self.pairs)])
        owners = np.concatenate([pairs.prediction for pairs in self.pairs])
        tious = np.concatenate(self.tious)
        count = len(self.kept.events)
        keys, references = [], []
        for level, threshold in enumerate(THRESHOLDS):
            hits = tious >= threshold
            alone = np.flatnonzero(np.bincount(owners[hits], minlength=count) == 0)
            keys += [level * count + owners[hits], level * count + alone]
            references += [events[hits], np.full(len(alone), GARBAGE)]
        key = np.concatenate(keys)
        order = np.argsort(key, kind="stable")
        starts = np.arange(len(THRESHOLDS))[:, None] * count + self.kept.offsets[:-1]
        corpora = np.append(np.searchsorted(key[order], starts.ravel()), len(key))
        return key[order] % max(count, 1), np.concatenate(references)[order], corpora

    def _similarities(
        self, similarity: Similarity, prediction: np.ndarray, event: np.ndarray
    ) -> np.ndarray:
        """Each item's similarity, 0 against garbage. A pair is scored once for all thresholds."""
        values, matched = np.zeros(len(event)), event != GARBAGE
        pairs, position = np.unique(
            [prediction[matched], event[matched]], axis=1, return_inverse=True
        )
        video = rows_of(self.kept.offsets)
        matches = [
            Match(self.task.videos[video[p]], self.kept.events[p].sentence, self.events[e])
            for p, e in pairs.T
        ]
        values[matched] = similarity(matches)[position.ravel()]
        return values
