"""Layers whose weights never change, as fast as a CPU can run them in bfloat16.

oneDNN multiplies by weights in a blocked layout, and torch converts them to it at every call. That
is half of a product's time, and nearly all of it when there are few rows. Here it is done once.
"""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.weak import WeakIdKeyDictionary

from densecap.hardware import has_bf16

_USUAL_ROWS = 256
_TANH_GELUS = ("NewGELUActivation", "GELUTanh")  # transformers' names
_BLOCKED = WeakIdKeyDictionary()  # not kept in the layers, since it cannot be copied or pickled


class FrozenLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Gelu(nn.Module):
    """The tanh form. The exact one is within bfloat16's rounding of it, and far faster on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, approximate="none" if _is_reduced_on_cpu(x) else "tanh")


def speed_up[M: nn.Module](model: M) -> M:
    """Put these layers in place of the model's own. Its weights and their names stay."""
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear and not layer.weight.requires_grad:
            layer.__class__ = FrozenLinear
        elif type(layer).__name__ in _TANH_GELUS:
            model.set_submodule(name, Gelu())
    return model


def for_inference[M: nn.Module](model: M) -> M:
    """`speed_up`, without a second copy of the weights. It can no longer be saved or moved.

    Only for a model that calls its linear layers, and never reads their weights itself.
    """
    speed_up(model.eval().requires_grad_(False))
    uses = Counter[Tensor](weight for _, weight in model.named_parameters(remove_duplicate=False))
    for weight in (each.weight for each in model.modules() if isinstance(each, FrozenLinear)):
        if uses[weight] == 1 and _is_blocked(weight):
            blocked = _blocked(weight, transposed=False)
            weight.data = weight.new_full((), torch.nan).expand_as(weight)
            _BLOCKED[weight][False] = _state(weight), blocked
    return model


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear`, for a weight and a bias that get no gradient."""
    if _is_blocked(weight):
        return _BlockedProduct.apply(x.to(weight.dtype), weight, bias)
    return F.linear(x, weight, bias)


class _BlockedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return _product(x, weight, bias, transposed=False)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _product(gradients[0], ctx.weight, None, transposed=True), None, None


def _product(x: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool) -> Tensor:
    blocked = _blocked(weight, transposed)
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), blocked, bias, "none", [], "")


def _blocked(weight: Tensor, transposed: bool) -> Tensor:
    kept = _BLOCKED.setdefault(weight, {})
    if kept.get(transposed, [None])[0] != _state(weight):
        plain = (weight.T if transposed else weight).detach().contiguous()
        blocked = torch.ops.mkldnn._reorder_linear_weight(plain, _USUAL_ROWS)
        kept[transposed] = _state(weight), blocked
    return kept[transposed][1]


def _state(weight: Tensor) -> tuple[int, int]:
    return weight.data_ptr(), 0 if weight.is_inference() else weight._version


def _is_blocked(weight: Tensor) -> bool:
    return _is_reduced_on_cpu(weight) and has_bf16("cpu")


def _is_reduced_on_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.bfloat16
