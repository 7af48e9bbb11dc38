"""`densecap parse`: a video language model's answers to a submission file."""

import argparse
import logging
from pathlib import Path
from textwrap import shorten

from densecap.annotations.units import UNITS
from densecap.errors import some
from densecap.files import check_outputs, remember

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("answers", type=Path, help="rows of video_id, answer and duration")
    add("--output", required=True, type=Path, help="the submission file to write")
    add("--videos", type=Path, help="annotations or ids that give the durations")
    add("--time-unit", metavar="UNIT", help=f"of times that state none: {UNITS}")
    add("--overwrite", action="store_true", help="replace an output that is yours, or was edited")


def run(args: argparse.Namespace) -> None:
    from densecap.annotations.answers import parse_answers
    from densecap.annotations.ids import match_ids
    from densecap.annotations.predictions import write_predictions
    from densecap.annotations.readers import USUAL_SPLIT, read_videos
    from densecap.events import Origin, Results

    check_outputs([args.output], [args.answers, args.videos], overwrite=args.overwrite)
    videos = read_videos(args.videos, USUAL_SPLIT) if args.videos else {}
    parsed = parse_answers(args.answers, videos, args.time_unit)
    origin = Origin(pretrained=("a video language model",))
    write_predictions(args.output, Results(parsed.predictions, origin))
    remember(args.output)
    for name, texts in parsed.unread.items():
        for text in texts:
            log.warning(f"{name}: not read: {shorten(text, 200, placeholder=' ...')}")
    if empty := [name for name, events in parsed.predictions.items() if not events]:
        log.warning(f"Answers with no events, kept as empty predictions: {some(empty, len(empty))}")
    answered = match_ids(videos, parsed.predictions)
    if absent := [name for name in videos if name not in answered]:
        log.warning(f"{len(absent):,} videos of {args.videos} have no answer: {some(absent)}")
    events, unread = (sum(map(len, each.values())) for each in (parsed.predictions, parsed.unread))
    print(
        f"{args.output}: {events:,} events from {len(parsed.predictions):,} answers; "
        f"{len(empty):,} gave none; {unread:,} parts of {len(parsed.unread):,} could not be read"
    )
