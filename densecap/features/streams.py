"""Several feature files read together, as the streams of the same videos."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from densecap.annotations.ids import match_ids
from densecap.annotations.untimed import is_untimed
from densecap.errors import InputError, some
from densecap.events import Annotations, Video
from densecap.features.store import FeatureStore, Track
from densecap.files import PathLike

log = logging.getLogger(__name__)

MAX_SECONDS = 1_000_000


class Streams:
    """Finds annotated videos in every stream, however each file spells their ids.

    Whole `clips` need no durations, unless their captions have times.
    """

    def __init__(self, paths: Sequence[PathLike], clips: bool = False) -> None:
        self.clips = clips
        self.stores = [FeatureStore(path) for path in paths]
        self.specs = [store.spec for store in self.stores]
        self._ids: dict[str, list[str]] = {}

    def __str__(self) -> str:
        return ", ".join(str(store.path) for store in self.stores)

    def find(self, videos: Annotations, role: str) -> Annotations:
        """The videos that every stream has, each with its duration. The rest are reported."""
        matches = [match_ids(videos, store.ids) for store in self.stores]
        for store, matched in zip(self.stores, matches, strict=True):
            if not matched:
                raise InputError(
                    f"{store.path} has none of the {role} videos ({some(videos, 3)}); it has "
                    f"{some(store.ids, 3)}. Check that the files belong together"
                )
        found = {}
        for name, video in videos.items():
            if all(name in matched for matched in matches):
                self._ids[name] = [matched[name] for matched in matches]
                found[name] = replace(video, duration=video.duration or self._duration(name, video))
        if endless := [name for name in found if (found[name].duration or 0) > MAX_SECONDS]:
            raise InputError(
                f"{some(endless)}: the duration is over the limit of {MAX_SECONDS:,} seconds. Give "
                f"it in seconds, in the annotations or in {self}"
            )
        if not found:
            raise InputError(f"no {role} video is in all of {self}: give one file a stream")
        if missing := [name for name in videos if name not in found]:
            log.warning(
                f"{len(missing):,} of {len(videos):,} {role} videos have no features: "
                f"{some(missing, 10)}"
            )
        return found

    def read(self, video: str) -> list[Track]:
        """One track a stream, for a video that `find` returned."""
        return [store.read(name) for store, name in zip(self.stores, self._ids[video], strict=True)]

    def close(self) -> None:
        for store in self.stores:
            store.close()

    def _duration(self, name: str, video: Video) -> float:
        stored = list(zip(self.stores, self._ids[name], strict=True))
        for store, key in stored:
            if duration := store.duration(key):
                return duration
        if not (self.clips and is_untimed({name: video})):
            raise InputError(
                f"video {name} has no duration in its annotation or in {self}: add `duration` to "
                "the annotations, or record a row's length with `densecap features import --step`"
            )
        store, key = stored[0]
        return max(store.rows(key), 1) * (store.spec.step or 1.0)
