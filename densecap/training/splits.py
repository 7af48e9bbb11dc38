"""Which videos a run trains on, selects its checkpoint on, and reports on."""

import logging
import zlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from densecap.annotations.ids import match_ids
from densecap.annotations.readers import USUAL_SPLIT, read_annotations, read_id_list, read_videos
from densecap.annotations.repair import repair
from densecap.annotations.untimed import is_untimed
from densecap.config import components
from densecap.config.compose import as_list
from densecap.config.schema import Config, Data
from densecap.data.demo import demo_files
from densecap.errors import InputError, located, require, some
from densecap.events import Annotations, Video
from densecap.metrics.protocols import choose_protocol
from densecap.registry import find
from densecap.sources.library import Library, check_durations
from densecap.training.record import (
    HELD_OUT,
    NO_FEATURES,
    TRAINING,
    VALIDATION,
    Record,
    RecordedStreams,
    entry,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splits:
    """`train` is repaired and has inputs. References are as given, one entry a file.

    By role, `found` has the videos with inputs, and `missing` the ids of the others.
    """

    streams: RecordedStreams
    library: Library  # with those streams
    train: Annotations
    holdout: Annotations
    references: list[Annotations]
    found: dict[str, Annotations]
    missing: dict[str, list[str]]

    @property
    def selection(self) -> list[Annotations]:
        """The references that are scored during training."""
        return [self.holdout] if self.holdout else self.references

    def record(self) -> Record:
        """Reads the features of any video that has not been read yet, which refuses faulty ones."""
        files = {TRAINING: [self.train], HELD_OUT: [self.holdout], VALIDATION: self.references}
        record: Record = {}
        for role, annotations in files.items():
            videos, found = all_videos(annotations), self.found.get(role, {})
            spellings = [(file, match_ids(videos, file)) for file in annotations]
            record[role] = {}
            for name in videos:
                given = [file[ids[name]] for file, ids in spellings if name in ids]
                duration = found.get(name, given[0]).duration
                read = self.streams.digest(name) if name in self.streams else NO_FEATURES
                record[role][name] = entry(given, read)._replace(duration=duration)
        self.streams.close()
        return record


def all_videos(references: Sequence[Annotations]) -> Annotations:
    """Every video of the reference files, as the first file that has it gives it."""
    videos: Annotations = {}
    for reference in references:
        known = match_ids(reference, videos)
        videos |= {name: video for name, video in reference.items() if name not in known}
    return videos


def locate_files(config: Config) -> None:
    """Fill in a named dataset's files, fetching those that are missing, as absolute paths."""
    data, root = config.data, Path(config.data.root).expanduser()
    # A named dataset's features are fetched, unless the model can train without them.
    needs_files = find("features", config.features).trains_on_files and not config.sources
    if data.dataset == "demo" and not (data.train and data.val and data.features):
        train, val, features = demo_files(root / "demo")
        data.train, data.val = data.train or str(train), data.val or str(val)
        data.features = data.features or str(features)
    elif data.dataset not in (None, "demo"):
        from densecap.datasets.files import annotation_files, feature_files

        if not data.train or data.val is None:
            train, references = annotation_files(data.dataset, root)
            data.train = data.train or str(train)
            data.val = references if data.val is None else data.val
        if not data.features and needs_files:
            data.features = feature_files(data.dataset, config.features["name"], root)
    require(
        bool(data.train and (data.features or not needs_files)),
        "name an experiment (experiment=demo), or give data.train=T.json data.val=V.json "
        "and data.features=F.h5 or data.transcripts=X.json",
    )
    data.train = data.train and _absolute(data.train)
    data.transcripts = data.transcripts and _absolute(data.transcripts)
    data.events = data.events and _absolute(data.events)
    data.val = [_absolute(path) for path in as_list(data.val)]
    data.features = [_absolute(path) for path in as_list(data.features)]
    data.exclude = [_absolute(each) if is_id_file(each) else each for each in data.exclude]
    for source in config.sources.values():
        source["path"] = _absolute(source["path"])
    config.plugins = [_absolute(each) if each.endswith(".py") else each for each in config.plugins]


def read_splits(config: Config) -> Splits:
    """Also fills in `select_on`, and the protocol of a run on clips."""
    data, sources = config.data, components.sources(config)
    clips = components.task(config).events == "whole"
    given, references = _read(data, clips)
    streams = RecordedStreams(data.features, clips)
    library = sources.open(streams, components.source_paths(config))
    if not (data.features or config.sources):
        require(not data.holdout, "data.holdout needs real frames to select on: set data.features")
        references = []
    holdout = _reserve(given, data.holdout)
    config.select_on = config.select_on or ("holdout" if holdout else "last")
    require(
        config.select_on != VALIDATION or bool(references),
        "select_on=validation needs videos to select on: set data.val and data.features",
    )
    # Where spans are cut out of the videos, each is matched with its own captions by its times.
    if clips and not config.protocol and not any(map(_has_several_spans, references or [given])):
        foreign = choose_protocol(references or [given]) == "unicode"
        config.protocol = "unicode_clip" if foreign else "clip"

    wanted = _without(given, holdout)
    if sources.features.trains_on_files:
        found = library.find(wanted, TRAINING, data.train)
    else:
        library.match(found := wanted, TRAINING)
        with located(data.train):
            check_durations(found)
    if clips and is_untimed(found):
        found = {name: _spanning(video) for name, video in found.items()}
    with located(data.train):
        train, repairs = repair(found)
    if repairs:
        log.info("Training annotations: " + "; ".join(f"{n:,} {why}" for why, n in repairs.items()))
    require(bool(train), f"{data.train} has no usable event to train on")
    present = {TRAINING: train}
    missing = {TRAINING: [name for name in wanted if name not in found]}
    for role, videos, source in (
        (HELD_OUT, holdout, data.train),
        (VALIDATION, all_videos(references), some(data.val)),
    ):
        present[role] = library.find(videos, role, source) if videos else {}
        if videos:
            missing[role] = [name for name in videos if name not in present[role]]
    return Splits(streams, library, train, holdout, references, present, missing)


def training_videos(data: Data) -> Annotations:
    """Those that a run with these settings would train on, if all had features."""
    # A file of references takes no video out of training, and so need not be there.
    lists = [path for path in data.val if Path(path).is_file() and read_id_list(path)]
    given, _ = _read(replace(data, val=lists), clips=True)
    return _without(given, _reserve(given, data.holdout))


def _read(data: Data, clips: bool) -> tuple[Annotations, list[Annotations]]:
    """The training videos and the references, which share no video."""
    assert data.train is not None
    everything = read_annotations(data.train, "training", clips=clips, extra=True)

    def listed(ids: Sequence[str], source: str) -> Annotations:
        """Those of the training file's videos that `source` names."""
        matches = match_ids(ids, everything)
        if unknown := [name for name in ids if name not in matches]:
            raise InputError(f"{source} names {some(unknown)}, which {data.train} does not have")
        return {name: everything[name] for name in matches.values()}

    excluded = [
        name
        for each in data.exclude
        for name in (read_videos(each) if is_id_file(each) else [each])
    ]
    given = _without(everything, listed(excluded, "data.exclude"))
    references = []
    for path in data.val:
        if ids := read_id_list(path):
            references.append(listed(ids, path))
            given = _without(given, references[-1])
        else:
            references.append(read_annotations(path, USUAL_SPLIT, clips=clips))
    for path, reference in zip(data.val, references, strict=True):
        if shared := match_ids(reference, given):
            raise InputError(
                f"{some(shared)}: in both {data.train} and {path}. A video cannot be used for "
                "training and for validation: remove it from one, or list it in data.exclude"
            )
    return given, references


def is_id_file(excluded: str) -> bool:
    """Whether an entry of `data.exclude` is a file of videos, and not one video's id."""
    return excluded.lower().endswith((".txt", ".json", ".jsonl", ".csv"))


def _has_several_spans(videos: Annotations) -> bool:
    return any(len({(e.start, e.end) for e in video.events}) > 1 for video in videos.values())


def _spanning(clip: Video) -> Video:
    """Give captions without times the whole clip."""
    assert clip.duration is not None
    return replace(
        clip, events=tuple(replace(e, start=0.0, end=clip.duration) for e in clip.events)
    )


def _reserve(videos: Annotations, share: float) -> Annotations:
    """A share of the videos that depends on their ids alone, so that all seeds reserve the same."""
    count = max(1, round(share * len(videos))) if share else 0
    require(count < len(videos), "no video is left to train on: lower data.holdout or data.exclude")
    order = sorted(videos, key=lambda name: zlib.crc32(name.encode()))
    return {name: videos[name] for name in order[:count]}


def _without(videos: Annotations, names: Container[str]) -> Annotations:
    return {name: video for name, video in videos.items() if name not in names}


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
