"""Linear layers in 16-bit integers, for CPUs that have AVX2 and nothing wider.

Such CPUs have no half-precision arithmetic, and 8 bits are too few for CLIP or T5. But one
instruction, `vpmaddwd`, multiplies and adds twice as many 16-bit integers as a float32 instruction
does floats.

Each row of the input and of the weights is scaled to a *length* of 32,767. Every entry then fits
16 bits and, by Cauchy-Schwarz, every dot product fits 32: nothing is clipped or calibrated.
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from densecap.int16.kernels import COLUMNS, LANES, ROWS, run


class Int16Linear(nn.Module):
    """An `nn.Linear` with no gradients. A row's output depends on that row alone."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.outputs, self.inputs = weight.shape
        bias = torch.zeros(self.outputs) if bias is None else bias
        if self.outputs % COLUMNS or bias.shape != (self.outputs,):
            raise ValueError(f"cannot pack weights {tuple(weight.shape)}, bias {tuple(bias.shape)}")
        pairs, self.scales = _quantise(weight)
        self.panels = rearrange(pairs[: self.outputs], "(n c) k -> n k c", c=COLUMNS).contiguous()
        self.bias = bias.detach().to(torch.float32, copy=True).contiguous()

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1] != self.inputs or not x.is_cpu:
            raise ValueError(f"expected rows of {self.inputs} on the CPU, got {tuple(x.shape)}")
        rows = x.reshape(-1, self.inputs)
        pairs, scales = _quantise(rows)
        out = scales.new_empty(len(pairs), self.outputs)
        arrays = pairs, scales, self.panels, self.scales, self.bias, out
        run("multiply", arrays, (*pairs.shape, self.outputs))
        return out.resize_(*x.shape[:-1], self.outputs)


def _quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    """Rows padded to whole tiles, two int16 to an int32, and what a unit of each is worth."""
    x = x.detach().float().contiguous()
    if odd := -x.shape[1] % LANES:
        x = F.pad(x, (0, odd))
    rows, width = x.shape
    pairs = torch.empty(rows + -rows % ROWS, width // 2, dtype=torch.int32)
    scales = x.new_zeros(len(pairs))
    run("quantise", (x, pairs, scales), (rows, width))
    return pairs, scales
