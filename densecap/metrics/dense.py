"""The protocols that match predicted events to true ones by temporal IoU."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from densecap.metrics import meteor
from densecap.metrics.corpus import CorpusScorer, Similarity
from densecap.metrics.measures import Measure, average, combine, mean_of
from densecap.metrics.ngrams import Items
from densecap.metrics.protocols import SODA_FORMS, THRESHOLDS, Protocol
from densecap.metrics.ragged import Ragged, harmonic_mean, ratio, row_sums
from densecap.metrics.soda import soda_c
from densecap.metrics.temporal import Pairs, Timelines, Videos, tiou

_PAIRS_AT_ONCE = 100_000


def score_events(
    predictions: Videos,
    references: Sequence[Videos],
    predicted: np.ndarray,
    protocol: Protocol,
    captioned: bool,
    similarities: Mapping[str, Similarity],
) -> tuple[dict[str, Measure], dict[str, Any]]:
    """The measures and their breakdowns. `predicted` marks the videos that the submission has."""
    batches = []
    for videos in _batches(predictions, references):
        batch = _Batch(predictions[videos], [file[videos] for file in references], protocol)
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
        annotated = np.array([[len(events) > 0 for events in file] for file in references])
        if soda.shape[1] < len(references):
            annotated = annotated.any(0, keepdims=True)
        annotated &= predicted if protocol.drop_missing_from_soda else everyone
        by_list = {
            name: [mean_of(soda[:, i, k], counts) for i, counts in enumerate(annotated)]
            for k, name in enumerate(("soda_c", "soda_c_precision", "soda_c_recall"))
        }
        measures |= {name: average(parts) for name, parts in by_list.items()}
        if len(annotated) > 1:
            details["per_reference"] = _values(by_list)
    return measures, details


def _by_column(columns: dict[str, np.ndarray], counted: np.ndarray) -> dict[str, list[Measure]]:
    means = {name: [mean_of(v, counted) for v in values.T] for name, values in columns.items()}
    pairs = zip(means["precision"], means["recall"], strict=True)
    return means | {"f1": [combine(pair, harmonic_mean) for pair in pairs]}


def _values(measures: dict[str, list[Measure]]) -> dict[str, list[Any]]:
    return {name: [measure.value for measure in row] for name, row in measures.items()}


def _batches(predictions: Videos, references: Sequence[Videos]) -> Iterator[slice]:
    """Runs of videos with a bounded number of pairs, so that memory does not grow with the data."""
    start = pairs = 0
    for end, (predicted, *files) in enumerate(zip(predictions, *references, strict=True), 1):
        pairs += (len(predicted) + 1) * (sum(map(len, files)) + 1)
        if pairs >= _PAIRS_AT_ONCE or end == len(predictions):
            yield slice(start, end)
            start, pairs = end, 0


class _Batch:
    """Scores each of some videos. Results are arrays of (videos, thresholds)."""

    def __init__(self, predictions: Videos, references: Sequence[Videos], protocol: Protocol):
        self.predictions, self.references, self.protocol = predictions, references, protocol
        kept = [video[: protocol.limit] for video in predictions]
        self.kept = Timelines.of(kept, protocol.order_ends)
        self.pairs = [Pairs.of(self.kept, Timelines.of(v, protocol.order_ends)) for v in references]
        self.tious = [tiou(*pairs.spans, protocol.prediction_length_first) for pairs in self.pairs]

    def localisation(self) -> dict[str, np.ndarray]:
        gaps = [np.abs(np.subtract(*pairs.spans)[:, 0]) for pairs in self.pairs]
        hits = [[tious > threshold for tious in self.tious] for threshold in THRESHOLDS]
        hits += [[gap < seconds for gap in gaps] for seconds in self.protocol.tolerances]
        # Precision and recall each take the reference file that suits them best.
        best = [np.max(list(map(Pairs.precision_recall, self.pairs, hit)), axis=0) for hit in hits]
        overlaps, starts = np.split(np.stack(best, axis=-1), [len(THRESHOLDS)], axis=-1)
        names = ("precision", "recall", "start_precision", "start_recall")
        return dict(zip(names, [*overlaps, *starts], strict=True))

    def captions(self, similarities: Mapping[str, Similarity]) -> dict[str, np.ndarray]:
        protocol = self.protocol
        videos = chain(self.predictions, *self.references)
        sentences = list(dict.fromkeys(event.sentence for video in videos for event in video))
        numbers = {sentence: number for number, sentence in enumerate(sentences)}
        garbage = len(sentences)
        scorer = CorpusScorer([*sentences, protocol.garbage], protocol)

        def numbered(timelines: Timelines) -> np.ndarray:
            return np.array([numbers[sentence] for sentence in timelines.sentences], np.int64)

        def swapped_meteor(pairs: Pairs, chosen: np.ndarray) -> np.ndarray:
            events = numbered(pairs.events)[pairs.event[chosen]]
            predictions = numbered(pairs.predictions)[pairs.prediction[chosen]]
            return meteor.score(scorer.aligner.statistics(events, predictions))

        prediction, reference, corpora = self._items(
            np.concatenate([numbered(pairs.events)[pairs.event] for pairs in self.pairs]), garbage
        )
        items = Items(numbered(self.kept)[prediction], Ragged.singles(reference))
        scores = {
            name: np.nan_to_num(measure.formula(measure.statistics))
            for name, measure in scorer.measures(items, corpora, corpora).items()
        }
        matched = np.flatnonzero(reference != garbage)
        for name, similarity in similarities.items():
            values = np.zeros(len(reference))
            sides = ([sentences[n] for n in side[matched]] for side in (items[0], reference))
            values[matched] = similarity(*sides)
            scores[name] = ratio(row_sums(values, corpora), np.diff(corpora))
        columns = {name: values.reshape(len(THRESHOLDS), -1).T for name, values in scores.items()}
        form = SODA_FORMS[protocol.soda]
        soda = soda_c(self.predictions, self.references, form, protocol.order_ends, swapped_meteor)
        return columns | {"soda_c": soda}

    def _items(self, sentences: np.ndarray, garbage: int) -> tuple[np.ndarray, ...]:
        """Pair each prediction with every event that it overlaps enough, or else with garbage.

        `sentences` has the event's sentence for the pairs of all files. Returns each item's
        prediction and reference, and the offsets of the corpora: a video at a threshold.
        """
        owners = np.concatenate([pairs.prediction for pairs in self.pairs])
        tious = np.concatenate(self.tious)
        count = len(self.kept.spans)
        keys, references = [], []
        for level, threshold in enumerate(THRESHOLDS):
            hits = tious >= threshold
            alone = np.flatnonzero(np.bincount(owners[hits], minlength=count) == 0)
            keys += [level * count + owners[hits], level * count + alone]
            references += [sentences[hits], np.full(len(alone), garbage)]
        key = np.concatenate(keys)
        order = np.argsort(key, kind="stable")
        firsts = np.arange(len(THRESHOLDS))[:, None] * count + self.kept.offsets[:-1]
        corpora = np.append(np.searchsorted(key[order], firsts.ravel()), len(key))
        return key[order] % max(count, 1), np.concatenate(references)[order], corpora
