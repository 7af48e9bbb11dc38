"""What a model may look at before it is trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from densecap.data.batch import Batch
from densecap.data.batches import Batches, Examples, Feed
from densecap.data.timeline import Clip
from densecap.events import Annotations, Event


@dataclass(frozen=True)
class TrainingSet:
    """`Batch.clips` numbers `clips` and `events`. Iterating gives every clip once, unaugmented.

    A clip's `video` is its id in `videos`. Annotation fields of the user's own are in the `extra`
    of each video and event.
    """

    videos: Annotations
    examples: Examples
    feed: Feed
    batch_size: int
    seed: int

    @property
    def clips(self) -> list[Clip]:
        return self.examples.clips

    @property
    def events(self) -> list[Sequence[Event]]:
        return self.examples.events

    def __iter__(self) -> Iterator[Batch]:
        plain, clips, size = Batches(self.examples, self.feed), len(self.clips), self.batch_size
        for numbers in np.split(np.arange(clips), range(size, clips, size)):
            batch = plain[(self.seed,), numbers]
            yield batch._replace(features=batch.features.float())
