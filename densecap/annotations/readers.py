"""Annotation files: ActivityNet's and YouCook2's JSON, CSV, JSON Lines, and captions of clips."""

from typing import Any

from densecap.annotations.documents import read_document
from densecap.annotations.forms import parse_videos
from densecap.annotations.subsets import USUAL_SPLIT as USUAL_SPLIT
from densecap.annotations.untimed import parse_untimed, untimed_ids
from densecap.errors import InputError, located
from densecap.events import Annotations, Predictions, Video
from densecap.files import PathLike


def read_annotations(
    path: PathLike, subset: str | None = None, *, clips: bool = False, extra: bool = False
) -> Annotations:
    """Read captioned events as they are given: unrepaired, in file order.

    `subset` ("training", "validation" or "testing") picks that part of a file that labels its
    videos, and `USUAL_SPLIT` the validation part or the only one. With `clips`, captions need no
    times, and those without any run from 0 to 0. With `extra`, the fields that densecap does not
    know are kept, in `Video.extra` and `Event.extra`.
    """
    with located(path):
        document = read_document(path, extra)
        if clips and (captions := parse_untimed(document, subset, extra)):
            return captions
        if not clips and untimed_ids(document, subset=None):
            raise InputError(
                "its captions have no times: give 'start' and 'end' in seconds, or caption whole "
                "clips with proposals=whole"
            )
        return parse_annotations(document, subset, extra)


def parse_annotations(document: Any, subset: str | None = None, extra: bool = False) -> Annotations:
    """Timed events, from JSON values or `Video` objects already in memory."""
    return _not_empty(parse_videos(document, subset, required=("times", "sentences"), extra=extra))


def read_videos(path: PathLike, subset: str | None = None) -> Annotations:
    """Videos and any times, but no sentences. Ids alone will do: in a list, or one a line."""
    with located(path):
        document = read_document(path)
        if ids := untimed_ids(document, subset):
            return dict.fromkeys(ids, Video(None))
        return _not_empty(parse_videos(document, subset, required=(), sentences=False))


def read_events(path: PathLike) -> Predictions:
    """The times of the events in annotations or predictions, whatever their sentences are."""
    with located(path):
        videos = parse_videos(read_document(path), None, required=("times",), sentences=False)
    return {name: list(video.events) for name, video in videos.items()}


def read_id_list(path: PathLike) -> list[str] | None:
    """The ids in a JSON list or one a line; None for a file that holds more than that."""
    with located(path):
        document = read_document(path)
        is_plain = isinstance(document, list) and all(isinstance(item, str) for item in document)
        if not is_plain or untimed_ids(document, subset=None):
            return None
        return list(_not_empty(parse_videos(document, subset=None, required=())))


def _not_empty(videos: Annotations) -> Annotations:
    if not videos:
        raise InputError("there are no videos in it")
    return videos
