"""The options of the commands that load a checkpoint."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from densecap.inference import DenseCaptioner


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Change the decoding with further arguments: decoding=beam decoding.beams=5"
    parser.set_defaults(setting_pattern=r"decoding(\.\w+)?=")
    parser.add_argument("--checkpoint", type=Path, required=True, help="a run's best.ckpt")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument(
        "--plugin", action="append", default=[], help="a module or .py file that registers a part"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an output that is yours, or was edited"
    )


def load_model(args: argparse.Namespace) -> DenseCaptioner:
    from omegaconf import OmegaConf

    from densecap.inference import DenseCaptioner

    settings = [setting.removeprefix("decoding.") for setting in args.settings]
    options = {str(key): value for key, value in OmegaConf.from_dotlist(settings).items()}
    return DenseCaptioner.load(args.checkpoint, device=args.device, plugins=args.plugin, **options)
