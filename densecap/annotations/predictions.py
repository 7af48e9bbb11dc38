"""Prediction files: read as any tool writes them, written as the ActivityNet challenge asks."""

import json
from typing import Any

from densecap.annotations.documents import read_document
from densecap.annotations.forms import parse_videos
from densecap.errors import located
from densecap.events import Event, Predictions
from densecap.files import PathLike, write_text


def read_predictions(path: PathLike) -> Predictions:
    """Read predicted events in file order. Proposals with no sentence get an empty one."""
    with located(path):
        return parse_predictions(read_document(path))


def parse_predictions(document: Any) -> Predictions:
    """Like `read_predictions`, for JSON values or lists of `Event` already in memory."""
    videos = parse_videos(document, subset=None, required=("times",))
    return {name: list(video.events) for name, video in videos.items()}


def write_predictions(path: PathLike, predictions: Predictions) -> None:
    """Write a submission file. The official scripts demand all three keys."""
    submission = {
        "version": "VERSION 1.0",
        "external_data": {"used": False, "details": ""},
        "results": {name: list(map(record, events)) for name, events in predictions.items()},
    }
    write_text(path, json.dumps(submission, allow_nan=False) + "\n")


def record(event: Event) -> dict[str, Any]:
    """An event as a submission file holds it."""
    fields = {"sentence": event.sentence, "timestamp": [float(event.start), float(event.end)]}
    return fields if event.score is None else {**fields, "score": float(event.score)}
