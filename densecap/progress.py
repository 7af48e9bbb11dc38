"""Progress of slow work: a bar on a terminal, and lines in the log of a batch job."""

import io
import logging
import sys
import time
from collections.abc import Iterable, Sized
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)

FIRST_SECONDS = 2.0  # quicker work shows nothing
LINE_SECONDS = 30.0


def progress(
    items: Iterable[Any] | None, doing: str, unit: str, total: float | None = None
) -> tqdm:
    """Iterate over `items`, or call `update`. With no length and no `total`, it only counts."""
    total = len(items) if total is None and isinstance(items, Sized) else total
    terminal = sys.stderr.isatty()
    form = "{desc}: {n:,.0f} {unit} [{elapsed}]"
    if total:
        form = "{l_bar}{bar}| " if terminal else "{desc}: {percentage:.0f}%, "
        form += "{n:,.0f} of {total:,.0f} {unit} [{elapsed}<{remaining}]"
    options = {"total": total, "unit": unit, "bar_format": form, "delay": FIRST_SECONDS}
    if terminal:
        return tqdm(items, doing, leave=False, **options)
    return _Lines(items, doing, file=io.StringIO(), **options)


class _Lines(tqdm):
    due = 0.0

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if (now := time.monotonic()) >= self.due:
            self.due = now + LINE_SECONDS
            log.info(str(self))
        return True
