"""A trained model, ready to caption video files or stored features."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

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
from densecap.models.retuning import retuned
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


class DenseCaptioner:
    """`DenseCaptioner.load("best.ckpt").caption("video.mp4")` gives the video's events."""

    def __init__(self, checkpoint: Checkpoint, device: str | None = None) -> None:
        reuse_freed_memory()
        self.checkpoint, self.device = checkpoint, choose_device(device)
        checkpoint.model.to(self.device).eval()
        checkpoint.sources.to(self.device)
        self._listeners: dict[Any, Listener] = {}
        self._extractors: dict[Any, list[Extractor]] = {}

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        device: str | None = None,
        decoding: str | None = None,
        proposals: Mapping[str, Any] | None = None,
        plugins: Iterable[str] = (),
        **options: Any,
    ) -> Self:
        """Open a file, a run or exported folder, a URL or `hf://OWNER/NAME`, on a GPU if any.

        `decoding` and its `options` replace those of training: `decoding="beam", beams=5`.
        `proposals` changes how events are chosen: `{"overlap": 0}`.
        """
        load_plugins(plugins)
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
        self,
        video: PathLike,
        *,
        transcripts: Speech | None = None,
        whisper: str | None = None,
        language: str | None = None,
        sources: Paths | None = None,
        **options: Any,
    ) -> list[Event]:
        """The events of a video file, in order of time. `options` are those of `extractors`.

        A model that reads speech takes it from `transcripts`, or else has the model `whisper`
        transcribe it. `sources` has the paths of any further inputs, which know the video by its
        file's name.
        """
        from densecap.extract.audio import AudioFile
        from densecap.inference.listening import Listener

        name, sources = Path(video).stem, dict(sources or {})
        require(
            transcripts is None or TRANSCRIPTS in self._inputs,
            f"this model does not read transcripts, but {some(self._inputs)}: leave them out",
        )
        tracks = [each.extract(video) for each in self.extractors(**options)]
        if TRANSCRIPTS in self._inputs:
            listener = Listener(str(self.device), whisper, language)
            listener = self._listeners.setdefault(listener.settings, listener)
            given = sources.get(TRANSCRIPTS) if transcripts is None else transcripts
            sources[TRANSCRIPTS] = {name: listener.lines(video, given)}
        duration = None if tracks else AudioFile(video).length()
        return self.caption_tracks(tracks, sources=sources, name=name, duration=duration)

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
            self._predictor(None)  # refuses a model that finds no events before any slow work
            self._extractors[key] = extractors_for(self.checkpoint.fusion, *key, str(self.device))
        return self._extractors[key]

    def caption_tracks(
        self,
        tracks: Sequence[Track],
        *,
        sources: Paths | None = None,
        name: str = "",
        duration: float | None = None,
    ) -> list[Event]:
        """The events of one video from its features in memory, and its records in `sources`.

        Without a `duration`, a track must give it.
        """
        fusion, predictor = self.checkpoint.fusion, self._predictor(None)
        fusion.check([FeatureSpec(track.values.shape[-1]) for track in tracks], "the tracks")
        with located("the tracks"):
            tracks = [checked(track, track.values.shape[-1]) for track in tracks]
        resemblance.refuse_unlike(fusion, [tracks], "The video's features")
        if not (duration := duration or max((track.duration or 0 for track in tracks), default=0)):
            raise InputError("the tracks have no duration: set `duration` on one of them")
        library = self._open(Streams([]), sources or {}, "features")
        if not (library.match([name], "captioned") or tracks):
            log.warning(
                f"{name} has nothing that the model reads ({some(self._inputs)}): no events"
            )
            return []
        clips = predictor.clips({name: Video(duration)})
        feed = self.checkpoint.sources.feed(library, clips, TrackRows(tracks, fusion, clips))
        return predictor.events(clips, feed)[name]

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
        if given is None and self.checkpoint.model.task.events == "given":
            raise InputError(
                "this model captions given events and cannot find them: use `densecap predict` "
                "with --events, or a model trained with proposals"
            )
        return Predictor(self.checkpoint, build("decoding", self.checkpoint.decoding), given)
