"""Set prediction as in PDVC: event queries, Hungarian matching and an event counter."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.data.batch import GroundTruth
from densecap.models.layers import checked_heads
from densecap.models.parts import Encoded, Proposals, Proposed, Sizes
from densecap.models.spans import row_weights, tiou
from densecap.registry import Count, Size, Weight, register


@register("proposals", "queries")
class EventQueries(Proposals):
    """Each query starts from a learned span and refines it. There are at least `queries` of them.

    Attention is ordinary, not deformable. Matching runs on the host, so a GPU waits for it.
    An event is dropped if its tIoU with a better one is above `overlap`.
    """

    def __init__(
        self,
        sizes: Sizes,
        *,
        queries: Count = 30,
        layers: Count = 2,
        heads: Size = 4,
        overlap: Weight = 1.0,
    ) -> None:
        super().__init__()
        self.overlap = overlap
        width, queries = sizes.width, max(queries, sizes.max_events)
        self.queries = nn.Parameter(torch.randn(queries, width))
        centres, lengths = (torch.arange(queries) + 0.5) / queries, torch.full((queries,), 0.2)
        self.anchors = nn.Parameter(torch.stack([centres, lengths], -1).logit())
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(
                width,
                checked_heads(width, heads),
                2 * width,
                sizes.dropout,
                batch_first=True,
                norm_first=True,
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, 3)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.counter = nn.Linear(width, sizes.max_events)

    def forward(self, video: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        """Return (B, Q, 2) bounds, (B, Q) logits, and logits for a count of 1, 2, ..."""
        under_anchors = row_weights(_bounds(self.anchors.detach()), video.rows.shape[1])
        x = self.queries + under_anchors @ video.rows
        for layer in self.layers:
            x = layer(x, video.rows)
        x = self.norm(x)
        out = self.head(x).float()
        return _bounds(self.anchors + out[..., :2]), out[..., 2], self.counter(x.amax(1)).float()

    def loss(self, video: Encoded, truth: GroundTruth) -> Tensor:
        bounds, logits, counts = self(video)
        distance = (truth.bounds[:, :, None] - bounds[:, None]).abs().sum(-1)
        misfit = 2 * distance + 2 * (1 - tiou(truth.bounds, bounds))  # (B, events, Q)
        matched = match(misfit - logits.sigmoid()[:, None], truth.mask)
        return (
            (misfit * matched).sum() / matched.sum()
            + 4 * F.binary_cross_entropy_with_logits(logits, matched.sum(1))
            + 0.5 * F.cross_entropy(counts, truth.mask.sum(1) - 1)
        )

    def propose(self, video: Encoded) -> Proposed:
        bounds, logits, counts = self(video)
        scores, order = logits.sigmoid().sort(descending=True, stable=True)
        median_count = (counts.softmax(-1).cumsum(-1) < 0.5).sum(-1, keepdim=True) + 1
        mask = torch.arange(order.shape[1], device=order.device) < median_count
        bounds = bounds.take_along_dim(order[..., None], 1).clamp(0, 1)
        if self.overlap < 1:
            clashes = (tiou(bounds, bounds) > self.overlap).triu(1)
            for rank in range(mask.shape[1]):
                mask = mask & ~(clashes[:, rank] & mask[:, rank, None])
        return Proposed(bounds, scores, mask)


def _bounds(logits: Tensor) -> Tensor:
    centre, length = logits.sigmoid().unbind(-1)
    return torch.stack([centre - length / 2, centre + length / 2], -1)


def match(cost: Tensor, mask: Tensor) -> Tensor:
    """(B, events, Q): 1 where the cheapest one-to-one assignment gives an event to a query."""
    from scipy.optimize import linear_sum_assignment

    matched = torch.zeros(cost.shape)
    for costs, real, pairs in zip(
        cost.detach().nan_to_num().cpu(), mask.cpu(), matched, strict=True
    ):
        events, queries = linear_sum_assignment(costs[real])
        pairs[torch.where(real)[0][events], queries] = 1
    return matched.to(cost.device)
