"""A run's folder: claiming it, and recording what the run was made from."""

import hashlib
import json
import os
import platform
import subprocess
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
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
from densecap.inference import locating
from densecap.training.plugins import keep_plugins
from densecap.training.record import TRAINING, Record, digest

CONFIG, PROVENANCE, METRICS = "config.yaml", "provenance.json", "metrics.json"
BEST = locating.BEST.as_posix()
LAST, START = (f"checkpoints/{name}.ckpt" for name in ("last", "start"))
_RESULTS = (METRICS, "predictions.json", "report.html")
_RUN_FILES = (CONFIG, PROVENANCE, "checkpoints", "validations", *_RESULTS)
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
    return _first_free(Path("runs", name).absolute(), time.strftime("%Y-%m-%d_%H-%M-%S"))


def _first_free(parent: Path, name: str) -> Path:
    for attempt in count(1):
        folder = parent / (name if attempt == 1 else f"{name}_{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


@contextmanager
def claimed(
    folder: Path, config: Config, record: Record, missing: dict[str, list[str]]
) -> Iterator[Callable[[], None]]:
    """Hold the folder for one run, and yield what writes its config and provenance, once.

    A new run's are written now. A resumed run calls it when a step has shown that its settings
    work, so that one which cannot go on leaves the folder as it was.
    """

    @cache
    def begin() -> None:
        _set_results_aside(folder)
        settings = asdict(config) | {"output_dir": str(folder), "resume": None}
        write_text(folder / CONFIG, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
        before = read_provenance(folder) or _code()
        data = {
            "plugins": keep_plugins(folder, config.plugins, before.get("plugins", {})),
            "sources": source_hashes(config),
            "annotations": annotation_hashes(config),
            "given_events": given_events_hash(config),
            "videos_without_features": missing,
            "training_set": digest(sorted(record[TRAINING].items())),
            "videos": record,
        }
        write_json(folder / PROVENANCE, before | data)

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is using {folder}") from None
    with lock:
        if not config.resume:
            refuse_used(folder)
            begin()
        _sweep_leftovers(folder)
        yield begin


def _set_results_aside(folder: Path) -> None:
    """A run is finished only while it has a metrics.json, so that one is the first to go."""
    if (folder / METRICS).is_file():
        earlier = _first_free(folder / "earlier", "results")
        for name in _RESULTS:
            with suppress(FileNotFoundError):
                (folder / name).rename(earlier / name)


def _sweep_leftovers(folder: Path) -> None:
    """Delete half-written files, and Lightning's mid-epoch save from a SLURM requeue."""
    for pattern in ("checkpoints/.*.ckpt.*.tmp", "hpc_ckpt_*.ckpt"):
        for path in folder.glob(pattern):
            path.unlink()


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_provenance(folder: Path) -> dict[str, Any]:
    path = folder / PROVENANCE
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not as densecap wrote it ({error}): restore it") from error


def annotation_hashes(config: Config) -> dict[str, str]:
    paths = filter(None, [config.data.train, *config.data.val, config.data.events])
    return {path: sha256(Path(path)) for path in paths if Path(path).is_file()}


def given_events_hash(config: Config) -> str | None:
    return annotation_hashes(config).get(config.data.events or "")


def source_hashes(config: Config) -> dict[str, str]:
    """Of each source's file, or of all in its folder but the hidden ones."""
    hashes = {}
    for name, source in config.sources.items():
        path = Path(source["path"])
        files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
        hashes[name] = digest(sha256(file) for file in files if file.is_file())
    return hashes


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _code() -> dict[str, Any]:
    return {
        "commit": _commit(),
        "versions": {
            "densecap": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
        },
    }


def _commit() -> str | None:
    """The commit of the checkout that this code runs from, if it does."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40"]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return None
