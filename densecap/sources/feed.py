"""Batches of a model's inputs, for a list of clips."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from densecap.data.batch import Inputs, Stream
from densecap.data.timeline import Clip
from densecap.models.spans import row_weights
from densecap.sources.rows import Rows
from densecap.sources.source import Steps

_FEWEST_STEPS = 8


@dataclass(frozen=True)
class ClipSteps:
    """One source's steps in each of the clips, with their times as fractions of it."""

    steps: list[Steps]
    joins_features: bool
    file: str

    def take(self, clips: np.ndarray, kept: np.ndarray) -> Stream:
        """Padded to a power of two, so that few shapes occur."""
        chosen = [self.steps[number] for number in clips]
        lengths = np.array([len(each.values) for each in chosen]) * kept
        length = 1 << (max(_FEWEST_STEPS, int(lengths.max())) - 1).bit_length()
        like, mask = chosen[0].values, np.arange(length) < lengths[:, None]
        values = np.zeros((*mask.shape, *like.shape[1:]), like.dtype)
        times = np.zeros((*mask.shape, 2), np.float32)
        for row, count in enumerate(lengths):
            values[row, :count], times[row, :count] = (part[:count] for part in chosen[row])
        return Stream(*map(torch.from_numpy, (values, times, mask)))


@dataclass(frozen=True)
class SourceFeed:
    """`has_features` is None where the features need no channel that says who has them.

    `dropout` and `blind` are for training.
    """

    clips: Sequence[Clip]
    rows: Rows
    streams: dict[str, ClipSteps]
    has_features: np.ndarray | None = None
    records: dict[str, list[Any]] = field(default_factory=dict)
    dropout: float = 0.0
    blind: bool = False

    def take(self, clips: np.ndarray, rng: np.random.Generator | None = None) -> Inputs:
        features, kept = self.rows.take(clips, rng), self._kept(clips, rng)
        streams = {
            name: steps.take(clips, kept[:, number])
            for number, (name, steps) in enumerate(self.streams.items(), 1)
        }
        columns = [features]
        if self.has_features is not None:
            seen = torch.from_numpy(kept[:, 0]).to(features.device)[:, None, None]
            columns = [features * seen, seen.expand(-1, features.shape[1], 1)]
        for name, stream in streams.items():
            if self.streams[name].joins_features:
                columns += _as_rows(stream, features.shape[1])
        if len(columns) > 1:
            features = torch.cat([column.to(features) for column in columns], -1)
        duration = torch.tensor([self.clips[n].duration for n in clips], dtype=torch.float32)
        records = {name: [each[n] for n in clips] for name, each in self.records.items()}
        inputs = Inputs(features, duration, streams, torch.full((len(clips),), -1), records)
        return inputs.withheld() if self.blind else inputs

    def _kept(self, clips: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """(B, 1 + sources): the inputs that each clip has and keeps. It keeps one at least."""
        seen = np.zeros(len(clips), bool) if self.has_features is None else self.has_features[clips]
        heard = [[len(each.steps[n].values) > 0 for n in clips] for each in self.streams.values()]
        present = np.array([seen, *heard]).T
        if rng is None or not (self.dropout and self.streams):
            return present
        # Sources that read one file are lost together.
        files = ["", *(each.file for each in self.streams.values())]
        draws = rng.random(present.shape)[:, [files.index(file) for file in files]]
        kept = present & (draws >= self.dropout)
        return np.where(kept.any(1, keepdims=True), kept, present)


def _as_rows(stream: Stream, rows: int) -> list[Tensor]:
    """The mean of the steps in each row, and a channel that is 1 if the video has any."""
    lengths = stream.times.diff().clamp(min=1e-6) * stream.mask[..., None]
    weights = (row_weights(stream.times, rows) * lengths).mT
    means = weights / weights.sum(-1, keepdim=True).clamp(min=1e-12) @ stream.values
    return [means.clamp(-6e4, 6e4), stream.mask.any(1)[:, None, None].expand(-1, rows, 1)]
