"""`densecap report`: one web page about a run or a file of predictions."""

import argparse
from pathlib import Path

from densecap.cli.evaluate import add_time_units, without_cycle_collection
from densecap.files import check_outputs
from densecap.metrics.protocols import DEFAULT, PROTOCOLS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("system", metavar="RUN_OR_PREDICTIONS", help="a run folder, or a predictions file")
    add("--output", required=True, metavar="R.html")
    add("--overwrite", action="store_true", help="replace a file that is not our own earlier page")
    add("--references", nargs="+", metavar="FILE", help="annotation files (default: the run's)")
    add("--against", metavar="OTHER", help="a second run or predictions file, to show beside it")
    add("--videos", nargs="+", default=[], metavar="PATH", help="video files or folders, to play")
    add(
        "--transcripts", metavar="PATH", help="speech to show under each event (default: the run's)"
    )
    add("--protocol", choices=PROTOCOLS, help=f"default: the run's, or {DEFAULT}")
    add("--subset", action="store_true", help="only the videos that every system predicts")
    add("--split", help="the part of a `database` file (validation)")
    add_time_units(parser)


@without_cycle_collection()
def run(args: argparse.Namespace) -> None:
    from densecap.analysis.report import page_path, write_report
    from densecap.analysis.runs import read_run
    from densecap.analysis.systems import analyse_together

    systems = [args.system, *filter(None, [args.against])]
    output = page_path(args.output)
    check_outputs([output], [*systems, *(args.references or ())], overwrite=args.overwrite)
    folder = Path(args.system)
    if folder.is_dir() and not (args.against or (folder / "predictions.json").exists()):
        write_report(output, read_run(folder))
    else:
        units = args.time_unit, args.reference_time_unit
        first, *others = analyse_together(
            systems, args.references, args.protocol, args.subset, args.split, *units
        )
        write_report(output, first, next(iter(others), None), args.videos, args.transcripts)
    print(output)
