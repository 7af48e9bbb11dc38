"""Captions without times, as paragraph and clip benchmarks (MSR-VTT, MSVD, COCO) keep them."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from densecap.data import fields
from densecap.data.annotations import parse_paragraphs
from densecap.data.documents import Table, located
from densecap.data.forms import is_row
from densecap.data.ids import refuse_repeats
from densecap.errors import InputError, some
from densecap.events import Annotations, Event, Video

_TIMES = {"start", "end", "span", "spans", "events"}


def parse_untimed(document: Any, split: str | None = None) -> Annotations | None:
    """Each caption as an event from 0 to 0; None if the document is not in one of these forms.

    The forms: id -> text; id -> list of texts or of objects; rows that each have an id and a
    caption, alone or under `annotations` or `sentences`.
    """
    if isinstance(document, Mapping):
        document = [document] if is_row(document) else document.get("results", document)
    if paragraphs := parse_paragraphs(document):
        return {video: Video(None, (Event(0, 0, text),)) for video, text in paragraphs.items()}
    # A file with times shows it in its first row, which is all that is then looked at.
    rows = _rows(document, split)
    first = next(rows, None)
    if first is None or not _is_untimed(first[1]):
        return None
    captions: dict[str, list[Event]] = {}
    for place, row in chain([first], rows):
        with located(place):
            record = fields.named(row)
            if "sentence" not in record:
                raise InputError("it has no sentence: give one, named 'sentence' or 'caption'")
            video = fields.video_id(row.get("image_id", record.get("id")))
            captions.setdefault(video, []).append(Event(0, 0, fields.sentence(record["sentence"])))
    refuse_repeats(captions)
    return {video: Video(None, tuple(events)) for video, events in captions.items()}


def _is_untimed(row: Any) -> bool:
    return isinstance(row, Mapping) and _TIMES.isdisjoint(fields.named(row))


def _rows(document: Any, split: str | None) -> Iterator[tuple[str, Any]]:
    """What would be the caption rows, each beside where it stands."""
    if isinstance(document, Table):
        yield from document.rows
    elif isinstance(document, list):
        yield from ((f"item {number}", row) for number, row in enumerate(document, 1))
    elif not isinstance(document, Mapping):
        return
    elif isinstance(listed := document.get("annotations", document.get("sentences")), list):
        others = _other_splits(document.get("videos"), split)
        for place, row in _rows(listed, split):
            if not _is_untimed(row) or _id(row) not in others:
                yield place, row
    elif all(isinstance(captions, list) for captions in document.values()):
        for video, captions in document.items():
            yield from ((f"video {video}", _with_id(video, caption)) for caption in captions)


def _with_id(video: Any, caption: Any) -> Any:
    if isinstance(caption, str):
        return {"id": video, "sentence": caption}
    return fields.named(caption) | {"id": video} if isinstance(caption, Mapping) else caption


def _id(row: Mapping[str, Any]) -> str:
    return str(fields.named(row).get("id"))


def _other_splits(videos: Any, split: str | None) -> set[str]:
    """The ids that MSR-VTT's list of videos puts outside `split`, if it has several."""
    if not split or not isinstance(videos, list):
        return set()
    parts = {_id(v): str(v["split"]) for v in videos if isinstance(v, Mapping) and "split" in v}
    names = sorted(set(parts.values()))
    if len(names) < 2:
        return set()
    # Three letters tell train, val and test apart, however they are spelled out.
    wanted = [name for name in names if name.lower()[:3] == split.lower()[:3]]
    if not wanted:
        raise InputError(f"no video is in the split {split!r}; the file has {some(names)}")
    return {video for video, name in parts.items() if name not in wanted}
