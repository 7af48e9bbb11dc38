"""Lists of lists as flat arrays, the form in which the metrics handle a whole dataset at once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Key = TypeVar("Key", bound=Hashable)


class Ragged(NamedTuple):
    """Row `i` is `values[offsets[i] : offsets[i + 1]]`. Both arrays are int64."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[Iterable[int]]) -> Ragged:
        values: list[int] = []
        offsets = [0]
        for row in rows:
            values += row
            offsets.append(len(values))
        return cls(np.array(values, np.int64), np.array(offsets, np.int64))

    @classmethod
    def singles(cls, values: np.ndarray) -> Ragged:
        """One value a row."""
        return cls(values, np.arange(len(values) + 1))


def numbering() -> defaultdict[Key, int]:
    """A dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)


def encode(sentences: Iterable[Sequence[str]]) -> tuple[Ragged, list[str]]:
    """Number the words of tokenised sentences. Also returns the word that each number means."""
    numbers: defaultdict[str, int] = numbering()
    return Ragged.of(map(numbers.__getitem__, words) for words in sentences), list(numbers)


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_of(offsets: np.ndarray) -> np.ndarray:
    """The row that each value belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def row_sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Sum each row along the first axis, in float64. An empty row gives zeros."""
    sums = np.zeros((len(offsets) - 1, *values.shape[1:]))
    filled = np.flatnonzero(np.diff(offsets))
    sums[filled] = np.add.reduceat(values, offsets[filled], dtype=np.float64)
    return sums


def ratio(numerator: ArrayLike, denominator: ArrayLike, otherwise: float = 0.0) -> np.ndarray:
    """Divide, giving `otherwise` where the denominator is 0."""
    result = np.full(np.broadcast(numerator, denominator).shape, otherwise)
    return np.divide(numerator, denominator, out=result, where=np.not_equal(denominator, 0))


def harmonic_mean(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return ratio(2 * precision * recall, precision + recall)
