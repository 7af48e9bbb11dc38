"""Annotation files: ActivityNet's and YouCook2's JSON, CSV, JSON Lines and paragraphs."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from densecap.data import fields
from densecap.data.documents import located, parse_document, read_text
from densecap.data.forms import is_row, parse_videos
from densecap.data.ids import refuse_repeats
from densecap.errors import InputError
from densecap.events import Annotations
from densecap.files import PathLike

_SENTENCES_A_PARAGRAPH = 20
_FIRST_VALUE_IS_TEXT = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*+"\s*:\s*"')


def read_annotations(path: PathLike, subset: str | None = None) -> Annotations:
    """Read captioned events as they are given: unrepaired, in file order.

    `subset` ("training", "validation" or "testing") picks that part of a `database` file.
    """
    with located(path):
        return parse_annotations(parse_document(read_text(path), Path(path).suffix), subset)


def parse_annotations(document: Any, subset: str | None = None) -> Annotations:
    """Like `read_annotations`, for JSON values or `Video` objects already in memory."""
    return _not_empty(parse_videos(document, subset, required=("times", "sentences")))


def read_videos(path: PathLike, subset: str | None = None) -> Annotations:
    """Like `read_annotations`, but ids alone will do: with durations, in a list, or one a line."""
    with located(path):
        document = parse_document(read_text(path), Path(path).suffix)
        return _not_empty(parse_videos(document, subset, required=()))


def read_paragraphs(path: PathLike) -> dict[str, str] | None:
    """Read a JSON object of one paragraph a video; None when the file is anything else."""
    with located(path):
        text = read_text(path)
        if not _FIRST_VALUE_IS_TEXT.match(text):
            return None
        return parse_paragraphs(parse_document(text, ".json"))


def parse_paragraphs(document: Any) -> dict[str, str] | None:
    """Like `read_paragraphs`, for a JSON value already in memory."""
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


def _not_empty(videos: Annotations) -> Annotations:
    if not videos:
        raise InputError("there are no videos in it")
    return videos
