"""`densecap caption`."""

import argparse
import logging
from collections import Counter
from pathlib import Path

from densecap.annotations.ids import without_extension
from densecap.cli.model_options import add_model_options, load_model
from densecap.errors import InputError
from densecap.files import check_outputs, remember, write_text
from densecap.subtitles import FORMATS, json_results, render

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
    parser.add_argument("--raft-weights", type=Path, help="for i3d_flow, if your own")


def run(args: argparse.Namespace) -> int:
    output, videos = args.output, args.videos
    ending = output.suffix.lower()[1:] if output else ""
    form = args.format or (ending if ending in FORMATS else "json")
    to_folder = output is not None and (output.is_dir() or not output.suffix)
    if len(videos) > 1 and not to_folder and form != "json":
        raise InputError(f"a {form} file holds one video: give a folder with --output")
    name, uses = Counter(video.stem for video in videos).most_common(1)[0]
    if uses > 1:
        raise InputError(f"two videos are called {name}: caption them separately")
    targets = [output / f"{video.stem}.{form}" if to_folder else output for video in videos]
    if output and without_extension(output.name) != output.name:  # as in --output *.mp4
        raise InputError(f"{output} is a video's name: give --output a .{form} file or a folder")
    inputs = [*videos, args.checkpoint, *args.plugin, *args.weights, args.raft_weights]
    check_outputs(targets, inputs, overwrite=args.overwrite)

    captioner = load_model(args)
    if form in ("vtt", "srt") and captioner.checkpoint.model.captioner is None:
        raise InputError(f"{args.checkpoint} writes no sentences for subtitles: use json or html")
    options = {key: getattr(args, key) for key in ("extractor", "fps", "weights", "raft_weights")}
    captioner.extractors(**options)  # a fault here is no one video's
    found = {}
    for video, target in zip(videos, targets, strict=True):
        try:
            found[video.stem] = captioner.caption(video, **options)
        except InputError as error:
            log.error(f"densecap: {error}")
            continue
        if to_folder or form != "json":
            _emit(render(form, found[video.stem], video, target), target)
    if found and not to_folder and form == "json":
        _emit(json_results(found), output)
    return int(len(found) < len(videos))


def _emit(text: str, path: Path | None) -> None:
    if path is None:
        print(text, end="")
    else:
        write_text(path, text)
        remember(path)
        log.info(f"Wrote {path}")
