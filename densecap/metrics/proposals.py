"""Average recall by the mean number of proposals a video, as in ActivityNet's proposal task."""

from typing import Any

import numpy as np

from densecap.metrics.inputs import Task
from densecap.metrics.measures import Measure, ratio_of
from densecap.metrics.temporal import spans_of, tiou

THRESHOLDS = np.arange(10, 20) / 20
MOST = 100


def average_recall(task: Task) -> tuple[dict[str, Measure], dict[str, Any]]:
    """Recall with up to 100 proposals a video on average, its area, and the curve.

    The events of all reference files are pooled. For a mean of k proposals, every video keeps the
    same share of its own, best scores first; file order stands in for missing scores.
    """
    predictions = task.predictions
    means = np.arange(1, MOST + 1)
    proposed = max(1, sum(map(len, predictions)))
    hits, totals = np.zeros((len(predictions), MOST)), np.zeros(len(predictions))
    for row, (proposals, *files) in enumerate(zip(predictions, *task.references, strict=True)):
        events = [event for file in files for event in file]
        totals[row] = len(events)
        if not proposals:
            continue
        if all(proposal.score is not None for proposal in proposals):
            proposals = sorted(proposals, key=lambda proposal: -proposal.score)
        overlaps = tiou(spans_of(proposals)[:, None], spans_of(events)[None], epsilon=0)
        passed = np.searchsorted(THRESHOLDS, np.maximum.accumulate(overlaps), side="right")
        found = np.append(0, passed.sum(1) / len(THRESHOLDS))
        kept = means * len(predictions) * len(proposals) // proposed
        hits[row] = found[np.minimum(kept, len(proposals))]
    measures = {
        "average_recall": ratio_of(hits[:, -1], totals),
        "average_recall_auc": ratio_of(np.asarray(np.trapezoid(hits)) / MOST, totals),
    }
    curve = (100 * hits.sum(0) / totals.sum()).tolist()
    return measures, {"recall_curve": {"proposals": means.tolist(), "average_recall": curve}}
