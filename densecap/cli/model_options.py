"""The options of the commands that load a checkpoint."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from densecap.errors import InputError

if TYPE_CHECKING:
    from densecap.inference import DenseCaptioner


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Change the decoding with further arguments: decoding=beam decoding.beams=5"
    parser.set_defaults(decoding=[])
    parser.add_argument("--checkpoint", type=Path, required=True, help="a run's best.ckpt")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument(
        "--plugin", action="append", default=[], help="a module or .py file that registers a part"
    )


def load_model(args: argparse.Namespace) -> "DenseCaptioner":
    from omegaconf import OmegaConf

    from densecap.inference import DenseCaptioner

    settings = [setting.removeprefix("decoding.") for setting in args.decoding]
    options = {str(key): value for key, value in OmegaConf.from_dotlist(settings).items()}
    return DenseCaptioner.load(args.checkpoint, device=args.device, plugins=args.plugin, **options)


def refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path | None]) -> None:
    sources = {path.resolve() for path in inputs if path}
    for output in outputs:
        if output.resolve() in sources:
            raise InputError(f"{output} is one of the inputs: choose another --output")
        if output.is_dir():
            raise InputError(f"{output} is a folder: give --output a file name")
