"""What each part of a model takes and gives. Shapes are named as in `densecap.data.batch`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from densecap.data.batch import Batch, Captions, Spans, Truth
from densecap.data.tokenizer import PAD, Tokenizer


@dataclass(frozen=True)
class Sizes:
    """What all parts are built from: three settings, and what the training data showed."""

    rows: int
    width: int
    dropout: float
    feature_width: int
    vocabulary: int
    max_tokens: int  # in the longest caption, END included
    max_events: int  # in the fullest video
    mean_events: float
    captions: int


class Encoded(NamedTuple):
    """A batch of videos after the encoder."""

    features: Tensor  # (B, R, feature width), as the encoder got them
    rows: Tensor  # (B, R, width)
    duration: Tensor  # (B,) seconds


class Proposed(NamedTuple):
    """Each video's predicted events."""

    bounds: Tensor  # (B, K, 2)
    scores: Tensor  # (B, K) from 0 to 1
    mask: Tensor  # (B, K)


class Proposals(nn.Module, ABC):
    """Finds the events of a video."""

    finds_events = True  # False for a part that takes every video as one event

    @abstractmethod
    def loss(self, video: Encoded, truth: Truth) -> Tensor: ...

    @abstractmethod
    def propose(self, video: Encoded) -> Proposed: ...


class DecoderState(Protocol):
    """A captioner part-way through writing some sequences. This is where its cache lives."""

    def step(self, tokens: Tensor) -> Tensor:
        """Take each sequence's latest token, (S,), and return logits for the next, (S, words)."""

    def select(self, index: Tensor) -> None:
        """Go on with these sequences. `index` may repeat them, but keeps events in order."""


class Decoding(Protocol):
    """A way of choosing a sentence from a captioner's probabilities."""

    @property
    def sequences(self) -> int:
        """How many sequences it follows for each event."""

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        """Return (E, tokens) word ids, padded with PAD."""


class Captioner(nn.Module, ABC):
    """Writes a sentence for each span.

    `rarity` is set from the training captions: each word's inverse document frequency, and 0 for
    punctuation and special tokens.
    """

    rarity: Tensor
    memory_cost = 1  # of a sequence being decoded, beside the default captioner's

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.register_buffer("rarity", torch.ones(sizes.vocabulary))

    @classmethod
    def completed(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options to build with and to store, once any that must be looked up are filled in."""
        return dict(options)

    def slow_weights(self) -> tuple[list[nn.Parameter], float]:
        """Pretrained weights, and the share of the learning rate that they get."""
        return [], 1.0

    def prepare(self, batches: Iterable[Batch], tokenizer: Tokenizer) -> None:
        """See every training event once, unaugmented, before training starts."""

    @abstractmethod
    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor: ...

    @abstractmethod
    def generate(self, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
        """Return (E, tokens) word ids, padded with PAD."""


class SequenceCaptioner(Captioner):
    """A captioner that writes a word at a time, and so works with every decoding."""

    @abstractmethod
    def logits(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        """(N, words) logits for `captions.targets`."""

    @abstractmethod
    def start(self, video: Encoded, spans: Spans) -> DecoderState:
        """Begin one sequence a span."""

    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        logits = self.logits(video, spans, captions)
        return nn.functional.cross_entropy(logits.float(), captions.targets, ignore_index=PAD)

    def generate(self, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
        return decoding(self, video, spans)
