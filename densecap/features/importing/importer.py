"""Copying arrays from their sources into feature files, one video in memory at a time."""

import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from densecap.annotations.ids import canonical_id
from densecap.errors import InputError, some
from densecap.features import hdf5
from densecap.features.importing.presets import PRESETS, Preset, recognise
from densecap.features.importing.sources import Entry, opened
from densecap.features.tracks import FeatureSpec, Track, checked
from densecap.features.writer import exclusive, refuse_existing
from densecap.files import PathLike, replacing

log = logging.getLogger(__name__)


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
) -> Imported:
    """Import folders, archives and files of arrays into `output`, which must not exist.

    Several streams go to a file each: `F_rgb.h5` and `F_flow.h5` for the output `F.h5`. `step`
    (seconds a row) and `extractor` override the preset's. Values are never rounded to float16.
    """
    paths, output = [Path(source) for source in sources], Path(output)
    if preset is not None and preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}: choose from {', '.join(PRESETS)}")
    if step is not None and not 0 < step < math.inf:
        raise InputError(f"the step is {step}: give the seconds that one row stands for")
    with exclusive(output):
        refuse_existing(output)
        layout = PRESETS[preset] if preset else _recognise(paths, output.parent)
        layout = replace(layout, extractor=extractor or layout.extractor)
        if step is not None:
            layout = replace(layout, step=step, exact_step=True)
        for stream in layout.widths:
            refuse_existing(stream_path(output, stream))
        with ExitStack() as stack:
            job = _Import(layout, output, stack)
            job.run(paths)
        files = [stream_path(output, stream) for stream in layout.widths if stream in job.streams]
        if len(files) == 1:
            files = [files[0].replace(output)]
    return Imported(files, job.left_out)


def stream_path(output: Path, stream: str) -> Path:
    return output.with_stem(f"{output.stem}_{stream}") if stream else output


def _recognise(sources: list[Path], scratch: Path) -> Preset:
    names = []
    for source in sources:
        with opened(source, scratch) as entries:
            names += [(entry.name, entry.folder) for entry in entries]
    layout = recognise(names) if names else PRESETS["plain"]
    if layout is not PRESETS["plain"]:
        log.info("The names are like those of %s. (--preset plain keeps them.)", layout.summary)
    return layout


@dataclass
class _Stream:
    add: hdf5.AddTrack
    spec: FeatureSpec
    places: dict[str, str] = field(default_factory=dict)


class _Import:
    """One pass over the sources. Its files appear when `stack` closes without an error."""

    def __init__(self, layout: Preset, output: Path, stack: ExitStack) -> None:
        self.layout, self.output, self.stack = layout, output, stack
        self.streams: dict[str, _Stream] = {}
        self.left_out: list[str] = []
        self.foreign: list[str] = []

    def run(self, sources: list[Path]) -> None:
        for source in sources:
            with opened(source, self.output.parent) as entries:
                for entry in tqdm(entries, source.name, unit=" arrays", delay=2, disable=None):
                    self._add(entry)
        if not self.streams:
            raise InputError(f"{some(list(map(str, sources)))}: {self._why_nothing()}")
        if self.foreign:
            log.warning("Passed over, as not named like the layout: %s", some(self.foreign, 3))
        for reason in self.left_out[:20]:
            log.warning("Left out %s", reason)
        if self.left_out:
            log.warning("%s arrays were left out in all.", f"{len(self.left_out):,}")

    def _why_nothing(self) -> str:
        if self.left_out:
            return f"no array is usable: {some(self.left_out, 2)}"
        if self.foreign:
            return (
                f"no array is named as in {self.layout.summary}; there are "
                f"{some(self.foreign, 3)}: choose another --preset, or none"
            )
        return "no .npy, .npz, .csv, .pt, .pth or HDF5 arrays are there"

    def _add(self, entry: Entry) -> None:
        if not (parsed := self.layout.parse(entry.name, entry.folder)):
            self.foreign.append(entry.place)
            return
        video_id, name = parsed
        try:
            hdf5.dataset_name(video_id)
            track = self._load(entry)
        except InputError as error:
            self.left_out.append(f"{entry.place}: {error}")
            return
        stream = self._stream(name, entry, track.values.shape[1])
        key = canonical_id(video_id)
        if key in stream.places:
            raise InputError(
                f"video {video_id} is given twice, in {stream.places[key]} and in {entry.place}: "
                "keep one, or import them into separate files"
            )
        stream.places[key] = entry.place
        stream.add(video_id, track)

    def _load(self, entry: Entry) -> Track:
        track = entry.load()
        values = _as_rows(track.values)
        track = checked(replace(track, values=values), values.shape[-1])
        step, rows = self.layout.step, len(values)
        if step is None or not self.layout.exact_step:
            return track
        return Track(track.values, (np.arange(rows) + 0.5) * step, track.duration or rows * step)

    def _stream(self, name: str, entry: Entry, width: int) -> _Stream:
        """The stream's open file, once this entry is known to belong in it."""
        if self.layout.widths[name] not in (None, width):
            raise InputError(
                f"{entry.place} has width {width}, but the preset ({self.layout.summary}) has "
                f"{self.layout.widths[name]}: choose another, or use --step and --extractor"
            )
        recorded = entry.spec or FeatureSpec(width)
        spec = FeatureSpec(
            width,
            _stream_extractor(self.layout.extractor, name) or recorded.extractor,
            self.layout.step or recorded.step,
            {} if self.layout.extractor or self.layout.step else recorded.settings,
        )
        if name not in self.streams:
            staged = self.stack.enter_context(replacing(stream_path(self.output, name)))
            file = self.stack.enter_context(hdf5.create_file(staged, spec, self.output))
            self.streams[name] = _Stream(file, spec)
        stream = self.streams[name]
        if spec != stream.spec:
            raise InputError(
                f"{entry.place} holds {spec}, but {next(iter(stream.places.values()))} holds "
                f"{stream.spec}: import one kind of features at a time, each as (rows, width)"
            )
        return stream


def _stream_extractor(extractor: str | None, stream: str) -> str | None:
    """The streams of `i3d` are `i3d` and `i3d_flow`; those of `tsn`, `tsn_resnet` and `tsn_bn`."""
    if extractor is None or stream in ("", "rgb") or extractor.endswith(f"_{stream}"):
        return extractor
    return f"{extractor}_{stream}"


def _as_rows(values: np.ndarray) -> np.ndarray:
    """Drop the axes of length one that networks leave behind; a lone vector is one row."""
    return values if values.ndim == 2 else np.atleast_2d(values.squeeze())
