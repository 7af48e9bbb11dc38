"""What is being talked about, at each moment of a video."""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from densecap import hub
from densecap.events import Event

# Beside the picture's 1. One line is unlike the next in any talk, so only a lasting change counts.
_WEIGHT = 0.4
_LINES_AT_ONCE, _MOST_TOKENS = 32, 64


class Topics:
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer

        tokenizer = hub.published(AutoTokenizer, self.name, "model.embedder")
        return tokenizer, hub.published(AutoModel, self.name, "model.embedder")

    @torch.inference_mode()
    def along(self, lines: Sequence[Event], duration: float, rows: int) -> Tensor:
        """(rows, width): the meaning of the latest line to have begun, or else of the first."""
        tokenizer, embedder = self._loaded
        lines, meanings = sorted(lines, key=lambda line: line.start), []
        for group in batched(lines, _LINES_AT_ONCE, strict=False):
            texts = [line.sentence for line in group]
            read = tokenizer(
                texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
            )
            meanings.append((embedder(**read)[0] * read["attention_mask"][..., None]).sum(1))
        starts = torch.tensor([float(line.start) for line in lines])
        begun = torch.searchsorted(starts, (torch.arange(rows) + 0.5) * duration / rows)
        return _WEIGHT * F.normalize(torch.cat(meanings).float())[(begun - 1).clamp(min=0)]
