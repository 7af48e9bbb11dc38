"""What a run is trained and scored on, by content: which videos, their events, their features."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from densecap.events import Video
from densecap.features.store import Track
from densecap.features.streams import Streams
from densecap.files import PathLike

TRAINING, HELD_OUT, VALIDATION = "training", "held-out", "validation"
NO_FEATURES, BLANK = "", "blank"  # in place of a digest of features


class Entry(NamedTuple):
    """One video. `events` and `features` are digests."""

    duration: float | None
    captions: str  # of its sentences alone, by which it is known in another dataset
    events: str
    features: str


type Record = dict[str, dict[str, Entry]]  # by role, and then by id


class RecordedStreams(Streams):
    """Takes a digest of each video's features as they are first read."""

    def __init__(self, paths: Sequence[PathLike], clips: bool = False) -> None:
        super().__init__(paths, clips)
        self._digests: dict[str, str] = {}

    def read(self, video: str) -> list[Track]:
        tracks = super().read(video)
        if video not in self._digests:
            self._digests[video] = _features_digest(tracks)
        return tracks

    def digest(self, video: str) -> str:
        if video not in self._digests:
            self.read(video)
        return self._digests[video]


def entry(annotations: Sequence[Video], features: str = NO_FEATURES) -> Entry:
    """Of a video, from each file that annotates it."""
    first = annotations[0]
    events = [
        [(float(event.start), float(event.end), event.sentence) for event in video.events]
        for video in annotations
    ]
    captions = sorted(event.sentence for event in first.events if event.sentence)
    return Entry(first.duration, digest(captions) if captions else "", digest(events), features)


def digest(values: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(values)).encode()).hexdigest()[:16]


def _features_digest(tracks: Sequence[Track]) -> str:
    """Features that are one number throughout stand for no video, so they are no one's copy."""
    values = [np.ascontiguousarray(track.values) for track in tracks]
    if all((each[0] == each[0, 0]).all() and (each == each[0, 0]).all() for each in values):
        return BLANK
    total = hashlib.sha256()
    for array in (*values, *(track.times for track in tracks if track.times is not None)):
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()[:16]
