"""Captions without times, as paragraph and clip benchmarks (MSR-VTT, MSVD, COCO) keep them."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from densecap.annotations import fields
from densecap.annotations.documents import Table
from densecap.annotations.ids import refuse_repeats
from densecap.annotations.subsets import in_subset
from densecap.annotations.wrappers import is_row, row_keys
from densecap.errors import InputError, located
from densecap.events import Annotations, Event, Video

Row = tuple[str, dict[str, Any]]  # where it stands, and its named fields

_SENTENCES_A_PARAGRAPH = 20
_MSVD_LINE = re.compile(r"(\S+_\d+_\d+)(?:\s+(.*))?")


def parse_untimed(
    document: Any, subset: str | None = None, extra: bool = False
) -> Annotations | None:
    """Each caption as an event from 0 to 0; None if the document is not in one of these forms.

    The forms: id -> text; id -> list of texts or of objects; rows that each have an id and one
    caption or several, alone or under `annotations` or `sentences`; and MSVD's table and text.
    """
    if isinstance(document, Mapping):
        document = [document] if is_row(document) else document.get("results", document)
    if paragraphs := parse_paragraphs(document):
        return {video: Video(None, (Event(0, 0, text),)) for video, text in paragraphs.items()}
    # A file with times shows it in its first row, which is all that is then looked at.
    rows = _rows(document, extra)
    first = next(rows, None)
    if first is None or not _is_untimed(first[1]):
        return None
    captions: dict[str, list[Event]] = {}
    labels = _listed_videos(document)
    for place, row in chain([first], rows):
        with located(place):
            video, texts = fields.video_id(row.get("id")), _texts(row)
            if texts is None:
                raise InputError("it has no sentence: give one, named 'sentence' or 'caption'")
            events = captions.setdefault(video, [])
            kept = row.get("extra", {})
            events += (Event(0, 0, fields.sentence(text), extra=kept) for text in texts)
            fields.check_event_count(len(events))
            labels.setdefault(video, row.get("subset"))
    refuse_repeats(labels)
    return {name: Video(None, tuple(captions.get(name, ()))) for name in in_subset(labels, subset)}


def parse_paragraphs(document: Any) -> dict[str, str] | None:
    """One text a video, from an object of nothing else; None for any other document."""
    if not isinstance(document, Mapping) or not document or is_row(document):
        return None
    if not all(isinstance(value, str) for value in document.values()):
        return None
    paragraphs = {}
    for name, paragraph in document.items():
        with located(f"video {name}"):
            paragraphs[fields.video_id(name)] = fields.sentence(paragraph, _SENTENCES_A_PARAGRAPH)
    refuse_repeats(paragraphs)
    return paragraphs


def untimed_ids(document: Any, subset: str | None) -> list[str] | None:
    """The ids in such a file, or in MSR-VTT's without captions; None for any other document."""
    if (labels := _listed_videos(document)) and not _has_timed_rows(document):
        return in_subset(labels, subset)
    if paragraphs := parse_paragraphs(document):
        # Text with no letter in it is a duration.
        return list(paragraphs) if any(map(str.isalpha, "".join(paragraphs.values()))) else None
    first = next(_rows(document), None)
    videos = parse_untimed(document, subset) if first and _texts(first[1]) else None
    return list(videos) if videos else None


def _has_timed_rows(document: Mapping[str, Any]) -> bool:
    """Whether some rows are captions with times. MSR-VTT's `videos` has times but no captions."""
    firsts = (fields.named(document[key][0]) for key in row_keys(document))
    return any({"sentence", "spans", "events"} & {*row} and not _is_untimed(row) for row in firsts)


def is_untimed(videos: Annotations) -> bool:
    """Whether no event has times, as in what `parse_untimed` gives."""
    spans = ((event.start, event.end) for video in videos.values() for event in video.events)
    return not any(map(any, spans))


def _is_untimed(row: dict[str, Any]) -> bool:
    # Beside a list of captions, a start and an end say where the clip was cut from its source.
    return fields.TIMES.isdisjoint(row) or isinstance(row.get("sentence"), list)


def _texts(row: dict[str, Any]) -> list[Any] | None:
    texts = row.get("sentence", row.get("sentences"))
    return texts if texts is None or isinstance(texts, list) else [texts]


def _rows(document: Any, extra: bool = False) -> Iterator[Row]:
    """What would be the caption rows."""
    if isinstance(document, Table):
        is_msvd = document.rows and {"worker", "language", "start", "end"} <= {*document.rows[0][1]}
        yield from _msvd_table(document) if is_msvd else document.rows
    elif isinstance(document, list) and document and isinstance(document[0], str):
        yield from _msvd_text(document)
    elif isinstance(document, list):
        for number, item in enumerate(document, 1):
            with located(f"item {number}"):
                row = fields.named(item, extra)
            yield f"item {number}", row
    elif not isinstance(document, Mapping):
        return
    elif isinstance(listed := document.get("annotations", document.get("sentences")), list):
        yield from _rows(listed, extra)
    elif all(isinstance(captions, list) for captions in document.values()):
        for video, captions in document.items():
            for caption in captions:
                if isinstance(caption, Event):
                    return
                is_object = isinstance(caption, Mapping)
                row = fields.named(caption, extra) if is_object else {"sentence": caption}
                yield f"video {video}", row | {"id": video}


def _msvd_table(table: Table) -> Iterator[Row]:
    """The benchmark is the English rows, and names a clip by its source, start and end."""
    for place, row in table.rows:
        if row["language"] == "English" and row.get("sentence"):
            with located(place):
                start, end = (fields.seconds(row[key], key) for key in ("start", "end"))
                clip = f"{fields.video_id(row['id'])}_{start:g}_{end:g}"
            yield place, row | {"id": clip, "sentence": [row["sentence"]]}


def _msvd_text(lines: list[Any]) -> Iterator[Row]:
    """A clip's id and a caption on each line that is no comment."""
    lines = [str(line) for line in lines if not str(line).startswith("#")]
    if not (lines and (first := _MSVD_LINE.fullmatch(lines[0])) and first[2]):
        return
    for line in lines:
        if not (match := _MSVD_LINE.fullmatch(line)):
            raise InputError(f"the line {line[:60]!r} does not begin with a clip's id: add it")
        yield f"video {match[1]}", {"id": match[1], "sentence": match[2] or ""}


def _listed_videos(document: Any) -> dict[str, Any]:
    """Each id in MSR-VTT's list of videos, with its subset."""
    videos = document.get("videos") if isinstance(document, Mapping) else None
    rows = list(_rows(videos)) if isinstance(videos, list) else []
    if not all("id" in row for _, row in rows):
        return {}
    return {fields.video_id(row["id"]): row.get("subset") for _, row in rows}
