"""From a video's tracks to the rows that a model reads. A checkpoint keeps all of this."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from densecap.data.timeline import Clip, resample
from densecap.errors import InputError
from densecap.features.store import FeatureSpec, Track

_HALF_LIMIT = 6e4


@dataclass(frozen=True)
class Fusion:
    """Aligns the streams in time, joins them, and scales them by the training data's statistics."""

    specs: list[FeatureSpec]
    rows: int
    mean: Tensor  # (width,)
    scale: Tensor  # (width,)

    @classmethod
    def fit(cls, specs: list[FeatureSpec], rows: int, samples: Iterable[Tensor]) -> Fusion:
        """Centre each channel and give each stream unit variance, from (n, width) samples."""
        totals = torch.zeros(2, sum(spec.width for spec in specs), dtype=torch.float64)
        count = 0
        for sample in samples:
            totals += torch.stack([sample.double().sum(0), sample.double().square().sum(0)])
            count += len(sample)
        mean, square = totals / count
        streams = (square - mean.square()).split([spec.width for spec in specs])
        spread = torch.cat([part.mean().clamp(min=0).sqrt().expand(len(part)) for part in streams])
        return cls(specs, rows, mean.float(), torch.where(spread > 0, spread, 1).float())

    def __call__(self, tracks: Sequence[Track], clip: Clip) -> Tensor:
        """(rows, width), in half precision."""
        values = align(tracks, clip, self.rows)
        return ((values - self.mean) / self.scale).clamp_(-_HALF_LIMIT, _HALF_LIMIT).half()

    def difference(self, specs: Sequence[FeatureSpec]) -> str | None:
        """How these streams are known to differ from the model's, if they are."""
        if len(specs) != len(self.specs):
            return f"the model reads {len(self.specs)} streams, not {len(specs)}"
        for ours, theirs in zip(self.specs, specs, strict=True):
            shared = ours.settings.keys() & theirs.settings.keys()
            if (
                ours.width != theirs.width
                or (ours.extractor and theirs.extractor and ours.extractor != theirs.extractor)
                or (ours.step and theirs.step and not math.isclose(ours.step, theirs.step))
                or any(ours.settings[key] != theirs.settings[key] for key in shared)
            ):
                return f"the model reads {ours}, not {theirs}"
        return None

    def check(self, specs: Sequence[FeatureSpec], source: object) -> None:
        if difference := self.difference(specs):
            raise InputError(
                f"{source}: {difference}. Give features made as in training, in the same order"
            )


def align(tracks: Sequence[Track], clip: Clip, rows: int) -> Tensor:
    """(rows, all widths): the streams side by side."""
    return torch.cat([resample(track, clip, rows) for track in tracks], -1)
