"""Reading one stream of features from an HDF5 file, or from several shards of one."""

import glob
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Self

import h5py

from densecap.errors import InputError, located
from densecap.features import hdf5
from densecap.features.tracks import FeatureSpec, Track, checked, checked_duration
from densecap.files import PathLike

__all__ = ["FeatureSpec", "FeatureStore", "Track"]

_MAX_OPEN_FILES = 64
_WIDTH_VOTES = 25
_NESTED_PRESETS = {"/c3d_features": "c3d", "/i3d_features/rgb": "i3d_mdvc"}


class FeatureStore:
    """The features in one file, or in a folder or glob of shards.

    Each process opens the files for itself, so a store can be pickled or forked.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.files = find_shards(path)
        self._open: dict[Path, h5py.File] = {}
        self._process = os.getpid()
        self._index: dict[str, tuple[Path, bytes]] = {}
        try:
            specs = {file: spec for file in self.files if (spec := self._add_shard(file))}
        finally:
            self.close()
        if not specs:
            raise InputError(f"{path}: there are no features in it")
        self.spec = common_spec(specs)
        self.ids = list(self._index)

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._index

    def shape(self, video_id: str) -> tuple[int, ...]:
        """As it is stored, unchecked."""
        with self._dataset(video_id) as dataset:
            return dataset.shape or ()

    def rows(self, video_id: str) -> int:
        return next(iter(self.shape(video_id)), 0)

    def duration(self, video_id: str) -> float | None:
        with self._dataset(video_id) as dataset:
            return checked_duration(hdf5.read_duration(dataset))

    def read(self, video_id: str) -> Track:
        """One video's finite features, in float16 if they are stored so and otherwise float32."""
        with self._dataset(video_id) as dataset:
            return checked(hdf5.read_track(dataset), self.spec.width)

    def close(self) -> None:
        """Close the files; they open again when they are next needed."""
        while self._open:
            self._open.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": {}}

    def _file(self, path: Path) -> h5py.File:
        if self._process != os.getpid():
            self._open, self._process = {}, os.getpid()
        if path not in self._open:
            if len(self._open) == _MAX_OPEN_FILES:
                self._open.pop(next(iter(self._open))).close()
            self._open[path] = hdf5.open_file(path)
        return self._open[path]

    @contextmanager
    def _dataset(self, video_id: str) -> Iterator[h5py.h5d.DatasetID]:
        if video_id not in self._index:
            raise InputError(f"{self.path}: there are no features for video {video_id}")
        path, name = self._index[video_id]
        with located(f"{path}: video {video_id}"), hdf5.reporting_damage():
            yield hdf5.open_dataset(self._file(path), name)

    def _add_shard(self, path: Path) -> FeatureSpec | None:
        """Index a file's videos and return its spec; None if it has no videos."""
        with located(path), hdf5.reporting_damage():
            file = self._file(path)
            spec = hdf5.read_spec(file)
            datasets = hdf5.list_datasets(file)
            for video_id, name in datasets.items():
                if video_id in self._index:
                    other = self._index[video_id][0]
                    raise InputError(
                        f"video {video_id} is also in {other}: shards hold different videos, "
                        "and several streams are given one by one"
                    )
                self._index[video_id] = (path, name)
            return (spec or _infer_spec(file, datasets)) if datasets else None


def find_shards(path: PathLike) -> list[Path]:
    """The file itself, or the HDF5 files in a folder, or those that a glob matches."""
    root = Path(path).absolute()
    if root.is_file():
        return [root]
    if root.is_dir():
        found = [file for file in root.glob("[!.]*") if file.suffix.lower() in hdf5.SUFFIXES]
        cure = "no HDF5 file is in this folder; `densecap features import` converts other formats"
    else:
        # Unlike Path.glob, this takes an absolute pattern and passes over hidden files.
        found = [Path(name).absolute() for name in glob.glob(os.fspath(path))]  # noqa: PTH207
        cure = "there is no such file: check the path"
        if pending_folder(root).is_dir():
            cure = "its extraction has not finished: run the same command again to complete it"
    if files := sorted(file for file in found if file.is_file()):
        return files
    raise InputError(f"{path}: {cure}")


def pending_folder(path: Path) -> Path:
    """Where a writer keeps the videos that it has not yet merged into `path`."""
    return path.with_name(f"{path.name}.pending")


def common_spec(specs: dict[Path, FeatureSpec]) -> FeatureSpec:
    """The spec that all the files have."""
    first, spec = max(specs.items(), key=lambda item: item[1].stream is not None)
    for path, other in specs.items():
        if other != spec or other.stream not in (None, spec.stream):
            raise InputError(
                f"{first} holds {spec} but {path} holds {other}: only features made the same way "
                "can be read or merged as one stream"
            )
    return spec


def _infer_spec(file: h5py.File, datasets: dict[str, bytes]) -> FeatureSpec:
    """The commonest width of the first videos, so that an odd one is the one that is refused."""
    widths: Counter[int] = Counter()
    for video_id, name in islice(datasets.items(), _WIDTH_VOTES):
        for ending, preset in _NESTED_PRESETS.items():
            if video_id.endswith(ending):
                raise InputError(
                    f"each video is a group, as in {video_id}: convert the file with "
                    f"`densecap features import FILE --preset {preset} --output F.h5`"
                )
        with located(f"video {video_id}"):
            shape = hdf5.open_dataset(file, name).shape
        if shape and len(shape) == 2 and all(shape):
            widths[shape[1]] += 1
    if not widths:
        raise InputError(
            f"video {video_id} has shape {shape}: each video must be a (rows, width) array that "
            "is not empty; `densecap features import` converts other shapes, and its "
            "--mean-over AXIS averages crops"
        )
    return FeatureSpec(widths.most_common(1)[0][0])
