"""A trained model, ready to caption video files or stored features."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from densecap.annotations import timing
from densecap.annotations.readers import USUAL_SPLIT, read_events, read_videos
from densecap.data.rows import StoredRows
from densecap.data.timeline import Clip
from densecap.data.windows import limit_overlap
from densecap.errors import InputError, located, require
from densecap.events import Annotations, Event, Predictions, Results, Video
from densecap.features.store import FeatureSpec, Track
from densecap.features.streams import Streams
from densecap.features.tracks import checked
from densecap.files import PathLike
from densecap.hardware import choose_device, reuse_freed_memory
from densecap.inference import limits, resemblance
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.origin import describe_origin
from densecap.inference.predictor import Given, Predictor
from densecap.models import DenseModel
from densecap.registry import build, load_plugins

if TYPE_CHECKING:
    from densecap.extract.extractor import Extractor


class DenseCaptioner:
    """`DenseCaptioner.load("best.ckpt").caption("video.mp4")` gives the video's events."""

    def __init__(self, checkpoint: Checkpoint, device: str | None = None) -> None:
        reuse_freed_memory()
        self.checkpoint, self.device = checkpoint, choose_device(device)
        checkpoint.model.to(self.device).eval()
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
        """Open a checkpoint, on a GPU if there is one.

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
            _change_proposals(checkpoint.model, proposals)
        return cls(checkpoint, device)

    def predict(
        self,
        features: PathLike | Sequence[PathLike],
        videos: PathLike | Annotations | None = None,
        events: PathLike | Given | None = None,
        subset: str | None = None,
    ) -> Results:
        """Predict from feature files, one a stream. A video with no features gets an empty list.

        `videos` defaults to all in the features; `subset` picks from a file of several. With
        `events`, those are captioned; a model with no proposals falls back on those of `videos`.
        """
        paths = [features] if isinstance(features, str | os.PathLike) else features
        paths = resemblance.in_order(self.checkpoint.fusion, paths)
        proposals = self.checkpoint.model.proposals
        whole = proposals is not None and not proposals.finds_events
        streams = Streams(paths, clips=whole and events is None)
        self.checkpoint.fusion.check(streams.specs, streams)
        if videos is None:
            videos = dict.fromkeys(streams.ids, Video(None))
        elif isinstance(videos, str | os.PathLike):
            videos = read_videos(videos, subset or USUAL_SPLIT)
        present = streams.find(videos, "listed")
        given = given_events(self.checkpoint, videos | present, events)
        predictor = self._predictor(given)
        clips = predictor.clips(present)
        sample = {clip.video for clip in clips[:: len(clips) // resemblance.VIDEOS + 1]}
        resemblance.refuse_unlike(self.checkpoint.fusion, list(map(streams.read, sample)), streams)
        rows = StoredRows(streams, self.checkpoint.fusion, clips)
        found = self._events(predictor, clips, rows.take)
        streams.close()
        absent = [name for name in videos if name not in present]
        origin = describe_origin(self.checkpoint, streams.specs, videos, given, absent)
        return Results({name: [] for name in videos} | found, origin)

    def caption(self, video: PathLike, **options: Any) -> list[Event]:
        """The events of a video file, in order of time. `options` are those of `extractors`."""
        return self.caption_tracks([each.extract(video) for each in self.extractors(**options)])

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

    def caption_tracks(self, tracks: Sequence[Track]) -> list[Event]:
        """The events of one video from its features in memory. A track must give the duration."""
        fusion, predictor = self.checkpoint.fusion, self._predictor(None)
        fusion.check([FeatureSpec(track.values.shape[-1]) for track in tracks], "the tracks")
        with located("the tracks"):
            tracks = [checked(track, track.values.shape[-1]) for track in tracks]
        resemblance.refuse_unlike(self.checkpoint.fusion, [tracks], "The video's features")
        duration = max(track.duration or 0 for track in tracks)
        if not duration:
            raise InputError("the tracks have no duration: set `duration` on one of them")
        clips = predictor.clips({"": Video(duration)})
        return self._events(
            predictor, clips, lambda batch: torch.stack([fusion(tracks, clips[n]) for n in batch])
        )[""]

    def _events(
        self, predictor: Predictor, clips: Sequence[Clip], rows: Callable[[np.ndarray], Tensor]
    ) -> Predictions:
        found = predictor.events(clips, rows)
        overlap = self.checkpoint.model.recipe["proposals"].get("overlap")
        if predictor.given is not None or overlap is None:
            return found
        return limit_overlap(found, clips, overlap)

    def _predictor(self, given: Given | None) -> Predictor:
        if given is None and self.checkpoint.model.proposals is None:
            raise InputError(
                "this model captions given events and cannot find them: use `densecap predict` "
                "with --events, or a model trained with proposals"
            )
        return Predictor(self.checkpoint, build("decoding", self.checkpoint.decoding), given)


def _change_proposals(model: DenseModel, options: Mapping[str, Any]) -> None:
    """Rebuild the proposal module around its weights, with other options for choosing events."""

    def structure(part: nn.Module) -> list[Any]:
        """The shapes of its tensors, and its layers' own numbers, such as their heads."""
        layers = [vars(layer) for layer in part.eval().modules() if layer is not part]
        numbers = [n for layer in layers for n in layer.values() if isinstance(n, int | float)]
        return [*numbers, *(tensor.shape for tensor in (*part.parameters(), *part.buffers()))]

    trained, recipe = model.proposals, model.recipe["proposals"]
    require("name" not in options, "the proposal module cannot be replaced after training")
    if trained is None:
        raise InputError("this model captions given events, so it has no proposals to change")
    for key, value in options.items():
        recipe = recipe | {key: value}
        limits.check_settings(model.sizes, {"proposals": recipe})
        part = build("proposals", recipe, model.sizes)
        require(
            structure(part) == structure(trained),
            f"proposals.{key} is part of what was trained, so it cannot be changed now: leave it "
            "out, or train again with it",
        )
    part.load_state_dict(trained.state_dict())
    model.proposals, model.recipe["proposals"] = part, recipe


def given_events(
    checkpoint: Checkpoint, videos: Annotations, events: PathLike | Given | None
) -> Given | None:
    """The events to caption under the ids of `videos`, or None if the model is to find them."""
    if events is None:
        annotated = {name: video.events for name, video in videos.items() if video.events}
        return annotated if annotated and checkpoint.model.proposals is None else None
    if checkpoint.model.captioner is None:
        raise InputError("this model has no captioner, so it cannot caption given events")
    if isinstance(events, str | os.PathLike):
        return timing.given_events(read_events(events), videos, events)
    return timing.given_events(events, videos)
