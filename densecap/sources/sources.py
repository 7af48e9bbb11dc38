"""All the inputs of one model, as its checkpoint keeps them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch

from densecap.data.batch import Inputs
from densecap.data.batches import Examples
from densecap.data.timeline import Clip
from densecap.errors import InputError, located, require, some
from densecap.features.streams import Streams
from densecap.files import PathLike
from densecap.models.parts import Decoding, Sizes
from densecap.progress import progress
from densecap.registry import Settings, build, without_paths
from densecap.sources.features import Features
from densecap.sources.feed import ClipSteps, SourceFeed
from densecap.sources.library import Library
from densecap.sources.rows import Rows, StoredRows
from densecap.sources.source import RecordSource, Source, Steps

# By the name of a source's file: its path, or its records by video, as the source reads them.
type Paths = Mapping[str, PathLike | Mapping[str, Any]]


class Sources:
    """The features and the further `streams`. A `blind` model is given none of them."""

    def __init__(self, features: Settings, streams: Sequence[Settings], blind: bool) -> None:
        self.settings, self.blind = (features, streams), blind
        self.features: Features = build("features", features)
        self.streams: dict[str, Source] = {each["name"]: build("source", each) for each in streams}

    @property
    def files(self) -> dict[str, str]:
        """The name under which each source's path is given."""
        return {name: source.file or name for name, source in self.streams.items()}

    @property
    def widths(self) -> dict[str, int]:
        return {name: source.width for name, source in self.streams.items()}

    @property
    def feature_width(self) -> int:
        """Of the rows that the model gets: each input's values, and whether the video has it."""
        joined = [source.width + 1 for source in self.streams.values() if source.joins_features]
        return len(self.features.fusion.mean) + self._may_lack_features + sum(joined)

    @property
    def _may_lack_features(self) -> bool:
        return bool(self.streams and self.features.fusion.specs)

    def to(self, device: torch.device | None) -> Self:
        for source in self.streams.values():
            source.device = device or source.device
        return self

    def open(self, streams: Streams, paths: Paths) -> Library:
        """With the feature files `streams`, and the `paths` of any of the other `files`."""
        if unknown := [file for file in paths if file not in self.files.values()]:
            known = some(sorted({*self.files.values()})) or "features alone"
            raise InputError(f"this model does not read {some(unknown)}, but {known}")
        readers = {file: self.streams[name] for name, file in self.files.items() if file in paths}
        records, places = {}, {}
        for file, source in readers.items():
            if isinstance(given := paths[file], Mapping):
                records[file], places[file] = given, "those given"
            else:
                records[file], places[file] = source.read(str(given)), str(given)
        return Library(streams, records, places, readers)

    def fit(
        self, examples: Examples, library: Library, rows: int, start: Sources | None
    ) -> SourceFeed:
        """Learn from the training clips, or take over what `start` learned, and feed those."""
        videos = dict.fromkeys(clip.video for clip in examples.clips)
        for name, source in self.streams.items():
            source.tokenizer = examples.tokenizer
            if start and name in start.streams:
                source.width = start.streams[name].width
                source.load_state(start.streams[name].state())
            else:
                records = (library.record(self.files[name], video) for video in videos)
                source.fit([record for record in records if record is not None])
        stored = self.features.fit(
            examples, library.streams, rows, start.features if start else None
        )
        return replace(self.feed(library, examples.clips, stored), blind=self.blind)

    def feed(self, library: Library, clips: Sequence[Clip], rows: Rows | None = None) -> SourceFeed:
        """For clips of videos that `library` has found."""
        all_seen = rows is not None and not isinstance(rows, StoredRows)
        seen = np.array([all_seen or clip.video in library.streams for clip in clips])
        streams, records = {}, {}
        for name, source in self.streams.items():
            if isinstance(source, RecordSource):
                found = ((library.record(self.files[name], clip.video), clip) for clip in clips)
                records[name] = [None if r is None else source.part(r, clip) for r, clip in found]
                continue
            with located(library.paths.get(self.files[name], name)):
                blank = Steps(source.blank(), np.zeros((0, 2)))
                steps = (
                    [blank] * len(clips)
                    if self.blind
                    else _steps_in(clips, source, library, name, blank)
                )
            streams[name] = ClipSteps(steps, source.joins_features, self.files[name])
        rows = rows or StoredRows(library.streams, self.features.fusion, clips)
        return SourceFeed(clips, rows, streams, seen if self._may_lack_features else None, records)

    def predicting(self, inputs: Inputs, decoding: Decoding) -> tuple[Inputs, Decoding]:
        """What the model is to predict from, given a feed's inputs on its device."""
        inputs = inputs._replace(features=inputs.features.float())
        inputs, decoding = self.features.predicting(inputs, decoding)
        return inputs.withheld() if self.blind else inputs, decoding

    def pretrained(self) -> list[str]:
        return [name for source in self.streams.values() for name in source.pretrained()]

    def state(self) -> dict[str, Any]:
        features, streams = self.settings
        return {
            "blind": self.blind,
            "features": {"settings": dict(features), "state": self.features.state()},
            "streams": {
                name: {"settings": without_paths("source", settings), "state": source.state()}
                for settings, (name, source) in zip(streams, self.streams.items(), strict=True)
            },
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], sizes: Sizes) -> Self:
        features, streams = state["features"], state["streams"]
        settings = [each["settings"] for each in streams.values()]
        sources = cls(features["settings"], settings, bool(state["blind"]))
        sources.features.load_state(features["state"], sizes)
        for name, source in sources.streams.items():
            source.tokenizer, source.width = sizes.tokenizer, sizes.streams[name]
            source.load_state(streams[name]["state"])
        require(
            sources.feature_width == sizes.feature_width,
            f"its features are not the {sizes.feature_width:,} wide that its weights are for",
        )
        return sources


def _steps_in(
    clips: Sequence[Clip], source: Source, library: Library, name: str, blank: Steps
) -> list[Steps]:
    durations = {clip.video: clip.video_duration for clip in clips}
    by_video = {}
    for video in progress(durations, f"Reading the {name.replace('_', ' ')}", "videos"):
        with located(f"video {video}"):
            record = library.record(source.file or name, video)
            by_video[video] = blank if record is None else _checked(source.steps(record), blank)
    timed = {video: np.median(times) for video, (_, times) in by_video.items() if len(times)}
    if 2 * len(late := [v for v in timed if timed[v] > 1.25 * durations[v] + 1]) > len(timed):
        raise InputError(
            f"most of its times lie past their videos' ends ({some(late, 3)}): give them in seconds"
        )
    return [_cut(by_video[clip.video], clip) for clip in clips]


def _checked(steps: Steps, blank: Steps) -> Steps:
    if not len(steps.values):
        return blank
    values, times = np.asarray(steps.values, blank.values.dtype), np.asarray(steps.times, float)
    wanted = (len(values), *blank.values.shape[1:]), (len(values), 2)
    require(
        (values.shape, times.shape) == wanted,
        f"its values and times have the shapes {values.shape} and {times.shape}, not {wanted}",
    )
    require(all(np.isfinite(part).all() for part in (values, times)), "it holds NaN or infinity")
    require(not (times[:, 0] > times[:, 1]).any(), "one of its steps ends before it starts")
    return Steps(values, times)


def _cut(steps: Steps, clip: Clip) -> Steps:
    times = (steps.times - clip.start) / clip.duration
    inside = (times[:, 1] > 0) & (times[:, 0] < 1) | (times[:, 0] == 0)
    return Steps(steps.values if inside.all() else steps.values[inside], times[inside].clip(0, 1))
