"""An LSTM over the event's mean, with or without temporal attention."""

import torch
from torch import Tensor, nn

from densecap.data.batch import Captions, Spans
from densecap.models.parts import Encoded, SequenceCaptioner, Sizes
from densecap.models.spans import pool, row_weights
from densecap.registry import register

Memory = tuple[Tensor, Tensor]  # the LSTM's hidden and cell states


@register("captioner", "lstm")
class LstmCaptioner(SequenceCaptioner):
    """With `attention`, each word also looks over the rows inside its event."""

    capturable = True

    def __init__(self, sizes: Sizes, *, attention: bool = True) -> None:
        super().__init__(sizes)
        width = sizes.width
        self.embed = nn.Embedding(sizes.vocabulary, width)
        self.event = nn.Linear(width, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.ask = nn.Linear(width, width) if attention else None
        self.dropout = nn.Dropout(sizes.dropout)
        self.words = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, sizes.vocabulary))

    def logits(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        tokens = captions.by_event.spread(captions.inputs)
        hidden, _ = self.read(tokens, self.event(pool(video.rows, spans)), video.rows, spans, None)
        return self.words(self.dropout(captions.by_event.pack(hidden)))

    def start(self, video: Encoded, spans: Spans) -> LstmState:
        return LstmState(self, video.rows, spans)

    def read(
        self, tokens: Tensor, events: Tensor, rows: Tensor, spans: Spans, memory: Memory | None
    ) -> tuple[Tensor, Memory]:
        """(E, n) tokens to (E, n, width) states."""
        with torch.autocast(tokens.device.type, enabled=False):  # not all CPUs have a bf16 LSTM
            hidden, after = self.lstm(self.dropout(self.embed(tokens) + events[:, None]), memory)
        if self.ask is not None:
            own = rows.index_select(0, spans.video)
            inside = row_weights(spans.bounds, rows.shape[1])[:, None] > 0
            hidden = hidden + nn.functional.scaled_dot_product_attention(
                self.ask(hidden), own, own, inside
            )
        return hidden, after


class LstmState:
    def __init__(self, captioner: LstmCaptioner, rows: Tensor, spans: Spans) -> None:
        self.captioner, self.rows, self.spans = captioner, rows, spans
        self.events = captioner.event(pool(rows, spans))
        zeros = torch.zeros_like(self.events[None])
        self.memory = zeros, zeros

    def step(self, tokens: Tensor) -> Tensor:
        hidden, self.memory = self.captioner.read(
            tokens[:, None], self.events, self.rows, self.spans, self.memory
        )
        return self.captioner.words(hidden[:, 0])

    def select(self, index: Tensor) -> None:
        self.spans, self.events = self.spans.select(index), self.events[index]
        self.memory = self.memory[0][:, index], self.memory[1][:, index]
