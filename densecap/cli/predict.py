"""`densecap predict`."""

import argparse
import logging
from pathlib import Path

from densecap.cli.model_options import (
    add_model_options,
    input_files,
    load_model,
    pretrained_options,
)
from densecap.errors import InputError, require
from densecap.files import check_outputs, remember

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--features", type=Path, nargs="+", default=[], help="one a stream")
    parser.add_argument(
        "--videos", type=Path, help="annotations, or ids alone (default: all in the features)"
    )
    parser.add_argument("--split", help="of a file that has several (default: validation)")
    parser.add_argument("--events", type=Path, help="caption these events instead of finding them")
    parser.add_argument("--output", type=Path, required=True, help="the submission file to write")


def run(args: argparse.Namespace) -> None:
    from densecap.annotations.predictions import write_predictions
    from densecap.features.store import find_shards
    from densecap.metrics.checks import collapse

    require(
        bool(args.checkpoint or (dict(args.source).get("videos") and not args.features)),
        "give --checkpoint, or a folder of videos for pretrained models: --source videos=FOLDER",
    )
    require(
        not (args.checkpoint and pretrained_options(args)),
        "give either --checkpoint or a pretrained model's options. To have it describe a "
        "checkpoint's events, predict those first, and give them with --events",
    )
    shards = [shard for stream in args.features for shard in find_shards(stream)]
    inputs = [*input_files(args), *shards, args.videos, args.events]
    check_outputs([args.output], inputs, overwrite=True)
    if args.output.suffix.lower() not in ("", ".json"):
        raise InputError(f"{args.output}: a submission file is JSON, so end its name with .json")
    check_outputs([args.output], inputs, overwrite=args.overwrite)
    predictions = load_model(args).predict(
        args.features,
        args.videos,
        args.events,
        args.split,
        transcripts=args.transcripts,
        sources=dict(args.source),
    )
    check_outputs([args.output], inputs, overwrite=args.overwrite)  # it may be edited meanwhile
    write_predictions(args.output, predictions)
    remember(args.output)
    sentences = [event.sentence for events in predictions.values() for event in events]
    for warning in collapse(sentences):
        log.warning(warning)
    log.info(f"Wrote {len(sentences):,} events of {len(predictions):,} videos to {args.output}")
