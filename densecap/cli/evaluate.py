"""`densecap evaluate`: score one file of predictions."""

import argparse
import atexit
import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from densecap.annotations.units import UNITS
from densecap.metrics.protocols import DEFAULT, PROTOCOLS, SODA_FORMS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("predictions", help="a submission file, or predictions in another form")
    add("--references", nargs="+", required=True, metavar="FILE", help="annotation files")
    add("--protocol", choices=PROTOCOLS, help=f"default: {DEFAULT}")
    add("--subset", action="store_true", help="score only the predicted videos")
    add_scoring_arguments(parser)
    add("--json", action="store_true", help="print every value, unrounded")


def add_scoring_arguments(parser: argparse.ArgumentParser) -> None:
    """The options shared with `densecap compare`."""
    add = parser.add_argument
    add("--split", help="the part of a file with subsets (default: validation, or its only one)")
    add_time_units(parser)
    add("--soda", choices=SODA_FORMS, help="another form of SODA_c than the protocol's")
    add = parser.add_argument_group("more metrics").add_argument
    add("--average-recall", action="store_true", help="AR@100 and the area under its curve")
    add(
        "--bertscore",
        nargs="?",
        const=True,
        default=False,
        metavar="MODEL[:LAYER]",
        help="BERTScore, with the bert-score package's model for the language or this one",
    )
    add("--clipscore", metavar="FEATURES", help="CLIPScore against these stored CLIP features")
    add("--diversity", action="store_true", help="distinct captions, Self-BLEU and repetition")
    add("--training", metavar="FILE", help="training annotations: diversity, and novel captions")
    add("--device", help="where BERTScore and CLIPScore run (default: a GPU if there is one)")


def add_time_units(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--time-unit", metavar="UNIT", help=f"of the predictions' times: {UNITS}")
    add("--reference-time-unit", metavar="UNIT", help="of the references' times")


def scoring_options(args: argparse.Namespace) -> dict[str, Any]:
    names = (
        "references",
        "protocol",
        "subset",
        "split",
        "soda",
        "time_unit",
        "reference_time_unit",
    )
    extras = ("average_recall", "bertscore", "clipscore", "diversity", "training", "device")
    return {name: getattr(args, name) for name in names + extras}


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Scoring makes many objects and few cycles, so looking for cycles only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        atexit.register(gc.freeze)  # Or the interpreter would search them all on its way out.


@without_cycle_collection()
def run(args: argparse.Namespace) -> None:
    from densecap.metrics.display import format_scores
    from densecap.metrics.scoring import evaluate

    scores = evaluate(args.predictions, **scoring_options(args))
    print(json.dumps(scores, indent=2) if args.json else format_scores(scores))
