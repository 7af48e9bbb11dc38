"""Small runs on generated data for the notebooks. Each is trained once, and found again later."""

import json
from pathlib import Path

import av
import numpy as np

import densecap
from densecap.files import PathLike, replacing, write_text

FOLDER = Path("runs", "examples")
_COLOURS = {"red": (220, 40, 40), "green": (40, 180, 70), "blue": (50, 90, 230)}
_SIDE, _SECONDS = 64, 20
_NETWORK = "test_resnet.r160_in1k"  # timm's smallest; with random weights it still tells colours


def example_run(name: str = "demo", *overrides: str) -> Path:
    """The folder of `densecap train experiment=demo OVERRIDES`, which is runs/examples/NAME."""
    folder = FOLDER / name
    if not (folder / "metrics.json").is_file():
        settings = ["experiment=demo", "logger=csv", f"output_dir={folder}", *overrides]
        if (folder / "config.yaml").is_file():  # it was interrupted
            settings = [f"resume={folder}"]
        densecap.train(*settings, "trainer.enable_progress_bar=false")
    return folder


def example_video() -> tuple[Path, Path, Path]:
    """A run on videos of coloured bars, a video that it has not seen, and its extractor's weights.

    Nothing is downloaded.
    """
    data = Path("data", "bars")
    files = {"train": data / "train.json", "val": data / "val.json", "features": data / "bars.h5"}
    weights = data / "weights.pt"
    if not all(path.is_file() for path in files.values()):
        _make_dataset(files, weights)
    settings = [f"data.{role}={path}" for role, path in files.items()]
    run = example_run("bars", *settings, f"data.rows={_SECONDS}", "data.batch_size=4")
    return run, data / "videos" / "val_0.mp4", weights


def _make_dataset(files: dict[str, Path], weights: Path) -> None:
    import timm
    import torch

    from densecap.extract.collection import extract_to_file, find_videos
    from densecap.extract.loading import load_extractor

    if not weights.is_file():
        with torch.random.fork_rng(), replacing(weights) as staged:
            torch.manual_seed(0)
            torch.save(timm.create_model(_NETWORK).state_dict(), staged)
    random, videos = np.random.default_rng(0), weights.parent / "videos"
    annotations = {
        role: {f"{role}_{n}": _video(videos / f"{role}_{n}.mp4", random) for n in range(count)}
        for role, count in (("train", 24), ("val", 4))
    }
    extractor = load_extractor(_NETWORK, weights=weights)
    extract_to_file(extractor, find_videos([videos]), files["features"])
    for role, annotated in annotations.items():
        write_text(files[role], json.dumps(annotated))


def _video(path: PathLike, random: np.random.Generator) -> dict:
    """Write a video of one frame a second in which bars come and go, and return its annotation."""
    frames = np.full((_SECONDS, _SIDE, _SIDE, 3), 235, np.uint8)
    spans, sentences, end = [], [], 0
    for name in random.permutation(list(_COLOURS))[: random.integers(2, 4)]:
        start = end + int(random.integers(1, 3))
        end = start + int(random.integers(3, 5))
        frames[start:end, 12:52] = _COLOURS[name]
        spans.append([start, end])
        sentences.append(f"A {name} bar appears.")
    with replacing(path) as staged, av.open(str(staged), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=1, width=_SIDE, height=_SIDE)
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return {"duration": _SECONDS, "timestamps": spans, "sentences": sentences}
