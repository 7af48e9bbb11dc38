"""CLIP's image tower, computed straight from the tensors of an open_clip or OpenAI state dict.

timm has the same network, but takes longer to import than a short video takes to extract, and
computes the whole last block although only the class token is read from it.
"""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from densecap.errors import InputError
from densecap.extract.devices import clip_precision
from densecap.extract.extractor import Backbone
from densecap.extract.pictures import Framing
from densecap.extract.weights import CLIP, StateDict, read_state_dict
from densecap.frozen import speed_up
from densecap.hardware import prefers_int16

SIZE = 224
HEAD_WIDTH = 64
MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
# QuickGELU(x) is SiLU(1.702 x) / 1.702: one pass, once the factors are in the weights around it.
QUICK_GELU = 1.702

MakeLinear = Callable[[Tensor, Tensor], nn.Module]


def clip_backbone(name: str, weights: Path, device: torch.device) -> Backbone:
    state = _within(read_state_dict(weights), "visual.")
    clip = CLIP[name]
    linear: MakeLinear = float_linear
    if prefers_int16(device):
        from densecap.int16 import Int16Linear

        linear = Int16Linear
    try:
        tower = ImageTower(state, linear)
    except KeyError as error:
        raise InputError(
            f"{weights}: not CLIP weights in open_clip's layout: there is no visual.{error.args[0]}"
        ) from None
    tokens = (SIZE // clip.patch) ** 2 + 1
    if (tower.patch, len(tower.positions), tower.width) != (clip.patch, tokens, clip.width):
        raise InputError(f"{weights}: these weights are for another CLIP model than {name}")
    if clip_precision(device) == torch.bfloat16:
        for layer in speed_up(tower.requires_grad_(False)).modules():
            if isinstance(layer, nn.Linear):
                layer.bfloat16()
    return Backbone(
        tower,
        tower.width,
        Framing(SIZE, (SIZE, SIZE), "bicubic"),
        batch=max(1, 300 // tokens) if device.type == "cpu" else 64,
        precision=clip_precision(device),
    )


class ImageTower(nn.Module):
    positions: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, state: StateDict, linear: MakeLinear) -> None:
        super().__init__()
        kernel, projection = state["conv1.weight"], state["proj"]
        self.patch, self.width = kernel.shape[-1], projection.shape[1]
        self.embed = linear(rearrange(kernel, "d c h w -> d (h w c)"), torch.zeros(len(kernel)))
        positions = state["positional_embedding"].to(torch.float32, copy=True)
        positions[0] += state["class_embedding"]
        self.register_buffer("positions", positions)
        self.register_buffer("mean", 255 * torch.tensor(MEAN).repeat(self.patch**2))
        self.register_buffer("std", 255 * torch.tensor(STD).repeat(self.patch**2))
        self.first_norm, self.last_norm = _norm(state, "ln_pre"), _norm(state, "ln_post")
        depth = sum(key.endswith(".ln_1.weight") for key in state)
        self.blocks = nn.ModuleList(
            Block(state, f"transformer.resblocks.{index}", linear) for index in range(depth)
        )
        self.project = linear(projection.T, torch.zeros(self.width))

    def forward(self, frames: Tensor) -> Tensor:
        """uint8 (batch, 1, 224, 224, 3) to (batch, width)."""
        patches = rearrange(
            frames, "b 1 (y h) (x w) c -> b (y x) (h w c)", h=self.patch, w=self.patch
        )
        x = self.embed(patches.float().sub_(self.mean).div_(self.std))
        x = self.first_norm(F.pad(x, (0, 0, 1, 0)) + self.positions)
        for block in self.blocks:
            x = block(x, keep=1 if block is self.blocks[-1] else x.shape[1])
        return self.project(self.last_norm(x[:, 0]))


class Block(nn.Module):
    def __init__(self, state: StateDict, name: str, linear: MakeLinear) -> None:
        super().__init__()

        def layer(prefix: str) -> tuple[Tensor, Tensor]:
            return state[f"{name}.{prefix}weight"].float(), state[f"{name}.{prefix}bias"].float()

        self.attention_norm, self.mlp_norm = (
            _norm(state, f"{name}.ln_1"),
            _norm(state, f"{name}.ln_2"),
        )
        self.qkv, self.mix = linear(*layer("attn.in_proj_")), linear(*layer("attn.out_proj."))
        weight, bias = layer("mlp.c_fc.")
        self.expand = linear(weight * QUICK_GELU, bias * QUICK_GELU)
        weight, bias = layer("mlp.c_proj.")
        self.contract = linear(weight / QUICK_GELU, bias)

    def forward(self, x: Tensor, keep: int) -> Tensor:
        """Update and return the first `keep` tokens of (batch, tokens, channels)."""
        qkv = self.qkv(self.attention_norm(x))
        q, k, v = rearrange(qkv, "b t (three h d) -> three b h t d", three=3, d=HEAD_WIDTH)
        attended = F.scaled_dot_product_attention(q[:, :, :keep], k, v)
        x = x[:, :keep] + self.mix(rearrange(attended, "b h t d -> b t (h d)"))
        return x.add_(self.contract(F.silu(self.expand(self.mlp_norm(x)), inplace=True)))


def float_linear(weight: Tensor, bias: Tensor) -> nn.Module:
    return _holding(nn.Linear(weight.shape[1], len(weight), device="meta"), weight, bias)


def _norm(state: StateDict, name: str) -> nn.Module:
    weight, bias = state[f"{name}.weight"], state[f"{name}.bias"]
    return _holding(nn.LayerNorm(len(weight)), weight, bias)


def _holding(layer: nn.Module, weight: Tensor, bias: Tensor) -> nn.Module:
    layer.load_state_dict({"weight": weight.float(), "bias": bias.float()}, assign=True)
    return layer


def _within(state: StateDict, prefix: str) -> StateDict:
    return {key.removeprefix(prefix): x for key, x in state.items() if key.startswith(prefix)}
