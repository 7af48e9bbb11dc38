"""Temporal IoU, and every video's predictions set against its reference events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from densecap.events import Event
from densecap.metrics.ragged import offsets_of, ratio, row_sums, rows_of

# The events of each of several videos.
Videos = Sequence[Sequence[Event]]

_PAIRS_AT_ONCE = 100_000


def tiou(
    predicted: np.ndarray,
    true: np.ndarray,
    prediction_length_first: bool = False,
    epsilon: float = 1e-8,
) -> np.ndarray:
    """The official tIoU of spans (..., 2), to the last bit.

    The epsilon puts an exact tie, such as 5 s of 10 at a threshold of 0.5, just below the
    threshold. The official scripts differ in which length they add first.
    """
    first, second = (predicted, true) if prediction_length_first else (true, predicted)
    (a, b), (c, d) = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    overlap = np.maximum(0, np.minimum(b, d) - np.maximum(a, c))
    union = np.minimum(np.maximum(b, d) - np.minimum(a, c), b - a + d - c)
    return ratio(overlap, np.maximum(union, 0) + epsilon)


def spans_of(events: Sequence[Event]) -> np.ndarray:
    return np.array([[e.start for e in events], [e.end for e in events]], np.float64).T


def tiou_matrix(predictions: Sequence[Event], references: Sequence[Event]) -> np.ndarray:
    """The official tIoU of each prediction (rows) with each reference event (columns)."""
    return tiou(spans_of(predictions)[:, None], spans_of(references)[None])


def video_batches(predictions: Videos, references: Sequence[Videos]) -> Iterator[slice]:
    """Runs of videos with a bounded number of pairs, so that memory does not grow with the data."""
    start = pairs = 0
    for end, (predicted, *files) in enumerate(zip(predictions, *references, strict=True), 1):
        pairs += (len(predicted) + 1) * (sum(map(len, files)) + 1)
        if pairs >= _PAIRS_AT_ONCE or end == len(predictions):
            yield slice(start, end)
            start, pairs = end, 0


@dataclass(frozen=True)
class Timelines:
    """The events of several videos end to end. `offsets` cuts them into videos."""

    spans: np.ndarray
    events: list[Event]
    offsets: np.ndarray

    @classmethod
    def of(cls, videos: Videos, order_ends: bool = False) -> Timelines:
        events = [event for video in videos for event in video]
        spans = np.sort(spans_of(events)) if order_ends else spans_of(events)
        return cls(spans, events, offsets_of([len(v) for v in videos]))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    def share(self, chosen: np.ndarray) -> np.ndarray:
        """For each video, the share of its events that are among the chosen positions."""
        marked = np.zeros(len(self.spans))
        marked[chosen] = 1
        return ratio(row_sums(marked, self.offsets), self.counts)


@dataclass(frozen=True)
class Pairs:
    """Each prediction with each event of the same video, by prediction and then by event."""

    predictions: Timelines
    events: Timelines
    prediction: np.ndarray
    event: np.ndarray

    @classmethod
    def of(cls, predictions: Timelines, events: Timelines) -> Pairs:
        videos = rows_of(predictions.offsets)
        offsets = offsets_of(events.counts[videos])
        prediction = rows_of(offsets)
        event = np.arange(offsets[-1]) + (events.offsets[videos] - offsets[:-1])[prediction]
        return cls(predictions, events, prediction, event)

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        return self.predictions.spans[self.prediction], self.events.spans[self.event]

    def precision_recall(self, hits: np.ndarray) -> np.ndarray:
        """(2, videos): the shares of predictions, and of events, that are in a pair that hits."""
        precision = self.predictions.share(self.prediction[hits])
        return np.stack([precision, self.events.share(self.event[hits])])
