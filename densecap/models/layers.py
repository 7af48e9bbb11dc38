"""Transformer pieces shared by encoders, proposal modules and captioners."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.errors import require


def checked_heads(width: int, heads: int) -> int:
    require(heads > 0 and width % heads == 0, f"model.width={width} must divide into {heads} heads")
    return heads


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Attention of (B, n, width) queries over (B, heads, m, head width) keys and values."""
    query = rearrange(query, "b n (h d) -> b h n d", h=key.shape[1])
    return _attention(query, key, value, bias)


def self_attend(projected: Tensor, heads: int, bias: Tensor | None = None) -> Tensor:
    """Attention within each sequence, from its (B, n, 3 * width) queries, keys and values."""
    query, key, value = rearrange(projected, "b n (k h d) -> k b h n d", k=3, h=heads)
    return _attention(query, key, value, bias)


def _attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16:
        # Here the fused kernel's backward pass takes four times as long as these products.
        scores = (query * query.shape[-1] ** -0.5) @ key.mT
        mixed = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1) @ value
    else:
        mixed = F.scaled_dot_product_attention(query, key, value, bias)
    return rearrange(mixed, "b h n d -> b n (h d)")


def alibi_bias(distance: Tensor, slopes: Tensor) -> Tensor:
    """(B, heads, n, m) attention bias that falls with (B, n, m) distance, at each head's slope."""
    # Bounded, because exponentials that underflow are slow on CPUs.
    return (distance[:, None] * -slopes[:, None, None]).clamp_(min=-20)


def keys_and_values(projected: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    key, value = rearrange(projected, "b m (k h d) -> k b h m d", k=2, h=heads)
    return key, value


class Dropout(nn.Dropout):
    """On a CPU, random numbers are most of dropout's cost, so each one serves four elements."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: x.numel()].view_as(x).float().ge_((self.p - 0.5) * 2**16)
        return x * kept.div_(1 - self.p).to(x.dtype)


def normed_linear(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))


def dropped_linear(inputs: int, width: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), Dropout(dropout))


def feed_forward(width: int, expansion: int, dropout: float) -> nn.Sequential:
    hidden = width * expansion
    return nn.Sequential(
        normed_linear(width, hidden), nn.ReLU(inplace=True), dropped_linear(hidden, width, dropout)
    )


def sinusoidal_encoding(fractions: Tensor, frequencies: Tensor) -> Tensor:
    """(..., 2 * frequencies) sines and cosines of positions from 0 to 1."""
    angles = fractions[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], -1)


class EncoderLayer(nn.Module):
    """A pre-norm transformer layer over (B, n, width)."""

    def __init__(self, width: int, heads: int, expansion: int, dropout: float) -> None:
        super().__init__()
        self.heads = checked_heads(width, heads)
        self.project = normed_linear(width, 3 * width)
        self.merge = dropped_linear(width, width, dropout)
        self.feed_forward = feed_forward(width, expansion, dropout)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        x = x + self.merge(self_attend(self.project(x), self.heads, bias))
        return x + self.feed_forward(x)
