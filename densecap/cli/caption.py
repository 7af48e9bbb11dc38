"""`densecap caption`."""

import argparse
import logging
from collections import Counter
from pathlib import Path

from densecap.cli.model_options import add_model_options, load_model, refuse_overwriting
from densecap.errors import InputError
from densecap.files import write_text
from densecap.subtitles import FORMATS, render

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO")
    add_model_options(parser)
    parser.add_argument("--format", choices=FORMATS, help="default: as --output ends, or json")
    parser.add_argument(
        "--output", type=Path, help="a file, or a folder for one file a video (default: print)"
    )
    parser.add_argument(
        "--extractor", action="append", default=[], help="if the checkpoint does not record it"
    )
    parser.add_argument("--fps", type=float, help="if the checkpoint does not record it")
    parser.add_argument(
        "--weights", type=Path, action="append", default=[], help="the extractor's, if your own"
    )


def run(args: argparse.Namespace) -> int:
    ending = args.output.suffix.lower()[1:] if args.output else ""
    form = args.format or (ending if ending in FORMATS else "json")
    outputs = _outputs(args.videos, args.output, form)
    refuse_overwriting([path for path in outputs if path], [args.checkpoint, *args.videos])
    captioner = load_model(args)
    captioner.extractors(extractor=args.extractor, weights=args.weights, fps=args.fps)
    failed = 0
    for video, output in zip(args.videos, outputs, strict=True):
        try:
            events = captioner.caption(
                video, extractor=args.extractor, weights=args.weights, fps=args.fps
            )
        except InputError as error:
            log.error(f"densecap: {error}")
            failed = 1
            continue
        text = render(form, events, video, output)
        if output:
            write_text(output, text)
            log.info(f"Wrote {output}")
        else:
            print(text, end="")
    return failed


def _outputs(videos: list[Path], output: Path | None, form: str) -> list[Path | None]:
    """Where each video's captions go; None is standard output."""
    if output is None:
        if len(videos) > 1 and form != "json":
            raise InputError(f"a {form} file holds one video: give a folder with --output")
        return [None] * len(videos)
    if not output.is_dir() and output.suffix:
        if len(videos) > 1:
            raise InputError(f"{output} is a file name: several videos need a folder as --output")
        return [output]
    name, uses = Counter(video.stem for video in videos).most_common(1)[0]
    if uses > 1:
        raise InputError(f"two videos would be written to {name}.{form}: caption them separately")
    return [output / f"{video.stem}.{form}" for video in videos]
