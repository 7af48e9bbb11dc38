"""Seconds to rows: the one place where a video's time meets a model's grid."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from densecap.data.batch import Stream
from densecap.events import Annotations, Event
from densecap.features.store import Track


@dataclass(frozen=True, slots=True)
class Clip:
    """The part of a video that a model sees at once, which is usually all of it."""

    video: str
    video_duration: float
    start: float
    end: float

    @property
    def duration(self) -> float:
        return self.end - self.start

    def fractions(self, event: Event) -> tuple[float, float]:
        return (event.start - self.start) / self.duration, (event.end - self.start) / self.duration

    def seconds(self, fraction: float) -> float:
        return min(round(self.start + fraction * self.duration, 3), self.end)


def whole_clips(videos: Annotations) -> list[Clip]:
    """One clip for each of the videos, whose durations must be known."""
    durations = {name: video.duration for name, video in videos.items() if video.duration}
    return [Clip(name, duration, 0.0, duration) for name, duration in durations.items()]


def span_clip(clip: Clip, event: Event) -> Clip:
    """The event as a clip of its own, within its video and a millisecond long at least."""
    start, end = sorted(
        min(max(time, 0.0), clip.video_duration) for time in (event.start, event.end)
    )
    return Clip(clip.video, clip.video_duration, min(start, end - 1e-3), end)


def overlap_weights(wanted: Tensor, edges: Tensor) -> Tensor:
    """(..., R, n) weights that average n intervals into R others, given the edges of both."""
    start = torch.maximum(wanted[..., :-1, None], edges[:-1])
    covered = (torch.minimum(wanted[..., 1:, None], edges[1:]) - start).clamp_(min=0)
    return (covered / covered.sum(-1, keepdim=True)).float()


def resample(track: Track, clip: Clip, rows: int) -> Tensor:
    """The track's mean over each of `rows` equal parts of the clip: (rows, width).

    A stored row stands for the time that is nearer to it than to any other, so streams of
    different rates and lengths line up.
    """
    count, times = len(track.values), track.times
    if times is None:
        times = (np.arange(count) + 0.5) * (clip.video_duration / count)
    edges = np.concatenate([[-np.inf], (times[:-1] + times[1:]) / 2, [np.inf]])
    first, last = np.searchsorted(edges, [clip.start, clip.end], side="right")
    weights = overlap_weights(
        torch.linspace(clip.start, clip.end, rows + 1, dtype=torch.float64),
        torch.from_numpy(edges[first - 1 : last + 1]),
    )
    return weights @ torch.from_numpy(track.values[first - 1 : last]).float()


def crop(features: Tensor, windows: Tensor) -> Tensor:
    """Stretch the (B, 2) windows of (B, R, width) features, in fractions, to all R rows."""
    edges = torch.linspace(0, 1, features.shape[1] + 1, device=features.device)
    wanted = windows[:, :1] + windows.diff() * edges
    return overlap_weights(wanted, edges) @ features.float()


def crop_stream(stream: Stream, windows: Tensor) -> Stream:
    """The steps that touch the (B, 2) windows, with their times as fractions of those."""
    times = (stream.times - windows[:, None, :1]) / windows.diff()[:, None]
    inside = (times[..., 1] > 0) & (times[..., 0] < 1) | (times == 0).all(-1)
    return stream._replace(times=times.clamp(0, 1)).keeping(inside)
