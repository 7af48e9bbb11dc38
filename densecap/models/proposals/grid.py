"""Score every span on a grid, then choose the set of spans with the best expected F1."""

import math
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.data.batch import GroundTruth
from densecap.models.parts import Encoded, Proposals, Proposed, Sizes
from densecap.models.proposals.selection import choose_set, pass_table
from densecap.models.spans import BUMPS, THRESHOLDS, row_weights, seconds_code, tiou
from densecap.registry import Range, Size, Weight, register

SURE = 0.7  # an expected precision that no count should overrule


def span_grid(rows: int, spacing: float) -> Tensor:
    """(S, 2) row boundaries: every short span, and long ones `spacing` of their length apart."""
    spans, length = [], 1
    while length < rows:
        step = max(1, round(length * spacing))
        starts = torch.linspace(0, rows - length, math.ceil((rows - length) / step) + 1).round()
        spans.append(torch.stack([starts, starts + length], -1))
        length += step
    return torch.cat([*spans, torch.tensor([[0, rows]])]).long()


@register("proposals", "grid")
class GridProposals(Proposals):
    """For each span: its expected precision, how many events it stands for, and finer ends.

    Expected precision is the share of the tIoU thresholds that the span would pass. The second
    output is a Poisson rate, so its sum over the grid is the expected number of events. Every
    span has a target, so training needs no matcher.

    `count` asks for that many ranked events a video (100 for average recall) instead of the
    expected number.
    """

    bounds: Tensor
    reader: Tensor
    capturable = True

    def __init__(
        self,
        sizes: Sizes,
        *,
        hidden: Size = 32,
        spacing: Weight = 0.125,
        overlap: Weight = 0.5,
        count: Annotated[int | None, Range(0, 4096)] = None,
    ) -> None:
        super().__init__()
        self.sizes, self.overlap, self.count = sizes, overlap, count
        rows, grid = sizes.rows, span_grid(sizes.rows, spacing)
        bounds = grid / rows
        # One matrix product reads every span's first row, last row and mean.
        ends = [F.one_hot(grid[:, 0], rows), F.one_hot(grid[:, 1] - 1, rows)]
        reader = torch.cat([*ends, row_weights(bounds, rows)], -1)
        self.register_buffer("bounds", bounds, persistent=False)
        self.register_buffer("reader", reader, persistent=False)
        self.passes: Tensor | None = None  # large, so made when first needed
        self.project = nn.Linear(sizes.width, 3 * hidden)
        self.seconds = nn.Linear(BUMPS, hidden, bias=False)
        self.geometry = nn.Linear(BUMPS + 2, hidden, bias=False)
        self.head = nn.Sequential(
            nn.ReLU(inplace=True),
            nn.Linear(hidden, hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, 4),
        )

    def forward(self, video: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        """Return (B, S) precision logits, (B, S) log rates and (B, S, 2) refined bounds."""
        rows, length = self.sizes.rows, self.bounds.diff()[:, 0]
        read = self.reader @ torch.cat(self.project(video.rows).chunk(3, -1), 1)
        at_edge = torch.stack([self.bounds[:, 0] == 0, self.bounds[:, 1] == 1], -1)
        geometry = self.geometry(torch.cat([seconds_code(length * rows), at_edge], -1))
        seconds = self.seconds(seconds_code(length * video.duration[:, None]))
        out = self.head(read + geometry + seconds).float()
        even_rate = math.log(self.sizes.mean_events / len(length))
        reach = (0.1 * length[:, None]).clamp(min=0.45 / rows)
        refined = (self.bounds + reach * out[..., 2:].tanh()).clamp(0, 1)
        return out[..., 0] - 2, out[..., 1] + even_rate, refined

    def loss(self, video: Encoded, truth: GroundTruth) -> Tensor:
        precision, log_rate, refined = self(video)
        overlap = tiou(truth.bounds, self.bounds) * truth.mask[..., None]  # (B, events, S)
        best, nearest = overlap.max(1)
        passed = torch.stack([torch.sigmoid((best - t) * 40) for t in THRESHOLDS]).mean(0)
        # Each event is shared out among the few spans that fit it best.
        fit = overlap / (overlap.amax(-1, keepdim=True) + 1e-8)
        events = ((fit * 15).softmax(-1) * truth.mask[..., None]).sum(1)
        rate_loss = (log_rate.exp() - events * log_rate).sum(1).mean() / self.sizes.mean_events
        target = truth.bounds.gather(1, nearest[..., None].expand(-1, -1, 2))
        miss = (refined - target).abs().sum(-1) / self.bounds.diff()[:, 0]
        refine_loss = (miss * events).sum() / events.sum()
        return 4 * F.binary_cross_entropy_with_logits(precision, passed) + rate_loss + refine_loss

    def propose(self, video: Encoded) -> Proposed:
        precision, log_rate, refined = self(video)
        precision, rate = precision.sigmoid(), log_rate.exp()
        if self.passes is None or self.passes.device != rate.device:
            self.passes = pass_table(self.bounds)
        counts = rate.sum(1).nan_to_num().round().clamp(1, self.sizes.max_events)
        if self.count is not None:
            counts.fill_(max(self.count, 1))
        chosen, mask = choose_set(
            refined,
            precision,
            rate,
            self.passes,
            counts,
            overlap=self.overlap,
            sure=SURE if self.count is None else 1,
        )
        scores = precision.gather(1, chosen)
        bounds = refined.gather(1, chosen[..., None].expand(-1, -1, 2))
        # Scores never rise along the order of choice, so ranking by them keeps that order.
        return Proposed(bounds, scores.cummin(1).values, mask)
