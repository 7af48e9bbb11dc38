"""CPU time of importing and reading features, each beside a bare NumPy and h5py loop.

    python benchmarks/importing.py [--videos 2000]

The baselines check nothing and record no times, so they are floors, not rivals.
"""

import argparse
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from densecap.features.importing.importer import import_features
from densecap.features.store import FeatureStore


def bare_import(source: Path, output: Path) -> None:
    with zipfile.ZipFile(source) as archive, h5py.File(output, "w") as file:
        for name in archive.namelist():
            file[name] = np.load(archive.open(name))


def bare_read(path: Path) -> None:
    with h5py.File(path) as file:
        for name in file:
            file[name][()]


def read(path: Path) -> None:
    with FeatureStore(path) as store:
        for name in store.ids:
            store.read(name)


def report(name: str, job: Callable[[], object]) -> None:
    start = time.process_time()
    job()
    print(f"{name:16}{time.process_time() - start:6.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=2000, help="each 120 rows of 768 float16")
    videos = parser.parse_args().videos
    values = np.random.default_rng(0).standard_normal((120, 768)).astype(np.float16)
    with tempfile.TemporaryDirectory() as folder:
        source, ours, bare = (Path(folder, name) for name in ("in.zip", "ours.h5", "bare.h5"))
        with zipfile.ZipFile(source, "w") as archive:
            for index in range(videos):
                with archive.open(f"{index}.npy", "w") as member:
                    np.save(member, values)
        print(f"{videos:,} videos, {source.stat().st_size / 1e6:,.0f} MB")
        report("import", lambda: import_features([source], ours, "clip_l14"))
        report("  bare loop", lambda: bare_import(source, bare))
        report("checked read", lambda: read(ours))
        report("  bare loop", lambda: bare_read(bare))
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MiB")


if __name__ == "__main__":
    main()
