"""What a system would score if its times, its sentences or both were right."""

from dataclasses import replace

import numpy as np
import pandas as pd

from densecap.analysis.matching import match_events
from densecap.events import Event
from densecap.metrics.dense import score_events
from densecap.metrics.display import LABELS
from densecap.metrics.inputs import Task
from densecap.metrics.protocols import Protocol
from densecap.metrics.temporal import Videos

MOST_VIDEOS = 1000
METRICS = ("meteor", "cider", "soda_c")
AS_PREDICTED, TRUE_TIMES, TRUE_SENTENCES, BOTH = CASES = (
    "As predicted",
    "With true times",
    "With true sentences",
    "With both",
)


def oracle_scores(whole: Task, protocol: Protocol) -> pd.DataFrame:
    """A row for each of `CASES`, on up to `MOST_VIDEOS` videos that have events on both sides.

    With true times, each true event gets the sentence of its closest prediction. With true
    sentences, each prediction gets that of its closest true event. `attrs["videos"]` counts them.
    """
    rows = [row for row, files in enumerate(zip(*whole.references, strict=True)) if any(files)]
    if len(rows) > MOST_VIDEOS:  # before looking at the predictions, so systems share their videos
        rows = [rows[step * len(rows) // MOST_VIDEOS] for step in range(MOST_VIDEOS)]
    rows = [row for row in rows if whole.predictions[row]]
    task = Task(
        [whole.videos[row] for row in rows],
        [whole.predictions[row] for row in rows],
        [[file[row] for row in rows] for file in whole.references],
    )
    # One annotator's events: those of several would be more than any system should predict.
    truth = [next(filter(None, files)) for files in zip(*task.references, strict=True)]
    predicted, true = match_events(replace(task, references=[truth]))
    cases = {
        AS_PREDICTED: task.predictions,
        TRUE_TIMES: _reworded(truth, predicted.sentence[true.match]),
        TRUE_SENTENCES: _reworded(task.predictions, true.sentence[predicted.match]),
        BOTH: truth,
    }
    scores, everyone = {}, np.ones(len(rows), bool)
    for case, events in cases.items() if rows else ():
        measures, _ = score_events(replace(task, predictions=events), everyone, protocol, True, {})
        scores[case] = {name: measure.value for name, measure in measures.items()}
    table = pd.DataFrame(scores).T.reindex(index=CASES, columns=METRICS).rename(columns=LABELS)
    table.attrs["videos"] = len(rows)
    return table


def _reworded(videos: Videos, sentences: pd.Series) -> Videos:
    remaining = iter(sentences.tolist())
    return [[Event(e.start, e.end, next(remaining)) for e in events] for events in videos]
