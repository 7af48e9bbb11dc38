"""Every event beside the one on the other side that is most like it in time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from densecap.metrics import meteor
from densecap.metrics.inputs import Task
from densecap.metrics.protocols import Protocol
from densecap.metrics.ragged import rows_of
from densecap.metrics.temporal import Pairs, Timelines, tiou, video_batches

FOUND = 0.5  # the tIoU above which an event counts as found
NEAR = 0.3  # the lowest threshold that the protocols score
PREDICTED_OUTCOMES = ("correct", "duplicate", "inexact", "spurious")
TRUE_OUTCOMES = ("found", "inexact", "missed")


class Matches(NamedTuple):
    """A row an event, with `video`, `start`, `end`, `sentence`, `match`, `tiou` and `outcome`.

    `match` is the row of the other table that overlaps it most, or else is nearest, or -1 if the
    video has none. Predictions also have their `score`, and true events their reference `file`.
    """

    predicted: pd.DataFrame
    true: pd.DataFrame


def match_events(task: Task) -> Matches:
    files = [[file[row] for file in task.references] for row in range(len(task.videos))]
    merged = [[event for events in video for event in events] for video in files]
    sides = Timelines.of(task.predictions), Timelines.of(merged)
    matches = [np.full(len(side.events), -1) for side in sides]
    overlaps = [np.zeros(len(side.events)) for side in sides]
    for part in video_batches(task.predictions, [merged]):
        pairs = Pairs.of(Timelines.of(task.predictions[part]), Timelines.of(merged[part]))
        tious, distances = tiou(*pairs.spans), np.abs(np.subtract(*pairs.spans)).sum(1)
        first, second = (side.offsets[part.start] for side in sides)
        rows = pairs.prediction + first, pairs.event + second
        for match, overlap, own, other in zip(matches, overlaps, rows, rows[::-1], strict=True):
            order = np.lexsort((distances, -tious, own))
            best = order[np.unique(own[order], return_index=True)[1]]
            match[own[best]], overlap[own[best]] = other[best], tious[best]

    predicted, true = (
        events_table(side, task.videos).assign(match=match, tiou=overlap)
        for side, match, overlap in zip(sides, matches, overlaps, strict=True)
    )
    predicted["score"] = np.array([event.score for event in sides[0].events], np.float64)
    true["file"] = [n for video in files for n, events in enumerate(video, 1) for _ in events]
    beaten = predicted.sort_values("tiou", ascending=False, kind="stable").duplicated("match")
    hit, near = predicted.tiou > FOUND, predicted.tiou > NEAR
    *outcomes, otherwise = PREDICTED_OUTCOMES
    predicted["outcome"] = np.select([hit & ~beaten.sort_index(), hit, near], outcomes, otherwise)
    *outcomes, otherwise = TRUE_OUTCOMES
    true["outcome"] = np.select([true.tiou > FOUND, true.tiou > NEAR], outcomes, otherwise)
    return Matches(predicted, true)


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
