"""CLIP ViT-L/14 at one frame a second: the settings of Vid2Seq and CM2, on either benchmark.

python features/clip_l14.py VIDEO_FOLDER --output clip_l14.h5 [--shard I/N]
"""

import sys

from densecap.cli import main

if __name__ == "__main__":
    sys.exit(main(["features", "extract", "--model=clip_l14", "--fps=1", *sys.argv[1:]]))
