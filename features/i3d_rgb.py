"""I3D's RGB stream, a row for each 2.56 s: the settings of BMT on ActivityNet Captions.

python features/i3d_rgb.py VIDEO_FOLDER --output i3d_rgb.h5 [--shard I/N]
"""

import sys

from densecap.cli import main

if __name__ == "__main__":
    sys.exit(main(["features", "extract", "--model=i3d", "--fps=25", "--stack=64", *sys.argv[1:]]))
