"""What a model is given. Times are fractions of the video; masks are True where data is real.

B is videos, R rows, E the events of all the videos together, N their tokens together.
"""

from typing import NamedTuple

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


class Truth(NamedTuple):
    """Each video's true events."""

    bounds: Tensor  # (B, most events, 2)
    mask: Tensor  # (B, most events)


class Captions(NamedTuple):
    """The tokens of all captions in one dimension.

    A lane holds whole captions of one video, end to end, so attention sees little padding.
    """

    inputs: Tensor  # (N,) START, then each word
    targets: Tensor  # (N,) each word, then END; PAD on padding
    by_event: Layout
    by_lane: Layout
    lane_video: Tensor  # (lanes,)

    def table(self) -> Tensor:
        """(E, tokens) targets, padded with PAD, which is 0."""
        return self.by_event.spread(self.targets)


class Batch(NamedTuple):
    """One training step's data."""

    features: Tensor  # (B, R, feature width)
    duration: Tensor  # (B,) seconds
    truth: Truth
    spans: Spans  # the true events with their ends jittered, for the captioner
    captions: Captions

    @property
    def events(self) -> int:
        """How many of the spans are real. Asking waits for the device, so a step should not."""
        return int(self.truth.mask.sum())
