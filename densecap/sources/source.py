"""What a further input of a model, beside its features, must provide."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from densecap.annotations.ids import match_ids
from densecap.data.timeline import Clip
from densecap.data.tokenizer import Tokenizer


class Steps(NamedTuple):
    """One video's stream."""

    values: np.ndarray  # (T, width) numbers, or (T,) token ids
    times: np.ndarray  # (T, 2) start and end, in seconds


class Source(ABC):
    """A model gets its steps in `streams`, under the source's registered name.

    With `joins_features`, they are also averaged into the rows and put beside the features, with
    one more channel that tells whether the video has them. So every encoder reads them.
    """

    width: int  # the values of a step; `fit` may set it
    joins_features = True
    # The name under which its path is given, if not its own. Sources with one `file` read it once.
    file: str | None = None
    device = torch.device("cpu")  # the model's, for a source that runs a network
    tokenizer: Tokenizer  # the model's, set before `fit` and `steps` are called

    @abstractmethod
    def read(self, path: str) -> Mapping[str, Any]:
        """Each video's record, by its id. A video that lacks this input is left out."""

    def match(self, videos: Collection[str], records: Mapping[str, Any]) -> dict[str, str]:
        """For each of the videos that has a record, its id in `records`."""
        return match_ids(videos, records)

    def duration(self, record: Any) -> float | None:
        """The video's seconds, if its record tells them."""
        return None

    def fit(self, records: Sequence[Any]) -> None:  # noqa: B027
        """Learn statistics or a vocabulary from the training videos."""

    def steps(self, record: Any) -> Steps:
        """A record as the model reads it."""
        return Steps(*record)

    def state(self) -> dict[str, Any]:
        """What `fit` learned, as plain values and tensors, for the checkpoint."""
        return {}

    def load_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def pretrained(self) -> list[str]:
        """The names of the published weights that it uses."""
        return []

    def blank(self) -> np.ndarray:
        """No values, in the shape and type of its own."""
        return np.zeros((0, self.width), np.float32)


class TokenSource(Source):
    """Its values are ids under `width`. Only a component that knows of it reads it."""

    joins_features = False

    def blank(self) -> np.ndarray:
        return np.zeros(0, np.int64)


class RecordSource(Source):
    """It has no steps. In prediction, `Inputs.records` holds each clip's `part` of its record."""

    width = 0
    joins_features = False

    @abstractmethod
    def part(self, record: Any, clip: Clip) -> Any: ...
