"""The opened files of all a model's inputs."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from densecap.annotations.timing import MANY, check_times
from densecap.errors import InputError, located, some
from densecap.events import Annotations
from densecap.features.agreement import other_durations
from densecap.features.streams import Streams
from densecap.sources.source import Source

log = logging.getLogger(__name__)


@dataclass
class Library:
    """By the sources' files: their videos' `records`, their `paths`, and a source of each."""

    streams: Streams
    records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    paths: Mapping[str, object] = field(default_factory=dict)
    readers: Mapping[str, Source] = field(default_factory=dict)
    _ids: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    @property
    def ids(self) -> list[str]:
        """The videos that have any input."""
        ids = list(self.streams.ids)
        for file, records in self.records.items():
            known = set(self.readers[file].match(ids, records).values())
            ids += [
                name for name in self.readers[file].match(records, records) if name not in known
            ]
        return ids

    def find(self, videos: Annotations, role: str, source: object = None) -> Annotations:
        """The videos that have any input, each with its duration. What they lack is reported."""
        others = self.match(videos, role)
        for name, records in self.records.items():
            if self._ids[name].keys().isdisjoint(videos) and (
                role == "training" or not (others or self.streams.stores)
            ):
                raise InputError(
                    f"{self.paths[name]} has none of the {role} videos ({some(videos, 3)}); it "
                    f"has {some(records, 3)}. Check that the files belong together"
                )
        found = self.streams.find(videos, role, source, others) if self.streams.stores else {}
        rest = {name: videos[name] for name in videos if name in others and name not in found}
        with located(source or f"the {role} videos"):
            check_durations(rest := self._with_durations(rest))
        both = found | rest
        return {name: both[name] for name in videos if name in both}

    def match(self, videos: Collection[str], role: str | None = None) -> set[str]:
        """The videos that have a record of any source. With a `role`, the rest are reported."""
        others: set[str] = set()
        for name, records in self.records.items():
            matched = self.readers[name].match(videos, records)
            self._ids.setdefault(name, {}).update(matched)
            others.update(matched)
            if role and (lacking := [video for video in videos if video not in matched]):
                log.warning(
                    f"{len(lacking):,} of {len(videos):,} {role} videos have no {name} in "
                    f"{self.paths[name]}: {some(lacking)}"
                )
        return others

    def record(self, name: str, video: str) -> Any:
        """A file's record of a video that has been matched; None if it has none."""
        key = self._ids.get(name, {}).get(video)
        return None if key is None else self.records[name][key]

    def _with_durations(self, videos: Annotations) -> Annotations:
        """Those that the records tell fill in for missing ones, and must not contradict many."""
        told = {
            name: duration
            for file, source in self.readers.items()
            for name in videos
            if (record := self.record(file, name)) is not None
            and (duration := source.duration(record))
        }
        different = other_durations(videos, told, None)
        if len(different) > max(1, MANY * len(told)) or 0 < len(different) == len(told):
            shown = (f"{n} ({videos[n].duration:g} s, its file {told[n]:g} s)" for n in different)
            raise InputError(
                f"{len(different):,} videos have another duration than their files, as "
                f"{some(list(shown), 3)}: check that they belong together, and are in seconds"
            )
        return {n: replace(v, duration=v.duration or told.get(n)) for n, v in videos.items()}


def check_durations(videos: Annotations) -> None:
    """Of videos that have no features to tell theirs."""
    if untimed := [name for name, video in videos.items() if not video.duration]:
        raise InputError(
            f"videos without features need durations: list {some(untimed)} with theirs"
        )
    check_times(videos)
