"""Dense video captioning: find the events in a video and write a sentence for each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from densecap.errors import InputError
    from densecap.events import Event
    from densecap.inference import DenseCaptioner
    from densecap.metrics import evaluate
    from densecap.training.run import train

__version__ = "0.1.0"
__all__ = ["DenseCaptioner", "Event", "InputError", "evaluate", "train"]

# Imported on first use, so that scoring and `densecap --help` never wait for torch.
_MODULES = {
    "DenseCaptioner": "densecap.inference",
    "Event": "densecap.events",
    "InputError": "densecap.errors",
    "evaluate": "densecap.metrics",
    "train": "densecap.training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'densecap' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
