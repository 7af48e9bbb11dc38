"""Choosing a video's events from scored spans."""

import itertools

import torch
from torch import Tensor

from densecap.models.spans import THRESHOLDS, tiou


def pass_table(bounds: Tensor) -> Tensor:
    """(thresholds, S, S): 1 where one span would count as finding the other."""
    overlap = tiou(bounds, bounds)
    return torch.stack([overlap > threshold for threshold in THRESHOLDS]).float()


def choose_set(
    bounds: Tensor,
    precision: Tensor,
    rate: Tensor,
    passes: Tensor,
    counts: Tensor,
    *,
    overlap: float,
    sure: float,
) -> tuple[Tensor, Tensor]:
    """Add, `counts` times for each video, the span that most raises its expected F1.

    A count can be one too low, so spans whose precision is above `sure` are then added as well.
    `precision` and `rate` are (B, S): each span's expected precision and the expected number of
    true events there. Near copies of a good span would raise precision for nothing, so no two
    chosen `bounds` have a tIoU above `overlap`. Returns (B, K) span numbers and their mask.
    """
    videos = torch.arange(len(rate), device=rate.device)
    # The share of the video's events that lies at each span and is not yet found.
    missing = (rate / rate.sum(1, keepdim=True)).repeat(len(passes), 1, 1)
    total_precision, recall = rate.new_zeros(2, len(rate), 1)
    allowed = torch.ones_like(rate, dtype=torch.bool)
    chosen, mask = [], []
    for count in itertools.count(1):
        allowed &= (counts >= count)[:, None] | (precision > sure)
        wanting = allowed.any(1)
        if not wanting.any():
            break
        recalls = recall.expand_as(rate).clone()
        recalls[wanting] += (missing[:, wanting] @ passes).mean(0)
        precisions = (total_precision + precision) / count
        best = torch.where(allowed, 2 / (1 / precisions + 1 / recalls), -1).argmax(1)
        recall = recalls[videos, best, None]
        total_precision = total_precision + precision[videos, best, None]
        missing *= 1 - passes[:, best]
        allowed &= tiou(bounds[videos, best, None], bounds)[:, 0] <= overlap
        allowed[videos, best] = False
        chosen.append(best)
        mask.append(wanting)
    return torch.stack(chosen, 1), torch.stack(mask, 1)
