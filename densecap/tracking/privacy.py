"""What of a run may leave the machine."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from densecap.config.compose import as_list
from densecap.config.schema import Config
from densecap.data import demo
from densecap.datasets.catalogue import DATASETS

# Settings whose text is a choice among ours, or a label that the user gave for W&B to show.
_LABELS = {"name", "group", "project", "entity", "logger", "protocol", "select_on"}
_LABELS |= {"accelerator", "precision", "strategy"}
# The client's own records: the command line, paths, host, git remote and diff, code and packages.
NO_METADATA = {
    "x_disable_meta": True,
    "x_save_requirements": False,
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "host": "hidden",
    "program": "densecap",
}


def shares_content(config: Config) -> bool:
    """Whether W&B gets captions, ids, paths and files, and not numbers alone."""
    return _is_public(config) if config.wandb.content is None else config.wandb.content


def without_text(settings: Any, key: str = "") -> Any:
    """Settings with their numbers and labels. Any other text may be a path, an id or a prompt."""
    if isinstance(settings, Mapping):
        return {name: without_text(value, name) for name, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [without_text(value) for value in settings if not isinstance(value, str)]
    return None if isinstance(settings, str) and key not in _LABELS else settings


def _is_public(config: Config) -> bool:
    """Whether it reads only a dataset of ours, as published. A model or plug-in may hold more."""
    data = config.data
    if not data.train or data.events or config.init_from or config.plugins or config.sources:
        return False
    if data.dataset == "demo":
        published, features = [_digest(text.encode()) for text in demo.generated()[0]], "features"
    elif dataset := DATASETS.get(data.dataset or ""):
        published = [file.checksum or "" for file in (dataset.train, *dataset.validation)]
        features = config.features["name"]
    else:
        return False
    annotations = [Path(path) for path in (data.train, *as_list(data.val))]
    return all(_digest(path.read_bytes()) in published for path in annotations) and all(
        path.parent == annotations[0].parent and path.name.startswith(features)
        for path in map(Path, as_list(data.features))
    )


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
