"""The text metrics over corpora of items, and the protocols whose corpus is the whole dataset."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from densecap.errors import InputError
from densecap.events import Event
from densecap.metrics import meteor
from densecap.metrics.inputs import Task
from densecap.metrics.measures import Measure, ratio_of
from densecap.metrics.ngrams import ORDERS, Items, Overlap, bleu
from densecap.metrics.origin import is_near
from densecap.metrics.protocols import Protocol
from densecap.metrics.ragged import Ragged, numbering, offsets_of, row_sums

type Span = tuple[float, float]
type Clip = tuple[Span, Sequence[Event], Sequence[Event]]  # its predictions and its references
_ALL = -np.inf, np.inf


class Match(NamedTuple):
    """A predicted sentence, and the reference event that it is scored against."""

    video: str
    sentence: str
    reference: Event


Similarity = Callable[[Sequence[Match]], np.ndarray]


class CorpusScorer:
    """Scores items made of these raw sentences, which are named by their positions."""

    def __init__(self, sentences: Sequence[str], protocol: Protocol) -> None:
        self.protocol = protocol
        self.prepared = list(map(protocol.prepare, sentences))
        self.aligner = meteor.Aligner(self.prepared, protocol.english)

    def measures(self, items: Items, corpora: np.ndarray, rows: np.ndarray) -> dict[str, Measure]:
        """Measures with statistics for each row of items. CIDEr's frequencies are by corpus."""
        overlap, sizes = Overlap(self.prepared), np.diff(rows)
        aligned = meteor.poolable(self.aligner.best_statistics(*items))
        measures = {
            "meteor": Measure(row_sums(aligned, rows), meteor.score),
            "cider": ratio_of(row_sums(overlap.cider(items, corpora), rows), sizes),
        }
        if self.protocol.bleu_and_rouge:
            matches = row_sums(overlap.bleu_statistics(items), rows)
            for order in range(1, ORDERS + 1):
                measures[f"bleu_{order}"] = Measure(matches, partial(bleu, order=order))
            rouge = overlap.rouge_l(items)
            if not self.protocol.english:  # Officially, nothing against nothing is a perfect match.
                rouge *= np.array(list(map(bool, self.prepared)))[items.hypotheses]
            measures["rouge_l"] = ratio_of(row_sums(rouge, rows), sizes)
        return measures


def score_corpus(
    task: Task,
    protocol: Protocol,
    similarities: Mapping[str, Similarity],
    by_span: bool = False,
) -> dict[str, Measure]:
    """One item a video, all in one corpus.

    A paragraph is a video's sentences in file order, with one reference from each file. A clip has
    one sentence, and every sentence of every file is a reference. `by_span` makes a clip of each
    span that the references have.
    """
    numbers: defaultdict[str, int] = numbering()
    hypotheses, rows, places, counts = [], [], [], []
    for video, predicted, *files in zip(
        task.videos, task.predictions, *task.references, strict=True
    ):
        if protocol.unit == "paragraph":
            files = [[Event(0, 0, _joined(events))] for events in files if events]
        truth = [event for events in files for event in events]
        clips = _clips(video, predicted, truth) if by_span else [(_ALL, predicted, truth)]
        counts.append(len(clips))
        for span, ours, theirs in clips:
            hypotheses.append(numbers[_joined(ours)])
            rows.append([numbers[event.sentence] for event in theirs])
            places.append((video, span))
    items, sentences = Items(np.array(hypotheses), Ragged.of(rows)), list(numbers)
    whole, each = np.array([0, len(rows)]), offsets_of(counts)
    measures = CorpusScorer(sentences, protocol).measures(items, whole, each)
    for name, similarity in similarities.items():
        matches = [
            Match(video, sentences[hypothesis], Event(*span, sentences[reference]))
            for (video, span), hypothesis, row in zip(places, hypotheses, rows, strict=True)
            for reference in row
        ]
        best = np.maximum.reduceat(similarity(matches), items.references.offsets[:-1])
        measures[name] = ratio_of(row_sums(best, each), np.diff(each))
    return measures


def _joined(events: Sequence[Event]) -> str:
    return " ".join(event.sentence for event in events)


def _clips(video: str, predicted: Sequence[Event], truth: Sequence[Event]) -> list[Clip]:
    """A span with several references may have been captioned once for each. Every distinct caption
    is then a clip, with all of them.
    """
    spans: dict[Span, tuple[list[Event], list[Event]]] = {}
    for event in truth:
        spans.setdefault((event.start, event.end), ([], []))[1].append(event)
    for event in predicted:
        span = min(spans, key=lambda span: abs(span[0] - event.start) + abs(span[1] - event.end))
        ours, theirs = spans[span]
        if all(event.sentence != other.sentence for other in ours):
            ours.append(event)
        if not is_near(event, theirs) or len(ours) > len(theirs):
            raise InputError(
                f"video {video}: a clip protocol takes one caption a video, or one for each true "
                f"event, and [{event.start:g}, {event.end:g}] is neither: keep one, or use a "
                "protocol for dense captions or paragraphs"
            )
    return [
        (span, caption, theirs)
        for span, (ours, theirs) in spans.items()
        for caption in [[event] for event in ours] or [[]]
    ]
