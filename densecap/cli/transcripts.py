"""`densecap transcripts`: transcripts in any known layout to one file in ours."""

import argparse
from pathlib import Path

from densecap.files import check_outputs, is_remembered, remember


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", type=Path, metavar="SOURCE", help="a file, or a folder of them")
    add("--output", required=True, type=Path, help="a JSON file")
    add("--overwrite", action="store_true", help="replace an output that densecap did not write")


def run(args: argparse.Namespace) -> None:
    from densecap.annotations.transcripts import read_transcripts, write_transcripts
    from densecap.annotations.transcripts.sources import transcript_files

    inside = [path for each in args.sources if each.is_dir() for path in transcript_files(each)]
    inputs = [*args.sources, *(path for path in inside if not is_remembered(path))]
    check_outputs([args.output], inputs, overwrite=args.overwrite)
    transcripts = read_transcripts(args.sources)
    write_transcripts(args.output, transcripts)
    remember(args.output)
    lines, silent = sum(map(len, transcripts.values())), sum(not v for v in transcripts.values())
    print(f"{args.output}: {len(transcripts):,} videos ({silent:,} silent), {lines:,} lines")
