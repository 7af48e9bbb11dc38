"""Progress of slow work: a bar on a terminal, and lines in the log of a batch job."""

import io
import logging
import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)

FIRST_SECONDS = 2.0  # quicker work shows nothing
LINE_SECONDS = 30.0


def progress(
    items: Iterable[Any] | None, doing: str, unit: str, total: float | None = None
) -> tqdm:
    """Iterate over `items`, or call `update`. `total` is needed unless `items` has a length."""
    counts = "{n:,.0f} of {total:,.0f} {unit} [{elapsed}<{remaining}]"
    options = {"total": total, "unit": unit, "delay": FIRST_SECONDS}
    if sys.stderr.isatty():
        return tqdm(items, doing, bar_format="{l_bar}{bar}| " + counts, leave=False, **options)
    form = "{desc}: {percentage:.0f}%, " + counts
    return _Lines(items, doing, bar_format=form, file=io.StringIO(), **options)


class _Lines(tqdm):
    due = 0.0

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if (now := time.monotonic()) >= self.due:
            self.due = now + LINE_SECONDS
            log.info(str(self))
        return True
