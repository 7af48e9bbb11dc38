"""Finding the arrays in folders, archives, HDF5 files and PyTorch dictionaries, one at a time.

Nothing is ever unpacked under a name that an archive chooses.
"""

import gzip
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import h5py

from densecap.errors import InputError, located, some
from densecap.features import hdf5
from densecap.features.importing.arrays import read_csv, read_npy
from densecap.features.importing.pickles import from_torch, load_torch
from densecap.features.tracks import FeatureSpec, Track

Opener = Callable[[], IO[bytes]]

MAX_GROWTH = 100  # of an archive or a compressed file, once it is over FREE_BYTES unpacked
FREE_BYTES = 1 << 28

_READERS = {".npy": read_npy, ".csv": read_csv}
_TORCH = (".pt", ".pth")
_CONTAINERS = (*_TORCH, *hdf5.SUFFIXES, ".npz")
_TAR = (".tar", ".tgz", ".gz", ".bz2", ".xz")
# In a file for each video, the one array goes by such a name, and the file's name is the id.
_ANONYMOUS = ("arr_0", "feat", "feats", "feature", "features")
# Nor are these names ids.
_TIMES = ("fps", "times", "timestamps", "timestamps_ms")
_PARTS = ("arr_1", "rgb", "flow", *_TIMES)
_MOST_PARTS = 12
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Entry:
    """An array that can be loaded until the next entry is asked for.

    `name` is its file's name without the suffix, or its key; `place` is for messages; `spec` is
    set when it comes from a feature file of ours.
    """

    name: str
    place: str
    load: Callable[[], Track]
    folder: str = ""
    spec: FeatureSpec | None = None
    file: str = ""  # the name, without the suffix, of a file of several arrays
    siblings: Collection[str] = ()  # the names of all the arrays in that file


@contextmanager
def opened(source: Path, scratch: Path, key: str | None = None) -> Iterator[Iterator[Entry]]:
    """A source's entries. Files inside archives that need seeking are copied under `scratch`.

    A file with an array named `key` is one video, and its arrays are named `FILE/KEY`.
    """
    try:
        yield (_named(entry, key) for entry in _source(source, scratch))
    except _DAMAGE as error:
        raise InputError(
            f"{source}: the archive is cut short or damaged ({str(error).splitlines()[0]}): "
            "download or copy it again"
        ) from None


def _named(entry: Entry, key: str | None) -> Entry:
    """Name an array after its file, where that holds one video and not an array for each."""
    names = entry.siblings
    unnamed = [name for name in _ANONYMOUS if name in names]
    parts = len(names) <= _MOST_PARTS and (unnamed or any(name in names for name in _PARTS))
    if entry.spec or not (parts or key in names):
        return entry
    if key is None and unnamed:
        if len(unnamed) > 1 or "arr_1" in names:
            raise InputError(f"{entry.place} is one of {some(names)}: choose one with --key")
        if entry.name in unnamed:
            return replace(entry, name=entry.file)
        if entry.name not in _TIMES:
            return replace(entry, name="")  # fits no layout, so it is passed over
    return replace(entry, name=f"{entry.file}/{entry.name}")


def _source(source: Path, scratch: Path) -> Iterator[Entry]:
    if source.is_dir():
        return _folder(source)
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder")
    with source.open("rb") as file:
        if file.read(512).lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
            raise InputError(f"{source}: this is a web page, not features: download it again")
    suffix = source.suffix.lower()
    if suffix == ".zip":
        return _zip(source, scratch)
    if suffix in _TAR:
        return _tar(source, scratch)
    if suffix in _READERS or suffix in _CONTAINERS:
        return _file(source)
    raise InputError(
        f"{source}: cannot import this kind of file: give a folder, a zip or tar archive, or "
        f"{', '.join((*_READERS, *_CONTAINERS))} files (a pickle is never loaded: it can run code)"
    )


def _folder(root: Path) -> Iterator[Entry]:
    seen = set()  # links can lead in circles
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith("."):
                yield from _file(Path(folder, name))


def _file(path: Path) -> Iterator[Entry]:
    name = PurePosixPath(path.absolute().as_posix())
    if path.suffix.lower() in _CONTAINERS:
        yield from _container(path, name, str(path))
    elif path.suffix.lower() in _READERS:
        yield _array(name, str(path), lambda: path.open("rb"))


def _array(name: PurePosixPath, place: str, opener: Opener) -> Entry:
    def load() -> Track:
        with opener() as file:
            return Track(_READERS[name.suffix.lower()](file))

    return Entry(name.stem, place, load, str(name.parent))


def _zip(path: Path, scratch: Path) -> Iterator[Entry]:
    with zipfile.ZipFile(path) as archive:
        with located(path):
            _check_growth(sum(info.file_size for info in archive.infolist()), path)
        for info in archive.infolist():
            if not info.is_dir():
                yield from _member(path, info.filename, partial(_unzip, archive, info), scratch)


def _unzip(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(info)
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise InputError(f"{error}: unpack the archive and import the folder") from None


def _tar(path: Path, scratch: Path) -> Iterator[Entry]:
    with tarfile.open(path) as archive:
        unpacked = 0
        for info in archive:
            unpacked += info.size + tarfile.BLOCKSIZE
            with located(path):
                _check_growth(unpacked, path)
            if not info.isdir():
                yield from _member(path, info.name, partial(_untar, archive, info), scratch)
        # tarfile stops quietly at a missing or broken header. A whole archive ends in zeros, and
        # reading them all also makes gzip compare its checksum.
        stream = archive.fileobj
        assert stream is not None
        if {any(block) for block in iter(lambda: stream.read(1 << 16), b"")} != {False}:
            raise tarfile.ReadError("it has no proper end")


def _check_growth(unpacked: int, path: Path) -> None:
    """Features compress a few times over; a file that grows far more would only fill the disk."""
    if unpacked > max(FREE_BYTES, MAX_GROWTH * path.stat().st_size):
        raise InputError(
            f"it unpacks to over {MAX_GROWTH} times its size: if you trust it, import its arrays "
            "from an uncompressed copy"
        )


def _untar(archive: tarfile.TarFile, info: tarfile.TarInfo) -> IO[bytes]:
    if not info.isfile() or not (file := archive.extractfile(info)):
        raise InputError("it is a link, and links in archives are not followed")
    return file


def _member(archive: Path, member: str, opener: Opener, scratch: Path) -> Iterator[Entry]:
    name, place = PurePosixPath(member.replace("\\", "/")), f"{archive}: {member}"
    if name.name.startswith("."):
        return
    if name.suffix.lower() in _READERS:
        yield _array(name, place, opener)
    elif name.suffix.lower() in _CONTAINERS:
        with tempfile.TemporaryDirectory(prefix=".import-", dir=scratch) as folder:
            copy = Path(folder, "member")
            with located(place), opener() as file, copy.open("wb") as target:
                shutil.copyfileobj(file, target)
            yield from _container(copy, name, place)


def _container(path: Path, name: PurePosixPath, place: str) -> Iterator[Entry]:
    """The arrays of an HDF5, PyTorch or .npz file, whose kind `name` tells."""
    suffix = name.suffix.lower()
    open_arrays = _torch if suffix in _TORCH else _npz if suffix == ".npz" else _hdf5
    unpacked = 0

    def counted(load: Callable[[], Track]) -> Track:
        nonlocal unpacked
        track = load()
        unpacked += track.values.nbytes
        return track

    with located(place), open_arrays(path) as (loaders, spec):
        for key, load in loaders.items():
            at, folder = f"{place}: {key}", str(name.parent)
            yield Entry(key, at, partial(counted, load), folder, spec, name.stem, loaders.keys())
            _check_growth(unpacked, path)


Arrays = tuple[dict[str, Callable[[], Track]], FeatureSpec | None]


@contextmanager
def _torch(path: Path) -> Iterator[Arrays]:
    def load(value: Any) -> Track:
        return Track(from_torch(value))

    content = load_torch(path)
    tensors = content if isinstance(content, Mapping) else {"features": content}
    loaders: dict[str, Callable[[], Track]] = {}
    for key, value in tensors.items():
        inner = value.items() if isinstance(value, Mapping) else [(None, value)]
        for part, array in inner:
            loaders[str(key) if part is None else f"{key}/{part}"] = partial(load, array)
    yield loaders, None


@contextmanager
def _npz(path: Path) -> Iterator[Arrays]:
    def load(info: zipfile.ZipInfo) -> Track:
        with _unzip(archive, info) as file:
            return Track(read_npy(file))

    with zipfile.ZipFile(path) as archive:
        yield {i.filename.removesuffix(".npy"): partial(load, i) for i in archive.infolist()}, None


@contextmanager
def _hdf5(path: Path) -> Iterator[Arrays]:
    def load(file: h5py.File, name: bytes) -> Track:
        with hdf5.reporting_damage():
            return hdf5.read_track(hdf5.open_dataset(file, name))

    with hdf5.open_file(path) as file:
        with hdf5.reporting_damage():
            spec, datasets = hdf5.read_spec(file), hdf5.list_datasets(file)
        yield {key: partial(load, file, name) for key, name in datasets.items()}, spec
