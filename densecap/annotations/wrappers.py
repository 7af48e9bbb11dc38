"""JSON objects whose keys are not videos: the videos or the rows are under one of them."""

from collections.abc import Mapping
from typing import Any

from densecap.annotations import fields
from densecap.annotations.documents import Table
from densecap.annotations.ids import match_ids
from densecap.annotations.subsets import SUBSETS, subset_name
from densecap.errors import InputError, located, some

_ALWAYS = ("results", "database")
_USUAL = (*_ALWAYS, "annotations", "data", "predictions", "videos", "events", "captions", "rows")
_MOST_KEYS = 100  # an object with more holds videos by their ids
_NUMBERING = ("id", "clip", "clipid")  # names that may as well number the events of one video
_OF_THE_VIDEO = ("duration", "subset", "fps", "frames")


def is_row(record: Mapping[Any, Any]) -> bool:
    """Whether an object is a JSON Lines file's only row, and not videos by their ids."""
    if len(record) > _MOST_KEYS or any(isinstance(value, Mapping) for value in record.values()):
        return False
    row = fields.named(record)
    return len(row) > 1 and isinstance(row.get("id"), str | int)


def as_table(records: list[Any] | tuple[Any, ...], extra: bool = False, under: str = "") -> Table:
    rows = []
    for number, record in enumerate(records, 1):
        with located(place := f"{under}item {number}"):
            rows.append((place, fields.named(record, extra)))
    return Table(rows)


def unwrap(document: Mapping[Any, Any], extra: bool = False) -> Mapping[Any, Any] | Table:
    """The videos by their ids, or the rows."""
    if is_row(document):
        return as_table([document], extra)
    for key, videos in document.items():
        name = str(key).lower()
        if name not in _USUAL or not isinstance(videos, Mapping):
            continue
        if name in _ALWAYS or not {"spans", "events", "duration"} & {*fields.named(videos)}:
            return videos
    if not (keys := row_keys(document)):
        return document
    listed = document.get("videos") if "videos" not in keys else None
    about = as_table(listed).rows if isinstance(listed, list) else []
    known = {
        str(row.get("id")): {field: row[field] for field in _OF_THE_VIDEO if field in row}
        for _, row in about
    }
    rows = []
    for key in keys:
        label = {"subset": key} if subset_name(key) in SUBSETS else {}
        for place, row in as_table(document[key], extra, f"{key}, ").rows:
            rows.append((place, label | known.get(str(row.get("id")), {}) | row))
    return Table(rows)


def row_keys(document: Mapping[Any, Any]) -> list[Any]:
    """The keys that hold rows with times, each of which names its own video."""
    if len(document) > _MOST_KEYS:
        return []
    lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], Mapping)
        if not fields.TIMES.isdisjoint(fields.find_fields(tuple(value[0])))
    }
    named = {key: ids for key, rows in lists.items() if (ids := _other_videos(key, rows))}
    if len(lists) == 1 and (named or str(*lists).lower() in _USUAL):
        return list(lists)
    if named and all(subset_name(key) in SUBSETS for key in lists):
        return list(lists)
    for key, ids in named.items():
        if len(ids) > 1:
            raise InputError(
                f"{key!r} holds rows of the videos {some(ids, 3)}, and other keys hold events too: "
                "put all the rows in one list"
            )
    return []


def _other_videos(key: Any, rows: list[Any]) -> list[str]:
    """The videos that rows name, unless that is just the one that they stand under."""
    column = fields.find_fields(tuple(rows[0])).get("id")
    is_part = subset_name(key) in SUBSETS
    if column is None or (fields.plain(column) in _NUMBERING and not is_part):
        return []
    ids = list(dict.fromkeys(str(row.get(column)) for row in rows if isinstance(row, Mapping)))
    return [] if len(ids) == 1 and match_ids([str(key)], ids) else ids
