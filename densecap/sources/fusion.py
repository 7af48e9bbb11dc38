"""From a video's tracks to the rows that a model reads. A checkpoint keeps all of this."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from densecap.data.timeline import Clip, resample
from densecap.errors import InputError, require
from densecap.features.store import FeatureSpec, FeatureStore, Track
from densecap.features.streams import Streams
from densecap.sources.profiles import Profile, sample

_HALF_LIMIT = 6e4
_CLIPS_FOR_STATISTICS = 500


@dataclass(frozen=True)
class Fusion:
    """Aligns the streams in time, joins them, and scales them by the training data's statistics.

    There is a profile and a name for each stream, unless the model has seen no features.
    """

    specs: list[FeatureSpec]
    rows: int
    mean: Tensor  # (width,)
    scale: Tensor  # (width,), with one value throughout each stream
    profiles: Sequence[Profile] = ()
    names: Sequence[str] = ()

    @classmethod
    def fit(cls, specs: list[FeatureSpec], rows: int, samples: Iterable[Tensor]) -> Self:
        """Centre each channel and give each stream unit variance, from (n, width) samples."""
        totals = torch.zeros(2, sum(spec.width for spec in specs), dtype=torch.float64)
        count = 0
        for values in samples:
            totals += torch.stack([values.double().sum(0), values.double().square().sum(0)])
            count += len(values)
        mean, square = totals / count
        streams = (square - mean.square()).split([spec.width for spec in specs])
        spread = torch.cat([part.mean().clamp(min=0).sqrt().expand(len(part)) for part in streams])
        return cls(specs, rows, mean.float(), torch.where(spread > 0, spread, 1).float())

    @classmethod
    def measure(cls, streams: Streams, clips: Sequence[Clip], rows: int) -> Self:
        """Fit to some of the training clips, and refuse a stream that holds nothing."""
        if not streams.stores:
            return cls([], rows, torch.zeros(0), torch.ones(0))
        videos: dict[str, list[Tensor]] = {}

        def aligned() -> Iterator[Tensor]:
            for clip in clips[:: max(1, len(clips) // _CLIPS_FOR_STATISTICS)]:
                tracks = streams.read(clip.video)
                videos[clip.video] = list(map(sample, tracks))
                yield align(tracks, clip, rows)

        fusion = cls.fit(streams.specs, rows, aligned())
        by_stream = list(zip(*videos.values(), strict=True))
        _refuse_empty(streams.stores, by_stream)
        profiles = list(map(Profile.of, by_stream))
        return replace(fusion, profiles=profiles, names=stream_names(streams.stores))

    def continued_by(self, new: Self) -> Self:
        """For fine-tuning: this scaling, on `new` features of the same kind."""
        pairs = zip(self.profiles, new.profiles, strict=False)
        # Rows that are scaled to length 1 on their way in are still like the old ones.
        profiles = [old if old.unit and not own.unit else own for old, own in pairs]
        return replace(new, mean=self.mean, scale=self.scale, profiles=profiles or new.profiles)

    def state(self) -> dict[str, Any]:
        """Plain values and tensors, with no paths."""
        return {
            "specs": [asdict(spec) for spec in self.specs],
            "mean": self.mean,
            "scale": self.scale,
            "profiles": [asdict(profile) for profile in self.profiles],
            "names": list(self.names),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], rows: int) -> Self:
        """The reverse of `state`. Profiles that are missing are estimated."""
        specs = [FeatureSpec(**spec) for spec in state["specs"]]
        widths, mean, scale = [spec.width for spec in specs], state["mean"], state["scale"]
        require(
            mean.shape == scale.shape == (sum(widths),),
            f"its features' statistics are not {sum(widths):,} wide, as its streams are",
        )
        require(
            bool(mean.isfinite().all() and (1 / scale).isfinite().all()),
            "its features' statistics hold NaN or infinity",
        )
        profiles = [Profile(**profile) for profile in state.get("profiles", ())]
        if "profiles" not in state and (mean.any() or (scale != 1).any()):
            several = len(specs) > 1  # so one may be sound or speech, and at times silent
            profiles = [
                Profile.estimated(
                    centre, float(spread[0]), str(spec.extractor).startswith("clip"), several
                )
                for spec, centre, spread in zip(
                    specs, mean.split(widths), scale.split(widths), strict=True
                )
            ]
        names = list(map(str, state.get("names", ())))
        require(
            len(names) in (0, len(specs)) and [each.width for each in profiles] in ([], widths),
            "its features' profiles do not fit its streams",
        )
        return cls(specs, rows, mean, scale, profiles, names)

    def __call__(self, tracks: Sequence[Track], clip: Clip) -> Tensor:
        """(rows, width), in half precision."""
        values = align(self.normalised(tracks), clip, self.rows)
        return ((values - self.mean) / self.scale).clamp_(-_HALF_LIMIT, _HALF_LIMIT).half()

    def normalised(self, tracks: Sequence[Track]) -> list[Track]:
        """The tracks, with rows of length 1 in each stream that had such rows in training."""
        tracks = list(tracks)
        for stream, profile in enumerate(self.profiles):
            if profile.unit:
                values = F.normalize(torch.tensor(tracks[stream].values, dtype=torch.float32))
                tracks[stream] = replace(tracks[stream], values=values.numpy())
        return tracks

    def difference(self, specs: Sequence[FeatureSpec]) -> str | None:
        """How these streams are known to differ from the model's, if they are."""
        if len(specs) != len(self.specs):
            return f"the model reads {len(self.specs)} streams, not {len(specs)}"
        for ours, theirs in zip(self.specs, specs, strict=True):
            if conflict(ours, theirs):
                return f"the model reads {ours}, not {theirs}"
        return None

    def check(self, specs: Sequence[FeatureSpec], source: object) -> None:
        if difference := self.difference(specs):
            raise InputError(
                f"{source}: {difference}. Give features made as in training, in the same order"
            )


def conflict(ours: FeatureSpec, theirs: FeatureSpec) -> bool:
    """Whether two specs record features that cannot stand for each other."""
    shared = (ours.settings.keys() & theirs.settings.keys()) - {"resize"}
    return bool(
        ours.width != theirs.width
        or (ours.extractor and theirs.extractor and ours.extractor != theirs.extractor)
        or (ours.stream and theirs.stream and ours.stream != theirs.stream)
        or (ours.step and theirs.step and not math.isclose(ours.step, theirs.step, rel_tol=0.01))
        or any(ours.settings[key] != theirs.settings[key] for key in shared)
    )


def stream_names(stores: Sequence[FeatureStore]) -> list[str]:
    """The name that each file records, or else the words that only its own name has."""
    words = [re.findall(r"[^\W_]+", store.path.stem.lower()) for store in stores]
    common = set(words[0]).intersection(*words)
    return [
        store.spec.stream or "_".join(word for word in own if word not in common)
        for store, own in zip(stores, words, strict=True)
    ]


def align(tracks: Sequence[Track], clip: Clip, rows: int) -> Tensor:
    """(rows, all widths): the streams side by side."""
    return torch.cat([torch.zeros(rows, 0), *(resample(t, clip, rows) for t in tracks)], -1)


def _refuse_empty(stores: Sequence[FeatureStore], by_stream: Sequence[Sequence[Tensor]]) -> None:
    cure = "so there is nothing to learn from: check what made the file, and make it again"
    for store, videos in zip(stores, by_stream, strict=True):
        rows = torch.cat(list(videos))
        if not len(rows):
            raise InputError(f"{store.path}: the training videos' features are all zero, {cure}")
        if all(map(len, videos)) and len(rows) > 1 and torch.allclose(rows, rows[0], atol=0):
            raise InputError(f"{store.path}: every row of every training video is the same, {cure}")
    blank = [not any(map(len, samples)) for samples in zip(*by_stream, strict=True)]
    if sum(blank) > len(blank) / 2:
        raise InputError(
            f"{stores[0].path}: the features of {sum(blank) / len(blank):.0%} of the training "
            "videos are all zero: extract those again, or leave them out"
        )
