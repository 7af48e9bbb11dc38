"""Make annotations fit to train on. References are never repaired: they are scored as given."""

import math
from collections import Counter
from dataclasses import replace

from densecap.errors import InputError, some
from densecap.events import Annotations, Event

_MOST_DROPPED = 0.1
_FEW = 10  # events that may be dropped from a file of any size


def repair(videos: Annotations) -> tuple[Annotations, Counter[str]]:
    """Return videos whose events are sorted and inside the duration, and what that took.

    The counter's keys read well after their count: "2 reversed events dropped". More than a few
    events that cannot be trained on are refused.
    """
    repaired = {}
    counts: Counter[str] = Counter()
    dropped: dict[str, list[str]] = {}
    for name, video in videos.items():
        duration = math.inf if video.duration is None else video.duration
        events = []
        for event in video.events:
            if fault := _fault(event, duration):
                counts[f"{fault} dropped"] += 1
                dropped.setdefault(fault, []).append(name)
                continue
            start, end = max(event.start, 0.0), min(event.end, duration)
            if (start, end) != (event.start, event.end):
                counts["events clipped to the video"] += 1
            events.append(
                replace(event, start=start, end=end, sentence=" ".join(event.sentence.split()))
            )
        if events:
            events.sort(key=lambda event: (event.start, event.end))
            repaired[name] = replace(video, events=tuple(events))
        else:
            counts["videos with no usable event dropped"] += 1
    lost, total = sum(map(len, dropped.values())), sum(len(v.events) for v in videos.values())
    if lost > max(_FEW, _MOST_DROPPED * total):
        fault, names = max(dropped.items(), key=lambda item: len(item[1]))
        raise InputError(
            f"{lost:,} of its {total:,} events cannot be trained on; {len(names):,} are {fault} "
            f"({some(dict.fromkeys(names))}). Give each event a sentence, and its start and end "
            "in seconds from the start of the video, or remove it"
        )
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
