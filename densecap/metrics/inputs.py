"""Predictions and references, read, checked and lined up video by video."""

import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from densecap.data.annotations import (
    parse_annotations,
    parse_paragraphs,
    read_annotations,
    read_paragraphs,
)
from densecap.data.documents import located
from densecap.data.ids import canonical_id, match_ids
from densecap.data.predictions import parse_predictions, read_predictions
from densecap.errors import InputError, some
from densecap.events import Annotations, Event, Predictions, Video
from densecap.files import PathLike
from densecap.metrics.protocols import Protocol, foreign_sentence
from densecap.metrics.temporal import spans_of

Source = PathLike | Mapping[str, Any] | Sequence[Any]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Any, otherwise: str) -> str:
    return os.fspath(source) if is_path(source) else otherwise


@dataclass(frozen=True)
class References:
    """One or more sets of annotations, with each video under one id in all of them."""

    names: list[str]
    sets: list[Annotations]

    @cached_property
    def videos(self) -> list[str]:
        return sorted({video for annotations in self.sets for video in annotations})

    @cached_property
    def digest(self) -> str:
        """A hash of ids, times and sentences, whatever the files' form and order."""
        return short_hash(sorted(map(_digest, self.sets)))

    def events(self, videos: Sequence[str]) -> list[list[Sequence[Event]]]:
        """For each set, these videos' events; none where the set lacks the video."""
        return [[s[video].events if video in s else () for video in videos] for s in self.sets]


@dataclass(frozen=True)
class Submission:
    """The predictions of the references' videos, out of `given` videos in all."""

    name: str
    predictions: Predictions
    given: int


def short_hash(texts: Collection[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:8]


def _digest(annotations: Annotations) -> str:
    videos = sorted({canonical_id(name): v.events for name, v in annotations.items()}.items())
    events = [event for _, video in videos for event in video]
    names = [f"{name} {len(video)}" for name, video in videos]
    times = hashlib.sha256(spans_of(events).astype("<f8").tobytes()).hexdigest()
    return short_hash([*names, times, *(event.sentence.strip() for event in events)])


def load_references(
    sources: Source | Sequence[Source], protocol: Protocol, split: str = "validation"
) -> References:
    """Read reference files or objects. `split` picks the part of a `database` file."""
    several: Any = [sources] if is_path(sources) or isinstance(sources, Mapping) else list(sources)  # type: ignore[arg-type]
    if not several:
        raise InputError("there are no references: give at least one annotation file")
    names = [name_of(source, f"references {n}") for n, source in enumerate(several, 1)]
    sets: list[Annotations] = []
    for name, source in zip(names, several, strict=True):
        videos = _read_untimed(source, name, protocol)
        if videos is None and is_path(source):
            videos = read_annotations(source, split)
        elif videos is None:
            with located(name):
                videos = parse_annotations(source, split)
        if not any(event.sentence.strip() for v in videos.values() for event in v.events):
            raise InputError(f"{name}: there are no captions in it: give the annotation file")
        if protocol.english and (example := foreign_sentence([videos])):
            cure = "unicode" if protocol.unit == "event" else f"unicode_{protocol.unit}"
            raise InputError(
                f"{name}: the {protocol.name} protocol is for English, and would give meaningless "
                f"scores for text such as {example[:60]!r}: use the protocol {cure}"
            )
        known = match_ids(videos, {video: None for earlier in sets for video in earlier})
        sets.append({known.get(key, key): video for key, video in videos.items()})
    return References(names, sets)


def load_predictions(source: Source, protocol: Protocol) -> Predictions:
    name = name_of(source, "predictions")
    if videos := _read_untimed(source, name, protocol):
        return {key: list(video.events) for key, video in videos.items()}
    if is_path(source):
        return read_predictions(name)
    with located(name):
        return parse_predictions(source)


def _read_untimed(source: Any, name: str, protocol: Protocol) -> Annotations | None:
    """One text a video, as an event without times; None for any other form."""
    texts = read_paragraphs(source) if is_path(source) else parse_paragraphs(source)
    if texts is None:
        return None
    if protocol.unit == "event":
        raise InputError(
            f"{name}: it has text but no times, which the {protocol.name} protocol needs: "
            "use the protocol paragraph or clip"
        )
    return {key: Video(None, (Event(0, 0, text),)) for key, text in texts.items()}


def by_reference_id(predictions: Predictions, references: References, name: str) -> Predictions:
    """The predictions of the references' videos, under the references' ids."""
    if not predictions:
        raise InputError(f"{name}: there are no videos in it")
    with located(name):
        matches = match_ids(references.videos, predictions)
    if not matches:
        raise InputError(
            f"{name}: none of its videos is in {some(references.names)}. It has "
            f"{some(predictions, 3)}; the references have {some(references.videos, 3)}. "
            "Check that both are of the same dataset and split."
        )
    return {video: predictions[key] for video, key in matches.items()}
