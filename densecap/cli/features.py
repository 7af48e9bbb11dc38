"""`densecap features`: extract, import, merge or inspect feature files."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from densecap.cli import extract
from densecap.errors import some
from densecap.features.importing.presets import PRESETS

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, summary: str, run: Any, **options: Any) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary, **options)
        command.set_defaults(action=run)
        return command

    extract.add_arguments(action("extract", "compute features from video files", extract.run))

    command = action(
        "import",
        "convert other projects' features",
        _import,
        epilog="presets:\n" + "\n".join(f"  {name:19}{p.summary}" for name, p in PRESETS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="folders, zip or tar archives, or HDF5, .pth, .npy, .npz or .csv files",
    )
    command.add_argument("--output", required=True, type=Path, help="the new feature file")
    command.add_argument("--preset", choices=PRESETS, metavar="NAME", help="a layout listed below")
    command.add_argument("--step", type=float, metavar="SECONDS", help="the time one row covers")
    command.add_argument("--extractor", metavar="NAME", help="what made them, such as clip_b32")
    command.add_argument("--key", metavar="NAME", help="which of each video's arrays to take")
    command.add_argument(
        "--mean-over", type=int, metavar="AXIS", help="average crops: 1 for (rows, 10, width)"
    )
    command.add_argument(
        "--transpose", action=argparse.BooleanOptionalAction, help="arrays are (width, rows)"
    )

    command = action("merge", "copy shards of one stream into one file", _merge)
    command.add_argument("sources", nargs="+", metavar="SHARD", help="files, folders or globs")
    command.add_argument("--output", required=True, type=Path, help="the new feature file")

    command = action("info", "check every video in a feature file and describe it", _info)
    command.add_argument("features", metavar="FEATURES", help="a file, or a folder of shards")
    command.add_argument(
        "--annotations", nargs="+", default=[], metavar="FILE", help="show how these are covered"
    )
    command.add_argument("--json", action="store_true", help="print JSON, with every id listed")


def run(args: argparse.Namespace) -> int | None:
    return args.action(args)


def _import(args: argparse.Namespace) -> int:
    from densecap.features.importing.importer import import_features

    arrays = {"key": args.key, "transpose": args.transpose, "mean_over": args.mean_over}
    imported = import_features(
        args.sources, args.output, args.preset, args.step, args.extractor, **arrays
    )
    for file in imported.files:
        _print_written(file)
    if len(imported.files) > 1:
        log.info("Train on them with 'data.features=[%s]'", ",".join(map(str, imported.files)))
    return 1 if imported.left_out else 0


def _merge(args: argparse.Namespace) -> None:
    from densecap.features.writer import merge_features

    merge_features(args.sources, args.output)
    _print_written(args.output)


def _print_written(path: Path) -> None:
    from densecap.features.store import FeatureStore

    store = FeatureStore(path)
    print(f"{path}: {len(store.ids):,} videos, {store.spec}")


def _info(args: argparse.Namespace) -> int:
    from densecap.annotations.readers import read_videos
    from densecap.features.inspection import inspect
    from densecap.features.store import FeatureStore

    with FeatureStore(args.features) as store:
        summary = inspect(store, {path: read_videos(path) for path in args.annotations})
    print(json.dumps(summary, indent=2) if args.json else _describe(args.features, summary))
    faulty = any(part["faults"] for part in (summary, *summary["coverage"].values()))
    return 1 if faulty or summary["unusable"] else 0


def _describe(path: str, summary: dict[str, Any]) -> str:
    rows, timed = summary["rows"], summary["videos_with_duration"]
    shards = f" in {len(summary['files'])} files" if len(summary["files"]) > 1 else ""
    lines = [
        f"{path}: {summary['bytes'] / 1e6:,.1f} MB{shards}",
        *_fields(
            videos=f"{summary['videos']:,}, such as {some(summary['first_ids'])}",
            width=f"{summary['width']} ({', '.join(summary['types'])})",
            rows=f"{rows['fewest']:,} to {rows['most']:,} a video, median {rows['median']:,g}",
            padded=f"{summary['padded']:,} videos, whose padding is not read or counted"
            if summary["padded"]
            else "",
            stream=summary["stream"] or "",
            extractor=summary["extractor"] or "not recorded",
            settings=", ".join(f"{key}={value}" for key, value in summary["settings"].items()),
            step=f"{summary['step']:g} s a row" if summary["step"] else "not recorded",
            durations=f"{summary['seconds'] / 3600:,.2f} hours in {timed:,} videos"
            if timed
            else "not recorded",
            unusable=_listed(list(summary["unusable"])),
        ),
        *(f"    {reason}" for reason in list(summary["unusable"].values())[:5]),
        *_faults(summary),
    ]
    for name, coverage in summary["coverage"].items():
        step = coverage["median_step"]
        lines += [
            f"{name}: {coverage['with_features']:,} of {coverage['videos']:,} videos have features",
            *_fields(
                missing=_listed(coverage["missing"]),
                step=f"{step:.3g} s a row, by the annotated durations (median)" if step else "",
                other_duration=_listed(coverage["other_duration"]),
                no_duration=_listed(coverage["no_duration"]),
            ),
            *_faults(coverage),
        ]
    return "\n".join(lines)


def _faults(part: dict[str, Any]) -> list[str]:
    return [line for fault in part["faults"] for line in _fields(fault=fault)]


def _fields(**values: str) -> list[str]:
    return [f"  {name.replace('_', ' '):16}{value}" for name, value in values.items() if value]


def _listed(ids: list[str]) -> str:
    return f"{len(ids):,}: {some(ids)}" if ids else ""
