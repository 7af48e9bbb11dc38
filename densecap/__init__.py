"""Dense video captioning: find the events in a video and write a sentence for each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from densecap.errors import InputError
from densecap.events import Event

if TYPE_CHECKING:
    from densecap.extract.loading import load_extractor
    from densecap.inference import DenseCaptioner
    from densecap.metrics.scoring import Evaluator, evaluate
    from densecap.training.run import train

__version__ = "0.1.0"
__all__ = [
    "DenseCaptioner",
    "Evaluator",
    "Event",
    "InputError",
    "evaluate",
    "load_extractor",
    "train",
]

# Imported on first use, so that scoring never waits for torch, nor `densecap --help` for either.
_MODULES = {
    "DenseCaptioner": "densecap.inference",
    "Evaluator": "densecap.metrics.scoring",
    "evaluate": "densecap.metrics.scoring",
    "load_extractor": "densecap.extract.loading",
    "train": "densecap.training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'densecap' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
