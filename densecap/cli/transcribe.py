"""`densecap transcribe`: what is said in video or audio files, to one transcript file."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from densecap.files import check_outputs

if TYPE_CHECKING:
    from densecap.extract.transcriber import Transcriber


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", type=Path, metavar="VIDEO_OR_FOLDER", help="audio files serve too")
    add("--output", required=True, type=Path, help="a JSON file; one that exists is added to")
    add(
        "--model",
        help="a Whisper on the Hugging Face hub, or its folder (default: openai/whisper-small; "
        "on a GPU, openai/whisper-large-v3-turbo)",
    )
    add("--language", help="such as en or German (default: detected)")
    add("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def run(args: argparse.Namespace) -> None:
    from densecap.annotations.transcripts.names import AUDIO_SUFFIXES
    from densecap.extract.collection import find_videos
    from densecap.extract.transcription import transcribe_to_file

    def load() -> Transcriber:
        from densecap.extract.transcriber import Transcriber

        return Transcriber(args.model, args.device, args.language)

    videos = find_videos(args.videos, also=AUDIO_SUFFIXES)
    check_outputs([args.output], videos.values(), overwrite=True)  # it is added to, never replaced
    outcome = transcribe_to_file(load, videos, args.output)
    print(f"{args.output}: {outcome.summary('transcribed')}")
    outcome.require_all(videos, "no transcript was made")
