"""Inception-I3D (Carreira and Zisserman, 2017), on RGB frames or on RAFT's optical flow."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from densecap.errors import InputError
from densecap.extract.extractor import Backbone
from densecap.extract.pictures import Framing
from densecap.extract.weights import StateDict, read_state_dict

SIDE, CROP, WIDTH = 256, 224, 1024
MAX_FLOW = 20
RAFT_UPDATES = 20
RAFT_BATCH = 4

# Each Inception block's channels, in the order of BRANCHES.
BLOCKS = {
    "3b": (64, 96, 128, 16, 32, 32),
    "3c": (128, 128, 192, 32, 96, 64),
    "4b": (192, 96, 208, 16, 48, 64),
    "4c": (160, 112, 224, 24, 64, 64),
    "4d": (128, 128, 256, 24, 64, 64),
    "4e": (112, 144, 288, 32, 64, 64),
    "4f": (256, 160, 320, 32, 128, 128),
    "5b": (256, 160, 320, 32, 128, 128),
    "5c": (384, 192, 384, 48, 128, 128),
}
# piergiaj's name for each convolution of a block, and video_features' name for it.
BRANCHES = {
    "b0": "branch_0",
    "b1a": "branch_1.0",
    "b1b": "branch_1.1",
    "b2a": "branch_2.0",
    "b2b": "branch_2.1",
    "b3b": "branch_3.1",
}

Triple = tuple[int, int, int]


def i3d_backbone(weights: Path, raft_weights: Path | None, device: torch.device) -> Backbone:
    """The flow stream if there are weights for RAFT, and otherwise the RGB stream."""
    stream = "RGB" if raft_weights is None else "flow"
    i3d = I3D(channels=3 if raft_weights is None else 2)
    try:
        i3d.load_state_dict(fold_batch_norms(read_state_dict(weights), i3d))
    except (KeyError, RuntimeError) as error:
        reason = f"no {error.args[0]}" if isinstance(error, KeyError) else "other shapes"
        raise InputError(
            f"{weights}: not weights for I3D's {stream} stream in the layout of video_features "
            f"or of piergiaj/pytorch-i3d ({reason})"
        ) from None
    i3d.to(memory_format=torch.channels_last_3d)
    front = Pixels() if raft_weights is None else Flow(raft_weights)
    crop = (CROP, CROP) if raft_weights is None else None  # flow is found before cropping
    return Backbone(
        nn.Sequential(front, i3d),
        WIDTH,
        Framing(SIDE, crop, "bilinear", round_down=True),
        batch=1 if device.type == "cpu" else 4,
        max_workers=4,
    )


class I3D(nn.Module):
    """Without its classifier, and with each batch norm folded into the convolution before it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        layers: dict[str, nn.Module] = {
            "Conv3d_1a_7x7": Unit(channels, 64, 7, stride=2),
            "pool_2": Pool((1, 3, 3), (1, 2, 2)),
            "Conv3d_2b_1x1": Unit(64, 64, 1),
            "Conv3d_2c_3x3": Unit(64, 192, 3),
            "pool_3": Pool((1, 3, 3), (1, 2, 2)),
        }
        pools = {"4b": Pool((3, 3, 3), (2, 2, 2)), "5b": Pool((2, 2, 2), (2, 2, 2))}
        channels = 192
        for name, widths in BLOCKS.items():
            if name in pools:
                layers[f"pool_{name}"] = pools[name]
            layers[f"Mixed_{name}"] = block = Inception(channels, widths)
            channels = block.width
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        """(batch, frames, 224, 224, channels) from 0 to 255, to (batch, 1024)."""
        x = (2 * x / 255 - 1).permute(0, 4, 1, 2, 3)
        for layer in self.children():
            x = layer(x)
        # The original averages pairs of neighbouring steps first, so the two ends count half.
        return F.avg_pool1d(x.mean((3, 4)), 2, stride=1).mean(2)


class Inception(nn.Module):
    def __init__(self, channels: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        b0, b1a, b1b, b2a, b2b, b3b = widths
        self.width = b0 + b1b + b2b + b3b
        self.b0 = Unit(channels, b0, 1)
        self.b1a, self.b1b = Unit(channels, b1a, 1), Unit(b1a, b1b, 3)
        self.b2a, self.b2b = Unit(channels, b2a, 1), Unit(b2a, b2b, 3)
        self.b3a, self.b3b = Pool((3, 3, 3), (1, 1, 1)), Unit(channels, b3b, 1)

    def forward(self, x: Tensor) -> Tensor:
        branches = self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(self.b3a(x))
        return torch.cat(branches, dim=1)


class Unit(nn.Conv3d):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, kernel // 2 if stride == 1 else 0)

    def forward(self, x: Tensor) -> Tensor:
        if self.stride[0] > 1:
            x = _pad_same(x, self.kernel_size, self.stride)
        return super().forward(x).relu_()


class Pool(nn.Module):
    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        # Padding with zeros is harmless after a ReLU.
        return F.max_pool3d(_pad_same(x, self.kernel, self.stride), self.kernel, self.stride)


def _pad_same(x: Tensor, kernel: tuple[int, ...], stride: tuple[int, ...]) -> Tensor:
    """TensorFlow's SAME padding, which puts the odd element at the end."""
    padding: list[int] = []
    for size, reach, step in zip(x.shape[2:], kernel, stride, strict=True):
        total = max(reach - (size % step or step), 0)
        padding = [total // 2, total - total // 2, *padding]
    return F.pad(x, padding)


def fold_batch_norms(state: StateDict, i3d: I3D) -> StateDict:
    """Our state dict from either published layout, each with the epsilon of its own code."""
    piergiaj = "Conv3d_1a_7x7.conv3d.weight" in state
    norm, epsilon = ("bn", 1e-3) if piergiaj else ("batch3d", 1e-5)
    folded = {}
    for name in (name for name, module in i3d.named_modules() if isinstance(module, Unit)):
        source = name if piergiaj else ".".join(BRANCHES.get(n, n.lower()) for n in name.split("."))
        gain, shift, mean, variance = (
            state[f"{source}.{norm}.{part}"].float()
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / (variance + epsilon).sqrt()
        folded[f"{name}.weight"] = state[f"{source}.conv3d.weight"] * scale.view(-1, 1, 1, 1, 1)
        folded[f"{name}.bias"] = shift - mean * scale
    return folded


class Pixels(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        return frames.float()


class Flow(nn.Module):
    """n + 1 whole frames to n central crops of flow, coded from 0 to 255 as I3D was trained."""

    def __init__(self, weights: Path) -> None:
        from torchvision.models.optical_flow import raft_large

        super().__init__()
        self.raft = raft_large()
        try:
            self.raft.load_state_dict(read_state_dict(weights))
        except RuntimeError:
            raise InputError(f"{weights}: not weights for torchvision's raft_large") from None

    def forward(self, stacks: Tensor) -> Tensor:
        return torch.stack([self._stack(frames) for frames in stacks])

    def _stack(self, frames: Tensor) -> Tensor:
        x = (2 * frames.float() / 255 - 1).permute(0, 3, 1, 2)
        tall, wide = -x.shape[2] % 8, -x.shape[3] % 8  # RAFT works in cells of 8 pixels
        x = F.pad(x, (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2), "replicate")
        top, left = (x.shape[2] - CROP) // 2, (x.shape[3] - CROP) // 2
        pairs = zip(x[:-1].split(RAFT_BATCH), x[1:].split(RAFT_BATCH), strict=True)
        flow = torch.cat([self.raft(a, b, num_flow_updates=RAFT_UPDATES)[-1] for a, b in pairs])
        flow = flow[:, :, top : top + CROP, left : left + CROP].clamp(-MAX_FLOW, MAX_FLOW)
        return (128 + 255 / (2 * MAX_FLOW) * flow).round().permute(0, 2, 3, 1)
