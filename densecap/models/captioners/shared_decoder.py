"""Running a transformers decoder on many sequences an event, with no work done twice."""

from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor

from densecap.hub import in_fastest_precision
from densecap.models.adapters import skipping_padding
from densecap.models.spans import group_by

_WRITING: ContextVar[SharedDecoder | None] = ContextVar("writing", default=None)


@cache
def shared_attention() -> str:
    """The name of the attention that a model needs in order to share an event's keys and values."""
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import eager_mask

    AttentionInterface.register(name := "densecap_shared", _attention)
    AttentionMaskInterface.register(name, eager_mask)
    return name


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    position_bias: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    state = _WRITING.get()
    layout = state.by_event if state and state.holds(key) else None
    if layout:  # an event's sequences stand as the queries of one
        query = layout.spread(query[:, :, 0]).transpose(1, 2)
    if (groups := query.shape[1] // key.shape[1]) > 1:
        key, value = key.repeat_interleave(groups, 1), value.repeat_interleave(groups, 1)
    scores = (query * (scaling or query.shape[-1] ** -0.5)) @ key.mT
    for bias in (position_bias, attention_mask):
        scores = scores if bias is None else scores + bias.to(scores.dtype)
    mixed = (scores.softmax(-1) @ value).transpose(1, 2)
    return layout.pack(mixed)[:, None] if layout else mixed.contiguous(), None


class SharedDecoder:
    """Sequences with the same beginning are one row of the model's batch, and the rows of an event
    read one copy of its `memory`: the (E, L, hidden) output of the encoder, with its `mask`.
    """

    def __init__(self, model: Any, memory: Tensor, mask: Tensor) -> None:
        self.model, self.memory, self.mask = model, memory, mask
        self.shares = model.config._attn_implementation == shared_attention()
        self.owners = torch.arange(len(memory), device=memory.device)  # each row's event
        self.rows = self.owners  # each sequence's row
        self.cache: Any = None
        self.by_event = group_by(self.owners, len(memory))

    def select(self, index: Tensor) -> None:
        self.rows = self.rows[index]

    def step(self, tokens: Tensor) -> Tensor:
        words = self.model.get_output_embeddings().out_features
        distinct, self.rows = (self.rows * words + tokens).unique(return_inverse=True)
        parents, tokens = distinct // words, distinct % words
        self.owners, memory, mask = self.owners[parents], self.memory, self.mask
        if self.shares:
            self.by_event = group_by(self.owners, len(memory))
            mask = torch.where(mask, 0.0, -1e30)[:, None, None]
        else:
            memory, mask = memory[self.owners], mask[self.owners]
        if self.cache is not None:
            (self.cache.self_attention_cache if self.shares else self.cache).reorder_cache(parents)
        with (
            in_fastest_precision(self.model, tokens.device),
            _WRITING.set(self),
            skipping_padding(*[self.mask] * (self.shares and self.cache is None)),
        ):
            self.cache = self._new_cache() if self.cache is None else self.cache
            logits = self.model(
                encoder_outputs=(memory,),
                attention_mask=mask,
                decoder_input_ids=tokens[:, None],
                cache=self.cache,
                use_cache=True,
            ).logits
        return logits[:, 0].index_select(0, self.rows).float()

    def holds(self, key: Tensor) -> bool:
        return any(key is layer.keys for layer in self.cache.cross_attention_cache.layers)

    def _new_cache(self) -> Any:
        from transformers import DynamicCache, EncoderDecoderCache

        return EncoderDecoderCache(DynamicCache(), DynamicCache())
