"""Several feature files read together, as the streams of the same videos."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from densecap.annotations.ids import match_ids
from densecap.annotations.timing import check_times
from densecap.annotations.untimed import is_untimed
from densecap.errors import InputError, located, some
from densecap.events import Annotations, Video
from densecap.features import agreement
from densecap.features.store import FeatureStore, Track
from densecap.features.survey import survey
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
        self._padding = [survey(store) for store in self.stores]
        self._ids: dict[str, list[str]] = {}
        self.close()

    def __str__(self) -> str:
        return ", ".join(str(store.path) for store in self.stores)

    def __contains__(self, video: str) -> bool:
        """Whether `find` has returned the video."""
        return video in self._ids

    @property
    def ids(self) -> list[str]:
        """The videos of any stream, each as the first that has it spells it."""
        ids: list[str] = []
        for store in self.stores:
            known = match_ids(store.ids, ids)
            ids += [name for name in store.ids if name not in known]
        return ids

    def find(
        self, videos: Annotations, role: str, source: object = None, excused: Collection[str] = ()
    ) -> Annotations:
        """The videos that every stream has, each with its duration. The rest are reported.

        Annotations and features that disagree are refused, under the name of their `source`. The
        events are checked too, but for "listed" videos, which may have placeholders. The
        `excused` videos have other inputs, so training can spare their features.
        """
        present = self._present(videos, role)
        measured = [self._measure(number, present) for number in range(len(self.stores))]
        found = {}
        for name, video in present.items():
            recorded = (durations[name] for _, durations in measured if name in durations)
            duration = video.duration or next(recorded, None) or self._clip_length(name, video)
            found[name] = replace(video, duration=duration)
        if endless := [name for name in found if (found[name].duration or 0) > MAX_SECONDS]:
            raise InputError(
                f"{some(endless)}: the duration is over the limit of {MAX_SECONDS:,} seconds. Give "
                f"it in seconds, in the annotations or in {self}"
            )
        source = source or f"the {role} annotations"
        for store, (_, durations) in zip(self.stores, measured, strict=True):
            with located(f"{source} and {store.path}"):
                agreement.check_durations(found, durations, store.spec.step)
            if other := agreement.other_durations(found, durations, store.spec.step):
                log.warning(
                    f"{len(other):,} of {len(found):,} {role} videos have another duration than "
                    f"their features in {store.path}: {some(other.values(), 3)}"
                )
        if role != "listed":
            borrowed = not any(video.duration for video in present.values())
            with located(
                f"{source}, by the durations in {self} (check their step)" if borrowed else source
            ):
                check_times(found)
        rows = {name: max(counts[name] for counts, _ in measured) for name in found}
        with located(f"{source} and {self}"):
            if role == "training":
                agreement.check_coverage(
                    [n for n in videos if n not in found and n not in excused], len(videos)
                )
            if not self.clips:
                agreement.check_rows(found, rows, role == "training")
        short, events = agreement.short_events(found, rows)
        if short and role == "training" and not self.clips:
            log.info(f"{short:,} of {events:,} events are shorter than one row of the features.")
        return found

    def read(self, video: str) -> list[Track]:
        """One track a stream, with no padding, for a video that `find` returned."""
        return [self._read(number, video) for number in range(len(self.stores))]

    def close(self) -> None:
        for store in self.stores:
            store.close()

    def _present(self, videos: Annotations, role: str) -> Annotations:
        matches = [match_ids(videos, store.ids) for store in self.stores]
        for store, matched in zip(self.stores, matches, strict=True):
            if not matched:
                raise InputError(
                    f"{store.path} has none of the {role} videos ({some(videos, 3)}); it has "
                    f"{some(store.ids, 3)}. Check that the files belong together"
                )
        present = {n: v for n, v in videos.items() if all(n in matched for matched in matches)}
        if not present:
            raise InputError(f"no {role} video is in all of {self}: give one file a stream")
        self._ids |= {name: [matched[name] for matched in matches] for name in present}
        for store, matched in zip(self.stores, matches, strict=True):
            if missing := [name for name in videos if name not in matched]:
                log.warning(
                    f"{len(missing):,} of {len(videos):,} {role} videos have no features"
                    f"{f' in {store.path}' if len(matches) > 1 else ''}: {some(missing, 10)}"
                )
        return present

    def _measure(self, number: int, videos: Annotations) -> tuple[dict[str, int], dict[str, float]]:
        """One stream's count of real rows for each video, and the durations that it records."""
        store, rows, durations, padded = self.stores[number], {}, {}, []
        for name in videos:
            key = self._ids[name][number]
            stored = store.rows(key)
            if self._padding[number]:
                track = self._read(number, name)
                rows[name], duration = len(track.values), track.duration
            else:
                rows[name], duration = stored, store.duration(key)
            if rows[name] < stored:
                padded.append(f"{name} ({rows[name]:,} of {stored:,} rows)")
            if duration:
                durations[name] = duration
        if padded:
            log.warning(
                f"{store.path}: {len(padded):,} of {len(videos):,} videos are padded, and only "
                f"their real rows are read: {some(padded, 3)}"
            )
        return rows, durations

    def _read(self, number: int, video: str) -> Track:
        track, padding = self.stores[number].read(self._ids[video][number]), self._padding[number]
        return padding.trim_track(track) if padding else track

    def _clip_length(self, name: str, video: Video) -> float:
        if not (self.clips and is_untimed({name: video})):
            raise InputError(
                f"video {name} has no duration in its annotation or in {self}: add `duration` to "
                "the annotations, or record a row's length with `densecap features import --step`"
            )
        store = self.stores[0]
        return max(store.rows(self._ids[name][0]), 1) * (store.spec.step or 1.0)
