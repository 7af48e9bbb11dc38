"""Video ids, which every tool spells its own way: `v_ID`, `ID`, `ID.mp4`."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from densecap.errors import InputError, some

_EXTENSION = re.compile(
    r"(?<=.)\.(?:3gp|avi|flv|m2ts|m4v|mkv|mov|mp4|mpeg|mpg|mts|mxf|ogv|ts|webm|wmv)$", re.IGNORECASE
)
_YOUTUBE_LENGTH = 11


def without_extension(name: str) -> str:
    return _EXTENSION.sub("", name) if "." in name else name


def canonical_id(name: str) -> str:
    """The id without a video extension or ActivityNet's `v_` prefix.

    A bare YouTube id has 11 characters and may itself begin with `v_`, so only a name of 13 has a
    prefix. Accents are composed, because macOS decomposes them in file names.
    """
    name = without_extension(unicodedata.normalize("NFC", name.strip()))
    return name.removeprefix("v_") if len(name) == _YOUTUBE_LENGTH + 2 else name


def _unprefixed(name: str) -> str:
    """Like `canonical_id`, for other datasets' ids, to which tools add `v_` at any length."""
    return canonical_id(name).removeprefix("v_")


def match_ids(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """Map each wanted id to the available id of the same video, leaving out those with none."""
    names = list(wanted)
    candidates = dict.fromkeys(available)
    matches = {name: name for name in names if name in candidates}
    for simplify in (canonical_id, _unprefixed):
        unmatched = [name for name in names if name not in matches]
        if not unmatched:
            break
        # `v_intro` and `intro` may be two videos, so the loose rule takes no id that is in use.
        taken = set(matches.values()) if simplify is _unprefixed else set()
        spellings: dict[str, list[str]] = {}
        for candidate in candidates:
            if candidate not in taken:
                spellings.setdefault(simplify(candidate), []).append(candidate)
        for name in unmatched:
            found = spellings.get(simplify(name), [])
            if len(found) > 1:
                raise InputError(f"video {name} could be any of {some(found)}: use the full id")
            if found:
                matches[name] = found[0]
    return {name: matches[name] for name in names if name in matches}


def refuse_repeats(ids: Collection[str]) -> None:
    """Refuse a video that is listed twice, under one spelling or two."""
    seen: dict[str, str] = {}
    for name in ids:
        key = canonical_id(name)
        if key in seen:
            also = "" if seen[key] == name else f" (also as {seen[key]})"
            raise InputError(f"video {name} is given twice{also}: keep one")
        seen[key] = name
