"""Where caches live, and how a file is replaced: never an input, and never half written."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from densecap.errors import InputError

PathLike = str | os.PathLike[str]


def cache_dir() -> Path:
    """The folder for indexes and weights: `DENSECAP_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("DENSECAP_CACHE") or user_cache_path("densecap"))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse an output that would replace an input, under any name, or anything but a file."""
    sources = {_identity(Path(each)) for each in inputs if each and Path(each).exists()}
    for path in (each for each in outputs if each and each.exists()):
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "not a plain file"
            raise InputError(f"{path} is {kind}: give the output a file name")
        if _identity(path) in sources:
            raise InputError(f"{path} is one of the inputs: choose another output")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a sibling path to write to; it becomes `path` only if the block finishes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield staged
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Replace `path` with UTF-8 text, all or nothing."""
    with replacing(path) as staged:
        staged.write_text(text, encoding="utf-8")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
