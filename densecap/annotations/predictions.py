"""Prediction files: read as any tool writes them, written as the ActivityNet challenge asks."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from densecap import __version__
from densecap.annotations.documents import read_document
from densecap.annotations.forms import parse_videos
from densecap.errors import InputError, located
from densecap.events import Event, Origin, Predictions, Results
from densecap.files import PathLike, write_text

OURS = "densecap"  # the key that marks a file of ours, and holds its origin


def read_predictions(path: PathLike) -> Predictions:
    """Read predicted events in file order. Proposals with no sentence get an empty one.

    They are `Results` if the file says how they were made.
    """
    with located(path):
        return parse_predictions(read_document(path))


def parse_predictions(document: Any) -> Predictions:
    """Like `read_predictions`, for JSON values or lists of `Event` already in memory."""
    videos = parse_videos(document, subset=None, required=("times",))
    predictions = {name: list(video.events) for name, video in videos.items()}
    origin = origin_of(document)
    return Results(predictions, origin) if origin else predictions


def origin_of(document: Any) -> Origin | None:
    """What predictions, or a file's contents, say of how they were made."""
    if isinstance(document, Results):
        return document.origin
    if not isinstance(document, Mapping) or "results" not in document:
        return None
    match document.get(OURS):
        case {
            "events": "predicted" | "true" | "given" as events,
            "without_features": [*videos],
            "pretrained": [*weights],
            "selected_on": str() | None as selected_on,
        } if all(isinstance(name, str) for name in videos + weights):
            return Origin(events, tuple(videos), tuple(weights), selected_on)
        case {"events": _}:
            raise InputError(
                f"its {OURS!r} entry is not as densecap wrote it: restore or delete it"
            )
    return None


def write_predictions(path: PathLike, predictions: Predictions) -> None:
    """Write a submission file. The official scripts demand three of its keys, and ignore ours."""
    origin = origin_of(predictions)
    weights = origin.pretrained if origin else ()
    submission = {
        "version": "VERSION 1.0",
        OURS: {"version": __version__, **(asdict(origin) if origin else {})},
        "external_data": {
            "used": bool(weights),
            "details": f"Pretrained weights: {', '.join(weights)}" if weights else "",
        },
        "results": {name: list(map(record, events)) for name, events in predictions.items()},
    }
    write_text(path, json.dumps(submission, allow_nan=False) + "\n")


def record(event: Event) -> dict[str, Any]:
    """An event as a submission file holds it."""
    fields = {"sentence": event.sentence, "timestamp": [float(event.start), float(event.end)]}
    return fields if event.score is None else {**fields, "score": float(event.score)}
