"""Pretrained models in transformers' format, by name or folder. None of their own code is run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from densecap.errors import InputError, require
from densecap.hardware import has_bf16

_MOST_LAYERS = 512


def published(kind: Any, name: str, setting: str, **options: Any) -> Any:
    """`kind.from_pretrained`. A fault is reported as one of the `setting` that gave the name."""
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it has
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{setting}={name} cannot be loaded ({reason}): give a folder, or a name on the "
            "Hugging Face hub"
        ) from error


def revision_of(name: str, asked: str | None = None) -> str:
    """The hub's commit of a model that has been loaded; empty for a folder."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return ""
    cached = try_to_load_from_cache(name, "config.json", revision=asked)
    return Path(cached).parent.name if isinstance(cached, str) else ""


def at_revision(name: str, revision: str) -> str:
    """How a model is named in a run's record. A folder is known by its last part."""
    return f"{name}@{revision}" if revision else Path(name).name


def configuration(architecture: Mapping[str, Any]) -> Any:
    """The architecture may be a stranger's, so it can choose only among the library's own code."""
    import transformers

    settings = {k: v for k, v in architecture.items() if "label" not in k and k[:1] != "_"}
    counts = [value for key, value in settings.items() if "layer" in key and isinstance(value, int)]
    require(max(counts, default=0) <= _MOST_LAYERS, f"it has over {_MOST_LAYERS} layers")
    return transformers.AutoConfig.for_model(**settings)


def unfilled(kind: Any, config: Any, attention: str) -> Any:
    """A model whose weights are yet to be loaded. Drawing them at random would take seconds."""
    from transformers.initialization import no_init_weights

    with no_init_weights():
        return kind.from_config(
            config, trust_remote_code=False, attn_implementation=attention, dtype=torch.float32
        )


@torch.inference_mode(False)
def in_fastest_precision(model: nn.Module, device: torch.device) -> torch.autocast:
    """Put frozen weights in bfloat16 where that is fast, and return the context to run them in.

    Never float16, in which T5 overflows. Weights that came through `rounded` lose nothing.
    """
    reduced = has_bf16(device.type)
    dtype = torch.bfloat16 if reduced else torch.float32
    for weight in model.parameters():
        if not weight.requires_grad and weight.dtype != dtype:
            weight.data = weight.data.to(dtype)
    return torch.autocast(device.type, torch.bfloat16, enabled=reduced)


def rounded(model: nn.Module) -> dict[str, torch.Tensor]:
    """Its weights in bfloat16, so that a model is the same on every device."""
    state = model.state_dict()
    return {k: v.bfloat16() if v.is_floating_point() else v for k, v in state.items()}
