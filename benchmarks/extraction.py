"""Time CLIP B/32 extraction at one frame a second, beside v-iashin/video_features.

    python benchmarks/extraction.py A.mp4 B.mp4 --peer PATH_TO_VIDEO_FEATURES

Each tool runs as a whole command on the CPU: once on a tiny clip, which gives its start-up time,
and once on the videos. Without --peer, the baseline is decoding every frame with no model at all.
"""

import argparse
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import Cost, timed, write_video

from densecap.extract.video import VideoFile

DECODE = "import av, sys\nfor p in sys.argv[1:]:\n for _ in av.open(p).decode(video=0): pass"

Command = Callable[[list[Path], Path], list[str]]


def ours(videos: list[Path], scratch: Path) -> list[str]:
    options = ["--model=clip_b32", "--device=cpu", f"--output={scratch / 'features.h5'}"]
    return [sys.executable, "-m", "densecap", "features", "extract", *map(str, videos), *options]


def peer(command: str, batch: int, videos: list[Path], scratch: Path) -> list[str]:
    return [
        *shlex.split(command),
        *("feature_type=clip", "device=cpu", "extraction_fps=1", "on_extraction=save_numpy"),
        f"batch_size={batch}",
        f"video_paths=[{','.join(map(str, videos))}]",
        f"output_path={scratch / 'output'}",
        f"tmp_path={scratch / 'tmp'}",
    ]


def decode_only(videos: list[Path], scratch: Path) -> list[str]:
    return [sys.executable, "-c", DECODE, *map(str, videos)]


def measure(command: Command, videos: list[Path], folder: Path | None) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        arguments = command(videos, Path(scratch))
        cost = timed(*arguments, folder=folder)
        # The peer reports a failed video and exits with 0.
        if folder and len(list(Path(scratch).rglob("*_clip.npy"))) != len(videos):
            raise SystemExit(f"failed: {shlex.join(arguments)}")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--peer", type=Path, help="a checkout of video_features")
    parser.add_argument("--peer-command", default="python main.py", help="how to run it there")
    parser.add_argument("--peer-batches", nargs="+", type=int, default=[1, 32])
    args = parser.parse_args()
    videos = [video.resolve() for video in args.videos]

    tools: dict[str, tuple[Command, Path | None]] = {"densecap": (ours, None)}
    if args.peer:
        for batch in args.peer_batches:
            command = partial(peer, args.peer_command, batch)
            tools[f"video_features, batch {batch}"] = command, args.peer
    else:
        tools["decoding alone"] = decode_only, None

    length = sum(VideoFile(video).duration for video in videos)
    print(f"{len(videos)} videos, {length:.0f} s in all, {os.cpu_count()} cores")
    print(f"{'':28}{'whole s':>9}{'start-up s':>12}{'the rest s':>12}{'CPU s':>8}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        tiny = [write_video(Path(scratch) / "tiny.mp4", seconds=1)]
        measure(ours, tiny, None)  # downloads the weights and compiles the kernel, if need be
        for name, (tool, folder) in tools.items():
            start_up = measure(tool, tiny, folder).seconds
            whole = measure(tool, videos, folder)
            print(
                f"{name:28}{whole.seconds:9.1f}{start_up:12.1f}{whole.seconds - start_up:12.1f}"
                f"{whole.cpu_seconds:8.1f}{whole.megabytes:9.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
