"""The field's metrics and protocols, equal to the official scripts. Needs no Java and no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from densecap.metrics.display import LABELS, format_scores
from densecap.metrics.measures import Measure, Scores
from densecap.metrics.protocols import PROTOCOLS, choose_protocol
from densecap.metrics.temporal import tiou_matrix

if TYPE_CHECKING:
    from densecap.metrics.scoring import Evaluator, evaluate

__all__ = [
    "LABELS",
    "PROTOCOLS",
    "Evaluator",
    "Measure",
    "Scores",
    "choose_protocol",
    "evaluate",
    "format_scores",
    "tiou_matrix",
]


def __getattr__(name: str) -> Any:
    """Import the scorer, and numba with it, on first use."""
    if name not in ("Evaluator", "evaluate"):
        raise AttributeError(f"module 'densecap.metrics' has no attribute {name!r}")
    return getattr(import_module("densecap.metrics.scoring"), name)
