"""The forms that annotations and predictions come in, all turned into videos and their events."""

import logging
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from reprlib import repr as brief
from typing import Any

from densecap.annotations import fields
from densecap.annotations.documents import Table, collector_paused
from densecap.annotations.ids import refuse_repeats
from densecap.errors import InputError, located, some
from densecap.events import Annotations, Event, Video

log = logging.getLogger(__name__)

USUAL_SPLIT = "auto"  # validation, or the only subset of a file that has one
_LISTS = (list, tuple)
_SUBSETS = {
    "train": "training",
    **dict.fromkeys(("val", "valid", "validate"), "validation"),
    "test": "testing",
}
_ROW_WITH_TIMES = re.compile(r"[,;\t] *\d[\d.:]*(?:[,;\t]|$)")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_NO_HEADER = (
    "expected videos with their events: JSON, or a table whose header names the columns "
    "video_id, start, end and sentence"
)


@collector_paused()
def parse_videos(document: Any, subset: str | None, required: tuple[str, ...]) -> Annotations:
    """Read any form. `required` holds "times", "sentences", both or neither."""
    if isinstance(document, Mapping) and is_row(document):
        document = [document]
    if isinstance(document, Mapping):
        pairs = _from_mapping(_unwrap(document, subset), required)
    elif isinstance(document, Table):
        pairs = _from_table(_rows_in_subset(document, subset), required)
    elif not isinstance(document, _LISTS):
        raise InputError(_NO_HEADER)
    elif any(isinstance(item, Mapping) for item in document):
        pairs = _from_table(_rows_in_subset(_as_table(document), subset), required)
    elif required or any(_ROW_WITH_TIMES.search(str(item)) for item in document):
        raise InputError(_NO_HEADER)
    else:
        pairs = [(fields.video_id(item), Video(None)) for item in document]
    refuse_repeats([name for name, _ in pairs])
    return dict(pairs)


def is_row(record: Mapping[Any, Any]) -> bool:
    """Whether an object is a JSON Lines file's only row, and not videos by their ids."""
    if len(record) > 100 or any(isinstance(value, Mapping) for value in record.values()):
        return False
    row = fields.named(record)
    return len(row) > 1 and isinstance(row.get("id"), str | int)


def _as_table(records: list[Any] | tuple[Any, ...]) -> Table:
    rows = []
    for number, record in enumerate(records, 1):
        with located(f"item {number}"):
            rows.append((f"item {number}", fields.named(record)))
    return Table(rows)


def _unwrap(document: Mapping[Any, Any], subset: str | None) -> Mapping[Any, Any]:
    """The videos inside a submission's `results` or a `database`, or else the document itself."""
    for key, videos in document.items():
        if str(key).lower() in ("results", "database") and isinstance(videos, Mapping):
            labels = {
                name: fields.named(video).get("subset") if isinstance(video, Mapping) else None
                for name, video in videos.items()
            }
            if any(labels.values()):
                refuse_repeats(list(map(str, labels)))
            return {name: videos[name] for name in in_subset(labels, subset)}
    return document


def _rows_in_subset(table: Table, subset: str | None) -> Table:
    labels = {place: row.get("subset") for place, row in table.rows}
    kept = set(in_subset(labels, subset))
    return replace(table, rows=[row for row in table.rows if row[0] in kept])


def in_subset(labels: Mapping[Any, Any], subset: str | None) -> list[Any]:
    """The keys whose label names `subset`; all of them if none has a label."""
    if subset is None or not any(labels.values()):
        return list(labels)
    parts: dict[str, list[Any]] = {}
    for key, label in labels.items():
        parts.setdefault(_subset_name(label or ""), []).append(key)
    if "" in parts:
        raise InputError(f"no subset is given for {some(list(map(str, parts[''])))}: add it")
    wanted = "validation" if subset == USUAL_SPLIT else _subset_name(subset)
    if wanted in parts:
        if odd := [name for name in parts if name not in (wanted, *_SUBSETS.values())]:
            log.warning(f"Only the subset {wanted!r} is read, not {some(list(map(repr, odd)))}.")
        return parts[wanted]
    if len(parts) == 1 and subset == USUAL_SPLIT:
        log.info(f"The file has no validation videos, so its subset {next(iter(parts))!r} is read.")
        return list(labels)
    raise InputError(f"no video is in the subset {wanted!r}; the file has {some(list(parts))}")


def _subset_name(name: Any) -> str:
    name = str(name).strip().lower()
    return _SUBSETS.get(name, name)


def _from_mapping(videos: Mapping[Any, Any], required: tuple[str, ...]) -> list[tuple[str, Video]]:
    pairs = []
    for name, entry in videos.items():
        try:
            pairs.append((fields.video_id(name), _video(entry, required)))
        except InputError as error:
            raise InputError(f"video {name}: {error}") from None
    return pairs


def _video(entry: Any, required: tuple[str, ...]) -> Video:
    """One video: a list of events, an object of named fields, or its duration alone."""
    if isinstance(entry, Video):
        return Video(fields.duration(entry.duration), _events(entry.events, required))
    if isinstance(entry, _LISTS):
        return Video(None, _events(entry, required))
    if not required and not isinstance(entry, Mapping):
        return Video(fields.duration(entry))
    return _named_video(fields.named(entry), required)


def _named_video(record: dict[str, Any], required: tuple[str, ...]) -> Video:
    duration = fields.duration(record.get("duration"))
    if "events" in record:
        return Video(duration, _events(record["events"], required))
    if "spans" not in record:
        if required:
            raise InputError("it has no events: give 'timestamps' and 'sentences'")
        return Video(duration)
    spans = _list(record["spans"], "timestamps")
    if "sentences" not in record and "sentences" not in required:
        return Video(duration, tuple(Event(*fields.span(span)) for span in spans))
    sentences = _list(record.get("sentences"), "sentences")
    if len(spans) != len(sentences):
        raise InputError(
            f"it has {len(spans)} timestamps but {len(sentences)} sentences: give one of each "
            "for every event"
        )
    pairs = zip(spans, sentences, strict=True)
    return Video(duration, tuple(Event(*fields.span(s), fields.sentence(t)) for s, t in pairs))


def _list(value: Any, what: str) -> list[Any] | tuple[Any, ...]:
    if not isinstance(value, _LISTS):
        raise InputError(f"expected a list of {what}, found {brief(value)}")
    fields.check_event_count(len(value))
    return value


def _events(items: Any, required: tuple[str, ...]) -> tuple[Event, ...]:
    events = []
    for number, item in enumerate(_list(items, "events"), 1):
        try:
            if isinstance(item, Event):
                record = {name: getattr(item, name) for name in Event.__slots__}
            else:
                record = fields.named(item)
            events.append(_event(record, required))
        except InputError as error:
            raise InputError(f"event {number}: {error}") from None
    return tuple(events)


def _event(record: dict[str, Any], required: tuple[str, ...], decimal_mark: str = ".") -> Event:
    if "start" in record and "end" in record:
        start = fields.seconds(record["start"], "start", decimal_mark)
        end = fields.seconds(record["end"], "end", decimal_mark)
    elif "span" in record or "spans" in record:
        start, end = fields.span(record.get("span", record.get("spans")))
    else:
        raise InputError("it has no times: give 'start' and 'end', or 'timestamp': [start, end]")
    text, score = record.get("sentence"), record.get("score")
    if text is None and "sentences" in required:
        raise InputError("it has no sentence: give one, named 'sentence' or 'caption'")
    return Event(
        start,
        end,
        "" if text is None else fields.sentence(text),
        None if score is None or score == "" else fields.number(score, "score", decimal_mark),
    )


def _from_table(table: Table, required: tuple[str, ...]) -> list[tuple[str, Video]]:
    """Rows of one event each; a row with no times, or with lists of them, is a whole video."""
    whole: list[tuple[str, Video]] = []
    events: dict[str, list[Event]] = {}
    durations: dict[str, float] = {}
    spellings: dict[str, str] = {}  # accents may be composed on one row and not on the next
    for place, row in table.rows:
        try:
            name = fields.video_id(row.get("id"))
            name = spellings.setdefault(unicodedata.normalize("NFC", name), name)
            if _TOTAL.fullmatch(name) and not row.get("sentence"):
                raise InputError(f"{name!r} looks like a row of totals, not a video: delete it")
            duration = fields.duration(row.get("duration"), table.decimal_mark)
            timed = any(row.get(field) not in (None, "") for field in ("start", "end", "span"))
            if "sentences" in row and "spans" in row:
                whole.append((name, _named_video(row, required)))
            elif timed or required:
                events.setdefault(name, []).append(_event(row, required, table.decimal_mark))
                fields.check_event_count(len(events[name]))
            else:
                whole.append((name, Video(duration)))
            if duration is not None and durations.setdefault(name, duration) != duration:
                raise InputError(
                    f"video {name} lasts {duration:g} s here and {durations[name]:g} s above: "
                    "the duration is the whole video's, so give the same on every row or none"
                )
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    _refuse_event_lengths(events, durations)
    return whole + [(name, Video(durations.get(name), tuple(e))) for name, e in events.items()]


def _refuse_event_lengths(events: dict[str, list[Event]], durations: dict[str, float]) -> None:
    """Refuse a `duration` column that holds each event's length instead of the video's."""
    rows = [(e, durations[name]) for name in events if name in durations for e in events[name]]
    if any(event.end > length + 1 for event, length in rows) and all(
        math.isclose(event.end - event.start, length, abs_tol=0.02) for event, length in rows
    ):
        raise InputError("the duration is end minus start on every row: give the video's, or none")
