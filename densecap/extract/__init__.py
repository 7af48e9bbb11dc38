"""Video files to features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from densecap.extract.extractor import Extractor
    from densecap.extract.loading import extractor_for, load_extractor

__all__ = ["Extractor", "extractor_for", "load_extractor"]

# Imported on first use: they need torch.
_MODULES = {"Extractor": "extractor", "extractor_for": "loading", "load_extractor": "loading"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
