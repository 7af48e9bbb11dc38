"""Compare every row of our features with an array that video_features made at the video's own rate.

python benchmarks/extraction_parity.py VIDEO REFERENCE.npy --model clip_b32
"""

import argparse
from pathlib import Path

import av
import numpy as np

from densecap.extract.loading import load_extractor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()

    with av.open(str(args.video)) as container:
        fps = float(container.streams.video[0].average_rate or 0)
    ours = load_extractor(args.model, fps=fps, weights=args.weights).extract(args.video).values
    theirs = np.load(args.reference)
    if ours.shape != theirs.shape:
        raise SystemExit(f"our features are {ours.shape} but the reference is {theirs.shape}")
    cosines = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    print(f"{len(ours)} rows: lowest cosine {cosines.min():.7f}, median {np.median(cosines):.7f}")


if __name__ == "__main__":
    main()
