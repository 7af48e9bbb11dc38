"""A run's folder: claiming it, and recording what the run was made from."""

import hashlib
import json
import os
import platform
import subprocess
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from densecap import __version__
from densecap.config.schema import Config
from densecap.errors import InputError
from densecap.files import write_text

CONFIG = "config.yaml"
_RUN_FILES = (CONFIG, "checkpoints", "metrics.json", "predictions.json", "report.html")
_LIBRARIES = ("torch", "pytorch-lightning", "numpy", "h5py", "hydra-core", "pycocoevalcap")


def planned_folder(config: Config) -> Path | None:
    """The folder, where it is known beforehand. A requeued SLURM job finds its own again."""
    if config.output_dir:
        return Path(config.output_dir).expanduser().absolute()
    if "SLURM_JOB_ID" in os.environ and "SLURM_PTY_PORT" not in os.environ:
        settings = zlib.crc32(repr(config).encode())
        name = f"slurm-{os.environ['SLURM_JOB_ID']}-{settings:08x}"
        return Path("runs", config.name, name).absolute()
    return None


def refuse_used(folder: Path) -> None:
    if any((folder / name).exists() for name in _RUN_FILES):
        raise InputError(
            f"{folder} already holds a run: choose another output_dir, or continue it with "
            f"resume={folder}"
        )


def new_folder(name: str) -> Path:
    """Create runs/NAME/TIME, which no other run has."""
    stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
    for attempt in count(1):
        folder = Path("runs", name, stamp if attempt == 1 else f"{stamp}_{attempt}").absolute()
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


@contextmanager
def claimed(folder: Path, config: Config) -> Iterator[None]:
    """Hold the folder for one run, and write its config."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is using {folder}") from None
    with lock:
        if not config.resume:
            refuse_used(folder)
        settings = asdict(config) | {"output_dir": str(folder), "resume": None}
        write_text(folder / CONFIG, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
        yield


def sweep_leftovers(folder: Path) -> None:
    """Delete half-written files, and Lightning's mid-epoch save from a SLURM requeue."""
    for pattern in ("checkpoints/.*.ckpt.*.tmp", "hpc_ckpt_*.ckpt"):
        for path in folder.glob(pattern):
            path.unlink()


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def annotation_hashes(config: Config) -> dict[str, str]:
    """Of the files that are there. Reading the others says what is wrong with them."""
    paths = filter(None, [config.data.train, *config.data.val, config.data.events])
    return {path: _sha256(Path(path)) for path in paths if Path(path).is_file()}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def provenance(config: Config) -> dict[str, Any]:
    return {
        "commit": _commit(),
        "versions": {
            "densecap": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
        },
        "annotations": annotation_hashes(config),
    }


def refuse_changed_annotations(folder: Path, config: Config) -> None:
    record = folder / "provenance.json"
    if record.is_file():
        before = json.loads(record.read_text(encoding="utf-8"))["annotations"]
        for path, digest in annotation_hashes(config).items():
            if before.get(path, digest) != digest:
                raise InputError(
                    f"{path} has changed since {folder} began: restore it, or start a new run "
                    "with init_from"
                )


def _commit() -> str | None:
    """The commit of the checkout that this code runs from, if it does."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40"]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return None
