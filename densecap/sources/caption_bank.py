"""The training captions of a model that has seen no video, as its way of reading frames."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from densecap.models.decoding.consensus import PseudoReferences

_VOTERS = 1024
_FRAMES_AT_ONCE = 1024


@dataclass(frozen=True)
class CaptionBank:
    """Frames and texts lie apart in CLIP's space, but a frame can still rank the captions.

    `temperature` softens that ranking, in standard deviations of the frame's likenesses.
    """

    embeddings: Tensor  # (captions, width), less their mean
    tokens: Tensor  # (captions, tokens)
    temperature: float

    def to(self, device: torch.device) -> CaptionBank:
        return replace(self, embeddings=self.embeddings.to(device), tokens=self.tokens.to(device))

    def weights(self, frames: Tensor, hidden: Tensor | None = None) -> Tensor:
        """(n, captions) chances that each is the frame's caption. `hidden` leaves some out."""
        likeness = F.normalize(frames.float()) @ self.embeddings.T
        likeness = F.layer_norm(likeness, likeness.shape[1:], eps=1e-9)
        if hidden is not None:
            likeness.masked_fill_(hidden, -10)
        return (likeness / self.temperature).softmax(-1)

    def blur(self, frames: Tensor, hidden: Tensor | None = None) -> Tensor:
        """(n, width) frames as weighted means of the captions, with unit variance."""
        return F.normalize(self.weights(frames, hidden) @ self.embeddings) * frames.shape[1] ** 0.5

    def project(self, features: Tensor) -> Tensor:
        """What the model reads in place of (B, R, width) frames."""
        parts = features.flatten(0, 1).split(_FRAMES_AT_ONCE)
        return torch.cat([self.blur(part) for part in parts]).view(features.shape)

    def nearest(self, frames: Tensor) -> PseudoReferences:
        """The likeliest captions of (E, width) frames. They say more than their blur can."""
        votes, nearest = self.weights(frames).topk(min(_VOTERS, len(self.tokens)))
        return PseudoReferences(self.tokens[nearest].long(), votes)
