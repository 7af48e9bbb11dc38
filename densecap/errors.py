"""The error that users are shown without a traceback."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice


class InputError(ValueError):
    """A mistake in a user's files or settings. The message names the file, video and cure."""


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
    shown = ", ".join(islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
