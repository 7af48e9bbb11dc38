"""Downloading one file: its size first, resumable, and checked before it gets its name."""

import hashlib
import logging
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from densecap.errors import InputError

log = logging.getLogger(__name__)

TIMEOUT = 60
RETRIES = 3


@dataclass(frozen=True)
class Remote:
    """A public file. `checksum` is "md5:..." or "sha256:...", only where one is really known."""

    name: str
    url: str
    checksum: str | None = None


def download(remote: Remote, folder: Path, check: Callable[[Path], object]) -> Path:
    """Fetch a file into `folder` unless it is there. The caller keeps other processes out.

    Without a checksum, `check` must raise InputError if the file's structure is wrong. Bytes
    from a broken connection are kept to resume from; a file that fails its check is not.
    """
    target = folder / remote.name
    if target.exists():
        return target
    staged = folder / f"{remote.name}.partial" / remote.name
    staged.parent.mkdir(parents=True, exist_ok=True)
    try:
        _transfer(remote, staged)
        try:
            if remote.checksum:
                _compare_checksum(staged, remote.checksum)
            else:
                check(staged)
        except InputError as error:
            staged.unlink()
            cause = str(error).removeprefix(f"{staged}: ")
            raise InputError(f"{remote.url} did not give {remote.name} ({cause})") from None
        return staged.replace(target)
    finally:
        with suppress(OSError):  # it stays while it holds bytes to resume from
            staged.parent.rmdir()


def _transfer(remote: Remote, staged: Path) -> None:
    import gdown
    from gdown.exceptions import DownloadError, FileURLRetrievalError
    from requests import RequestException

    def attempt() -> None:
        with _Progress(remote, staged.parent.parent) as progress:
            gdown.download(
                remote.url,
                str(staged),
                quiet=True,
                use_cookies=False,
                resume=True,
                progress=progress,
                timeout=TIMEOUT,
                retries=RETRIES,
            )

    try:
        try:
            attempt()
        except DownloadError as error:
            if "requested byte range" not in str(error):
                raise
            log.warning("The server cannot resume %s, so it starts again.", remote.name)
            for partial in staged.parent.iterdir():
                partial.unlink()
            attempt()
    except (DownloadError, FileURLRetrievalError, RequestException) as error:
        cause = " ".join(str(error).split("\n")[0].split())
        kept = any(file.stat().st_size for file in staged.parent.iterdir())
        resume = "; running the command again continues it" if kept else ""
        raise InputError(f"cannot download {remote.url} ({cause}){resume}") from None


class _Progress:
    """Say a file's size as soon as the server does, refuse what cannot fit, and draw a bar."""

    def __init__(self, remote: Remote, folder: Path) -> None:
        self.remote, self.folder = remote, folder
        self.bar: tqdm | None = None

    def __call__(self, done: int, total: int | None) -> None:
        if self.bar is None:
            size = tqdm.format_sizeof(total, "B") if total else "size not stated"
            free = shutil.disk_usage(self.folder).free
            if total and total - done > free:
                raise InputError(
                    f"{self.remote.name} is {size}, but {self.folder} has only "
                    f"{tqdm.format_sizeof(free, 'B')} free: make room, or choose another data.root"
                )
            log.info("Downloading %s (%s) into %s", self.remote.name, size, self.folder)
            self.bar = tqdm(total=total, initial=done, unit="B", unit_scale=True, disable=None)
        self.bar.update(done - self.bar.n)

    def __enter__(self) -> _Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()


def _compare_checksum(path: Path, checksum: str) -> None:
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    if digest.hexdigest() != expected:
        raise InputError(
            f"the {path.stat().st_size:,} bytes received have {algorithm} {digest.hexdigest()}, "
            f"not {expected}: they are damaged, or an error page"
        )
