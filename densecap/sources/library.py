"""The opened files of all a model's inputs."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from densecap.annotations.timing import check_times
from densecap.errors import InputError, located, some
from densecap.events import Annotations
from densecap.features.streams import Streams

log = logging.getLogger(__name__)

type Matcher = Callable[[Collection[str], Mapping[str, Any]], dict[str, str]]


@dataclass
class Library:
    """By the sources' files: their videos' `records`, their `paths`, and how ids are matched."""

    streams: Streams
    records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    paths: Mapping[str, object] = field(default_factory=dict)
    matchers: Mapping[str, Matcher] = field(default_factory=dict)
    _ids: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    @property
    def ids(self) -> list[str]:
        """The videos that have any input."""
        ids = list(self.streams.ids)
        for file, records in self.records.items():
            known = set(self.matchers[file](ids, records).values())
            ids += [name for name in self.matchers[file](records, records) if name not in known]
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
            check_durations(rest)
        both = found | rest
        return {name: both[name] for name in videos if name in both}

    def match(self, videos: Collection[str], role: str) -> set[str]:
        """The videos that have a record of any source. Those that lack one are reported."""
        others: set[str] = set()
        for name, records in self.records.items():
            matched = self.matchers[name](videos, records)
            self._ids.setdefault(name, {}).update(matched)
            others.update(matched)
            if lacking := [video for video in videos if video not in matched]:
                log.warning(
                    f"{len(lacking):,} of {len(videos):,} {role} videos have no {name} in "
                    f"{self.paths[name]}: {some(lacking)}"
                )
        return others

    def record(self, name: str, video: str) -> Any:
        """A file's record of a video that has been matched; None if it has none."""
        key = self._ids.get(name, {}).get(video)
        return None if key is None else self.records[name][key]


def check_durations(videos: Annotations) -> None:
    """Of videos that have no features to tell theirs."""
    if untimed := [name for name, video in videos.items() if not video.duration]:
        raise InputError(
            f"videos without features need durations: list {some(untimed)} with theirs"
        )
    check_times(videos)
