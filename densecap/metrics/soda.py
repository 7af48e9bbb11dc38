"""SODA_c: the best one-to-one matching of predictions and events that keeps the story's order."""

from collections.abc import Callable, Sequence
from operator import attrgetter

import numpy as np

from densecap.metrics.compiled import compiled
from densecap.metrics.protocols import Soda
from densecap.metrics.ragged import harmonic_mean, ratio
from densecap.metrics.temporal import Pairs, Timelines, Videos, tiou


def soda_c(
    predictions: Videos,
    references: Sequence[Videos],
    form: Soda,
    order_ends: bool,
    similarity: Callable[[Pairs, np.ndarray], np.ndarray],
) -> np.ndarray:
    """F, precision and recall as (videos, reference lists, 3). Only "mean" has several lists.

    `similarity(pairs, chosen)` scores the sentences of the chosen pairs.
    """

    def timelines(videos: Videos, sort: bool) -> Timelines:
        if sort:
            videos = [sorted(video, key=attrgetter("start")) for video in videos]
        return Timelines.of(videos, order_ends)

    if form.files == "merged":
        references = [[sum(map(tuple, files), ()) for files in zip(*references, strict=True)]]
    predicted = timelines(predictions, form.sort_predictions)
    results = []
    for videos in references:
        pairs = Pairs.of(predicted, timelines(videos, form.sort_references))
        cells = tiou(*pairs.spans, prediction_length_first=True)
        overlapping = np.flatnonzero(cells)
        cells[overlapping] *= similarity(pairs, overlapping)
        total = best_ordered_matching(cells, predicted.counts, pairs.events.counts)
        precision, recall = ratio(total, predicted.counts), ratio(total, pairs.events.counts)
        results.append(np.stack([harmonic_mean(precision, recall), precision, recall], axis=1))
    scores = np.stack(results, axis=1)
    if form.files == "best":
        return np.take_along_axis(scores, scores[:, :, :1].argmax(1, keepdims=True), axis=1)
    return scores


@compiled
def best_ordered_matching(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The best total of each table. `cells` holds the tables end to end, each row by row."""
    totals = np.zeros(len(rows))
    cell = 0
    for table in range(len(rows)):
        best = np.zeros(columns[table] + 1)
        for _ in range(rows[table]):
            diagonal = 0.0
            for j in range(1, len(best)):
                above = best[j]
                best[j] = max(above, best[j - 1], diagonal + cells[cell])
                diagonal = above
                cell += 1
        totals[table] = best[-1]
    return totals
