"""`densecap caption`."""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from densecap.annotations.ids import without_extension
from densecap.cli.model_options import (
    add_model_options,
    input_files,
    load_model,
    pretrained_options,
)
from densecap.errors import InputError, some
from densecap.files import check_outputs, remember, write_text
from densecap.subtitles import FORMATS, json_results, render

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO_OR_FOLDER")
    add_model_options(parser)
    parser.add_argument("--format", choices=FORMATS, help="default: as --output ends, or json")
    parser.add_argument(
        "--output", help="a file, or a folder for one file a video (default: print)"
    )
    parser.add_argument(
        "--extractor", action="append", default=[], help="if the checkpoint does not record it"
    )
    parser.add_argument("--fps", type=float, help="if the checkpoint does not record it")
    parser.add_argument(
        "--weights", type=Path, action="append", default=[], help="the extractor's, if your own"
    )
    parser.add_argument("--raft-weights", type=Path, help="for i3d_flow, if your own")
    parser.add_argument("--whisper", help="the model that transcribes, as in `densecap transcribe`")
    parser.add_argument("--language", help="of the speech, such as en (default: detected)")
    parser.add_argument("--no-speech", action="store_true", help="go by the picture alone")


def run(args: argparse.Namespace) -> int:
    from densecap.extract.collection import refuse_stills, videos_in
    from densecap.extract.devices import describe_extractor
    from densecap.inference import DenseCaptioner
    from densecap.inference.listening import transcripts_for

    refuse_stills(args.videos)
    videos = [video for source in args.videos for video in videos_in(source)]
    name, uses = Counter(video.stem for video in videos).most_common(1)[0]
    if uses > 1:
        raise InputError(f"two videos are called {name}: caption them separately")
    inputs = [*videos, *input_files(args), *args.weights, args.raft_weights]
    output = Path(args.output) if args.output else None
    if output and (output.is_dir() or not output.suffix or args.output.endswith(("/", os.sep))):
        form, together = args.format or "json", False
        targets: list[Path | None] = [output / f"{video.stem}.{FORMATS[form]}" for video in videos]
    else:
        check_outputs([output], inputs, overwrite=True)
        form = _format_of(output, args.format) if output else args.format or "json"
        targets, together = [output] * len(videos), form == "json"
        if len(videos) > 1 and not together:
            raise InputError(f"a {form} file holds one video: give a folder with --output")
    check_outputs(dict.fromkeys(targets), inputs, overwrite=args.overwrite)

    if not args.checkpoint and not any(video.exists() for video in videos):  # before any download
        raise InputError(f"{some(list(map(str, videos)), 3)}: there is no such file or folder")
    transcripts = args.transcripts and transcripts_for(videos, args.transcripts)
    if args.no_speech:
        transcripts = {video.stem: [] for video in videos}
    captioner, describer = load_model(args), None
    captioner.require_proposals()
    if args.checkpoint and (described := pretrained_options(args)):
        describer = DenseCaptioner.load(device=args.device, **described)
    (describer or captioner).checkpoint.model.load_pretrained()
    if form not in ("json", "html") and not (describer or captioner).checkpoint.model.task.captions:
        raise InputError(
            f"{args.checkpoint} writes no sentences for subtitles or chapters: use json or html"
        )
    options = {key: getattr(args, key) for key in ("extractor", "fps", "weights", "raft_weights")}
    for extractor in captioner.extractors(**options):  # a fault here is no one video's
        log.info(describe_extractor(extractor))
    speech = {"transcripts": transcripts, "whisper": args.whisper, "language": args.language}
    if captioner.reads_speech or not (describer or args.no_speech):
        options |= speech
    found = {}
    target_of = dict(zip(videos, targets, strict=True))

    def announced() -> Iterator[Path]:
        for number, video in enumerate(videos, start=1):
            log.info(f"Captioning {number:,} of {len(videos):,}: {video}")
            yield video

    for video, events in captioner.caption_all(announced(), sources=dict(args.source), **options):
        target = target_of[video]
        try:
            if isinstance(events, InputError):
                raise events
            if describer:
                events = describer.caption(video, events=events, **speech)
            if not together:
                _emit(render(form, events, video, target), target, args.overwrite)
            found[video.stem] = events
        except InputError as error:
            log.error(f"densecap: {error}")
    if found and together:
        _emit(json_results(found), output, args.overwrite)
    return int(len(found) < len(videos))


def _format_of(output: Path, asked: str | None) -> str:
    """A file's ending names its format, since that is what other programs go by."""
    ending = output.suffix.lower()[1:]
    forms = {end: name for name, end in FORMATS.items()} | {"htm": "html"}
    if not (form := forms.get(ending)):
        is_video = without_extension(output.name) != output.name  # as in --output *.mp4
        fault = "is a video's name" if is_video else "names no format of ours"
        endings = ", ".join(f".{FORMATS[each]}" for each in ([asked] if asked else FORMATS))
        raise InputError(f"{output} {fault}: end --output with {endings}, or with / for a folder")
    if asked not in (None, form):
        raise InputError(f"--format {asked} does not fit {output}: change one of them")
    return form


def _emit(text: str, path: Path | None, overwrite: bool) -> None:
    if path is None:
        print(text, end="")
        return
    check_outputs([path], [], overwrite=overwrite)  # it may have been edited meanwhile
    write_text(path, text)
    remember(path)
    log.info(f"Wrote {path}")
