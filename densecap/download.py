"""Downloading one file: its size first, resumable, and checked before it gets its name."""

import hashlib
import html
import logging
import re
import shutil
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from densecap.errors import InputError, printable

log = logging.getLogger(__name__)

TIMEOUT = 60
RETRIES = 3
_HEAD = 65_536  # bytes, enough to tell a file from a page and to read the page


@dataclass(frozen=True)
class Remote:
    """A public file. `checksum` is "md5:..." or "sha256:...", only where one is really known."""

    name: str
    url: str
    checksum: str | None = None


@contextmanager
def only_writer(missing: Path, cure: str) -> Iterator[None]:
    """Wait until no other run is fetching into the folder of the `missing` file.

    `cure` says what to do if that folder cannot be written to.
    """
    lock = FileLock(missing.with_name(".download.lock"))
    try:
        missing.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another run that is downloading into %s", missing.parent)
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"{missing} is missing and cannot be downloaded there ({error.strerror}): {cure}"
        ) from None
    try:
        yield
    finally:
        lock.release()


def download(remote: Remote, folder: Path, check: Callable[[Path], object]) -> Path:
    """Fetch a file into `folder` unless it is there. The caller holds `only_writer`.

    Without a checksum, `check` must raise InputError if the file is wrong. Bytes from a broken
    connection are kept to resume from; a file that fails its check is not.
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
            cause = str(error).removeprefix(f"{staged}: ")
            if (head := _head(staged)).lstrip().startswith(b"<"):
                cause = f"it sent a web page: {_words(head)}"
            staged.unlink()
            raise InputError(f"{remote.url} did not give {remote.name} ({cause})") from None
        return staged.replace(target)
    finally:
        with suppress(OSError):  # it stays while it holds bytes to resume from
            staged.parent.rmdir()


def _transfer(remote: Remote, staged: Path) -> None:
    import gdown
    from gdown.exceptions import DownloadError
    from requests import HTTPError, RequestException

    def attempt() -> bool:
        """False if the server sent something other than the rest of the file."""
        try:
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
        except DownloadError as error:
            if "requested byte range" not in str(error):
                raise
            return False
        return True

    try:
        if attempt():
            return
        # gdown says the same of a server that cannot resume as of one that is busy for a moment.
        (partial,) = staged.parent.glob("*.part")
        size, head = partial.stat().st_size, _head(partial)
        answer = _ask(remote.url, size)
        if answer.status == 416 and answer.range == f"bytes */{size}":  # nothing is left to send
            partial.replace(staged)
            return
        if answer.status == 416 or (answer.status == 200 and answer.head.startswith(head)):
            log.warning("The server cannot resume %s, so it starts again.", remote.name)
            partial.unlink()
        if attempt():
            return
        cause = f"the server did not send the rest, but {answer}"
    except HTTPError as error:
        cause = str(error)
        # gdown has dropped the page that says why.
        if error.response is not None and error.response.status_code != 404:
            with suppress(RequestException):
                if (answer := _ask(remote.url, 0)).status >= 400:
                    cause = str(answer)
    except (DownloadError, RequestException) as error:
        # Both endings are advice on gdown's own command line.
        text = re.split("The received bytes are kept|You may still be able", str(error))[0]
        cause = printable(" ".join(text.split()))
    message = f"cannot download {remote.url} ({cause})"
    if kept := sum(file.stat().st_size for file in staged.parent.iterdir()):
        message += (
            f". The first {tqdm.format_sizeof(kept, 'B')} are kept: running the command again "
            f"continues it, and deleting {staged.parent} starts it afresh"
        )
    raise InputError(message)


@dataclass(frozen=True)
class _Answer:
    """How a server's response begins."""

    status: int
    reason: str
    range: str | None
    head: bytes

    def __str__(self) -> str:
        words = "" if self.status == 206 or b"\0" in self.head else _words(self.head)
        return f"HTTP {self.status} {printable(self.reason)}: {words}".removesuffix(": ")


def _ask(url: str, offset: int) -> _Answer:
    import requests

    headers = {"Range": f"bytes={offset}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        head = b""
        for chunk in response.iter_content(_HEAD):
            if len(head := head + chunk) >= _HEAD:
                break
    span = response.headers.get("Content-Range")
    return _Answer(response.status_code, response.reason, span, head)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _words(page: bytes) -> str:
    """The start of what a person would read on a page."""
    text = re.sub(
        r"(?is)<(script|style)\b.*?(</\1>|$)|<[^<>]*>", " ", page.decode(errors="replace")
    )
    return printable(textwrap.shorten(html.unescape(text), 300, placeholder=" ..."))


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
                    f"{tqdm.format_sizeof(free, 'B')} free: make room, or use another disk"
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
