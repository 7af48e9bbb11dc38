"""The networks: plain torch modules that know nothing of files, Hydra or Lightning."""

from densecap.models import captioners, decoding, encoder, proposals
from densecap.models.dense import DenseModel
from densecap.models.parts import Captioner, Encoded, Proposals, Proposed, SequenceCaptioner, Sizes
from densecap.registry import register

__all__ = [
    "Captioner",
    "DenseModel",
    "Encoded",
    "Proposals",
    "Proposed",
    "SequenceCaptioner",
    "Sizes",
    "captioners",
    "decoding",
    "encoder",
    "proposals",
    "register",
]
