"""`densecap features extract`: video files to one feature file."""

import argparse
import logging
import re
from pathlib import Path

from densecap.files import check_outputs

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO_OR_FOLDER")
    add(
        "--model",
        required=True,
        help="clip_b32, clip_b16, clip_l14, i3d, i3d_flow, or the name of a timm model",
    )
    add("--output", required=True, type=Path, help="an HDF5 file; one that exists is added to")
    add("--fps", type=float, help="frames taken a second (default: 1; for I3D, 25)")
    add("--stack", type=int, help="frames in one row of I3D (default: 64)")
    add(
        "--resize",
        choices=("pil", "ffmpeg"),
        default="pil",
        help="what scales the frames; ffmpeg matches the published CLIP L/14 features",
    )
    add("--weights", type=Path, help="a state dict to use instead of the public weights")
    add("--raft-weights", type=Path, help="the same for the optical flow network of i3d_flow")
    add("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    add(
        "--shard",
        type=_shard,
        metavar="I/N",
        help="take only part I of N, numbered from 0 or from 1; give each part its own --output",
    )


def run(args: argparse.Namespace) -> None:
    from densecap.extract.collection import extract_to_file, find_videos, select_shard

    videos = find_videos(args.videos)
    inputs = [*videos.values(), args.weights, args.raft_weights]
    check_outputs([args.output], inputs, overwrite=True)  # it is added to, never replaced
    if args.shard:
        videos = select_shard(videos, *args.shard)
        if not videos:
            print("No video falls in this shard, so there is nothing to write.")
            return

    from densecap.extract.devices import describe_extractor
    from densecap.extract.loading import load_extractor

    extractor = load_extractor(
        args.model,
        fps=args.fps,
        stack=args.stack,
        resize=args.resize,
        weights=args.weights,
        raft_weights=args.raft_weights,
        device=args.device,
    )
    log.info(describe_extractor(extractor))
    outcome = extract_to_file(extractor, videos, args.output)
    print(f"{args.output}: {outcome.summary('extracted')}")
    outcome.require_all(videos, "no features were made")


def _shard(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d+)/(\d+)", text):
        index, count = int(match[1]), int(match[2])
        if count > 0 and index <= count:
            return index, count
    raise argparse.ArgumentTypeError(f"{text!r} is not a part and a count, such as 3/8")
