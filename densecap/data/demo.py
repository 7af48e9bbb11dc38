"""A small made-up dataset in which the events can be seen in the features."""

import json
from pathlib import Path

import numpy as np

from densecap.features.store import FeatureSpec, Track
from densecap.features.writer import FeatureWriter
from densecap.files import write_text

PHRASES = (
    ("A man", "A woman", "A child", "The chef"),
    ("washes", "peels", "slices", "fries", "serves"),
    ("an onion", "a carrot", "the potatoes", "an apple", "some fish", "a tomato"),
    ("in the kitchen.", "at a table.", "in the garden."),
)
WIDTH = 32


def demo_files(folder: Path, train: int = 400, val: int = 60) -> tuple[Path, Path, Path]:
    """The training, validation and feature files, which are written if they are not there.

    Each phrase is a direction in feature space, and a row is noise plus the phrases of its event.
    """
    paths = folder / "train.json", folder / "val.json", folder / "features.h5"
    if all(path.is_file() for path in paths):
        return paths
    rng = np.random.default_rng(0)
    looks = {phrase: rng.standard_normal(WIDTH) for choices in PHRASES for phrase in choices}
    with FeatureWriter(paths[2], FeatureSpec(WIDTH, "demo", step=1.0)) as writer:
        for path, count in zip(paths, (train, val), strict=False):
            annotations = {}
            for number in range(count):
                name = f"{path.stem}_{number:03}"
                annotations[name], track = _video(looks, rng)
                if name not in writer:
                    writer.add(name, track)
            write_text(path, json.dumps(annotations))
    return paths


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
