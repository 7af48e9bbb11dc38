"""The text metrics over corpora of items, and the protocols whose corpus is the whole dataset."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from densecap.events import Event
from densecap.metrics import meteor
from densecap.metrics.inputs import Task
from densecap.metrics.measures import Measure, mean_of, ratio_of
from densecap.metrics.ngrams import ORDERS, Items, Overlap, bleu
from densecap.metrics.protocols import Protocol
from densecap.metrics.ragged import Ragged, numbering, row_sums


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
) -> dict[str, Measure]:
    """One item a video, all in one corpus.

    A paragraph is a video's sentences in file order, with one reference from each file. A clip has
    one sentence, and every sentence of every file is a reference.
    """
    numbers: defaultdict[str, int] = numbering()
    hypotheses, rows = [], []
    for predicted, *files in zip(task.predictions, *task.references, strict=True):
        hypotheses.append(numbers[" ".join(event.sentence for event in predicted)])
        if protocol.unit == "paragraph":
            texts = [" ".join(event.sentence for event in events) for events in files if events]
        else:
            texts = [event.sentence for events in files for event in events]
        rows.append([numbers[text] for text in texts])
    items, sentences = Items(np.array(hypotheses), Ragged.of(rows)), list(numbers)
    whole, each = np.array([0, len(rows)]), np.arange(len(rows) + 1)
    measures = CorpusScorer(sentences, protocol).measures(items, whole, each)
    for name, similarity in similarities.items():
        matches = [
            Match(video, sentences[hypothesis], Event(-np.inf, np.inf, sentences[reference]))
            for video, hypothesis, row in zip(task.videos, hypotheses, rows, strict=True)
            for reference in row
        ]
        best = np.maximum.reduceat(similarity(matches), items.references.offsets[:-1])
        measures[name] = mean_of(best)
    return measures
