"""Packing a batch's captions into one dimension, in a few fixed shapes."""

from typing import NamedTuple

import numpy as np
import torch

from densecap.data.batch import Captions, Layout
from densecap.data.tokenizer import Tokenizer


class Shape(NamedTuple):
    """The sizes that differ from batch to batch."""

    events: int = 0
    tokens: int = 0
    length: int = 0  # of the longest caption, and so of a packed sequence
    sequences: int = 0

    def grown(self, video: np.ndarray, lengths: np.ndarray) -> Shape:
        """Large enough for captions of these videos and lengths, rounded so that shapes recur."""
        length = max(self.length, int(lengths.max()))
        return Shape(
            max(self.events, _round_up(len(video), 8)),
            max(self.tokens, _round_up(int(lengths.sum()), 64)),
            length,
            max(
                self.sequences, _round_up(int(assign_sequences(video, lengths, length)[-1]) + 1, 2)
            ),
        )


def ranks(lengths: np.ndarray) -> np.ndarray:
    """Count from 0 within each of these runs: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def assign_sequences(video: np.ndarray, lengths: np.ndarray, length: int) -> np.ndarray:
    """Each caption's packed sequence: the one before's, if it fits and is of the same video."""
    opens, room = np.diff(video, prepend=-1) != 0, 0
    for number, needed in enumerate(lengths.tolist()):
        if opens[number] or needed > room:
            opens[number], room = True, length
        room -= needed
    return opens.cumsum() - 1


def pack_captions(
    targets: np.ndarray, lengths: np.ndarray, video: np.ndarray, shape: Shape, tokenizer: Tokenizer
) -> Captions:
    """Pad captions to `shape`. `targets` has all their tokens; `lengths` and `video` are (E,)."""
    tokens = min(shape.tokens, min(shape.events, shape.sequences) * shape.length)
    inputs = np.where(ranks(lengths) == 0, tokenizer.start, np.roll(targets, 1))
    padded = np.full((2, tokens), tokenizer.pad)
    padded[:, : len(targets)] = inputs, targets
    sequence = assign_sequences(video, lengths, shape.length)
    sequence_video = np.zeros(shape.sequences, dtype=int)
    sequence_video[sequence] = video
    return Captions(
        torch.from_numpy(padded[0]),
        torch.from_numpy(padded[1]),
        _layout(lengths, shape.events, shape.length, tokens),
        _layout(np.bincount(sequence, lengths), shape.sequences, shape.length, tokens),
        torch.from_numpy(sequence_video),
        torch.tensor(tokenizer.pad),
    )


def _layout(lengths: np.ndarray, groups: int, length: int, items: int) -> Layout:
    filled = np.arange(length) < np.pad(lengths, (0, groups - len(lengths)))[:, None]
    index = np.concatenate([np.flatnonzero(filled), np.flatnonzero(~filled)])[:items]
    return Layout.of(torch.from_numpy(index), groups, length)


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step
