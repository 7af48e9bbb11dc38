"""The classic baseline: score sliding windows, and suppress those that overlap a better one."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.data.batch import GroundTruth
from densecap.models.parts import Encoded, Proposals, Proposed, Sizes
from densecap.models.spans import BUMPS, row_weights, seconds_code, tiou
from densecap.registry import Size, Weight, register


@register("proposals", "windows")
class SlidingWindows(Proposals):
    """Windows of `scales` lengths, a quarter of a length apart, each classed as event or not.

    It keeps those that score at least `keep` times the video's best.
    """

    bounds: Tensor
    weights: Tensor
    capturable = True

    def __init__(
        self, sizes: Sizes, *, scales: Size = 12, overlap: Weight = 0.3, keep: Weight = 0.5
    ) -> None:
        super().__init__()
        self.overlap, self.keep, self.limit = overlap, keep, sizes.max_events
        windows = []
        for length in torch.logspace(math.log10(min(2 / sizes.rows, 1)), 0, scales).tolist():
            starts = torch.linspace(0, 1 - length, math.ceil(4 * (1 - length) / length) + 1)
            windows.append(torch.stack([starts, starts + length], -1))
        self.register_buffer("bounds", torch.cat(windows), persistent=False)
        margin = self.bounds.diff() / 4
        start, end = self.bounds.split(1, -1)
        parts = torch.cat([start - margin, start, start, end, end, end + margin], -1).view(-1, 2)
        self.register_buffer("weights", row_weights(parts, sizes.rows), persistent=False)
        self.project = nn.Linear(sizes.width, 32)
        self.head = nn.Sequential(nn.Linear(3 * 32 + BUMPS, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, video: Encoded) -> Tensor:
        """(B, windows) logits, from the mean before, inside and after each window."""
        seconds = seconds_code(self.bounds.diff()[:, 0] * video.duration[:, None])
        means = (self.weights @ self.project(video.rows)).view(*seconds.shape[:2], -1)
        return self.head(torch.cat([means, seconds], -1))[..., 0].float()

    def loss(self, video: Encoded, truth: GroundTruth) -> Tensor:
        best = (tiou(truth.bounds, self.bounds) * truth.mask[..., None]).amax(1)
        return 10 * F.binary_cross_entropy_with_logits(self(video), (2.5 * best - 1.25).clamp(0, 1))

    def propose(self, video: Encoded) -> Proposed:
        scores, kept = self(video).sigmoid(), []
        floor = self.keep * scores.amax(1)
        for _ in range(self.limit):
            score, best = scores.max(1)
            kept.append((self.bounds[best], score, score >= floor))
            scores = scores.masked_fill(tiou(self.bounds[best], self.bounds) > self.overlap, -1)
        return Proposed(*(torch.stack(parts, 1) for parts in zip(*kept, strict=True)))
