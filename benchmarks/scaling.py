"""Start-up times, and each command's time and memory at one size and at ten times that.

    python benchmarks/scaling.py [--videos 60]

It makes its own data. The small size is the baseline of the large one.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from measuring import Cost, densecap, write_video

from densecap.cli import COMMANDS
from densecap.features.store import FeatureSpec, Track
from densecap.features.writer import write_features

SPEC = FeatureSpec(512, "clip_b32", 1.0)


def write_dataset(folder: Path, videos: int) -> list[str]:
    """Random two-minute videos with four events each. Returns the settings that name them."""
    rng = np.random.default_rng(0)
    names = {"train": range(videos), "val": range(videos, videos + videos // 2)}
    folder.mkdir()
    for split, numbers in names.items():
        annotations = {
            str(number): {
                "duration": 120,
                "timestamps": np.sort(rng.uniform(0, 120, (4, 2))).tolist(),
                "sentences": [
                    " ".join(map("w{}".format, rng.zipf(1.3, 14) % 4000)) for _ in "1234"
                ],
            }
            for number in numbers
        }
        (folder / f"{split}.json").write_text(json.dumps(annotations))
    tracks = (
        (str(number), Track(rng.standard_normal((120, SPEC.width), np.float32), None, 120.0))
        for number in range(names["val"].stop)
    )
    write_features(folder / "features.h5", SPEC, tracks)
    return [f"data.{key}={folder / key}.json" for key in names] + [
        f"data.features={folder}/features.h5"
    ]


def commands(folder: Path, videos: int) -> dict[str, Cost]:
    settings = write_dataset(folder, videos)
    settings += ["experiment=anet_dense", "trainer.max_epochs=1", "decoding=greedy"]
    features, references = folder / "features.h5", folder / "val.json"
    checkpoint = "--checkpoint", folder / "run" / "checkpoints" / "best.ckpt"
    found, video = folder / "found.json", write_video(folder / "video.mp4", videos)
    prediction = "--features", features, "--videos", references, "--output", found
    extraction = video, "--model", "clip_b32", "--output", folder / "extracted.h5"
    return {
        "train": densecap("train", *settings, f"output_dir={folder / 'run'}"),
        "train, streaming": densecap(
            "train", *settings, "data.memory_gb=0", f"output_dir={folder / 'streamed'}"
        ),
        **{
            f"predict, {name}": densecap("predict", *checkpoint, *prediction, f"decoding={name}")
            for name in ("consensus", "beam", "greedy")
        },
        "evaluate": densecap("evaluate", found, "--references", references),
        "features import": densecap("features", "import", features, "--output", folder / "copy.h5"),
        "features extract": densecap("features", "extract", *extraction),
        "caption": densecap("caption", video, *checkpoint),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=60, help="and seconds of the captioned one")
    videos = parser.parse_args().videos
    for words in ([], *([name] for name in COMMANDS)):
        print(f"{' '.join([*words, '--help']):20}{densecap(*words, '--help')}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (commands(Path(folder, str(size)), size) for size in (videos, 10 * videos))
    for name in small:
        ratio = large[name].seconds / small[name].seconds
        print(
            f"{name:20}{small[name]}\n{'  ten times':20}{large[name]}  {ratio:.1f} times the time"
        )


if __name__ == "__main__":
    main()
