"""Low-rank adapters (LoRA, Hu et al. 2022) for the linear layers of a frozen model."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.frozen import linear

_GAIN = 10.0
_ROUNDING = 32  # rows, so that few shapes occur
_REAL_ROWS: ContextVar[dict[tuple[int, ...], Tensor]] = ContextVar("real_rows")


class Adapted(nn.Module):
    """A linear layer and its adapter.

    Updates are relative to the size of the layer's weights, which in T5 differs a hundredfold
    between layers. So one learning rate suits every layer and every model.
    """

    scale: Tensor

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        bound = layer.in_features**-0.5
        self.down = nn.Parameter(torch.empty(rank, layer.in_features).uniform_(-bound, bound))
        self.up = nn.Parameter(torch.zeros(rank, layer.out_features))
        self.register_buffer("scale", torch.ones(()))

    def measure(self) -> None:
        """Once the pretrained weights are in place."""
        self.scale.copy_(_GAIN * self.weight.float().square().mean().sqrt())

    def forward(self, x: Tensor) -> Tensor:
        rows, real = x.flatten(0, -2), _REAL_ROWS.get({}).get(tuple(x.shape[:-1]))
        read = (rows if real is None else rows.index_select(0, real)).to(self.weight.dtype)
        y = linear(read, self.weight, self.bias)
        y = y.addmm_(F.linear(read, self.down), (self.up * self.scale).to(y.dtype))
        if real is not None:
            y = y.new_zeros(len(rows), y.shape[1]).index_copy_(0, real, y)
        return y.unflatten(0, x.shape[:-1])


def adapt(stack: nn.Module, rank: int, frozen: float = 0.0) -> None:
    """Give adapters to the stack's linear layers, but for the first share `frozen` of them."""
    names = [name for name, layer in stack.named_modules() if isinstance(layer, nn.Linear)]
    for name in names[round(frozen * len(names)) :]:
        layer = stack.get_submodule(name)
        assert isinstance(layer, nn.Linear)
        stack.set_submodule(name, Adapted(layer, rank))


@contextmanager
def skipping_padding(*masks: Tensor) -> Iterator[None]:
    """Adapted layers pass over what these masks hide, in inputs of a mask's shape."""
    shapes, real = [tuple(mask.shape) for mask in masks], {}
    for shape, mask in zip(shapes, masks, strict=True):
        if shapes.count(shape) == 1:
            count = -(-int(mask.sum()) // _ROUNDING) * _ROUNDING
            real[shape] = (~mask).flatten().byte().argsort(stable=True)[:count]
    with _REAL_ROWS.set(real):
        yield
