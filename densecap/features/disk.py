"""A file for HDF5 to write to, on a disk that may fill up."""

import io
import os
from pathlib import Path
from typing import Any

from densecap.files import PathLike


class GuardedFile(io.FileIO):
    """Keeps a failed write from HDF5, which could then close nothing and would crash the process.

    From the first failure on, writes go to memory. The writer calls `check` after each video.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def check(self, name: PathLike) -> None:
        if self._error:
            raise OSError(
                f"cannot write {name} ({self._error.strerror}): free some space, or choose an "
                "output on another disk"
            )

    def write(self, data: Any) -> int:
        view, start, done = memoryview(data).cast("B"), self.tell(), 0
        try:
            while not self._error and done < len(view):
                done += super().write(view[done:])
        except OSError as error:
            self._error = error.with_traceback(None)
        if self._error:
            self._unwritten.append((start, bytes(view)))
        return len(view)

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self.tell()
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        for place, data in self._unwritten:
            first, last = max(start, place), min(start + len(view), place + len(data))
            if first < last:
                view[first - start : last - start] = data[first - place : last - place]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = self._error or error.with_traceback(None)
            return self.seek(0, os.SEEK_END)
