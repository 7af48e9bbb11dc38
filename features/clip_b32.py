"""CLIP ViT-B/32 at one frame a second: the one to use without a GPU.

python features/clip_b32.py VIDEO_FOLDER --output clip_b32.h5 [--shard I/N]
"""

import sys

from densecap.cli import main

if __name__ == "__main__":
    sys.exit(main(["features", "extract", "--model=clip_b32", "--fps=1", *sys.argv[1:]]))
