"""Make annotations fit to train on. References are never repaired: they are scored as given."""

import math
from collections import Counter

from densecap.events import Annotations, Event, Video


def repair(videos: Annotations) -> tuple[Annotations, Counter[str]]:
    """Return videos whose events are sorted and inside the duration, and what that took.

    The counter's keys read well after their count: "2 reversed events dropped".
    """
    repaired = {}
    counts: Counter[str] = Counter()
    for name, video in videos.items():
        duration = math.inf if video.duration is None else video.duration
        events = []
        for event in video.events:
            if fault := _fault(event, duration):
                counts[f"{fault} dropped"] += 1
                continue
            start, end = max(event.start, 0.0), min(event.end, duration)
            if (start, end) != (event.start, event.end):
                counts["events clipped to the video"] += 1
            events.append(Event(start, end, " ".join(event.sentence.split()), event.score))
        if events:
            events.sort(key=lambda event: (event.start, event.end))
            repaired[name] = Video(video.duration, tuple(events))
        else:
            counts["videos with no usable event dropped"] += 1
    return repaired, counts


def _fault(event: Event, duration: float) -> str | None:
    """What makes an event unusable. Which end of a reversed one is mistyped cannot be known."""
    if event.start > event.end:
        return "reversed events"
    if event.start == event.end:
        return "events of zero length"
    if event.start >= duration or event.end <= 0:
        return "events outside the video"
    if not event.sentence.strip():
        return "events with no sentence"
    return None
