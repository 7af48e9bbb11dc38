"""What each component of a model takes and gives. Shapes are as in `densecap.data.batch`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from densecap.data.batch import Captions, GroundTruth, Spans, Stream
from densecap.data.tokenizer import Tokenizer, Words
from densecap.data.training_set import TrainingSet

Loss = Tensor | Mapping[str, Tensor]  # one, or several that are logged by name and added up


@dataclass(frozen=True)
class Sizes:
    """What all components are built from: three settings, and what the training data showed."""

    rows: int
    width: int
    dropout: float
    feature_width: int
    max_tokens: int  # in the longest caption, its end token included
    max_events: int  # in the fullest video
    mean_events: float
    captions: int
    tokenizer: Tokenizer
    streams: dict[str, int] = field(default_factory=dict)  # each source's `width`

    @property
    def vocabulary(self) -> int:
        return self.tokenizer.size


class Encoded(NamedTuple):
    """A batch of videos after the encoder."""

    features: Tensor  # (B, R, feature width), as the encoder got them
    rows: Tensor  # (B, R, width)
    duration: Tensor  # (B,) seconds
    streams: dict[str, Stream]
    clips: Tensor  # (B,) places in the `TrainingSet`; -1 in prediction

    def select(self, videos: Tensor) -> Encoded:
        streams = {name: stream.select(videos) for name, stream in self.streams.items()}
        rows, duration = self.rows[videos], self.duration[videos]
        return Encoded(self.features[videos], rows, duration, streams, self.clips[videos])


class Described(NamedTuple):
    """A batch of validation videos with their true events."""

    video: Encoded
    spans: Spans
    sentences: list[str]


class Proposed(NamedTuple):
    """Each video's predicted events."""

    bounds: Tensor  # (B, K, 2)
    scores: Tensor  # (B, K) from 0 to 1
    mask: Tensor  # (B, K)


class Component(nn.Module):
    """What a model, or any module in one, may say about itself. All of it is optional."""

    # That its loss runs the same kernels for every batch of a shape, and never waits for the
    # device, so a CUDA graph can replay it. A subclass must say so again.
    capturable = False
    holds_captions = False  # that the training captions can be read from its weights
    # How often it is to train on each caption, if not in every epoch. Batches then hold the
    # captions of only some of their events.
    caption_passes: float | None = None

    @classmethod
    def completed(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options to build with and to store, once any that must be looked up are filled in."""
        return dict(options)

    @classmethod
    def make_tokenizer(
        cls, options: Mapping[str, Any], sentences: Sequence[str], size: int
    ) -> Tokenizer:
        """The tokenizer of a model or a captioner, for these captions and `data.vocabulary`."""
        return Words.build(sentences, size)

    def prepare(self, batches: TrainingSet, tokenizer: Tokenizer) -> None:
        """See the training set before training starts, or resumes."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Weights to be optimised apart: `params`, with `lr_scale` or any of AdamW's settings."""
        return []

    def pretrained(self) -> list[str]:
        """The names of the published weights that it starts from."""
        return []


class Proposals(Component, ABC):
    """Finds the events of a video."""

    finds_events = True  # False for one that takes every video as one event

    @abstractmethod
    def loss(self, video: Encoded, truth: GroundTruth) -> Loss: ...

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
        """Return (E, tokens) ids, padded with the tokenizer's `pad`."""


class Captioner(Component, ABC):
    """Writes a sentence for each span.

    `idf` is set from the training captions: each word's inverse document frequency, and 0 for
    punctuation and special tokens.
    """

    idf: Tensor
    memory_cost = 1  # of a sequence being decoded, beside the default captioner's

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.register_buffer("idf", torch.ones(sizes.vocabulary))

    def extra_scores(self, batches: Iterable[Described]) -> dict[str, Any]:
        """Scores of its own for the run's metrics.json."""
        return {}

    @abstractmethod
    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Loss: ...

    @abstractmethod
    def generate(self, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
        """Return (E, tokens) ids, padded with the tokenizer's `pad`."""


class SequenceCaptioner(Captioner):
    """A captioner that writes a word at a time, and so works with every decoding."""

    @abstractmethod
    def logits(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        """(N, words) logits for `captions.targets`."""

    @abstractmethod
    def start(self, video: Encoded, spans: Spans) -> DecoderState:
        """Begin one sequence a span."""

    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        logits, pad = self.logits(video, spans, captions).float(), self.sizes.tokenizer.pad
        return nn.functional.cross_entropy(logits, captions.targets, ignore_index=pad)

    def generate(self, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
        return decoding(self, video, spans)
