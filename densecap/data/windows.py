"""Videos far longer than the training videos are seen in overlapping windows."""

import math
from collections.abc import Iterable, Mapping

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
