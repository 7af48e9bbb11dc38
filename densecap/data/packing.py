"""Packing a batch's captions into one dimension, in a few fixed shapes."""

from typing import NamedTuple

import numpy as np
import torch

from densecap.data.batch import Captions, Layout
from densecap.data.tokenizer import PAD, START


class Shape(NamedTuple):
    """The sizes that differ from batch to batch."""

    events: int
    tokens: int
    event_tokens: int  # in the longest caption
    video_tokens: int  # in the wordiest video

    @classmethod
    def needed(cls, video: np.ndarray, lengths: np.ndarray) -> "Shape":
        """For events of these videos and caption lengths, rounded up so that shapes recur."""
        exact = len(video), lengths.sum(), lengths.max(), np.bincount(video, lengths).max()
        steps = 8, 64, 1, 16
        return cls(*(-int(-size // step) * step for size, step in zip(exact, steps, strict=True)))

    def union(self, other: "Shape") -> "Shape":
        return Shape(*map(max, self, other))


def ranks(lengths: np.ndarray) -> np.ndarray:
    """Count from 0 within each of these runs: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def pack_captions(
    targets: np.ndarray, lengths: np.ndarray, video: np.ndarray, videos: int, shape: Shape
) -> Captions:
    """Pad captions to `shape`. `targets` has all their tokens; `lengths` and `video` are (E,)."""
    tokens = min(shape.tokens, shape.events * shape.event_tokens, videos * shape.video_tokens)
    inputs = np.where(ranks(lengths) == 0, START, np.roll(targets, 1))
    padded = np.full((2, tokens), PAD)
    padded[:, : len(targets)] = inputs, targets
    by_video = np.bincount(video, lengths).astype(int)
    return Captions(
        torch.from_numpy(padded[0]),
        torch.from_numpy(padded[1]),
        _layout(lengths, shape.events, shape.event_tokens, tokens),
        _layout(by_video, videos, shape.video_tokens, tokens),
    )


def _layout(lengths: np.ndarray, groups: int, length: int, items: int) -> Layout:
    filled = np.arange(length) < np.pad(lengths, (0, groups - len(lengths)))[:, None]
    index = np.concatenate([np.flatnonzero(filled), np.flatnonzero(~filled)])[:items]
    return Layout.of(torch.from_numpy(index), groups, length)
