"""The events that a model is to caption, where it is not to find them."""

import os

from densecap.annotations import timing
from densecap.annotations.readers import read_events
from densecap.errors import require
from densecap.events import Annotations, Event, Video
from densecap.files import PathLike
from densecap.inference.predictor import Given
from densecap.models import Task


def given_events(task: Task, videos: Annotations, events: PathLike | Given | None) -> Given | None:
    """`events` under the ids of `videos`. A model that finds none falls back on the annotated."""
    if events is not None:
        require(task.captions, "this model has no captioner, so it cannot caption given events")
        if isinstance(events, str | os.PathLike):
            return timing.given_events(read_events(events), videos, events)
        return timing.given_events(events, videos)
    if task.events == "given":
        return {name: video.events for name, video in videos.items() if video.events} or None
    if task.events == "whole":
        spans = {name: _spans(video) for name, video in videos.items()}
        if any(each != [Event(0, videos[name].duration or 0)] for name, each in spans.items()):
            return spans
    return None


def _spans(video: Video) -> list[Event]:
    """Each annotated span once, however many captions it has. With no times, it is the video."""
    spans = dict.fromkeys((e.start, e.end) for e in video.events if e.start or e.end)
    return [Event(*span) for span in spans] or [Event(0, video.duration or 0)]
