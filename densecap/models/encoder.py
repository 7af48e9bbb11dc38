"""The temporal encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.errors import require
from densecap.models.layers import Dropout, EncoderLayer, alibi_bias, sinusoidal_encoding
from densecap.models.parts import Component, Sizes
from densecap.models.spans import BUMPS, row_weights, seconds_code
from densecap.registry import Count, Share, Size, Weight, register

FREQUENCIES = 16
SCALES = (1, 2, 4, 8)  # rows on each side of a boundary


class Changes(nn.Module):
    """Events are changes within a video, whatever its scene.

    So each row is told how it and its neighbours differ from the video's mean, and how far the
    features move across its two edges, both measured against that video's own variety.
    """

    steps: Tensor

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        edges = torch.arange(1, sizes.rows) / sizes.rows
        reach = torch.tensor(SCALES)[:, None] / sizes.rows
        edges, early, late = torch.broadcast_tensors(edges, edges - reach, edges + reach)
        before, after = torch.stack([early, edges], -1), torch.stack([edges, late], -1)
        steps = row_weights(after, sizes.rows) - row_weights(before, sizes.rows)
        self.register_buffer("steps", steps, persistent=False)  # (scales, edges, rows)
        self.project = nn.Linear(sizes.feature_width, sizes.width)
        self.local = nn.Linear(3 * sizes.width, sizes.width)
        self.moves = nn.Linear(2 * len(SCALES), sizes.width)

    def forward(self, features: Tensor) -> Tensor:
        centred = features - features.mean(1, keepdim=True)
        with torch.autocast(features.device.type, enabled=False):
            products = centred @ centred.mT / features.shape[2]
            squares = (self.steps.flatten(0, 1) @ products * self.steps.flatten(0, 1)).sum(-1)
        moved = squares.clamp(min=1e-12).sqrt().unflatten(1, self.steps.shape[:2])
        moved = F.pad(moved, (1, 1)).mT
        moved = (moved / (moved.mean(1, keepdim=True) + 1e-3)).log1p()
        variety = (products.diagonal(dim1=1, dim2=2).mean(1) + 1e-2).sqrt()
        x = F.pad(self.project(centred / (2 * variety[:, None, None])), (0, 0, 1, 1))
        neighbours = torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], -1)
        return self.local(neighbours) + self.moves(torch.cat([moved[:, :-1], moved[:, 1:]], -1))


@register("encoder", "transformer")
class TransformerEncoder(Component):
    """(B, R, feature width) features and (B,) durations in seconds to (B, R, width) rows.

    With `local`, attention fades with distance. In training each video is shifted by one random
    vector of size `scene_noise` and loses some channels, so that its scene is hard to memorise.
    """

    bias: Tensor | None
    frequencies: Tensor
    capturable = True

    def __init__(
        self,
        sizes: Sizes,
        *,
        layers: Count = 2,
        heads: Size = 4,
        expansion: Count = 2,
        changes: bool = True,
        local: bool = True,
        scene_noise: Weight = 0.5,
        channel_dropout: Share = 0.4,
    ) -> None:
        super().__init__()
        width = sizes.width
        require(channel_dropout < 1, "encoder.channel_dropout must be under 1")
        self.scene_noise, self.channel_dropout = scene_noise, nn.Dropout(channel_dropout)
        self.project = nn.Linear(sizes.feature_width, width)
        self.changes = Changes(sizes) if changes else None
        self.position = nn.Linear(2 * FREQUENCIES, width)
        self.duration = nn.Linear(BUMPS, width)
        self.dropout = Dropout(sizes.dropout)
        self.layers = nn.ModuleList(
            EncoderLayer(width, heads, expansion, sizes.dropout) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        places = torch.arange(sizes.rows)[None] / sizes.rows
        bias = alibi_bias((places.T - places).abs()[None], torch.logspace(1.5, 0, heads))
        self.register_buffer("bias", bias if local else None, persistent=False)
        self.register_buffer("frequencies", torch.logspace(0, 2, FREQUENCIES), persistent=False)

    def forward(self, features: Tensor, duration: Tensor) -> Tensor:
        if self.training:
            scene = features[:, :1]
            features = features + self.scene_noise * torch.randn_like(scene)
            features = features * self.channel_dropout(torch.ones_like(scene))
        x, rows = self.project(features), features.shape[1]
        if self.changes is not None:
            x = x + self.changes(features)
        centres = (torch.arange(rows, device=x.device) + 0.5) / rows
        x = (
            self.dropout(x)
            + self.position(sinusoidal_encoding(centres, self.frequencies))
            + self.duration(seconds_code(duration))[:, None]
        )
        for layer in self.layers:
            x = layer(x, self.bias)
        return self.norm(x)
