"""The temporal encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.errors import require
from densecap.models.layers import Dropout, EncoderLayer, position_code
from densecap.models.parts import Sizes
from densecap.models.registry import register
from densecap.models.spans import BUMPS, seconds_code

FREQUENCIES = 16


@register("encoder", "transformer")
class TransformerEncoder(nn.Module):
    """(B, R, feature width) features and (B,) durations in seconds to (B, R, width) rows.

    Events are changes within a video, so besides its own features each row is given how it and
    its neighbours differ from the video's mean, and how far the features move at its two edges.
    In training each video loses some channels throughout, so that its scene is hard to memorise.
    """

    capturable = True

    def __init__(
        self,
        sizes: Sizes,
        *,
        layers: int = 2,
        heads: int = 4,
        expansion: int = 2,
        channel_dropout: float = 0.4,
    ) -> None:
        super().__init__()
        width = sizes.width
        require(channel_dropout < 1, "encoder.channel_dropout must be under 1")
        self.channel_dropout = nn.Dropout(channel_dropout)
        self.project = nn.Linear(sizes.feature_width, width)
        self.local = nn.Linear(3 * width, width)
        self.change = nn.Linear(2, width)
        self.position = nn.Linear(2 * FREQUENCIES, width)
        self.duration = nn.Linear(BUMPS, width)
        self.dropout = Dropout(sizes.dropout)
        self.layers = nn.Sequential(
            *(EncoderLayer(width, heads, expansion, sizes.dropout) for _ in range(layers)),
            nn.LayerNorm(width),
        )

    def forward(self, features: Tensor, duration: Tensor) -> Tensor:
        rows = features.shape[1]
        features = features * self.channel_dropout(torch.ones_like(features[:, :1]))
        x = self.project(features)
        centred = F.pad(x - x.mean(1, keepdim=True), (0, 0, 1, 1))
        neighbours = torch.cat([centred[:, :-2], centred[:, 1:-1], centred[:, 2:]], -1)
        moved = F.pad(features.diff(dim=1).norm(dim=-1), (1, 1))
        moved = (moved / (moved.mean(1, keepdim=True) + 1e-2)).log1p()
        centres = (torch.arange(rows, device=x.device) + 0.5) / rows
        x = (
            self.dropout(x + self.local(neighbours))
            + self.change(torch.stack([moved[:, :-1], moved[:, 1:]], -1))
            + self.position(position_code(centres, FREQUENCIES))
            + self.duration(seconds_code(duration))[:, None]
        )
        return self.layers(x)
