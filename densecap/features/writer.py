"""Writing feature files, never by appending: an HDF5 file killed in mid-append is lost whole."""

import glob
import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from densecap.annotations.ids import refuse_repeats
from densecap.errors import InputError, located
from densecap.features import hdf5
from densecap.features.store import FeatureStore, common_spec, pending_folder
from densecap.features.tracks import FeatureSpec, Track, checked
from densecap.files import PathLike, replacing
from densecap.progress import progress


class FeatureWriter:
    """Add videos to a feature file, in a `with` block, so that a kill loses none of them.

    Each video is first saved as a small file of its own in `<path>.pending/`. When the block
    ends, those and the videos already in `path` are copied into a new file, which replaces it.
    A later writer takes over whatever a killed one left.
    """

    def __init__(self, path: PathLike, spec: FeatureSpec) -> None:
        self.path = Path(path)
        # As it will read back from a file, where a tuple becomes a list.
        self.spec = replace(spec, settings=json.loads(json.dumps(spec.settings)))
        self._pending = pending_folder(self.path)
        self._sources: dict[str, FeatureStore] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(exclusive(self.path))
            existing = [self.path] if self.path.exists() else []
            for file in existing + sorted(self._pending.glob("*.h5")):
                self._take(file)
            self._lock = stack.pop_all()
        return self

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._sources

    def add(self, video_id: str, track: Track) -> None:
        if video_id in self:
            raise InputError(f"{self.path}: video {video_id} is already in it")
        with located(f"video {video_id}"):
            track = checked(track, self.spec.width)
        digest = hashlib.sha256(hdf5.dataset_name(video_id).encode()).hexdigest()
        part = self._pending / f"{digest[:32]}.h5"
        write_features(part, self.spec, [(video_id, track)], self.path)
        self._take(part)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if any(store.path != self.path for store in self._sources.values()):
                write_features(self.path, self.spec, _tracks(self._sources))
            if self._pending.exists():
                shutil.rmtree(self._pending)

    def _take(self, file: Path) -> None:
        store = FeatureStore(file)
        if store.spec != self.spec:
            raise InputError(
                f"{self.path} holds {store.spec}, so {self.spec} cannot be added to it: "
                "choose another output"
            )
        for video_id in store.ids:
            self._sources.setdefault(video_id, store)


def write_features(
    path: PathLike,
    spec: FeatureSpec,
    tracks: Iterable[tuple[str, Track]],
    output: PathLike | None = None,
) -> None:
    """Write a whole file, one video in memory at a time; `path` appears only when complete.

    Where it is a step towards another file, a full disk is reported for that `output`.
    """
    with replacing(path) as staged, hdf5.create_file(staged, spec, output or path) as add:
        for video_id, track in tracks:
            with located(f"video {video_id}"):
                add(video_id, checked(track, spec.width))


def merge_features(sources: Sequence[PathLike], output: PathLike) -> None:
    """Copy the videos of several files, folders or globs of one stream into a new file."""
    stores = [FeatureStore(source) for source in sources]
    spec = common_spec({store.path: store.spec for store in stores})
    with located(", ".join(map(str, sources))):
        refuse_repeats([video_id for store in stores for video_id in store.ids])
    with exclusive(Path(output)):
        refuse_existing(Path(output))
        write_features(output, spec, _tracks({i: store for store in stores for i in store.ids}))


def _tracks(sources: dict[str, FeatureStore]) -> Iterator[tuple[str, Track]]:
    """Read each video from its store, with one store open at a time."""
    by_store: dict[FeatureStore, list[str]] = {}
    for video_id, store in sources.items():
        by_store.setdefault(store, []).append(video_id)
    with progress(None, "Writing", "videos", len(sources)) as bar:
        for store, ids in by_store.items():
            with store:
                for video_id in ids:
                    yield video_id, store.read(video_id)
                    bar.update()


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} already exists: choose another output, or delete it")


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Be the only process that writes `path`, and clear away a killed one's half-written copy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path} is being written by another process: wait for it, or choose another output"
        ) from None
    try:
        for stale in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
            stale.unlink()
        yield
    finally:
        lock.release()
