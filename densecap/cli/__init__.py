"""The `densecap` command.

Each subcommand is a module here with `add_arguments(parser)` and `run(args)`, which returns an
exit status or None. Only the chosen one is imported, and it imports heavy libraries inside `run`.
Words that match the parser's default `setting_pattern`, if it has one, become `args.settings`.
"""

import argparse
import logging
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any, TextIO

from densecap import __version__
from densecap.errors import InputError, PrintableFormatter, printable

COMMANDS = {
    "train": "train a model: densecap train experiment=NAME [key=value ...]",
    "predict": "write a submission file from stored features",
    "evaluate": "score predictions against references",
    "compare": "compare systems or seeds, with intervals and significance",
    "report": "write a web page of scores, errors and timelines",
    "caption": "caption video files, with pretrained models or a checkpoint",
    "features": "extract, import, merge or inspect feature files",
    "transcribe": "write down what is said in videos, with Whisper",
    "transcripts": "convert subtitles and other transcripts to one file",
    "parse": "turn a video language model's answers into a submission file",
    "export": "write a model as a folder for the Hugging Face Hub",
    "dashboard": "add a dashboard to a W&B project",
}

_FULL_INSTALL = "run `pip install .` in a clone, on Python 3.14"
_GPU_IS_FULL = r"(CUDA|HIP|MPS)\b.* out of memory|CU(BLAS|DNN)_STATUS_\w*ALLOC"
_LESS_FOR_TRAINING = "lower data.batch_size or data.memory_gb, or set trainer.accelerator=cpu"
_LESS_FOR_OTHERS = "or run on the CPU with --device cpu"


def arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="densecap", description="Dense video captioning.")
    parser.add_argument("--version", action="version", version=f"densecap {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary)
    if not argv or argv[0] not in COMMANDS:
        return parser.parse_args(argv)
    module, command = import_module(f"densecap.cli.{argv[0]}"), commands.choices[argv[0]]
    module.add_arguments(command)
    # Settings may stand anywhere. argparse would take them for more of --features or VIDEO.
    pattern = command.get_default("setting_pattern")
    settings = [word for word in argv[1:] if pattern and re.match(pattern, word)]
    args = command.parse_args([word for word in argv[1:] if word not in settings])
    args.run, args.settings = module.run, settings
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Results go to standard output, everything else to standard error."""
    words = sys.argv[1:] if argv is None else argv
    log, handler = logging.getLogger("densecap"), logging.StreamHandler()
    handler.setFormatter(PrintableFormatter())
    log.handlers = [handler]
    log.setLevel(logging.INFO)
    try:
        args = arguments(words)
        # Training's progress bar moves the cursor, so that command guards what it prints itself.
        with redirect_stdout(sys.stdout if words[0] == "train" else _Printable(sys.stdout)):
            return args.run(args) or 0
    except (InputError, OSError) as error:
        message = str(error)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package in ("", "densecap"):
            raise
        message = f"`{words[0]}` needs {package}, which is not installed: {_FULL_INSTALL}"
    except RuntimeError as error:
        if not re.search(_GPU_IS_FULL, str(error)):
            raise
        cure = _LESS_FOR_TRAINING if words[0] == "train" else _LESS_FOR_OTHERS
        message = f"the GPU ran out of memory: close other programs that use it, {cure}"
    except KeyboardInterrupt:
        return 130
    print(f"densecap: {printable(message)}", file=sys.stderr)
    return 1


class _Printable:
    """A stream that no caption or id can send a terminal's escapes through."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return self.stream.write(printable(text))

    def flush(self) -> None:
        self.stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
