"""Geometry of spans, given as (..., 2) tensors of start and end in fractions of the video."""

import torch
from torch import Tensor

from densecap.data.batch import Layout, Spans

THRESHOLDS = (0.3, 0.5, 0.7, 0.9)
BUMPS = 12


def tiou(a: Tensor, b: Tensor) -> Tensor:
    """Temporal IoU of (..., n, 2) spans against (..., m, 2) spans: (..., n, m)."""
    a_start, a_end = a[..., :, None, 0], a[..., :, None, 1]
    b_start, b_end = b[..., None, :, 0], b[..., None, :, 1]
    overlap = (torch.minimum(a_end, b_end) - torch.maximum(a_start, b_start)).clamp(min=0)
    return overlap / (a_end - a_start + b_end - b_start - overlap + 1e-8)


def row_weights(bounds: Tensor, rows: int) -> Tensor:
    """(..., rows) weights that average the rows under each span. An empty span takes its row."""
    first = torch.arange(rows, device=bounds.device)
    start = (bounds[..., :1] * rows).clamp(0, rows - 1e-2)
    end = torch.maximum(bounds[..., 1:] * rows, start + 1e-2)
    covered = (torch.minimum(end, first + 1) - torch.maximum(start, first)).clamp(min=0)
    return covered / covered.sum(-1, keepdim=True)


def pool(rows: Tensor, spans: Spans) -> Tensor:
    """The mean of (B, R, width) rows under each span: (E, width)."""
    videos, length, _ = rows.shape
    own = spans.video[:, None] == torch.arange(videos, device=rows.device)
    weights = own[:, :, None] * row_weights(spans.bounds, length)[:, None]
    return weights.flatten(1).to(rows.dtype) @ rows.flatten(0, 1)


def rows_outside(bounds: Tensor, rows: int) -> Tensor:
    """(..., rows) distance from each row to the span, in rows; 0 where they touch."""
    first = torch.arange(rows, device=bounds.device)
    before, after = bounds[..., :1] * rows - (first + 1), first - bounds[..., 1:] * rows
    return torch.maximum(before, after).clamp(min=0)


def seconds_code(seconds: Tensor) -> Tensor:
    """(..., BUMPS) soft code of a length of time, from half a second to 17 minutes."""
    centres = torch.arange(-1, BUMPS - 1, device=seconds.device)
    octave = seconds.clamp(0.5, 2.0 ** (BUMPS - 2)).log2()
    return (1 - (octave[..., None] - centres).abs() / 2).clamp(min=0)


def timing_code(spans: Spans, duration: Tensor) -> Tensor:
    """(E, BUMPS + 2): how long each span lasts in videos of (B,) seconds, and where it is."""
    seconds = spans.bounds.diff()[:, 0] * duration[spans.video]
    return torch.cat([seconds_code(seconds), spans.bounds], -1)


def group_by(groups: Tensor, count: int) -> Layout:
    """The layout of items whose sorted group numbers are `groups`."""
    rank = torch.arange(len(groups), device=groups.device) - torch.searchsorted(groups, groups)
    length = int(rank.max()) + 1
    return Layout.of(groups * length + rank, count, length)
