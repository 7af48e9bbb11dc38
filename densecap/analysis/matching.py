"""Every event beside the one on the other side that is most like it in time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from densecap.metrics import meteor
from densecap.metrics.inputs import Task
from densecap.metrics.protocols import Protocol
from densecap.metrics.ragged import ratio, row_sums, rows_of
from densecap.metrics.temporal import Pairs, Timelines, tiou, video_batches

FOUND = 0.5  # the tIoU above which an event counts as found
NEAR = 0.3  # the lowest threshold that the protocols score
PREDICTED_OUTCOMES = ("correct", "duplicate", "inexact", "spurious")
TRUE_OUTCOMES = ("found", "inexact", "missed")
UNCOUNTED = "uncounted"


class Matches(NamedTuple):
    """A row an event, with `video`, `start`, `end`, `sentence`, `match`, `tiou` and `outcome`.

    `match` is the row of the other table that overlaps it most, or else is nearest, or -1 if the
    video has none. Predictions also have their `score`, and true events their reference `file`.
    As in precision and recall, each side of a video is judged by the file that suits it best. The
    true events of the other files are "uncounted".
    """

    predicted: pd.DataFrame
    true: pd.DataFrame

    @property
    def counted(self) -> pd.DataFrame:
        """The true events of each video's one file."""
        return self.true[self.true.outcome != UNCOUNTED]


def match_events(task: Task, order_ends: bool = False) -> Matches:
    files = [[file[row] for file in task.references] for row in range(len(task.videos))]
    merged = [[event for events in video for event in events] for video in files]
    ours, theirs = Timelines.of(task.predictions, order_ends), Timelines.of(merged, order_ends)
    file_of = np.array([n for v in files for n, events in enumerate(v) for _ in events], np.int64)
    count = max(len(task.references), 1)
    # A prediction has a match in each file, until one file is chosen.
    sizes = len(ours.events) * count, len(theirs.events)
    matches, overlaps = [np.full(size, -1) for size in sizes], [np.zeros(size) for size in sizes]
    for part in video_batches(task.predictions, [merged]):
        pairs = Pairs.of(*(Timelines.of(v[part], order_ends) for v in (task.predictions, merged)))
        tious, distances = tiou(*pairs.spans), np.abs(np.subtract(*pairs.spans)).sum(1)
        prediction = pairs.prediction + ours.offsets[part.start]
        event = pairs.event + theirs.offsets[part.start]
        sides = (prediction * count + file_of[event], event), (event, prediction)
        for match, overlap, (own, other) in zip(matches, overlaps, sides, strict=True):
            order = np.lexsort((distances, -tious, own))
            best = order[np.unique(own[order], return_index=True)[1]]
            match[own[best]], overlap[own[best]] = other[best], tious[best]

    by_file = overlaps[0].reshape(-1, count).T
    for_precision, for_recall = _best_files(ours, by_file, theirs, overlaps[1], file_of)
    chosen = np.arange(len(ours.events)) * count + for_precision[rows_of(ours.offsets)]
    predicted = events_table(ours, task.videos).assign(
        match=matches[0][chosen],
        tiou=overlaps[0][chosen],
        score=np.array([event.score for event in ours.events], np.float64),
    )
    true = events_table(theirs, task.videos)
    true = true.assign(match=matches[1], tiou=overlaps[1], file=file_of + 1)
    beaten = predicted.sort_values("tiou", ascending=False, kind="stable").duplicated("match")
    hit, near = predicted.tiou > FOUND, predicted.tiou > NEAR
    *outcomes, otherwise = PREDICTED_OUTCOMES
    predicted["outcome"] = np.select([hit & ~beaten.sort_index(), hit, near], outcomes, otherwise)
    *outcomes, otherwise = UNCOUNTED, *TRUE_OUTCOMES
    aside = file_of != for_recall[rows_of(theirs.offsets)]
    true["outcome"] = np.select([aside, true.tiou > FOUND, true.tiou > NEAR], outcomes, otherwise)
    return Matches(predicted, true)


def _best_files(
    ours: Timelines, by_file: np.ndarray, theirs: Timelines, best: np.ndarray, file_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each video's file of the highest precision at `FOUND`, and that of the highest recall.

    `by_file` is each prediction's best tIoU (files, predictions), and `best` each true event's.
    """

    def means(values: np.ndarray, side: Timelines) -> np.ndarray:
        return np.array([ratio(row_sums(row * 1.0, side.offsets), side.counts) for row in values])

    member = file_of == np.arange(len(by_file))[:, None]
    share = means(member, theirs)
    precision = means(by_file > FOUND, ours)
    recall, closeness = (ratio(means(member * v, theirs), share) for v in (best > FOUND, best))
    # The last key decides, and the others settle ties. Rounding keeps equal shares equal.
    precise, complete = (
        np.lexsort(-np.round([closeness, *keys, share > 0], 9), axis=0)[0]
        for keys in ((recall, precision), (precision, recall))
    )
    return precise, complete


def with_meteor(matches: Matches, protocol: Protocol) -> Matches:
    """Add each event's `meteor` with its match, from 0 to 100; NaN where they do not overlap."""
    predicted, true = matches
    numbers, sentences = pd.factorize(pd.concat([predicted.sentence, true.sentence]))
    hypotheses, references = np.split(numbers, [len(predicted)])
    aligner = meteor.Aligner(list(map(protocol.prepare, sentences)), protocol.english)

    def scored(pairs: pd.DataFrame, ours: Any, theirs: Any) -> pd.Series:
        statistics = aligner.statistics(hypotheses[ours], references[theirs])
        return pd.Series(100 * meteor.score(statistics), pairs.index)

    first, second = predicted[predicted.tiou > 0], true[true.tiou > 0]
    return Matches(
        predicted.assign(meteor=scored(first, first.index, first.match)),
        true.assign(meteor=scored(second, second.match, second.index)),
    )


def events_table(events: Timelines, videos: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "video": np.array(videos, object)[rows_of(events.offsets)],
            "start": events.spans[:, 0],
            "end": events.spans[:, 1],
            "sentence": pd.Series([event.sentence for event in events.events], dtype=object),
        }
    )
