"""Fine-tuning: starting a new model from a trained one."""

import logging
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import torch
from torch import Tensor

from densecap.config.schema import Config
from densecap.errors import require, some
from densecap.inference.checkpoint import Checkpoint
from densecap.models import Model
from densecap.models.model import build_model

log = logging.getLogger(__name__)


def architecture(config: Config, trained: Model) -> dict[str, Any]:
    """The trained model's width, and its options for the parts that `config` has too.

    Options with text are not taken over: a stranger's could name a file or a download.
    """
    settings: dict[str, Any] = {}
    for kind, theirs in trained.recipe.items():
        if getattr(config, kind)["name"] == theirs["name"]:
            settings[kind] = {key: value for key, value in theirs.items() if _is_numeric(value)}
    return settings | {"model": settings.get("model", {}) | {"width": trained.sizes.width}}


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return value is None or isinstance(value, int | float)


@torch.no_grad()
def copy_weights(start: Checkpoint, new: Checkpoint) -> None:
    """Copy the weights and buffers that fit, but for those that belong to other data.

    Tables of words and positions differ in length, and share their start.
    """
    was, now = (_published(each.model) for each in (start, new))
    require(
        was == now or not (was and now),
        f"init_from was fine-tuned from {some(was)}, and this run from {some(now)}: name the same "
        "model, as in captioner.model=NAME",
    )
    model, trained = new.model, start.model.state_dict()
    renewed = _input_layers(model) if _reads_other_features(start, new) else set()
    derived, fresh = _derived_buffers(model), []
    same_width = model.sizes.width == start.model.sizes.width
    for name, tensor in model.state_dict().items():
        if name in derived:
            continue
        source = None if name in renewed else trained.get(name)
        if source is not None and source.shape == tensor.shape:
            tensor.copy_(source)
        elif source is not None and same_width and _is_longer_or_shorter(source, tensor):
            tensor[: len(source)] = source[: len(tensor)]
        else:
            fresh.append(name)
    if not same_width:
        log.warning(
            f"model.width is set to {model.sizes.width}, and init_from's is "
            f"{start.model.sizes.width}, so little of it fits: set model.width to the same"
        )
    if fresh:
        log.warning(f"init_from has nothing that fits these, so they start afresh: {some(fresh)}")


def _published(model: Model) -> list[str]:
    """A folder's last part stands for it, and revisions are left out."""
    names = (name for part in model.components() for name in part.pretrained())
    return [PurePath(name.partition("@")[0]).name for name in names]


def _is_longer_or_shorter(one: Tensor, other: Tensor) -> bool:
    return one.ndim == other.ndim > 0 and one.shape[1:] == other.shape[1:]


def _reads_other_features(start: Checkpoint, new: Checkpoint) -> bool:
    """Statistics are fitted anew for other features. A model from text alone has none."""
    if start.fusion.difference(new.fusion.specs) or start.sources.widths != new.sources.widths:
        return True
    means = start.fusion.mean, new.fusion.mean
    return all(mean.any() for mean in means) and not torch.equal(*means)


def _input_layers(model: Model) -> set[str]:
    """The tensors whose shape follows the features' width, with their biases."""
    wider = _untrained(model, feature_width=2 * model.sizes.feature_width).state_dict()
    names = {name for name, value in model.state_dict().items() if value.shape != wider[name].shape}
    return names | {name.removesuffix("weight") + "bias" for name in names}


def _derived_buffers(model: Model) -> set[str]:
    """Those that were filled from the new training set: they are not random, and have changed."""
    one, other = (dict(_untrained(model).named_buffers()) for _ in range(2))
    return {
        name
        for name, buffer in model.named_buffers()
        if name not in one
        or (torch.equal(one[name], other[name]) and not torch.equal(one[name], buffer))
    }


def _untrained(model: Model, **sizes: Any) -> Model:
    return build_model(model.recipe, replace(model.sizes, **sizes))
