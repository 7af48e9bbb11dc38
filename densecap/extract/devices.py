"""The precision in which an extractor runs."""

from typing import TYPE_CHECKING

import torch

from densecap.extract.weights import CLIP
from densecap.hardware import describe_device, has_bf16, prefers_int16

if TYPE_CHECKING:
    from densecap.extract.extractor import Extractor


def clip_precision(device: torch.device) -> torch.dtype:
    """The fastest type in which CLIP stays within a cosine of 0.999 of its float32 output."""
    if device.type == "cuda":
        return torch.float16
    if device.type == "cpu" and has_bf16("cpu"):
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    """Run matrix products in `precision`; norms and residual sums stay in float32."""
    return torch.autocast(device.type, precision, enabled=precision != torch.float32)


def describe_extractor(extractor: Extractor) -> str:
    name, device = extractor.spec.extractor, extractor.device
    precision = "int16" if name in CLIP and prefers_int16(device) else extractor.backbone.precision
    return f"{name} runs on {describe_device(device, precision)}"
