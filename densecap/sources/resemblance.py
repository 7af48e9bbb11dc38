"""Putting a model's streams in its order, and refusing features of another kind than its own."""

import logging
import math
from collections.abc import Sequence
from itertools import combinations
from statistics import median

from densecap.errors import InputError
from densecap.features.store import FeatureStore, Track
from densecap.files import PathLike
from densecap.sources.fusion import Fusion, conflict, stream_names
from densecap.sources.profiles import sample

log = logging.getLogger(__name__)

VIDEOS = 32  # enough to compare


def in_order(fusion: Fusion, paths: Sequence[PathLike]) -> list[PathLike]:
    """The feature files in the order of training, where their names or their records tell it."""
    if not paths or len(paths) != len(fusion.specs):
        return list(paths)
    stores = [FeatureStore(path) for path in paths]
    names = stream_names(stores)
    named = sorted(names) == sorted(fusion.names)
    order: list[int] = []
    for stream, spec in enumerate(fusion.specs):
        fitting = [
            number
            for number, store in enumerate(stores)
            if number not in order and not conflict(spec, store.spec)
        ]
        if not fitting:
            return list(paths)
        namesakes = [n for n in fitting if named and names[n] == fusion.names[stream]]
        order.append((namesakes or fitting)[0])
        given = stores[order[-1]]
        if "fps" in given.spec.settings and given.spec.resize != spec.resize:
            log.warning(
                f"{given.path}: its frames were resized by {given.spec.resize}, and those in "
                f"training by {spec.resize}, which moves features a little. To match them, use "
                f"`densecap features extract --resize {spec.resize}`."
            )
    ordered = [paths[number] for number in order]
    if order != sorted(order):
        log.info(f"Reading the streams in the order of training: {', '.join(map(str, ordered))}")
    return ordered


def refuse_unlike(fusion: Fusion, videos: Sequence[Sequence[Track]], source: object) -> None:
    """Compare some videos' tracks with the training features, whatever the files record."""
    if found := difference(fusion, videos):
        raise InputError(
            f"{source}: {found}. Give features from the same extractor, normalised as in training "
            "and in the same order, or fine-tune on these with init_from"
        )


def difference(fusion: Fusion, videos: Sequence[Sequence[Track]]) -> str | None:
    """How these videos' values show that they are not the model's kind of features, if they do."""
    if not videos:
        return None
    for first, second in combinations(range(len(fusion.profiles)), 2):
        if _swapped(fusion, videos, first, second):
            return (
                f"streams {first + 1} and {second + 1} are each like the other's training features"
            )
    samples = [list(map(sample, fusion.normalised(tracks))) for tracks in videos]
    for stream, profile in enumerate(fusion.profiles):
        if found := profile.difference([each[stream] for each in samples]):
            return f"stream {stream + 1} is unlike the training features ({found})"
    return None


def _swapped(fusion: Fusion, videos: Sequence[Sequence[Track]], first: int, second: int) -> bool:
    """Whether both streams are far likelier under each other's profile than under their own."""
    width = fusion.specs[first].width
    if width != fusion.specs[second].width:
        return False
    for own, other in (first, second), (second, first):
        ours, theirs = fusion.profiles[own], fusion.profiles[other]
        samples = [rows for tracks in videos if len(rows := sample(tracks[own]))]
        gains = [ours.surprise(rows) - theirs.surprise(rows) for rows in samples]
        # Streams that are alike differ by chance, the more so for few videos on either side.
        chance = math.sqrt(width) * (0.05 + 1 / max(1, min(len(gains), ours.videos)))
        if not gains or median(gains) < chance:
            return False
    return True
