"""The feature file format, and how anyone's HDF5 file is opened without reading any other file."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from densecap.errors import InputError
from densecap.features.disk import GuardedFile
from densecap.features.tracks import FeatureSpec, Track, check_array
from densecap.files import PathLike

type AddTrack = Callable[[str, Track], None]

FORMAT_VERSION = 1
SUFFIXES = (".h5", ".hdf5", ".hdf")
_VERSION = "densecap_format_version"


@contextmanager
def reporting_damage() -> Iterator[None]:
    """What h5py raises on a damaged file depends on where the damage is; make it one message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"the file is damaged ({error}): copy or make it again") from None


def open_file(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except (FileNotFoundError, PermissionError) as error:
        missing = isinstance(error, FileNotFoundError)
        raise InputError("there is no such file" if missing else "permission denied") from None
    except OSError as error:
        if h5py.is_hdf5(path):
            raise InputError(
                f"the file is cut short, damaged or being written ({error}): copy or make it again"
            ) from None
        raise InputError(
            "this is not an HDF5 file; `densecap features import` converts other formats"
        ) from None


@contextmanager
def create_file(path: Path, spec: FeatureSpec, output: PathLike) -> Iterator[AddTrack]:
    """Yield a function that adds a video. A failed write is an OSError that names `output`."""

    def add(video_id: str, track: Track) -> None:
        write_track(file, video_id, track)
        disk.check(output)

    with GuardedFile(path) as disk:
        # The 1.8 layout lifts the 64 KB limit on attributes, which a long video's times would pass.
        with h5py.File(disk, "w", libver=("v108", "v108")) as file:
            file.attrs[_VERSION] = FORMAT_VERSION
            file.attrs["width"] = spec.width
            file.attrs["settings"] = json.dumps(spec.settings)
            step = spec.step and float(spec.step)
            known = {"extractor": spec.extractor, "step": step, "stream": spec.stream}
            file.attrs.update({key: value for key, value in known.items() if value is not None})
            yield add
        disk.check(output)


def read_spec(file: h5py.File) -> FeatureSpec | None:
    """What a file of ours records about its features; None for anyone else's."""
    attrs = file.attrs
    if _VERSION not in attrs:
        return None
    if int(attrs[_VERSION]) > FORMAT_VERSION:
        raise InputError(
            f"this is feature format version {attrs[_VERSION]}, and this densecap reads up to "
            f"version {FORMAT_VERSION}: upgrade densecap"
        )
    return FeatureSpec(
        int(attrs["width"]),
        str(attrs["extractor"]) if "extractor" in attrs else None,
        float(attrs["step"]) if "step" in attrs else None,
        dict(json.loads(attrs.get("settings", "{}"))),
        str(attrs["stream"]) if "stream" in attrs else None,
    )


def dataset_name(video_id: str) -> str:
    """The id itself, with percent escapes for the little that HDF5 would take for a path."""
    if not video_id or re.search("[\0\ud800-\udfff]", video_id):
        raise InputError(f"{video_id!r} cannot be a video id: rename it, in UTF-8")
    return re.sub(r"/|^\.\Z|%(?=2[5EF])", lambda match: f"%{ord(match[0]):02X}", video_id)


def _unescape(name: str) -> str:
    return re.sub(r"%(2[5EF])", lambda match: chr(int(match[1], 16)), name)


def list_datasets(file: h5py.File) -> dict[str, bytes]:
    """Map each id to its dataset's name. In other people's files, a group is part of the id."""
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
    groups = {name.rpartition(b"/")[0] for name, _ in links}
    ours = _VERSION in file.attrs
    datasets = {}
    for name, kind in links:
        text = name.decode(errors="surrogateescape")
        if kind != h5py.h5l.TYPE_HARD:
            raise InputError(
                f"{text} is a link, and links are not followed because they can lead to other "
                "files: store the array itself, or give the files it points to"
            )
        if name not in groups:
            datasets[_unescape(text) if ours and "%" in text else text] = name
    return datasets


def open_dataset(file: h5py.File, name: bytes) -> h5py.h5d.DatasetID:
    """Open a dataset whose values are in this file, through h5py's much quicker low-level API."""
    dataset = h5py.h5o.open(file.id, name)
    if not isinstance(dataset, h5py.h5d.DatasetID):
        raise InputError("it is an empty group, not an array of features")
    layout = dataset.get_create_plist()
    if layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_external_count():
        raise InputError(
            "it is a virtual or external dataset, whose values are in other files, which are "
            "never read: store the array itself, or give those files"
        )
    return dataset


def read_track(dataset: h5py.h5d.DatasetID) -> Track:
    """A dataset's values and attributes as they are stored, unchecked but for type and size."""
    shape, dtype = dataset.shape, dataset.dtype
    if shape is None or math.prod(shape) == 0:
        return Track(np.empty(0))
    check_array(shape, dtype)
    if not _is_written(dataset):
        raise InputError("its features were never written in full: extract it again")
    values = np.empty(shape, dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return Track(values, _read_numbers(dataset, b"times"), read_duration(dataset))


def _is_written(dataset: h5py.h5d.DatasetID) -> bool:
    """HDF5 reads the parts of a dataset that nobody wrote as zeros."""
    if dataset.get_offset() is not None:
        return True
    layout = dataset.get_create_plist()
    if layout.get_layout() != h5py.h5d.CHUNKED:
        return dataset.get_storage_size() > 0
    sizes = zip(dataset.shape, layout.get_chunk(), strict=True)
    return dataset.get_num_chunks() == math.prod(math.ceil(size / chunk) for size, chunk in sizes)


def read_duration(dataset: h5py.h5d.DatasetID) -> float | None:
    duration = _read_numbers(dataset, b"duration")
    return None if duration is None else duration.item()


def _read_numbers(dataset: h5py.h5d.DatasetID, name: bytes) -> np.ndarray | None:
    if not h5py.h5a.exists(dataset, name):
        return None
    attribute = h5py.h5a.open(dataset, name)
    if attribute.dtype.kind not in "fiu":
        raise InputError(f"its {name.decode()} attribute is not in numbers: give it in seconds")
    values = np.empty(attribute.shape, np.float64)
    attribute.read(values, h5py.h5t.NATIVE_DOUBLE)
    return values


def write_track(file: h5py.File, video_id: str, track: Track) -> None:
    dataset = file.create_dataset(dataset_name(video_id), data=track.values)
    if track.times is not None:
        dataset.attrs["times"] = track.times
    if track.duration is not None:
        dataset.attrs["duration"] = track.duration
