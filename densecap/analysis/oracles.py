"""What a system would score if its times, its sentences or both were right."""

from collections.abc import Iterable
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
AS_PREDICTED, TRUE_TIMES = "As predicted", "With true times"
TRUE_SENTENCES, BOTH = OUT_OF_REACH = "With true sentences", "With both"
SECOND_FILE = "The second reference file"


def oracle_scores(whole: Task, protocol: Protocol) -> pd.DataFrame:
    """A row a case, on up to `MOST_VIDEOS` videos that have events on both sides.

    With true times, each true event gets the sentence of its closest prediction. With true
    sentences, each prediction gets that of its closest true event. `attrs["videos"]` counts them.
    """
    task = _sample(whole, map(any, zip(*whole.references, strict=True)))
    # One annotator's events: those of several would be more than any system should predict.
    file = match_events(task, protocol.order_ends).counted.groupby("video").file.first().to_dict()
    truth = [task.references[file[video] - 1][row] for row, video in enumerate(task.videos)]
    predicted, true = match_events(replace(task, references=[truth]), protocol.order_ends)
    cases = {
        AS_PREDICTED: task.predictions,
        TRUE_TIMES: _reworded(truth, predicted.sentence[true.match]),
        TRUE_SENTENCES: _reworded(task.predictions, true.sentence[predicted.match]),
        BOTH: truth,
    }
    return _scored(task, cases, protocol)


def annotator_scores(whole: Task, protocol: Protocol) -> pd.DataFrame:
    """The system and the second reference file, each against the first: what a person reaches."""
    task = _sample(whole, map(all, zip(*whole.references[:2], strict=True)))
    first, second, *_ = task.references
    cases = {AS_PREDICTED: task.predictions, SECOND_FILE: second}
    return _scored(replace(task, references=[first]), cases, protocol)


def _sample(whole: Task, annotated: Iterable[bool]) -> Task:
    rows = [row for row, kept in enumerate(annotated) if kept]
    if len(rows) > MOST_VIDEOS:  # before looking at the predictions, so systems share their videos
        rows = [rows[step * len(rows) // MOST_VIDEOS] for step in range(MOST_VIDEOS)]
    rows = [row for row in rows if whole.predictions[row]]
    return Task(
        [whole.videos[row] for row in rows],
        [whole.predictions[row] for row in rows],
        [[file[row] for row in rows] for file in whole.references],
    )


def _scored(task: Task, cases: dict[str, Videos], protocol: Protocol) -> pd.DataFrame:
    scores, everyone = {}, np.ones(len(task.videos), bool)
    for case, events in cases.items() if task.videos else ():
        measures, _ = score_events(replace(task, predictions=events), everyone, protocol, True, {})
        scores[case] = {name: measure.value for name, measure in measures.items()}
    table = pd.DataFrame(scores).T.reindex(index=list(cases), columns=METRICS)
    table.attrs["videos"] = len(task.videos)
    return table.rename(columns=LABELS)


def _reworded(videos: Videos, sentences: pd.Series) -> Videos:
    remaining = iter(sentences.tolist())
    return [[Event(e.start, e.end, next(remaining)) for e in events] for events in videos]
