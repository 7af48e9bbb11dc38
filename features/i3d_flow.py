"""I3D's flow stream, with rows that line up with those of i3d_rgb.py. It needs a GPU's speed.

python features/i3d_flow.py VIDEO_FOLDER --output i3d_flow.h5 [--shard I/N]
"""

import sys

from densecap.cli import main

if __name__ == "__main__":
    sys.exit(
        main(["features", "extract", "--model=i3d_flow", "--fps=25", "--stack=64", *sys.argv[1:]])
    )
