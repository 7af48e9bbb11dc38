"""The training, validation and testing parts of one file."""

import logging
from collections.abc import Mapping
from typing import Any

from densecap.annotations.spreadsheets import refuse_error
from densecap.errors import InputError, located, some

log = logging.getLogger(__name__)

USUAL_SPLIT = "auto"  # validation, or the only subset of a file that has one
SUBSETS = ("training", "validation", "testing")
_SHORT = {
    "train": "training",
    **dict.fromkeys(("val", "valid", "validate"), "validation"),
    "test": "testing",
}


def in_subset(labels: Mapping[Any, Any], subset: str | None) -> list[Any]:
    """The keys whose label names `subset`; all of them if none has a label."""
    if subset is None or not any(labels.values()):
        return list(labels)
    parts: dict[str, list[Any]] = {}
    for key, label in labels.items():
        parts.setdefault(subset_name(label or ""), []).append(key)
    if "" in parts:
        raise InputError(f"no subset is given for {some(list(map(str, parts[''])))}: add it")
    for first, *_ in parts.values():
        with located(first):
            refuse_error(str(labels[first]), "subset")
    wanted = "validation" if subset == USUAL_SPLIT else subset_name(subset)
    if wanted in parts:
        if odd := [name for name in parts if name not in (wanted, *SUBSETS)]:
            log.warning(f"Only the subset {wanted!r} is read, not {some(list(map(repr, odd)))}.")
        return parts[wanted]
    if len(parts) == 1 and subset == USUAL_SPLIT:
        log.info(f"The file has no validation videos, so its subset {next(iter(parts))!r} is read.")
        return list(labels)
    raise InputError(
        f"no video is in the subset {wanted!r}; the file has {some(list(parts))}: give a file that "
        "has it, or ask for one of those"
    )


def subset_name(name: Any) -> str:
    name = str(name).strip().lower()
    return _SHORT.get(name, name)
