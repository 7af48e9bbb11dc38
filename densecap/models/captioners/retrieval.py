"""Captioners that reuse training captions: by nearest features, or in a learned joint space."""

from abc import abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.data.batch import Batch, Captions, Spans
from densecap.data.tokenizer import PAD, UNKNOWN, Tokenizer
from densecap.models.contrastive import contrastive_loss
from densecap.models.decoding.consensus import Jury
from densecap.models.parts import Captioner, Decoding, Encoded, Sizes
from densecap.models.spans import pool
from densecap.registry import register


class Retriever(Captioner):
    """Of the `neighbours` best training captions, it gives the one most like the others.

    Nearer captions have more say. The `decoding` setting does not apply.
    """

    captions: Tensor

    def __init__(self, sizes: Sizes, neighbours: int) -> None:
        super().__init__(sizes)
        self.neighbours = min(max(neighbours, 1), sizes.captions)
        self.register_buffer("captions", torch.full((sizes.captions, sizes.max_tokens), PAD).int())

    @abstractmethod
    def likeness(self, video: Encoded, spans: Spans) -> Tensor:
        """(E, training captions) cosines."""

    def prepare(self, batches: Iterable[Batch], tokenizer: Tokenizer) -> None:
        stored = 0
        for batch in batches:
            tokens = batch.captions.table()[: batch.events]
            self.captions[stored : stored + batch.events, : tokens.shape[1]] = tokens
            self.remember(slice(stored, stored + batch.events), batch)
            stored += batch.events

    def remember(self, places: slice, batch: Batch) -> None:
        """Keep whatever else `likeness` needs about these training events."""

    def generate(self, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
        # A caption with a word outside the vocabulary would come out with a hole in it.
        likeness = self.likeness(video, spans) - 4 * (self.captions == UNKNOWN).any(1)
        cosines, nearest = likeness.topk(self.neighbours)
        jury = Jury(self.captions[nearest].long(), (cosines * 10).softmax(-1))
        best = jury.support(jury.sentences, self.rarity).argmax(1)
        return jury.sentences[torch.arange(len(best), device=best.device), best]


@register("captioner", "neighbours")
class NearestNeighbours(Retriever):
    """Compares the events' mean features. It learns nothing."""

    keys: Tensor

    def __init__(self, sizes: Sizes, *, neighbours: int = 32) -> None:
        super().__init__(sizes, neighbours)
        self.register_buffer("keys", torch.zeros(sizes.captions, sizes.feature_width).half())

    def remember(self, places: slice, batch: Batch) -> None:
        self.keys[places] = F.normalize(pool(batch.features, batch.spans)[: batch.events])

    def likeness(self, video: Encoded, spans: Spans) -> Tensor:
        return F.normalize(pool(video.features, spans)) @ self.keys.float().T

    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        return 0 * video.rows.sum()  # on the graph, so that a step without proposals still runs


@register("captioner", "retrieval")
class JointSpace(Retriever):
    """Embeds events and bags of words in one space, with a contrastive loss."""

    def __init__(self, sizes: Sizes, *, neighbours: int = 32, temperature: float = 0.1) -> None:
        super().__init__(sizes, neighbours)
        self.temperature = temperature
        self.event = nn.Linear(sizes.width, sizes.width)
        self.words = nn.EmbeddingBag(sizes.vocabulary, sizes.width, padding_idx=PAD)
        nn.init.normal_(self.words.weight, std=0.05)

    def embed_events(self, video: Encoded, spans: Spans) -> Tensor:
        return F.normalize(self.event(pool(video.rows, spans)))

    def embed_captions(self, tokens: Tensor) -> Tensor:
        return F.normalize(self.words(tokens))

    def likeness(self, video: Encoded, spans: Spans) -> Tensor:
        return self.embed_events(video, spans) @ self.embed_captions(self.captions).T

    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        tokens = captions.table()
        keys = self.embed_events(video, spans), self.embed_captions(tokens)
        return contrastive_loss(*keys, tokens[:, 0] != PAD, self.temperature)
