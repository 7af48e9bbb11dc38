"""`python run.py experiment=NAME [key=value ...]` is `densecap train` with the same arguments."""

import sys

from densecap.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
