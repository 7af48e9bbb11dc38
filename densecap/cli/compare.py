"""`densecap compare`: several systems or seeds side by side."""

import argparse

from densecap.cli.evaluate import add_scoring_arguments, scoring_options, without_cycle_collection
from densecap.metrics.measures import RESAMPLES
from densecap.metrics.protocols import DEFAULT, PROTOCOLS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "systems",
        nargs="+",
        metavar="SYSTEM",
        help="a predictions file, a run folder, or NAME=GLOB for the seeds of one system; "
        "the first is the baseline",
    )
    add = parser.add_argument
    add("--references", nargs="+", metavar="FILE", help="annotation files (default: the run's)")
    add("--protocol", choices=PROTOCOLS, help=f"default: the run's, or {DEFAULT}")
    add("--subset", action="store_true", help="score only the videos that every run predicts")
    add_scoring_arguments(parser)
    add = parser.add_argument_group("table").add_argument
    add("--format", default="table", choices=("table", "markdown", "latex", "csv"))
    add("--metrics", nargs="+", metavar="KEY", help="the columns, such as meteor cider soda_c")
    add("--confidence", type=float, default=0.95, help="of the intervals (%(default)s)")
    add("--resamples", type=int, default=RESAMPLES, help="bootstrap samples (%(default)s)")
    add("--seed", type=int, default=0, help="of the bootstrap (%(default)s)")


@without_cycle_collection()
def run(args: argparse.Namespace) -> None:
    from densecap.analysis.compare import compare, find_systems
    from densecap.analysis.compare_tables import format_comparison
    from densecap.analysis.runs import run_of

    systems, options = find_systems(args.systems), scoring_options(args)
    runs = (run_of(path) for paths in systems.values() for path in paths)
    if first := next(filter(None, runs), None):
        options["references"] = args.references or first.references()
        options["protocol"] = args.protocol or first.protocol
    comparison = compare(
        systems, confidence=args.confidence, resamples=args.resamples, seed=args.seed, **options
    )
    print(format_comparison(comparison, args.format, args.metrics))
