"""Where caches live, and how a file is replaced: never the user's, and never half written."""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from densecap.errors import InputError, some

PathLike = str | os.PathLike[str]


def cache_dir() -> Path:
    """The folder for indexes and weights: `DENSECAP_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("DENSECAP_CACHE") or user_cache_path("densecap"))


def remember(path: PathLike) -> None:
    """Note an output that has just been written, so that a later command may replace it."""
    with suppress(OSError):  # a read-only cache only means that the next command asks first
        receipt = _receipt(Path(path))
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def is_remembered(path: Path) -> bool:
    """Whether we wrote a file of this name with these bytes. An edit makes it the user's."""
    return _receipt(path).exists()


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[PathLike | None],
    *,
    ours: Callable[[Path], bool] = is_remembered,
    overwrite: bool = False,
) -> None:
    """Refuse to replace a file that is not `ours`, unless it is empty or `overwrite` is set.

    An input, under any name, and anything but a file are never replaced.
    """
    theirs = []
    sources = {_identity(Path(each)) for each in inputs if each and Path(each).exists()}
    for path in filter(None, outputs):
        if not path.exists():
            if not (above := next(p for p in path.absolute().parents if p.exists())).is_dir():
                raise InputError(f"{above} is a file, not a folder: choose another output")
            continue
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "not a plain file"
            raise InputError(f"{path} is {kind}: give the output a file name")
        if _identity(path) in sources:
            raise InputError(f"{path} is one of the inputs: choose another output")
        if not overwrite and path.stat().st_size and not ours(path):
            theirs.append(str(path))
    if theirs:
        raise InputError(
            f"{some(theirs, 3)} would be replaced, and may hold work of yours (it is not "
            "densecap's own unedited output): choose another output, or add --overwrite"
        )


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


def _receipt(path: Path) -> Path:
    """SubRip has no room for a mark of ours, so each output leaves an empty file in the cache."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(os.fsencode(path.name))
    return cache_dir() / "outputs" / digest.hexdigest()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
