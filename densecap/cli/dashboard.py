"""`densecap dashboard`: a saved view of a W&B project."""

import argparse

from densecap.config.schema import Wandb


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--project", default=Wandb.project, help="default: %(default)s")
    add("--entity", help="the team or user that has the project (default: your own)")
    add("--name", default="densecap", help="of the view (%(default)s)")


def run(args: argparse.Namespace) -> None:
    from densecap.tracking.dashboard import save_dashboard

    print(save_dashboard(args.project, args.entity, args.name))
