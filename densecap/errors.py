"""The error that users are shown without a traceback, and their own text made safe to show."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class InputError(ValueError):
    """A mistake in a user's files or settings. The message names the file, video and cure."""

    def __str__(self) -> str:
        return printable(super().__str__())


class PrintableFormatter(logging.Formatter):
    """For logs, which quote captions, ids and file names."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def printable(text: str) -> str:
    """Spell out the control characters that a terminal would obey, but for newlines and tabs."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def require(holds: bool, rule: str) -> None:
    """Refuse a setting that breaks `rule`."""
    if not holds:
        raise InputError(rule)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the file or line in front of the message of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def some(names: Collection[str], limit: int = 5) -> str:
    """List the first few names for a message: 'a, b, c and 7 more'."""
    shown = printable(", ".join(islice(names, limit))).replace("\n", r"\n")
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
