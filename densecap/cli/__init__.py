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
