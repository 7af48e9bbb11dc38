"""Layers whose weights never change, as fast as a CPU can run them.

In bfloat16, oneDNN multiplies by weights in a blocked layout, and torch converts them to it at
every call. That is half of a product's time, and nearly all of it when there are few rows. Here it
is done once. A CPU that stops at AVX2 gets its float32 weights as 16-bit integers instead.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.weak import WeakIdKeyDictionary

from densecap.hardware import has_bf16, prefers_int16

type Product = Callable[[Tensor], Tensor]

_NARROWEST_IN_INTEGERS = 128  # under which the call costs more than it saves
_USUAL_ROWS = 256
_TANH_GELUS = ("NewGELUActivation", "GELUTanh")  # transformers' names
_PACKED = WeakIdKeyDictionary()  # not kept in the layers, since it cannot be copied or pickled


class FrozenLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Gelu(nn.Module):
    """The tanh form. The exact one is within 0.0005 of it, and far faster on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, approximate="none" if x.is_cpu else "tanh")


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
    layers = (layer for layer in model.modules() if isinstance(layer, FrozenLinear))
    packed = {e.weight: e.bias for e in layers if uses[e.weight] == 1 and _packs(e.weight)}
    for weight in uses.keys() - packed.keys() if packed else ():
        weight.data = weight.clone()  # or it would keep the model's whole file mapped in memory
    for weight, bias in packed.items():
        product = _packed(weight.detach(), bias)
        weight.data = weight.new_full((), torch.nan).expand_as(weight)
        _PACKED[weight] = {False: (_state(weight, bias), product)}
    return model


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear`, for a weight and a bias that get no gradient."""
    if not _packs(weight):
        return F.linear(x, weight, bias)
    if x.requires_grad:
        return _PackedProduct.apply(x.to(weight.dtype), weight, bias)
    return _product(weight, bias, transposed=False)(x.to(weight.dtype))


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return _product(weight, bias, transposed=False)(x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _product(ctx.weight, None, transposed=True)(gradients[0]), None, None


def _product(weight: Tensor, bias: Tensor | None, transposed: bool) -> Product:
    kept, state = _PACKED.setdefault(weight, {}), _state(weight, bias)
    if kept.get(transposed, [None])[0] != state:
        plain = (weight.T if transposed else weight).detach().contiguous()
        kept[transposed] = state, _packed(plain, bias)
    return kept[transposed][1]


def _packed(weight: Tensor, bias: Tensor | None) -> Product:
    if weight.dtype == torch.float32:
        from densecap.int16 import Int16Linear

        return Int16Linear(weight, bias).forward
    blocked = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise(
        x.contiguous(), blocked, bias, "none", [], ""
    )


def _state(*tensors: Tensor | None) -> list[tuple[int, int]]:
    return [(t.data_ptr(), 0 if t.is_inference() else t._version) for t in tensors if t is not None]


def _packs(weight: Tensor) -> bool:
    if weight.dtype != torch.float32:
        return weight.is_cpu and weight.dtype == torch.bfloat16 and has_bf16("cpu")
    return weight.is_cpu and _suits_integers(*weight.shape)


@cache
def _suits_integers(*sides: int) -> bool:
    if not prefers_int16(torch.device("cpu")) or min(sides) < _NARROWEST_IN_INTEGERS:
        return False
    from densecap.int16.kernels import COLUMNS, torch_threads

    return bool(torch_threads()) and not any(side % COLUMNS for side in sides)
