"""The field's metrics and protocols, equal to the official scripts. Needs no Java and no torch."""

from densecap.metrics.display import LABELS, format_scores
from densecap.metrics.measures import Measure, Scores
from densecap.metrics.protocols import PROTOCOLS, choose_protocol
from densecap.metrics.scoring import Evaluator, evaluate
from densecap.metrics.temporal import tiou_matrix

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
