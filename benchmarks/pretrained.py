"""Score and time `densecap caption` with no checkpoint.

    python benchmarks/pretrained.py --root DATA [--parts clips joins] [--long VIDEO]

DATA has msvd/videos and msvd/captions.json. The joins are of 5 and of 20 of those clips, with cuts
and with one-second fades. Their baseline is as many equal parts as there are clips.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from measuring import densecap

from densecap import Event, evaluate
from densecap.events import Video
from densecap.extract.video import VideoFile

FPS, SIZE = 8, (480, 360)


def join(clips: Sequence[Path], path: Path, fade: int) -> Video:
    """Write the clips end to end, each fading into the next over `fade` frames."""
    edges, count, held = [0.0], 0, list[np.ndarray]()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for clip in clips:
            video = VideoFile(clip)
            frames = video.frames(np.arange(0, video.duration, 1 / FPS))
            pictures = [frame.reformat(*SIZE, "rgb24").to_ndarray() for frame in frames]
            for number, old in enumerate(held):
                share = (number + 0.5) / fade
                pictures[number] = ((1 - share) * old + share * pictures[number]).astype(np.uint8)
            shown = len(pictures) - fade * (clip != clips[-1])
            for picture in pictures[:shown]:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            held, count = pictures[shown:], count + shown
            edges.append((count + len(held) / 2) / FPS)
        container.mux(stream.encode())
    events = (Event(edges[n], edges[n + 1], clip.stem) for n, clip in enumerate(clips))
    return Video(edges[-1], tuple(events))


def score_clips(msvd: Path, folder: Path) -> None:
    output = folder / "clips.json"
    cost = densecap("caption", msvd / "videos", "proposals=whole", "--output", output)
    captions = json.loads((msvd / "captions.json").read_text(encoding="utf-8"))
    blind = {name: [Event(0, 1, "A man is doing something.")] for name in captions}
    for name, found in (("clips", output), ("one sentence for all", blind)):
        scores = evaluate(found, [msvd / "captions.json"], protocol="clip")
        print(f"{name:22}CIDEr {scores['cider']:.1f}, METEOR {scores['meteor']:.1f}")
    each = f"{cost.seconds / len(captions):.2f} s, {cost.cpu_seconds / len(captions):.2f} CPU s"
    print(f"{'':22}{cost}; a clip: {each}", flush=True)


def score_joins(msvd: Path, folder: Path) -> None:
    clips, rng = sorted((msvd / "videos").iterdir()), random.Random(0)
    for kind, fade in (("cuts", 0), ("fades", FPS)):
        paths = {count: folder / f"{kind}_{count}.mp4" for count in (5, 20)}
        truth = {path.stem: join(rng.sample(clips, n), path, fade) for n, path in paths.items()}
        densecap("caption", *paths.values(), "--output", output := folder / f"{kind}.json")
        even = {}
        for name, video in truth.items():
            edges = np.linspace(0, video.events[-1].end, len(video.events) + 1).tolist()
            even[name] = [Event(start, end, "a part") for start, end in pairwise(edges)]
        ours, baseline = (evaluate(found, [truth])["f1"] for found in (output, even))
        print(f"{kind:22}F1 {ours:.1f}; equal parts {baseline:.1f}", flush=True)


def main() -> None:
    parts = {"clips": score_clips, "joins": score_joins}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--long", type=Path, help="a video to time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in args.parts:
            parts[part](args.root / "msvd", Path(folder))
    if args.long:
        cost = densecap("caption", args.long)
        (events,) = json.loads(cost.output)["results"].values()
        print(f"{VideoFile(args.long).duration:.0f} s, {len(events)} events: {cost}")


if __name__ == "__main__":
    main()
