"""What a model is given. Times are fractions of the video; masks are True where data is real.

B is videos, R rows, E the events of all the videos together, N their tokens together.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Layout(NamedTuple):
    """Where N packed items sit in a padded table, such as tokens in (events, words).

    Layers run on packed items, and only attention spreads them out. Padding items have cells of
    their own, after a group's real ones. `cells` is there for its shape.
    """

    places: Tensor  # (N,) positions in the flattened table
    cells: Tensor  # (groups, length, 0)

    @classmethod
    def of(cls, places: Tensor, groups: int, length: int) -> Layout:
        return cls(places, places.new_empty(groups, length, 0))

    @property
    def group(self) -> Tensor:
        return self.places // self.cells.shape[1]

    @property
    def position(self) -> Tensor:
        return self.places % self.cells.shape[1]

    def spread(self, items: Tensor) -> Tensor:
        """(N, ...) to (groups, length, ...), with zeros in the empty cells."""
        groups, length, _ = self.cells.shape
        table = items.new_zeros(groups * length, *items.shape[1:])
        return table.index_copy_(0, self.places, items).unflatten(0, (groups, length))

    def pack(self, table: Tensor) -> Tensor:
        """(groups, length, ...) to (N, ...)."""
        return table.flatten(0, 1).index_select(0, self.places)


class Spans(NamedTuple):
    """The events of a batch in one dimension, in the order of their videos."""

    video: Tensor  # (E,) which video of the batch
    bounds: Tensor  # (E, 2) start and end

    def select(self, index: Tensor | slice) -> Spans:
        return Spans(self.video[index], self.bounds[index])


class GroundTruth(NamedTuple):
    """Each video's true events, in the order of the `TrainingSet`. Cropping masks some."""

    bounds: Tensor  # (B, most events, 2)
    mask: Tensor  # (B, most events)


class Captions(NamedTuple):
    """The tokens of all captions in one dimension.

    A packed sequence holds whole captions of one video, end to end, so attention sees little
    padding.
    """

    inputs: Tensor  # (N,) the start token, then each word
    targets: Tensor  # (N,) each word, then the end token; `pad` on padding
    by_event: Layout
    by_sequence: Layout
    sequence_video: Tensor  # (packed sequences,)
    pad: Tensor  # () the tokenizer's

    def table(self) -> Tensor:
        """(E, tokens) targets, padded with `pad`."""
        return self.by_event.spread(self.targets - self.pad) + self.pad

    def mask(self) -> Tensor:
        """(E, tokens), true for the real targets in `table`."""
        return self.by_event.spread(self.targets != self.pad)


class Stream(NamedTuple):
    """One source's T steps in each video, such as frames or spoken words."""

    values: Tensor  # (B, T, ...) vectors or token ids; 0 where masked
    times: Tensor  # (B, T, 2) start and end
    mask: Tensor  # (B, T); all False for a video that lacks this input

    def select(self, videos: Tensor) -> Stream:
        return Stream(*(part[videos] for part in self))

    def keeping(self, kept: Tensor) -> Stream:
        """With only the (B, T) `kept` steps left, in their places."""
        mask = self.mask & kept
        hidden = ~mask.view(*mask.shape, *[1] * (self.values.ndim - 2))
        return Stream(self.values.masked_fill(hidden, 0), self.times * mask[..., None], mask)


class Inputs(NamedTuple):
    """All that a model knows of some videos. In training it is tensors only, for CUDA graphs."""

    features: Tensor  # (B, R, feature width)
    duration: Tensor  # (B,) seconds
    streams: dict[str, Stream]  # by the names of their sources
    clips: Tensor  # (B,) places in the `TrainingSet`; -1 in prediction
    # In prediction, what each `RecordSource` has of each video, or None.
    records: dict[str, list[Any]] = {}  # noqa: RUF012

    def withheld(self) -> Inputs:
        """What a blind model knows: the durations. Not even the number of steps is left."""
        streams = {
            name: Stream(*(torch.zeros_like(part[:, :1]) for part in stream))
            for name, stream in self.streams.items()
        }
        return Inputs(torch.zeros_like(self.features), self.duration, streams, self.clips)


class Batch(NamedTuple):
    """One training step's data: the fields of `Inputs`, and what is to be learned from them."""

    features: Tensor
    duration: Tensor
    truth: GroundTruth
    spans: Spans  # the captions' events with their ends jittered, in the order of `truth.mask`
    captions: Captions
    streams: dict[str, Stream]
    clips: Tensor

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.features, self.duration, self.streams, self.clips)

    @property
    def events(self) -> int:
        """How many of the spans are real. Asking waits for the device, so a step should not."""
        return int(self.captions.mask().any(1).sum())
