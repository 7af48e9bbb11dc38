"""A model, ready to caption video files or stored features."""

import logging
import os
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

from densecap.annotations.readers import USUAL_SPLIT, read_videos
from densecap.errors import InputError, located, require, some
from densecap.events import Annotations, Event, Results, Video
from densecap.features.store import FeatureSpec, Track
from densecap.features.streams import Streams
from densecap.features.tracks import checked
from densecap.files import PathLike
from densecap.hardware import choose_device, reuse_freed_memory
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.given import given_events
from densecap.inference.origin import describe_origin
from densecap.inference.predictor import Given, Predictor
from densecap.inference.pretrained import pretrained_checkpoint
from densecap.models.retuning import retuned
from densecap.models.vlm import VIDEOS
from densecap.registry import build, load_plugins
from densecap.sources import resemblance
from densecap.sources.library import Library
from densecap.sources.rows import TrackRows
from densecap.sources.sources import Paths
from densecap.sources.speech import TRANSCRIPTS

if TYPE_CHECKING:
    from densecap.extract.extractor import Extractor
    from densecap.inference.listening import Listener

log = logging.getLogger(__name__)

type Speech = PathLike | Mapping[str, list[Event]]  # a file, a folder, or lines by video
_GROUP_SECONDS = 300  # of video, after which a group is captioned and its results come out


class Read(NamedTuple):
    """A model's inputs from one video file."""

    tracks: list[Track]
    sources: Paths
    duration: float | None


class DenseCaptioner:
    """`DenseCaptioner().caption("video.mp4")` gives the video's events, from pretrained models.

    `DenseCaptioner.load("best.ckpt")` is a trained one.
    """

    def __init__(self, checkpoint: Checkpoint | None = None, device: str | None = None) -> None:
        reuse_freed_memory()
        checkpoint = checkpoint or pretrained_checkpoint({}, {})
        self.checkpoint, self.device = checkpoint, choose_device(device)
        checkpoint.model.to(self.device).eval()
        checkpoint.sources.to(self.device)
        self._listeners: dict[Any, Listener] = {}
        self._extractors: dict[Any, list[Extractor]] = {}

    @classmethod
    def load(
        cls,
        path: PathLike | None = None,
        *,
        device: str | None = None,
        decoding: str | None = None,
        proposals: Mapping[str, Any] | str | None = None,
        plugins: Iterable[str] = (),
        **options: Any,
    ) -> Self:
        """Open a file, a run or exported folder, a URL or `hf://OWNER/NAME`, on a GPU if any.

        `decoding` and its `options` replace those of training: `decoding="beam", beams=5`.
        `proposals` changes how events are chosen: `{"overlap": 0}`.

        With no `path`, the `options` are those of `model=vlm`, such as `captioner` and `prompt`,
        and `proposals` may be "whole".
        """
        load_plugins(plugins)
        proposals = {"name": proposals} if isinstance(proposals, str) else proposals or {}
        if path is None:
            require(not decoding, "only a checkpoint has a decoding to choose: leave it out")
            return cls(pretrained_checkpoint(proposals, options), device)
        checkpoint = Checkpoint.read(path)
        if decoding not in (None, checkpoint.decoding["name"]):
            checkpoint.decoding = {"name": decoding}
        checkpoint.decoding |= options
        build("decoding", checkpoint.decoding)  # refuses wrong options before any slow work
        if proposals:
            checkpoint.model = retuned(checkpoint.model, "proposals", proposals)
        return cls(checkpoint, device)

    def predict(
        self,
        features: PathLike | Sequence[PathLike] = (),
        videos: PathLike | Annotations | None = None,
        events: PathLike | Given | None = None,
        subset: str | None = None,
        *,
        transcripts: Speech | None = None,
        sources: Paths | None = None,
    ) -> Results:
        """Predict from feature files, one a stream. A video with no input gets an empty list.

        `videos` defaults to all in the inputs; `subset` picks from a file of several. With
        `events`, those are captioned; a model with no proposals falls back on those of `videos`.
        `sources` has the paths of any further inputs, by name.
        """
        fusion, task = self.checkpoint.fusion, self.checkpoint.model.task
        paths = [features] if isinstance(features, str | os.PathLike) else features
        sources = {**(sources or {}), **({} if transcripts is None else {TRANSCRIPTS: transcripts})}
        require(bool(paths or sources), f"give the model's inputs: {some(self._inputs)}")
        streams = Streams(
            resemblance.in_order(fusion, paths), clips=task.events == "whole" and events is None
        )
        if paths:
            fusion.check(streams.specs, streams)
        library = self._open(streams, sources, "features" if paths else None)
        if videos is None:
            videos = dict.fromkeys(library.ids, Video(None))
        elif isinstance(videos, str | os.PathLike):
            videos = read_videos(videos, subset or USUAL_SPLIT)
        present = library.find(videos, "listed")
        given = given_events(task, videos | present, events)
        predictor = self._predictor(given)
        seen = [name for name in present if name in streams]
        sample = seen[:: len(seen) // resemblance.VIDEOS + 1]
        resemblance.refuse_unlike(fusion, list(map(streams.read, sample)), streams)
        clips = predictor.clips(present)
        found = predictor.events(clips, self.checkpoint.sources.feed(library, clips))
        streams.close()
        absent = [name for name in videos if name not in present]
        origin = describe_origin(self.checkpoint, streams.specs, videos | present, given, absent)
        return Results({name: [] for name in videos} | found, origin)

    def caption(
        self, video: PathLike, *, events: Sequence[Event] | None = None, **options: Any
    ) -> list[Event]:
        """The events of a video file, in order of time. With `events`, those are captioned.

        A model that reads speech takes it from `transcripts=`, or else has the model `whisper=`
        transcribe it, in `language=`. `sources=` has the paths of any further inputs, which know
        the video by its file's name. Other `options` are those of `extractors`.
        """
        if events is None:
            self.require_proposals()
        tracks, sources, duration = self._read(video, **options)
        return self.caption_tracks(
            tracks, sources=sources, name=Path(video).stem, duration=duration, events=events
        )

    def caption_all(
        self, videos: Iterable[PathLike], **options: Any
    ) -> Iterator[tuple[Path, list[Event] | InputError]]:
        """Yield each video's events, or why it has none. Short ones may be described together."""
        self.require_proposals()
        group: dict[Path, Read] = {}
        for video in map(Path, videos):
            if any(video.stem == other.stem for other in group):
                yield from self._caption_group(group)
            try:
                group[video] = self._read(video, **options)
            except InputError as error:
                yield video, error
            seconds = sum(read.duration or 0 for read in group.values())
            if VIDEOS not in self._inputs or seconds > _GROUP_SECONDS:
                yield from self._caption_group(group)
        yield from self._caption_group(group)

    def _caption_group(
        self, group: dict[Path, Read]
    ) -> Iterator[tuple[Path, list[Event] | InputError]]:
        """This empties the `group`. If one of its videos is broken, each is taken alone."""
        found: dict[str, list[Event]] = {}
        if len(group) > 1:
            reads = [cast("dict[str, dict[str, Any]]", read.sources) for read in group.values()]
            records = {file: dict(ChainMap(*(read[file] for read in reads))) for file in reads[0]}
            videos = {video.stem: Video(read.duration) for video, read in group.items()}
            with suppress(InputError):
                library, predictor = self._open(Streams([]), records, None), self._predictor(None)
                library.match(videos)
                clips = predictor.clips(videos)
                found = predictor.events(clips, self.checkpoint.sources.feed(library, clips))
        for video in list(group):
            (tracks, sources, duration), name = group.pop(video), video.stem
            try:
                yield (
                    video,
                    found.get(name)
                    or self.caption_tracks(tracks, sources=sources, name=name, duration=duration),
                )
            except InputError as error:
                yield video, error

    def _read(
        self,
        video: PathLike,
        *,
        transcripts: Speech | None = None,
        whisper: str | None = None,
        language: str | None = None,
        sources: Paths | None = None,
        **options: Any,
    ) -> Read:
        from densecap.extract.audio import AudioFile
        from densecap.extract.video import VideoFile
        from densecap.inference.listening import Listener

        name, sources = Path(video).stem, dict(sources or {})
        require(
            transcripts is None or self.reads_speech,
            f"this model does not read transcripts, but {some(self._inputs)}: leave them out",
        )
        tracks, duration = [each.extract(video) for each in self.extractors(**options)], None
        if VIDEOS in self._inputs:
            sources[VIDEOS], duration = {name: Path(video)}, VideoFile(video).duration
        if self.reads_speech:
            listener = Listener(str(self.device), whisper, language)
            listener = self._listeners.setdefault(listener.settings, listener)
            given = sources.get(TRANSCRIPTS) if transcripts is None else transcripts
            sources[TRANSCRIPTS] = {name: listener.lines(video, given)}
        return Read(tracks, sources, duration or (None if tracks else AudioFile(video).length()))

    def extractors(
        self,
        *,
        extractor: str | Sequence[str] = (),
        fps: float | None = None,
        weights: PathLike | Sequence[PathLike] = (),
        raft_weights: PathLike | None = None,
    ) -> list[Extractor]:
        """What makes the model's features from a video, one a stream. They are loaded once.

        `extractor` and `fps` say how the training features were made, where the checkpoint does
        not. The weights are needed where those features came from files of the user's own.
        """
        from densecap.inference.extractors import extractors_for

        names = (extractor,) if isinstance(extractor, str) else tuple(extractor)
        files = (weights,) if isinstance(weights, str | os.PathLike) else tuple(weights)
        if (key := (names, fps, files, raft_weights)) not in self._extractors:
            self._extractors[key] = extractors_for(self.checkpoint.fusion, *key, str(self.device))
        return self._extractors[key]

    def caption_tracks(
        self,
        tracks: Sequence[Track],
        *,
        sources: Paths | None = None,
        name: str = "",
        duration: float | None = None,
        events: Sequence[Event] | None = None,
    ) -> list[Event]:
        """The events of one video from its features in memory, and its records in `sources`.

        Without a `duration`, a track must give it.
        """
        fusion = self.checkpoint.fusion
        fusion.check([FeatureSpec(track.values.shape[-1]) for track in tracks], "the tracks")
        with located("the tracks"):
            tracks = [checked(track, track.values.shape[-1]) for track in tracks]
        resemblance.refuse_unlike(fusion, [tracks], "The video's features")
        if not (duration := duration or max((track.duration or 0 for track in tracks), default=0)):
            raise InputError("the tracks have no duration: set `duration` on one of them")
        library = self._open(Streams([]), sources or {}, "features")
        if not (library.match([name]) or tracks):
            log.warning(
                f"{name} has nothing that the model reads ({some(self._inputs)}): no events"
            )
            return []
        if events is not None and not events:
            return []
        videos, task = {name: Video(duration)}, self.checkpoint.model.task
        predictor = self._predictor(given_events(task, videos, {name: events}) if events else None)
        clips = predictor.clips(videos)
        feed = self.checkpoint.sources.feed(library, clips, TrackRows(tracks, fusion, clips))
        return predictor.events(clips, feed)[name]

    @property
    def reads_speech(self) -> bool:
        return TRANSCRIPTS in self._inputs

    def require_proposals(self) -> None:
        require(
            self.checkpoint.model.task.events != "given",
            "this model captions given events and cannot find them: use `densecap predict` with "
            "--events, or a model trained with proposals",
        )

    @property
    def _inputs(self) -> list[str]:
        features = ["features"] if self.checkpoint.fusion.specs else []
        return list(dict.fromkeys([*features, *self.checkpoint.sources.files.values()]))

    def _open(self, streams: Streams, sources: Paths, also: str | None) -> Library:
        library = self.checkpoint.sources.open(streams, sources)
        if lacking := [name for name in self._inputs if name not in (*sources, also)]:
            log.warning(f"The model also reads {some(lacking)}, and goes on without them.")
        return library

    def _predictor(self, given: Given | None) -> Predictor:
        if given is None:
            self.require_proposals()
        return Predictor(self.checkpoint, build("decoding", self.checkpoint.decoding), given)
