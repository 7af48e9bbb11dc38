"""The networks: plain torch modules that know nothing of files, Hydra or Lightning."""

from densecap.data.batch import Spans
from densecap.data.tokenizer import Tokenizer
from densecap.models import captioners, decoding, encoder, proposals, two_stage, vlm
from densecap.models.model import Model, Predicted, Task
from densecap.models.objectives import Objective
from densecap.models.parts import (
    Captioner,
    Component,
    Encoded,
    Proposals,
    Proposed,
    SequenceCaptioner,
    Sizes,
)
from densecap.registry import Range, register

__all__ = [
    "Captioner",
    "Component",
    "Encoded",
    "Model",
    "Objective",
    "Predicted",
    "Proposals",
    "Proposed",
    "Range",
    "SequenceCaptioner",
    "Sizes",
    "Spans",
    "Task",
    "Tokenizer",
    "captioners",
    "decoding",
    "encoder",
    "proposals",
    "register",
    "two_stage",
    "vlm",
]
