"""The options of the commands that load a checkpoint."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from densecap.errors import InputError, require
from densecap.files import PathLike, is_remembered

if TYPE_CHECKING:
    from densecap.inference import DenseCaptioner

log = logging.getLogger(__name__)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Further arguments: decoding=beam decoding.beams=5 proposals.overlap=0"
    parser.set_defaults(setting_pattern=r"(decoding|proposals)(\.\w+)?=")
    parser.add_argument(
        "--checkpoint",
        help="a file, a run or exported folder, a URL or hf://OWNER/NAME (default: pretrained "
        "models alone)",
    )
    add = parser.add_argument_group("describing with a pretrained model").add_argument
    add("--captioner", help="an image-text model's name on the Hugging Face hub, or its folder")
    add("--prompt", help="the question that it is asked about each event")
    add("--caption-language", metavar="NAME", help="to write in, such as German")
    add("--words", type=int, help="the most in a sentence")
    add("--frames", type=int, help="of each event that it looks at (default: 2)")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument(
        "--plugin", action="append", default=[], help="a module or .py file that registers a part"
    )
    parser.add_argument(
        "--transcripts", type=Path, help="a file or folder of speech, for a model that reads it"
    )
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        type=_named_path,
        metavar="NAME=PATH",
        help="a further input that the model reads",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an output that is yours, or was edited"
    )


def input_files(args: argparse.Namespace) -> list[PathLike | None]:
    """Those that these options name, none of which may be written over."""
    paths = [args.transcripts, *(path for _, path in args.source)]
    models = [Path(each) for each in (args.checkpoint, args.captioner) if each]
    stored = [p for m in models for p in (m, *m.glob("checkpoints/*"), m / "config.json")]
    inside = [file for path in paths if path and path.is_dir() for file in path.rglob("*")]
    return [*stored, *args.plugin, *paths, *(f for f in inside if not is_remembered(f))]


def pretrained_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those of `model=vlm` that are given."""
    options = {key: getattr(args, key) for key in ("captioner", "prompt", "words", "frames")}
    options["language"] = args.caption_language
    return {key: value for key, value in options.items() if value is not None}


def load_model(args: argparse.Namespace) -> DenseCaptioner:
    """The checkpoint or, if there is none, the pretrained models."""
    from densecap.hardware import describe_device
    from densecap.inference import DenseCaptioner

    options: dict[str, Any] = {"proposals": {}}
    for setting in args.settings:
        key, _, text = setting.partition("=")
        kind, _, option = key.partition(".")
        if kind == "proposals":
            options[kind][option or "name"] = _value(key, text)
        elif option in ("device", "path", "plugins", "proposals"):  # those of `load` itself
            raise InputError(f"no decoding has an option {option!r}")
        else:
            options[kind if option in ("", "name") else option] = _value(key, text)
    if not args.checkpoint:
        require(len(options) == 1, "only a checkpoint has a decoding: give one with --checkpoint")
        options |= pretrained_options(args)
    model = DenseCaptioner.load(args.checkpoint, device=args.device, plugins=args.plugin, **options)
    if args.checkpoint:
        log.info(f"The model runs on {describe_device(model.device, 'float32')}")
    return model


def _named_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=PATH")
    return name, Path(path).expanduser()


def _value(key: str, text: str) -> Any:
    """Read a setting as training reads it."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_override(f"value={text}").value()
    except HydraException:
        raise InputError(f"cannot read {text!r} as the value of {key}") from None
