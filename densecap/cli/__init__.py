"""The `densecap` command.

Each subcommand is a module here with `add_arguments(parser)` and `run(args)`, which returns an
exit status or None. Only the chosen one is imported, and it imports heavy libraries inside `run`.
"""

import argparse
import logging
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from densecap import __version__
from densecap.errors import InputError

COMMANDS = {
    "train": "train a model: densecap train experiment=NAME [key=value ...]",
    "predict": "write a submission file from stored features",
    "evaluate": "score predictions against references",
    "compare": "compare systems or seeds, with intervals and significance",
    "report": "write a web page of scores, errors and timelines",
    "caption": "caption video files",
    "features": "extract, import, merge or inspect feature files",
    "dashboard": "add a dashboard to a W&B project",
}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="densecap", description="Dense video captioning.")
    parser.add_argument("--version", action="version", version=f"densecap {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = import_module(f"densecap.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            if command.get_default("decoding") is not None:
                # Set aside first: argparse would take them for more of --features or VIDEO.
                settings = [word for word in argv if re.match(r"decoding(\.\w+)?=", word)]
                command.set_defaults(decoding=settings)
                argv = [word for word in argv if word not in settings]
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Results go to standard output, everything else to standard error."""
    args = parse(sys.argv[1:] if argv is None else argv)
    log = logging.getLogger("densecap")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    try:
        return args.run(args) or 0
    except (InputError, OSError) as error:
        print(f"densecap: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
