"""Copying arrays from their sources into feature files, one video in memory at a time."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from densecap.annotations.ids import canonical_id
from densecap.errors import InputError, located, some
from densecap.features import hdf5
from densecap.features.importing.presets import PRESETS, Preset, recognise
from densecap.features.importing.shapes import Shapes
from densecap.features.importing.sources import Entry, opened
from densecap.features.importing.timestamps import Timestamps
from densecap.features.padding import Padding
from densecap.features.store import FeatureStore
from densecap.features.survey import survey
from densecap.features.tracks import FeatureSpec, Track, checked
from densecap.features.writer import exclusive, refuse_existing, write_features
from densecap.files import PathLike, replacing
from densecap.progress import progress

log = logging.getLogger(__name__)

_TRANSPOSE = "If they are stored as (width, rows), add --transpose"


@dataclass(frozen=True)
class Imported:
    """The files written, one a stream, and the unusable arrays, each with its reason."""

    files: list[Path]
    left_out: list[str]


def import_features(
    sources: Sequence[PathLike],
    output: PathLike,
    preset: str | None = None,
    step: float | None = None,
    extractor: str | None = None,
    *,
    key: str | None = None,
    transpose: bool | None = None,
    mean_over: int | None = None,
) -> Imported:
    """Import folders, archives and files of arrays into `output`, which must not exist.

    Several streams go to a file each: `F_rgb.h5` and `F_flow.h5` for the output `F.h5`. `step`
    (seconds a row) and `extractor` override the preset's. `key` picks one of each video's arrays.
    Arrays are averaged over the axis `mean_over`, then transposed; with `transpose=False` they are
    taken for (rows, width) whatever they look like. Values are never rounded to float16.
    """
    paths, output = [Path(source) for source in sources], Path(output)
    if preset is not None and preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}: choose from {', '.join(PRESETS)}")
    if step is not None and not 0 < step < math.inf:
        raise InputError(f"the step is {step}: give the seconds that one row stands for")
    with exclusive(output):
        refuse_existing(output)
        layout = PRESETS[preset or "plain"]
        if key is not None:
            layout = layout.choosing(key)
        elif preset is None:
            layout = _recognise(paths, output.parent)
        if extractor not in (None, layout.extractor):
            layout = replace(layout, extractor=extractor, resize=None)
        if step is not None:
            layout = replace(layout, step=step, exact_step=True)
        if extractor == "clip_l14" and all(path.name == "clipvitl14.pth" for path in paths):
            layout = replace(layout, resize=PRESETS["clip_l14"].resize)
        for stream in layout.widths:
            refuse_existing(stream_path(output, stream))
        with ExitStack() as stack:
            job = _Import(layout, output, stack, Shapes(transpose, mean_over), key, step is None)
            job.run(paths)
        files = [stream_path(output, stream) for stream in layout.widths if stream in job.streams]
        if len(files) == 1:
            files = [files[0].replace(output)]
    return Imported(files, job.left_out)


def stream_path(output: Path, stream: str) -> Path:
    return output.with_stem(f"{output.stem}_{stream}") if stream else output


def _recognise(sources: list[Path], scratch: Path) -> Preset:
    names, beside = [], Timestamps()
    for source in sources:
        with opened(source, scratch) as entries:
            names += [
                (entry.name, entry.folder)
                for entry in entries
                if entry.name and not beside.take(entry)
            ]
    layout = recognise(names, beside.videos) if names else PRESETS["plain"]
    if layout is not PRESETS["plain"]:
        log.info("The names are like those of %s. (--preset plain keeps them.)", layout.summary)
    return layout


@dataclass
class _Stream:
    staged: Path
    add: hdf5.AddTrack
    spec: FeatureSpec
    first_shape: tuple[int, ...]
    places: dict[str, str] = field(default_factory=dict)  # by canonical id
    keys: dict[str, tuple[str, str]] = field(default_factory=dict)  # of each id's timestamps


class _Untimed(FeatureStore):
    """The values alone, where the times only count the rows."""

    def read(self, video_id: str) -> Track:
        return Track(super().read(video_id).values)


class _Import:
    """One pass over the sources. Its files appear when `stack` closes without an error."""

    def __init__(
        self,
        layout: Preset,
        output: Path,
        stack: ExitStack,
        shapes: Shapes,
        key: str | None,
        use_timestamps: bool,
    ) -> None:
        self.layout, self.output, self.stack = layout, output, stack
        self.shapes, self.key, self.use_timestamps = shapes, key, use_timestamps
        self.step = layout.step if layout.exact_step else None
        self.writing = ExitStack()
        self.timestamps = Timestamps()
        self.streams: dict[str, _Stream] = {}
        self.left_out: list[str] = []
        self.foreign: list[str] = []

    def run(self, sources: list[Path]) -> None:
        with self.writing:
            for source in sources:
                with opened(source, self.output.parent, self.key) as entries:
                    for entry in progress(entries, f"Importing {source.name}", "arrays"):
                        if not self.timestamps.take(entry):
                            self._add(entry)
        with located(some(list(map(str, sources)))):
            self.shapes.check(sum(len(stream.keys) for stream in self.streams.values()))
            if not self.streams:
                raise InputError(self._why_nothing())
            for stream in self.streams.values():
                self._amend(stream)
        self._report()

    def _report(self) -> None:
        if self.foreign and self.key is None:
            log.warning("Passed over, as not named like the layout: %s", some(self.foreign, 3))
        for reason in self.left_out[:20]:
            log.warning("Left out %s", reason)
        if self.left_out:
            log.warning("%s arrays were left out in all.", f"{len(self.left_out):,}")
        videos = {canonical_id(i): i for stream in self.streams.values() for i in stream.keys}
        for name, stream in self.streams.items():
            if lacking := [video for bare, video in videos.items() if bare not in stream.places]:
                log.warning(
                    f"The {name} stream lacks {len(lacking):,} of {len(videos):,} videos, which a "
                    f"model of all the streams cannot use: {some(lacking, 10)}"
                )

    def _why_nothing(self) -> str:
        if self.left_out:
            return f"no array is usable: {some(self.left_out, 2)}"
        if self.foreign:
            return (
                f"no array is named as in {self.layout.summary}; there are "
                f"{some(self.foreign, 3)}: choose another {'--key' if self.key else '--preset'}, "
                "or none"
            )
        return "no .npy, .npz, .csv, .pt, .pth or HDF5 arrays are there"

    def _add(self, entry: Entry) -> None:
        if not (parsed := self.layout.parse(entry.name, entry.folder)):
            self.foreign.append(entry.place)
            return
        video_id, name = parsed
        try:
            hdf5.dataset_name(video_id)
            track = entry.load()
            values = self.shapes.as_rows(track.values)
            track = self._stepped(checked(replace(track, values=values), values.shape[-1]))
        except InputError as error:
            self.left_out.append(f"{entry.place}: {error}")
            return
        stream = self._stream(name, entry, track.values.shape)
        key = canonical_id(video_id)
        if key in stream.places:
            raise InputError(
                f"video {video_id} is given twice, in {stream.places[key]} and in {entry.place}: "
                "keep one, or import them into separate files. If each file is one video, name "
                "its features' array with --key"
            )
        stream.places[key], stream.keys[video_id] = entry.place, (entry.folder, video_id)
        stream.add(video_id, track)

    def _stepped(self, track: Track) -> Track:
        if self.step is None:
            return track
        rows = len(track.values)
        times = (np.arange(rows) + 0.5) * self.step
        return Track(track.values, times, track.duration or rows * self.step)

    def _stream(self, name: str, entry: Entry, shape: tuple[int, ...]) -> _Stream:
        """The stream's open file, once this entry is known to belong in it."""
        layout, (rows, width) = self.layout, shape
        if layout.widths[name] not in (None, width):
            raise InputError(
                f"{entry.place} has width {width}, but the preset ({layout.summary}) has "
                f"{layout.widths[name]}: choose another, or use --step and --extractor"
                + (f". {_TRANSPOSE}" if rows == layout.widths[name] else "")
            )
        recorded = entry.spec or FeatureSpec(width)
        spec = FeatureSpec(
            width,
            _stream_extractor(layout.extractor, name) or recorded.extractor,
            layout.step or recorded.step,
            {} if layout.extractor or layout.step else recorded.settings,
            name or recorded.stream,
        ).resized_by(layout.resize or recorded.resize)
        if name not in self.streams:
            path = stream_path(self.output, name)
            staged = self.stack.enter_context(replacing(path))
            add = self.writing.enter_context(hdf5.create_file(staged, spec, path))
            self.streams[name] = _Stream(staged, add, spec, shape)
        stream = self.streams[name]
        if spec != stream.spec or spec.stream != stream.spec.stream:
            turned = width != stream.spec.width and rows == stream.first_shape[0]
            raise InputError(
                f"{entry.place} holds {spec}, but {next(iter(stream.places.values()))} holds "
                f"{stream.spec}: import one kind of features at a time"
                + (f". {_TRANSPOSE}" if turned else ", or choose one with --key")
            )
        return stream

    def _amend(self, stream: _Stream) -> None:
        """Write the file again if it needs what only all the arrays tell: times, or trimming."""
        stamps, spec = self.timestamps, stream.spec
        known = stamps.seconds if self.use_timestamps else {}
        timed = {video: key for video, key in stream.keys.items() if key in known}
        if timed:
            spec = replace(spec, step=stamps.step(timed.values())).resized_by(spec.resize)
        trimmed: list[str] = []

        def amended() -> Iterator[tuple[str, Track]]:
            for video in progress(store.ids, "Amending", "videos"):
                track = store.read(video)
                rows = len(track.values)
                if video in timed:
                    with located(stream.places[canonical_id(video)]):
                        track = stamps.timed(track.values, timed[video], spec.step)
                if padding and self.step and video not in timed:
                    track = self._stepped(Track(padding.trim(track.values)))
                elif padding:
                    track = padding.trim_track(track)
                if len(track.values) < rows:
                    trimmed.append(f"{video} ({len(track.values):,} of {rows:,} rows)")
                yield video, track

        with (_Untimed if self.step else FeatureStore)(stream.staged) as store:
            padding = self._survey(store, stream)
            if timed or padding:
                write_features(stream.staged, spec, amended(), self.output)
        if trimmed:
            log.warning(
                f"{len(trimmed):,} of {len(stream.keys):,} videos were padded, and only their real "
                f"rows are kept: {some(trimmed, 3)}"
            )

    def _survey(self, store: FeatureStore, stream: _Stream) -> Padding | None:
        try:
            return survey(store)
        except InputError:
            if self.shapes.transpose is False:
                return None
            raise InputError(
                f"arrays of shape {stream.first_shape} seem to be (width, rows): "
                f"{'leave out' if self.shapes.transpose else 'add'} --transpose, or add "
                "--no-transpose if they are not"
            ) from None


def _stream_extractor(extractor: str | None, stream: str) -> str | None:
    """The streams of `i3d` are `i3d` and `i3d_flow`; those of `tsn`, `tsn_resnet` and `tsn_bn`."""
    if extractor is None or stream in ("", "rgb") or stream in extractor:
        return extractor
    return f"{extractor}_{stream}"
