"""A transformer decoder that attends to its event and, more faintly, to the rest of the video."""

from collections.abc import Callable
from functools import partial

import torch
from einops import rearrange
from torch import Tensor, nn

from densecap.data.batch import Captions, Layout, Spans
from densecap.models.contrastive import contrastive_loss
from densecap.models.layers import (
    Dropout,
    alibi_bias,
    attend,
    checked_heads,
    dropped_linear,
    feed_forward,
    keys_and_values,
    normed_linear,
    self_attend,
)
from densecap.models.parts import Encoded, SequenceCaptioner, Sizes
from densecap.models.spans import BUMPS, group_by, pool, rows_outside, timing_code
from densecap.registry import Count, Size, Weight, register

_SPARE_TOKENS = 16  # that the cache has room for, each time that it is copied

Memory = tuple[Tensor, Tensor]  # keys and values, each (B, heads, R, head width)


class DecoderLayer(nn.Module):
    """A pre-norm layer over packed tokens, (N, width)."""

    def __init__(self, width: int, heads: int, expansion: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project = normed_linear(width, 3 * width)
        self.merge = dropped_linear(width, width, dropout)
        self.cross_q = normed_linear(width, width)
        self.cross_kv = nn.Linear(width, 2 * width)  # applied once a video, not once an event
        self.cross_out = dropped_linear(width, width, dropout)
        self.feed_forward = feed_forward(width, expansion, dropout)

    def forward(
        self,
        x: Tensor,
        self_attention: Callable[[Tensor], Tensor],
        memory: Memory,
        layout: Layout,
        bias: Tensor,
    ) -> Tensor:
        x = x + self.merge(self_attention(self.project(x)))
        seen = attend(layout.spread(self.cross_q(x)), *memory, bias)
        x = x + self.cross_out(layout.pack(seen))
        return x + self.feed_forward(x)


@register("captioner", "transformer")
class TransformerCaptioner(SequenceCaptioner):
    """Every token is given the pooled event. Input and output embeddings are tied.

    `contrastive` weighs a second loss, in which each event picks its own caption out of the batch.
    """

    slopes: Tensor
    capturable = True

    def __init__(
        self,
        sizes: Sizes,
        *,
        layers: Count = 2,
        heads: Size = 4,
        expansion: Count = 2,
        contrastive: Weight = 0.15,
    ) -> None:
        super().__init__(sizes)
        width = sizes.width
        self.heads = checked_heads(width, heads)
        self.words = nn.Linear(width, sizes.vocabulary)
        nn.init.normal_(self.words.weight, std=0.5 * width**-0.5)
        self.positions = nn.Parameter(0.1 * torch.randn(sizes.max_tokens, width))
        self.event = nn.Linear(width + BUMPS + 2, width)
        self.dropout = Dropout(sizes.dropout)
        self.layers = nn.ModuleList(
            DecoderLayer(width, heads, expansion, sizes.dropout) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        self.contrastive = contrastive
        if contrastive:
            self.event_key, self.caption_key = nn.Linear(width, width), nn.Linear(width, width)
        # From a head that keeps to the event to one that sees the whole video.
        self.register_buffer("slopes", torch.logspace(2, 0, heads) / sizes.rows, persistent=False)

    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        loss = super().loss(video, spans, captions)
        if not self.contrastive:
            return loss
        tokens = captions.table()
        idf = self.idf[tokens][:, None]
        gist = (idf / (idf.sum(-1, keepdim=True) + 1) @ self.embed(tokens))[:, 0]
        keys = self.event_key(self.describe(video, spans)), self.caption_key(gist)
        return loss + self.contrastive * contrastive_loss(*keys, captions.mask()[:, 0], 0.1)

    def logits(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        by_event, sequences = captions.by_event, captions.by_sequence
        event = sequences.spread(by_event.group)
        same_event = event[:, None, :, None] == event[:, None, None]
        earlier_words = torch.where(same_event.tril(), 0.0, -torch.inf)

        def self_attention(projected: Tensor) -> Tensor:
            return sequences.pack(
                self_attend(sequences.spread(projected), self.heads, earlier_words)
            )

        events = self.describe(video, spans).index_select(0, by_event.group)
        x = self.embed(captions.inputs) + self.positions.index_select(0, by_event.position) + events
        x = self.dropout(x)
        bias = self.bias(spans.bounds[event])
        for layer in self.decoder_layers:
            memory = layer.cross_kv(video.rows).index_select(0, captions.sequence_video)
            x = layer(x, self_attention, keys_and_values(memory, self.heads), sequences, bias)
        return self.words(self.norm(x))

    def start(self, video: Encoded, spans: Spans) -> TransformerState:
        return TransformerState(self, video, spans)

    @property
    def decoder_layers(self) -> list[DecoderLayer]:
        return [layer for layer in self.layers if isinstance(layer, DecoderLayer)]

    def embed(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.words.weight) * self.sizes.width**0.5

    def describe(self, video: Encoded, spans: Spans) -> Tensor:
        """(E, width): what each event shows, where it is and how long it lasts."""
        parts = [pool(video.rows, spans), timing_code(spans, video.duration)]
        return self.event(torch.cat(parts, -1))

    def bias(self, bounds: Tensor) -> Tensor:
        """(B, heads, n, R) attention bias for (B, n, 2) spans: 0 inside, falling off outside."""
        return alibi_bias(rows_outside(bounds, self.sizes.rows), self.slopes)


class TransformerState:
    """Sequences being decoded, with a cache of their keys and values that grows as they do."""

    def __init__(self, captioner: TransformerCaptioner, video: Encoded, spans: Spans) -> None:
        self.captioner, self.spans, self.length = captioner, spans, 0
        self.events = captioner.describe(video, spans)
        self.memories = [
            keys_and_values(layer.cross_kv(video.rows), layer.heads)
            for layer in captioner.decoder_layers
        ]
        self.cache = self._new_cache()
        self._arrange()

    def step(self, tokens: Tensor) -> Tensor:
        captioner = self.captioner
        x = captioner.embed(tokens) + captioner.positions[self.length] + self.events
        if self.length == len(self.cache):
            written, self.cache = self.cache, self._new_cache()
            self.cache[: self.length] = written
        self.length += 1
        caches = self.cache.unbind(1)
        for layer, memory, cache in zip(captioner.layers, self.memories, caches, strict=True):
            x = layer(x, partial(self._self_attention, cache), memory, self.by_video, self.bias)
        return captioner.words(captioner.norm(x))

    def select(self, index: Tensor) -> None:
        self.spans, self.events = self.spans.select(index), self.events[index]
        written, self.cache = self.cache[: self.length], self._new_cache()
        torch.index_select(written, 3, index, out=self.cache[: self.length])
        self._arrange()

    def _new_cache(self) -> Tensor:
        """(tokens, layers, 2, S, width). Tokens come first, so unused ones are never touched."""
        tokens = min(self.length + _SPARE_TOKENS, self.captioner.sizes.max_tokens)
        return self.events.new_empty(tokens, len(self.memories), 2, *self.events.shape)

    def _arrange(self) -> None:
        """Line the sequences up by video, and forget the videos that have none left."""
        present, video = self.spans.video.unique_consecutive(return_inverse=True)
        if len(present) < len(self.memories[0][0]):
            self.memories = [(key[present], value[present]) for key, value in self.memories]
        self.spans = Spans(video, self.spans.bounds)
        self.by_video = group_by(video, len(present))
        self.bias = self.captioner.bias(self.by_video.spread(self.spans.bounds))

    def _self_attention(self, cache: Tensor, projected: Tensor) -> Tensor:
        query, cache[self.length - 1, 0], cache[self.length - 1, 1] = projected.chunk(3, -1)
        written = cache[: self.length]
        key, value = rearrange(written, "t k s (h d) -> k s h t d", h=self.captioner.heads)
        return attend(query[:, None], key, value)[:, 0]
