"""Choosing a video's events from scored spans."""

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
    *,
    overlap: float,
    limit: int,
    stop_at_best: bool,
) -> tuple[Tensor, Tensor]:
    """Add, one at a time, the span that most raises each video's expected F1.

    `precision` and `rate` are (B, S): each span's expected precision and the expected number of
    true events there. Near copies of a good span would raise precision for nothing, so no two
    chosen `bounds` have a tIoU above `overlap`. Returns (B, K) span numbers and their mask.
    """
    videos = torch.arange(len(rate), device=rate.device)
    # The share of the video's events that lies at each span and is not yet found.
    missing = (rate / rate.sum(1, keepdim=True)).repeat(len(passes), 1, 1)
    total_precision, recall, f1 = rate.new_zeros(3, len(rate), 1)
    allowed = torch.ones_like(rate, dtype=torch.bool)
    growing = torch.ones_like(videos, dtype=torch.bool)
    chosen, mask = [], []
    for count in range(1, limit + 1):
        recalls = recall + (missing @ passes).mean(0)
        precisions = (total_precision + precision) / count
        f1s = torch.where(allowed, 2 / (1 / precisions + 1 / recalls), -1)
        best_f1, best = f1s.max(1, keepdim=True)
        growing = growing & (best_f1 >= (f1 if stop_at_best else 0))[:, 0]
        if not growing.any():
            break
        f1, recall = best_f1, recalls.gather(1, best)
        total_precision = total_precision + precision.gather(1, best)
        best = best[:, 0]
        missing *= 1 - passes[:, best]
        allowed &= tiou(bounds[videos, best, None], bounds)[:, 0] <= overlap
        chosen.append(best)
        mask.append(growing)
    return torch.stack(chosen, 1), torch.stack(mask, 1)
