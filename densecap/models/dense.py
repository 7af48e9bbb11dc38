"""An encoder, a proposal module and a captioner, put together."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from densecap.data.batch import Batch
from densecap.models.parts import Captioner, Encoded, Proposals, Sizes
from densecap.registry import build


class DenseModel(nn.Module):
    """Without `proposals` it captions given events; without `captioner` it only finds events.

    A `blind` model has its features withheld, and knows a video by its duration alone.
    """

    def __init__(
        self,
        sizes: Sizes,
        *,
        encoder: Mapping[str, Any],
        proposals: Mapping[str, Any],
        captioner: Mapping[str, Any],
        blind: bool = False,
    ) -> None:
        super().__init__()
        self.sizes, self.blind = sizes, blind
        self.recipe: dict[str, Any] = {
            "encoder": dict(encoder),
            "proposals": dict(proposals),
            "captioner": dict(captioner),
            "blind": blind,
        }
        self.encoder: nn.Module = build("encoder", encoder, sizes)
        self.proposals: Proposals | None = build("proposals", proposals, sizes)
        self.captioner: Captioner | None = build("captioner", captioner, sizes)

    @property
    def capturable(self) -> bool:
        """Whether a CUDA graph can replay its losses. A part says so if it runs the same kernels
        for every batch of a shape, and never waits for the device.
        """
        return all(getattr(part, "capturable", False) for part in self.children())

    def visible(self, features: Tensor) -> Tensor:
        return torch.zeros_like(features, dtype=torch.float32) if self.blind else features.float()

    def encode(self, features: Tensor, duration: Tensor) -> Encoded:
        features = self.visible(features)
        return Encoded(features, self.encoder(features, duration), duration)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each part's loss."""
        video, losses = self.encode(batch.features, batch.duration), {}
        if self.proposals is not None:
            losses["proposals"] = self.proposals.loss(video, batch.truth)
        if self.captioner is not None:
            losses["captions"] = self.captioner.loss(video, batch.spans, batch.captions)
        return losses
