"""Predictions and references, read, checked and lined up video by video."""

import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from densecap.annotations.documents import read_document
from densecap.annotations.ids import canonical_id, match_ids
from densecap.annotations.predictions import origin_of, parse_predictions
from densecap.annotations.readers import USUAL_SPLIT, parse_annotations
from densecap.annotations.timing import references_in_seconds
from densecap.annotations.untimed import is_untimed, parse_paragraphs, parse_untimed
from densecap.errors import InputError, located, some
from densecap.events import Annotations, Event, Origin, Predictions, Results
from densecap.files import PathLike
from densecap.metrics.protocols import Protocol
from densecap.metrics.temporal import Videos, spans_of
from densecap.metrics.text import composed

Source = PathLike | Mapping[str, Any] | Sequence[Any]


def name_of(source: Source, otherwise: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def document_of(source: Source) -> Any:
    """A file's contents, or the object itself."""
    if isinstance(source, str | os.PathLike):
        return read_document(source)
    return source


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

    @cached_property
    def timed(self) -> bool:
        return not all(map(is_untimed, self.sets))

    def in_seconds(self, unit: str | None) -> References:
        """Converted from `unit`, or refused if their times do not fit their own durations."""
        sets = []
        for name, videos in zip(self.names, self.sets, strict=True):
            with located(name):
                sets.append(references_in_seconds(videos, unit))
        return References(self.names, sets)

    def duration(self, video: str) -> float | None:
        return next(
            (s[video].duration for s in self.sets if video in s and s[video].duration), None
        )

    def events(self, videos: Sequence[str]) -> list[list[Sequence[Event]]]:
        """For each set, these videos' events; none where the set lacks the video."""
        return [[s[video].events if video in s else () for video in videos] for s in self.sets]


@dataclass(frozen=True)
class Submission:
    """The predictions of the references' videos, out of `given` videos in all.

    `without_features` are those of them whose list is empty for want of any input. `doubts` are
    warnings about the unit of their times.
    """

    name: str
    predictions: Predictions
    given: int
    origin: Origin | None = None
    without_features: Collection[str] = ()
    doubts: Sequence[str] = ()

    @classmethod
    def of(cls, name: str, given: Predictions, references: References) -> Submission:
        """The predictions of the references' videos, under the references' ids."""
        matches, origin = _match(given, references, name), origin_of(given)
        unseen = set(origin.without_features if origin else ())
        empty = [video for video, key in matches.items() if key in unseen and not given[key]]
        predictions = {video: given[key] for video, key in matches.items()}
        return cls(name, predictions, len(given), origin, dict.fromkeys(empty))

    @property
    def covered(self) -> list[str]:
        """The videos that the system saw."""
        return [video for video in self.predictions if video not in self.without_features]


@dataclass(frozen=True)
class Task:
    """Predictions, and each reference file's events, in the order of `videos`."""

    videos: Sequence[str]
    predictions: Videos
    references: Sequence[Videos]

    def __getitem__(self, part: slice) -> Task:
        references = [file[part] for file in self.references]
        return Task(self.videos[part], self.predictions[part], references)


def short_hash(texts: Collection[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:8]


def _digest(annotations: Annotations) -> str:
    videos = sorted({canonical_id(name): v.events for name, v in annotations.items()}.items())
    events = [event for _, video in videos for event in video]
    names = [f"{name} {len(video)}" for name, video in videos]
    times = hashlib.sha256(spans_of(events).astype("<f8").tobytes()).hexdigest()
    sentences = (" ".join(composed(event.sentence).split()) for event in events)
    return short_hash([*names, times, *sentences])


def load_references(
    sources: Source | Sequence[Source], protocol: Protocol, split: str | None = None
) -> References:
    """Read reference files or objects. `split` picks the part of a `database` file."""
    several: list[Any] = (
        [sources] if isinstance(sources, str | os.PathLike | Mapping) else [*(sources or ())]
    )
    if not several:
        raise InputError("there are no references: give annotation files with --references")
    names = [name_of(source, f"references {n}") for n, source in enumerate(several, 1)]
    split = split or USUAL_SPLIT
    sets: list[Annotations] = []
    for name, source in zip(names, several, strict=True):
        with located(name):
            document = document_of(source)
            videos = _untimed(document, protocol, split) or parse_annotations(document, split)
        if not any(event.sentence.strip() for v in videos.values() for event in v.events):
            raise InputError(f"{name}: there are no captions in it: give the annotation file")
        if protocol.unit != "event" and (blank := _blank(videos)):
            raise InputError(f"{name}: {some(blank)} has only empty captions: fill in or remove it")
        known = match_ids(videos, {video: None for earlier in sets for video in earlier})
        sets.append({known.get(key, key): video for key, video in videos.items()})
    return References(names, sets)


def _blank(videos: Annotations) -> list[str]:
    listed = {name: video.events for name, video in videos.items() if video.events}
    return [name for name, events in listed.items() if not any(e.sentence.strip() for e in events)]


def load_predictions(source: Source, protocol: Protocol, name: str) -> Predictions:
    with located(name):
        document = document_of(source)
        if videos := _untimed(document, protocol, split=None):
            found = {key: list(video.events) for key, video in videos.items()}
            return Results(found, origin) if (origin := origin_of(document)) else found
        return parse_predictions(document)


def _untimed(document: Any, protocol: Protocol, split: str | None) -> Annotations | None:
    if protocol.unit != "event":
        return parse_untimed(document, split)
    if parse_paragraphs(document):
        raise InputError(
            f"it has text but no times, which the {protocol.name} protocol needs: "
            "use the protocol paragraph or clip"
        )
    return None


def _match(predictions: Predictions, references: References, name: str) -> dict[str, str]:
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
    return matches
