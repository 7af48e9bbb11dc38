"""Videos far longer than the training videos are seen in overlapping windows."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from densecap.data.timeline import Clip
from densecap.events import Event, Predictions
from densecap.metrics.temporal import tiou_matrix

FAR_LONGER = 2.0
SAME_EVENT = 0.5  # tIoU


def cut(clips: Iterable[Clip], window: float) -> list[Clip]:
    """Replace each overlong clip by windows that overlap by at least half."""
    windows = []
    for clip in clips:
        if clip.duration <= FAR_LONGER * window:
            windows.append(clip)
            continue
        count = math.ceil(2 * clip.duration / window) - 1
        for end in np.linspace(window, clip.duration, count).tolist():
            windows.append(Clip(clip.video, clip.video_duration, end - window, end))
    return windows


def merge(found: Mapping[Clip, list[Event]]) -> Predictions:
    """Join the windows of each video. An event belongs to the window that has it most central."""
    windows: dict[str, list[Clip]] = {}
    for clip in found:
        windows.setdefault(clip.video, []).append(clip)
    return {
        video: found[clips[0]] if len(clips) == 1 else _join(clips, found)
        for video, clips in windows.items()
    }


def _join(clips: list[Clip], found: Mapping[Clip, list[Event]]) -> list[Event]:
    clips = sorted(clips, key=lambda clip: clip.start)
    centres = np.array([(clip.start + clip.end) / 2 for clip in clips])
    borders = [-math.inf, *(centres[:-1] + centres[1:]) / 2, math.inf]
    kept: list[list[Event]] = [[]]
    for number, clip in enumerate(clips):
        kept.append(
            [
                event
                for event in found[clip]
                if borders[number] <= (event.start + event.end) / 2 < borders[number + 1]
                and not (tiou_matrix([event], kept[-1]) > SAME_EVENT).any()
            ]
        )
    return sorted((event for events in kept for event in events), key=lambda e: (e.start, e.end))


def limit_overlap(found: Predictions, clips: Sequence[Clip], overlap: float) -> Predictions:
    """Hold events from different windows to the tIoU that each window allowed among its own."""
    windows = Counter(clip.video for clip in clips)
    return found | {
        video: _suppress(events, overlap)
        for video, events in found.items()
        if not overlap or (windows[video] > 1 and overlap < SAME_EVENT)
    }


def _suppress(events: list[Event], overlap: float) -> list[Event]:
    """The better score wins. With no overlap allowed, a loser keeps what is free, if over half."""
    kept: list[Event] = []
    for event in sorted(events, key=lambda event: -(event.score or 0)):
        near = [other for other in kept if other.start < event.end and event.start < other.end]
        if overlap:
            if not (tiou_matrix([event], near) > overlap).any():
                kept.append(event)
            continue
        edges = sorted(time for other in near for time in (other.start, other.end))
        gaps = zip([event.start, *edges[1::2]], [*edges[::2], event.end], strict=True)
        start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
        # A subtitle lasts a millisecond at least, so a shorter event would run into the next.
        if 2 * (end - start) > event.end - event.start and round(end * 1e3) > round(start * 1e3):
            kept.append(replace(event, start=start, end=end))
    return sorted(kept, key=lambda event: (event.start, event.end))
