"""Where caches live, and how a file is replaced without ever being half written."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

PathLike = str | os.PathLike[str]


def cache_dir() -> Path:
    """The folder for indexes and weights: `DENSECAP_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("DENSECAP_CACHE") or user_cache_path("densecap"))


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
