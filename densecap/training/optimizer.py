"""Muon for the hidden matrices, and AdamW for the other weights."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from densecap.config import schema
from densecap.hardware import has_bf16
from densecap.models import Model

_MOMENTUM = 0.95
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients of Jordan et al. 2024


def orthogonalised(matrices: Tensor) -> Tensor:
    """(n, rows, columns) matrices with all their singular values brought near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    if has_bf16(x.device.type):
        x = x.bfloat16()
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


class Muon(torch.optim.AdamW):
    """AdamW, except in groups marked `muon`, whose matrices are of one shape.

    Torch's own Muon takes one matrix at a time, always in bf16, and leaves the other weights to a
    second optimizer, which Lightning would not step.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("muon"):
                self._step_matrices(group["params"], group["lr"], group["weight_decay"])
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, weights: list[Tensor], rate: float, decay: float) -> None:
        gradients = torch.stack(
            [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        )
        state = self.state[weights[0]]
        if not state:  # AdamW expects a step count in every state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradients))
        momentum = state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
        updates = orthogonalised(gradients.lerp_(momentum, _MOMENTUM)).contiguous()
        size = 0.2 * max(weights[0].shape) ** 0.5  # that of AdamW's updates, so one rate suits both
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(weights, list(updates), alpha=-rate * size)
        for weight in weights:
            weight.grad = None  # so that AdamW passes over it


def make_optimizer(model: Model, settings: schema.Optimizer) -> torch.optim.Optimizer:
    own = [dict(group) for part in model.components() for group in part.parameter_groups()]
    for group in own:
        group["params"] = list(group["params"])
        group.setdefault("lr", group.pop("lr_scale", 1) * settings.lr)
    hidden = _hidden_matrices(model) if settings.name == "muon" else set()
    apart = {weight for group in own for weight in group["params"]}
    fresh = [weight for weight in model.parameters() if weight not in apart]
    others = [weight for weight in fresh if weight not in hidden]
    by_shape = defaultdict(list)
    for weight in filter(hidden.__contains__, fresh):
        by_shape[weight.shape].append(weight)
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in others if weight.ndim > 1]},
        {"params": [weight for weight in others if weight.ndim <= 1], "weight_decay": 0.0},
        *own,
        *({"params": weights, "muon": True} for weights in by_shape.values()),
    ]
    optimizer = Muon(
        groups,
        lr=settings.lr,
        weight_decay=settings.weight_decay,
        betas=(0.9, 0.98),
        fused=model.device.type in ("cpu", "cuda"),
    )
    # Or Lightning refuses to clip a fused optimizer's gradients in mixed precision.
    optimizer._step_supports_amp_scaling = False
    return optimizer


def _hidden_matrices(model: Model) -> set[Tensor]:
    """Not tables of words, whose rows are seldom used, nor narrow inputs and outputs."""
    sizes = model.sizes
    layers = [
        each
        for each in model.modules()
        if isinstance(each, nn.Linear | nn.RNNBase | nn.RNNCellBase)
    ]
    return {
        weight
        for layer in layers
        for weight in layer.parameters()
        if weight.ndim == 2
        and weight.requires_grad
        and min(weight.shape) >= sizes.width // 2
        and len(weight) != sizes.vocabulary
    }
