"""A checkpoint as a folder for the Hugging Face Hub: its tensors, and the rest as JSON."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from densecap.files import replacing, write_text

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_TENSOR, _ITEMS = "$tensor", "$items"  # what stands for a tensor, and for a mapping that JSON lacks


def write_folder(stored: dict[str, Any], folder: Path) -> None:
    tensors: dict[str, Tensor] = {}
    names: dict[tuple[Any, ...], str] = {}  # tied weights are stored once

    def plain(value: Any, place: str) -> Any:
        if isinstance(value, Tensor):
            identity = value.data_ptr(), value.dtype, value.shape, value.stride()
            if (name := names.setdefault(identity, place)) == place:
                tensors[name] = value.contiguous().clone()
            return {_TENSOR: name}
        if isinstance(value, list | tuple):
            return [plain(each, f"{place}/{number}") for number, each in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if all(isinstance(key, str) and key not in (_TENSOR, _ITEMS) for key in value):
            return {key: plain(each, f"{place}/{key}") for key, each in value.items()}
        return {_ITEMS: plain(list(value.items()), place)}

    text = json.dumps({key: plain(value, key) for key, value in stored.items()}, indent=1)
    with replacing(folder / WEIGHTS) as staged:
        save_file(tensors, staged, {"format": "pt"})
    write_text(folder / CONFIG, text + "\n")


def read_folder(folder: Path) -> dict[str, Any]:
    tensors = load_file(folder / WEIGHTS)

    def restored(value: dict[str, Any]) -> Any:
        if _ITEMS in value:
            return {tuple(k) if isinstance(k, list) else k: each for k, each in value[_ITEMS]}
        return tensors[value[_TENSOR]] if _TENSOR in value else value

    stored: dict[str, Any] = json.loads((folder / CONFIG).read_bytes(), object_hook=restored)
    return stored
