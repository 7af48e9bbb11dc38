"""`densecap export`: a trained model as a folder that is ready for the Hugging Face Hub."""

import argparse
import logging
from pathlib import Path

from densecap.files import check_outputs, remember, write_text

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="RUN_OR_CHECKPOINT")
    add("--output", required=True, type=Path, metavar="FOLDER")
    add("--plugin", action="append", default=[], help="a module or .py file that the model needs")
    add("--overwrite", action="store_true", help="replace files that are yours, or were edited")


def run(args: argparse.Namespace) -> None:
    from densecap.analysis.card import model_card
    from densecap.analysis.runs import read_run
    from densecap.inference import exported
    from densecap.inference.checkpoint import KEY, Checkpoint
    from densecap.inference.locating import BEST, locate
    from densecap.registry import load_plugins

    path = locate(args.model)
    files = [args.output / name for name in (exported.CONFIG, exported.WEIGHTS, "README.md")]
    check_outputs(files, [path, path / exported.WEIGHTS], overwrite=args.overwrite)
    load_plugins(args.plugin)
    checkpoint, metrics = Checkpoint.read(path), {}
    folder = path.absolute().parent.parent
    if path.absolute() == folder / BEST and (folder / "metrics.json").is_file():
        trained = read_run(folder)
        metrics = trained.metrics if trained.finished else {}
    if checkpoint.holds_captions:
        log.warning("This model holds every training caption: whoever gets it can read them.")
    exported.write_folder({KEY: checkpoint.contents()}, args.output)
    write_text(files[-1], model_card(checkpoint, metrics))
    for file in files:
        remember(file)
    print(args.output)
