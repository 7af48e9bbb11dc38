"""Training batches. Each is a pure function of the seed, the epoch and its number."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch.utils.data import Dataset, Sampler

from densecap.data.batch import Batch, GroundTruth, Inputs, Spans
from densecap.data.packing import Shape, pack_captions, ranks
from densecap.data.timeline import Clip, crop, crop_stream
from densecap.data.tokenizer import Tokenizer
from densecap.events import Event

Key = tuple[tuple[int, ...], np.ndarray]  # a batch's random seed, and the numbers of its clips
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly between whole numbers


class Feed(Protocol):
    """The inputs of a list of clips."""

    def take(self, clips: np.ndarray, rng: np.random.Generator | None = None) -> Inputs:
        """Those of the clips with these numbers. Only training gives an `rng`."""


@dataclass(frozen=True)
class Examples:
    """The training events as arrays, tokenized once. C is clips, M the most events in one."""

    clips: list[Clip]
    events: list[Sequence[Event]]
    tokenizer: Tokenizer
    bounds: np.ndarray  # (C, M, 2) fractions
    lengths: np.ndarray  # (C, M) tokens in each caption; 0 where there is no event
    offsets: np.ndarray  # (C, M) where each caption begins in `tokens`
    tokens: np.ndarray

    @classmethod
    def of(cls, clips: dict[Clip, Sequence[Event]], tokenizer: Tokenizer) -> Self:
        lengths = np.zeros((len(clips), max(map(len, clips.values()))), dtype=int)
        bounds, tokens = np.zeros((*lengths.shape, 2), dtype=np.float32), []
        for row, (clip, events) in enumerate(clips.items()):
            for column, event in enumerate(events):
                caption = tokenizer.encode(event.sentence)
                tokens += caption
                lengths[row, column], bounds[row, column] = len(caption), clip.fractions(event)
        offsets = lengths.cumsum().reshape(lengths.shape) - lengths
        return cls(
            list(clips), list(clips.values()), tokenizer, bounds, lengths, offsets, np.array(tokens)
        )

    def idf(self) -> torch.Tensor:
        """Each word's inverse document frequency; 0 for tokens that are not words."""
        lengths, words = self.lengths[self.lengths > 0], self.tokenizer.size
        uses = np.unique(np.repeat(np.arange(len(lengths)), lengths) * words + self.tokens)
        captions_with = np.bincount(uses % words, minlength=words).clip(min=1)
        return torch.tensor(
            np.log1p(len(lengths) / captions_with) * self.tokenizer.is_word()
        ).float()


@dataclass(frozen=True)
class Batches(Dataset[Batch]):
    """`crop` is the most of a video that may be cut from its ends. `jitter` is how far the ends of
    the captioner's spans stray, as a share of their length. No batch is smaller than `shape`.
    Each caption is in the share `caption_rate` of the epochs, at even intervals.
    """

    examples: Examples
    feed: Feed
    crop: float = 0.0
    jitter: float = 0.0
    shape: Shape = Shape()  # noqa: RUF009
    caption_rate: float = 1.0

    def __getitem__(self, key: Key) -> Batch:
        seed, clips = key
        rng, examples = np.random.default_rng(seed), self.examples
        features, duration, streams, *_ = self.feed.take(clips, rng)
        bounds, mask = examples.bounds[clips], examples.lengths[clips] > 0
        if self.crop:
            windows, bounds, mask = self._cropped(bounds, mask, rng)
            on_device = windows.to(features.device, non_blocking=True)
            features, duration = crop(features, on_device), duration * windows.diff()[:, 0]
            streams = {name: crop_stream(each, windows) for name, each in streams.items()}

        truth = GroundTruth(torch.from_numpy(bounds), torch.from_numpy(mask))
        if self.caption_rate < 1:
            mask = self._due(seed[1], clips, mask)
        video, lengths = np.nonzero(mask)[0], examples.lengths[clips][mask]
        shape = self.shape.grown(video, lengths)
        tokens = examples.tokens[np.repeat(examples.offsets[clips][mask], lengths) + ranks(lengths)]
        spans = bounds[mask]
        spans += self.jitter * np.diff(spans) * rng.standard_normal(spans.shape, dtype=np.float32)
        padding = shape.events - len(video)
        return Batch(
            features,
            duration,
            truth,
            Spans(
                torch.from_numpy(np.pad(video, (0, padding), "edge")),
                torch.from_numpy(np.pad(np.sort(spans.clip(0, 1)), ((0, padding), (0, 0)))),
            ),
            pack_captions(tokens, lengths, video, shape, examples.tokenizer),
            streams,
            torch.from_numpy(clips),
        )

    def in_one_shape(self, keys: Iterator[Key]) -> Batches:
        """These batches, all padded to the largest that `keys` names, so one graph runs them."""
        shape = Shape(length=int(self.examples.lengths.max()))
        for _, clips in keys:
            lengths = self.examples.lengths[clips]
            shape = shape.grown(np.nonzero(lengths)[0], lengths[lengths > 0])
        return replace(self, shape=shape)

    def _due(self, epoch: int, clips: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The events whose captions have their turn in this epoch: one at least."""
        numbers = clips[:, None] * mask.shape[1] + np.arange(mask.shape[1])
        phases = (numbers * _GOLDEN + epoch * self.caption_rate) % 1
        waiting = np.where(mask, phases, np.inf)
        return (waiting < self.caption_rate) | (waiting == waiting.min())

    def _cropped(
        self, bounds: np.ndarray, mask: np.ndarray, rng: np.random.Generator
    ) -> tuple[torch.Tensor, np.ndarray, np.ndarray]:
        """Random (B, 2) windows, and the events that lie mostly inside them, in their terms."""
        cut, before = self.crop * rng.random(len(mask)), rng.random(len(mask))
        windows = np.stack([cut * before, 1 - cut * (1 - before)], -1).astype(np.float32)

        def inside() -> tuple[np.ndarray, np.ndarray]:
            clipped = bounds.clip(windows[:, None, :1], windows[:, None, 1:])
            return clipped, mask & (np.diff(clipped) >= 0.5 * np.diff(bounds))[..., 0]

        windows[~inside()[1].any(1)] = 0, 1
        clipped, kept = inside()
        bounds = (clipped - windows[:, None, :1]) / np.diff(windows)[:, None]
        return torch.from_numpy(windows), bounds, kept


@dataclass
class BatchSampler(Sampler[Key]):
    """One process's batches for an epoch. The last one is filled up, so that all are one size."""

    clips: int
    batch_size: int
    seed: int
    rank: int = 0
    processes: int = 1
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(self.clips / (self.batch_size * self.processes))

    def __iter__(self) -> Iterator[Key]:
        return self.keys(self.epoch)

    def keys(self, epoch: int) -> Iterator[Key]:
        order = np.random.default_rng([self.seed, epoch]).permutation(self.clips)
        size = min(self.batch_size, math.ceil(self.clips / self.processes))
        batches = np.resize(order, (len(self), self.processes, size))[:, self.rank]
        for step, clips in enumerate(batches):
            yield (self.seed, epoch, step, self.rank + 1), clips
