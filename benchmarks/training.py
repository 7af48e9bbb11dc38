"""Time `anet_dense`: training, and prediction with each decoding, beside a peer if one is given.

    python benchmarks/training.py --root DATA --features F.h5 --output RUN [key=value ...]

DATA has activitynet/; F.h5 may be simulated, at the real size. The peer is a command that prints
{"train": videos a second, "predict": videos a second}. Add trainer.max_epochs=1 on a CPU.
"""

import argparse
import csv
import json
import shlex
import statistics
import time
from itertools import islice
from pathlib import Path

from measuring import densecap, timed

from densecap import DenseCaptioner
from densecap.annotations.readers import read_annotations


def training_speed(run: Path) -> float:
    """Videos a second over the logged stretches, which are of equal length but for the last."""
    with (run / "logs" / "version_0" / "metrics.csv").open(encoding="utf-8") as file:
        speeds = [row["videos_per_second"] for row in csv.DictReader(file)]
    return statistics.harmonic_mean([float(speed) for speed in speeds if speed])


def prediction_speed(args: argparse.Namespace, decoding: str, count: int) -> float:
    """Videos a second from the feature file to sentences."""
    videos = read_annotations(args.root / "activitynet" / "val_1.json")
    videos = dict(islice(videos.items(), count))
    captioner = DenseCaptioner.load(args.output / "checkpoints" / "best.ckpt", decoding=decoding)
    start = time.perf_counter()
    captioner.predict(args.features, videos)
    return len(videos) / (time.perf_counter() - start)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, required=True)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True, help="a finished run is reused")
    parser.add_argument("--videos", type=int, default=1280, help="to predict greedily")
    parser.add_argument("--peer", type=shlex.split)
    parser.add_argument("overrides", nargs="*")
    return parser.parse_args()


def main() -> None:
    args = parse()
    if not (args.output / "metrics.json").exists():
        files = f"data.root={args.root}", f"data.features={args.features}"
        settings = "experiment=anet_dense", f"output_dir={args.output}", *files, *args.overrides
        print(f"{'the whole run':24}{densecap('train', *settings)}", flush=True)
    ours = {"train": training_speed(args.output)}
    print(f"{'training':24}{ours['train']:9.1f} videos/s", flush=True)
    for decoding, share in (("greedy", 1), ("beam", 5), ("consensus", 40)):
        ours[decoding] = prediction_speed(args, decoding, max(1, args.videos // share))
        print(f"{decoding:24}{ours[decoding]:9.1f} videos/s", flush=True)
    if args.peer:
        peer = json.loads(timed(*args.peer).output)
        for task, speed in (("train", ours["train"]), ("predict", ours["greedy"])):
            ratio = speed / peer[task]
            print(f"{'peer, ' + task:24}{peer[task]:9.2f} videos/s: we are {ratio:.1f} times that")


if __name__ == "__main__":
    main()
