"""Any image model in timm's catalogue, with the preprocessing that its weights were trained on."""

import re
from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from densecap.errors import InputError, some
from densecap.extract.extractor import Backbone
from densecap.extract.pictures import Framing
from densecap.extract.weights import read_state_dict


def catalogue_name(name: str) -> str | None:
    """`name` with its weights' tag spelt out, or None if timm does not list it.

    timm also reads `hf-hub:owner/repository` and `local-dir:path`. A name may come from a
    stranger's checkpoint, so those are not taken.
    """
    if not re.fullmatch(r"\w+(\.[\w-]+)?", name) or not timm.is_model(name):
        return None
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError:  # no such tag
        return None
    return f"{config.architecture}.{config.tag}" if config and config.tag else name


def timm_backbone(name: str, weights: Path | None, device: torch.device) -> Backbone:
    model = _download(name) if weights is None else _load(name, weights)
    config = timm.data.resolve_model_data_config(model)
    _, height, width = config["input_size"]
    framing = Framing(
        int(max(height, width) / config["crop_pct"]),
        (width, height),
        config["interpolation"],
        squash=config["crop_mode"] == "squash",
    )
    network = Normalised(model, config["mean"], config["std"]).eval()
    with torch.inference_mode():
        shape = network(torch.zeros(1, 1, height, width, 3)).shape
    if len(shape) != 2:
        raise InputError(f"{name} does not pool an image into one vector: choose another model")
    return Backbone(network, shape[1], framing, batch=4 if device.type == "cpu" else 32)


class Normalised(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, model: nn.Module, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("std", 255 * torch.tensor(std))

    def forward(self, frames: Tensor) -> Tensor:
        return self.model(((frames[:, 0] - self.mean) / self.std).permute(0, 3, 1, 2))


def _download(name: str) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"cannot download the weights of {name} ({error}): give a file with --weights"
        ) from error


def _load(name: str, weights: Path) -> nn.Module:
    """timm's own loader would leave random whatever the file lacks, once the classifier is off."""
    state = read_state_dict(weights)
    model = timm.create_model(name, num_classes=0)
    own = model.state_dict()
    heads = timm.get_pretrained_cfg_value(name, "classifier") or ()
    heads = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    state = {key: value for key, value in state.items() if key in own or not key.startswith(heads)}
    misfits = [
        key
        for key in own | state
        if not key.endswith("num_batches_tracked")
        and (key not in own or key not in state or own[key].shape != state[key].shape)
    ]
    if misfits:
        raise InputError(f"{weights}: not weights for {name}: they differ at {some(misfits, 3)}")
    model.load_state_dict(state, strict=False)
    return model
