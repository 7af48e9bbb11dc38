"""A small made-up dataset in which the events can be seen in the features."""

import json
from pathlib import Path

import numpy as np

from densecap.errors import InputError, some
from densecap.features.store import FeatureSpec, FeatureStore, Track
from densecap.features.writer import write_features
from densecap.files import write_text

PHRASES = (
    ("A man", "A woman", "A child", "The chef"),
    ("washes", "peels", "slices", "fries", "serves"),
    ("an onion", "a carrot", "the potatoes", "an apple", "some fish", "a tomato"),
    ("in the kitchen.", "at a table.", "in the garden."),
)
WIDTH = 32
_SPEC = FeatureSpec(WIDTH, "demo", step=1.0)


def demo_files(folder: Path, train: int = 400, val: int = 60) -> tuple[Path, Path, Path]:
    """The training, validation and feature files, which are written if they are not there.

    Each phrase is a direction in feature space, and a row is noise plus the phrases of its event.
    """
    paths = folder / "train.json", folder / "val.json", folder / "features.h5"
    if all(path.is_file() for path in paths):
        return paths
    texts, tracks = generated(train, val)
    contents = dict(zip(paths, texts, strict=False))
    if theirs := [str(p) for p in paths if p.exists() and not _is_ours(p, contents.get(p))]:
        raise InputError(
            f"{some(theirs)}: the demo's data goes there, and this is not the demo's own: move "
            "it, or choose another data.root"
        )
    for path, text in contents.items():
        write_text(path, text)
    if not paths[2].exists():
        write_features(paths[2], _SPEC, tracks.items())
    return paths


def generated(train: int = 400, val: int = 60) -> tuple[list[str], dict[str, Track]]:
    """The text of the training and validation files, and every video's features."""
    rng = np.random.default_rng(0)
    looks = {phrase: rng.standard_normal(WIDTH) for choices in PHRASES for phrase in choices}
    texts, tracks = [], {}
    for split, count in (("train", train), ("val", val)):
        annotations = {}
        for name in (f"{split}_{number:03}" for number in range(count)):
            annotations[name], tracks[name] = _video(looks, rng)
        texts.append(json.dumps(annotations))
    return texts, tracks


def _is_ours(path: Path, text: str | None) -> bool:
    if text is not None:
        return path.read_bytes() == text.encode()
    with FeatureStore(path) as store:
        return store.spec == _SPEC


def _video(looks: dict[str, np.ndarray], rng: np.random.Generator) -> tuple[dict, Track]:
    events = int(rng.integers(2, 5))
    gaps, lengths = rng.integers(0, 8, events), rng.integers(8, 25, events)
    ends = (gaps + lengths).cumsum()
    duration = int(ends[-1] + rng.integers(0, 8))
    values = rng.standard_normal((duration, WIDTH)) + 0.5 * rng.standard_normal(WIDTH)
    timestamps, sentences = np.stack([ends - lengths, ends], -1).tolist(), []
    for start, end in timestamps:
        phrases = [str(rng.choice(choices)) for choices in PHRASES]
        values[start:end] += sum(looks[phrase] for phrase in phrases)
        sentences.append(" ".join(phrases))
    annotation = {"duration": duration, "timestamps": timestamps, "sentences": sentences}
    return annotation, Track(values.astype(np.float32), np.arange(duration) + 0.5, duration)
