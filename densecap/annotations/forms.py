"""The forms that annotations and predictions come in, all turned into videos and their events."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from reprlib import repr as brief
from typing import Any

from densecap.annotations import fields
from densecap.annotations.documents import Table, collector_paused
from densecap.annotations.frame_numbers import frames_to_seconds, numbered_span
from densecap.annotations.ids import refuse_repeats
from densecap.annotations.subsets import SUBSETS, USUAL_SPLIT, in_subset, subset_name
from densecap.annotations.wrappers import as_table, unwrap
from densecap.errors import InputError
from densecap.events import Annotations, Event, Video

_LISTS = (list, tuple)
_EVENT_TIMES = ("start", "end", "span", *fields.FRAME_SPAN)
_ROW_WITH_TIMES = re.compile(r"[,;\t] *\d[\d.:]*(?:[,;\t]|$)")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_NO_HEADER = (
    "expected videos with their events: JSON, or a table whose header names the columns "
    "video_id, start, end and sentence"
)


@dataclass
class _Reading:
    """How one file is read."""

    required: tuple[str, ...]
    sentences: bool
    extra: bool
    decimal_mark: str = "."
    with_rate: dict[str, dict[str, Any]] = field(default_factory=dict)  # videos that give an fps


@collector_paused()
def parse_videos(
    document: Any,
    subset: str | None,
    required: tuple[str, ...],
    *,
    sentences: bool = True,
    extra: bool = False,
) -> Annotations:
    """Read any form. `required` holds "times", "sentences", both or neither.

    Without `sentences`, whatever stands for them is passed over. `extra` keeps unknown fields.
    """
    reading, given = _Reading(required, sentences, extra), document
    if isinstance(document, Mapping):
        document = unwrap(document, extra)
    elif isinstance(document, _LISTS) and any(isinstance(item, Mapping) for item in document):
        document = as_table(document, extra)
    if isinstance(document, Mapping):
        pairs = _from_mapping(_videos_in_subset(document, subset, bare=document is given), reading)
    elif isinstance(document, Table):
        reading.decimal_mark = document.decimal_mark
        pairs = _from_table(_rows_in_subset(document, subset), reading)
    elif required or not _lists_ids(document):
        raise InputError(_NO_HEADER)
    else:
        pairs = [(fields.video_id(item), Video(None)) for item in document]
    refuse_repeats([name for name, _ in pairs])
    videos = frames_to_seconds(dict(pairs), reading.with_rate, reading.decimal_mark)
    return _share_lists(videos) if extra else videos


def _lists_ids(document: Any) -> bool:
    is_list = isinstance(document, _LISTS)
    return is_list and not any(_ROW_WITH_TIMES.search(str(item)) for item in document)


def _videos_in_subset(
    videos: Mapping[Any, Any], subset: str | None, bare: bool
) -> Mapping[Any, Any]:
    if subset is None:
        return videos
    labels = {
        name: video.get(fields.find_fields(tuple(video)).get("subset"))
        if isinstance(video, Mapping)
        else None
        for name, video in videos.items()
    }
    # Other labels, such as the numbers of folds, divide the file only if one is asked for.
    names = {subset_name(label) for label in labels.values() if label}
    if not names or (names.isdisjoint(SUBSETS) and subset in (USUAL_SPLIT, "training") and bare):
        return videos
    refuse_repeats(list(map(str, labels)))
    return {name: videos[name] for name in in_subset(labels, subset)}


def _rows_in_subset(table: Table, subset: str | None) -> Table:
    labels = {place: row.get("subset") for place, row in table.rows}
    kept = set(in_subset(labels, subset))
    return replace(table, rows=[row for row in table.rows if row[0] in kept])


def _from_mapping(videos: Mapping[Any, Any], reading: _Reading) -> list[tuple[str, Video]]:
    pairs = []
    for key, entry in videos.items():
        try:
            name = fields.video_id(key)
            pairs.append((name, _video(name, entry, reading)))
        except InputError as error:
            raise InputError(f"video {key}: {error}") from None
    return pairs


def _video(name: str, entry: Any, reading: _Reading) -> Video:
    """One video: a list of events, an object of named fields, or its duration alone."""
    if isinstance(entry, Video):
        events = _events(entry.events, reading)
        return Video(fields.duration(entry.duration), events, extra=entry.extra)
    if isinstance(entry, _LISTS):
        return Video(None, _events(entry, reading))
    if not reading.required and not isinstance(entry, Mapping):
        return Video(fields.duration(entry))
    return _named_video(name, fields.named(entry, reading.extra), reading)


def _named_video(name: str, record: dict[str, Any], reading: _Reading) -> Video:
    duration = fields.duration(record.get("duration"), reading.decimal_mark)
    if "fps" in record:
        reading.with_rate[name] = record
    return Video(duration, _listed_events(record, reading), extra=record.get("extra", {}))


def _listed_events(record: dict[str, Any], reading: _Reading) -> tuple[Event, ...]:
    listed = record.get("events", record.get("spans"))
    if listed is None or (isinstance(listed, str) and not listed.strip()):
        if reading.required:
            raise InputError("it has no events: give 'timestamps' and 'sentences'")
        return ()
    if "events" in record:
        return _events(listed, reading, record.get("fps"))
    spans = _list(listed, "timestamps")
    if isinstance(paragraph := record.get("paragraph"), str):
        record = {"sentences": re.split(r"\.\s+", paragraph.strip())} | record
    if "sentences" not in reading.required and not (reading.sentences and "sentences" in record):
        return tuple(Event(*fields.span(span)) for span in spans)
    sentences = _list(record.get("sentences"), "sentences")
    if len(spans) != len(sentences):
        raise InputError(
            f"it has {len(spans)} timestamps but {len(sentences)} sentences: give one of each "
            "for every event"
        )
    pairs = zip(spans, sentences, strict=True)
    return tuple(Event(*fields.span(span), fields.sentence(text)) for span, text in pairs)


def _list(value: Any, what: str) -> list[Any] | tuple[Any, ...]:
    if not isinstance(value, _LISTS):
        raise InputError(f"expected a list of {what}, found {brief(value)}")
    fields.check_event_count(len(value))
    return value


def _events(items: Any, reading: _Reading, fps: Any = None) -> tuple[Event, ...]:
    events = []
    for number, item in enumerate(_list(items, "events"), 1):
        try:
            if isinstance(item, Event):
                record = {name: getattr(item, name) for name in Event.__slots__}
            else:
                record = fields.named(item, reading.extra)
                if reading.extra and "id" in record:  # here it numbers the event
                    record["extra"][fields.find_fields(tuple(item))["id"]] = record["id"]
            events.append(_event(record if fps is None else {"fps": fps} | record, reading))
        except InputError as error:
            raise InputError(f"event {number}: {error}") from None
    return tuple(events)


def _event(record: dict[str, Any], reading: _Reading) -> Event:
    decimal_mark = reading.decimal_mark
    if "start" in record and "end" in record:
        start = fields.seconds(record["start"], "start", decimal_mark)
        end = fields.seconds(record["end"], "end", decimal_mark)
    elif "span" in record or "spans" in record:
        start, end = fields.span(record.get("span", record.get("spans")))
    elif all(key in record for key in fields.FRAME_SPAN):
        start, end = numbered_span(record, decimal_mark)
    else:
        raise InputError("it has no times: give 'start' and 'end', or 'timestamp': [start, end]")
    text, score = record.get("sentence") if reading.sentences else None, record.get("score")
    if text is None and "sentences" in reading.required:
        raise InputError("it has no sentence: give one, named 'sentence' or 'caption'")
    return Event(
        start,
        end,
        "" if text is None else fields.sentence(text),
        None if score is None or score == "" else fields.number(score, "score", decimal_mark),
        extra=record.get("extra", {}),
    )


def _from_table(table: Table, reading: _Reading) -> list[tuple[str, Video]]:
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
            timed = any(row.get(key) not in (None, "") for key in _EVENT_TIMES)
            if _lists_events(row, timed):
                whole.append((name, _named_video(name, row, reading)))
            elif timed or reading.required:
                events.setdefault(name, []).append(_event(row, reading))
                fields.check_event_count(len(events[name]))
                if row.get("fps"):
                    reading.with_rate.setdefault(name, row)
            else:
                whole.append((name, Video(duration, extra=row.get("extra", {}))))
            if duration is not None and durations.setdefault(name, duration) != duration:
                raise InputError(
                    f"video {name} lasts {duration:g} s here and {durations[name]:g} s above: "
                    "the duration is the whole video's, so give the same on every row or none"
                )
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    _refuse_event_lengths(events, durations)
    return whole + [(name, Video(durations.get(name), tuple(e))) for name, e in events.items()]


def _lists_events(row: dict[str, Any], timed: bool) -> bool:
    spans = row.get("spans")
    if "sentences" in row and "spans" in row:
        return True
    nested = isinstance(spans, _LISTS) and all(isinstance(span, _LISTS) for span in spans)
    return not timed and (nested or isinstance(row.get("events"), _LISTS))


def _share_lists(videos: Annotations) -> Annotations:
    """Give each event its item of the extra fields that have one an event, in every video.

    The items then follow their events through sorting and dropping.
    """
    shared: dict[str, bool] = {}
    for video in videos.values():
        for key, value in video.extra.items():
            fits = isinstance(value, list) and len(value) == len(video.events)
            shared[key] = fits and shared.get(key, True)
    for name, video in videos.items():
        if keys := [key for key in video.extra if shared[key]]:
            events = (
                replace(event, extra={key: video.extra[key][n] for key in keys} | {**event.extra})
                for n, event in enumerate(video.events)
            )
            videos[name] = replace(video, events=tuple(events))
    return videos


def _refuse_event_lengths(events: dict[str, list[Event]], durations: dict[str, float]) -> None:
    """Refuse a `duration` column that holds each event's length instead of the video's."""
    rows = [(e, durations[name]) for name in events if name in durations for e in events[name]]
    if any(event.end > length + 1 for event, length in rows) and all(
        math.isclose(event.end - event.start, length, abs_tol=0.02) for event, length in rows
    ):
        raise InputError("the duration is end minus start on every row: give the video's, or none")
