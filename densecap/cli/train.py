"""`densecap train`."""

import argparse
import json
from itertools import islice
from pathlib import Path

from densecap.errors import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(setting_pattern="[^-]")
    parser.add_argument("settings", nargs="*", metavar="key=value", help="such as experiment=demo")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run each combination, as in seed=0,1,2"
    )
    parser.add_argument("--cfg", action="store_true", help="print every setting, and stop")


def run(args: argparse.Namespace) -> int:
    if args.cfg:
        from omegaconf import OmegaConf

        from densecap.config.compose import compose

        print(OmegaConf.to_yaml(compose(args.settings)), end="")
    elif args.multirun:
        from densecap.training.multirun import multirun

        return min(multirun(args.settings), 1)
    else:
        from densecap.training.run import train

        if folder := train(*args.settings):
            _summarise(folder)
    return 0


def _summarise(folder: Path) -> None:
    """Print the scores and the first videos' captions."""
    from densecap.annotations.predictions import read_predictions
    from densecap.metrics.display import format_scores

    if (folder / "predictions.json").is_file():
        predictions = read_predictions(folder / "predictions.json")
        for name, events in islice(predictions.items(), 2):
            print(printable(name))
            for event in events[:5]:
                print(f"  {event.start:7.1f} -{event.end:7.1f}  {printable(event.sentence)}")
        print()
        metrics = json.loads((folder / "metrics.json").read_text(encoding="utf-8"))
        print(printable(format_scores(metrics)))
    else:
        print("There were no real features to validate on, so this run has no scores.")
    print(f"Run folder: {folder}")
