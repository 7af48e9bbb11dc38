"""Captioners that reuse training captions: by nearest features, or in a learned joint space."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from densecap.data.batch import Batch, Captions, Spans
from densecap.data.tokenizer import Tokenizer
from densecap.data.training_set import TrainingSet
from densecap.models.contrastive import contrastive_loss
from densecap.models.decoding.consensus import PseudoReferences
from densecap.models.parts import Captioner, Decoding, Described, Encoded, Sizes
from densecap.models.spans import pool
from densecap.registry import Count, Weight, register


class Retriever(Captioner):
    """Of the `neighbours` best training captions, it gives the one most like the others.

    Nearer captions have more say. The `decoding` setting does not apply.
    """

    captions: Tensor
    holds_captions = True

    def __init__(self, sizes: Sizes, neighbours: int) -> None:
        super().__init__(sizes)
        self.neighbours = min(max(neighbours, 1), sizes.captions)
        padding = torch.full((sizes.captions, sizes.max_tokens), sizes.tokenizer.pad)
        self.register_buffer("captions", padding.int())

    @abstractmethod
    def likeness(self, video: Encoded, spans: Spans) -> Tensor:
        """(E, training captions) cosines."""

    def prepare(self, batches: TrainingSet, tokenizer: Tokenizer) -> None:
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
        tokenizer = self.sizes.tokenizer
        holes = (self.captions == token for token in tokenizer.banned if token != tokenizer.pad)
        likeness = self.likeness(video, spans) - 4 * sum(hole.any(1) for hole in holes)
        cosines, nearest = likeness.topk(self.neighbours)
        near = PseudoReferences(self.captions[nearest].long(), (cosines * 10).softmax(-1))
        best = near.support(near.sentences, self).argmax(1)
        return near.sentences[torch.arange(len(best), device=best.device), best]


@register("captioner", "neighbours")
class NearestNeighbours(Retriever):
    """Compares the events' mean features. It learns nothing."""

    keys: Tensor

    def __init__(self, sizes: Sizes, *, neighbours: Count = 32) -> None:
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

    def __init__(self, sizes: Sizes, *, neighbours: Count = 32, temperature: Weight = 0.1) -> None:
        super().__init__(sizes, neighbours)
        self.temperature = temperature
        self.event = nn.Linear(sizes.width, sizes.width)
        self.words = nn.EmbeddingBag(sizes.vocabulary, sizes.width, padding_idx=sizes.tokenizer.pad)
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
        return contrastive_loss(*keys, captions.mask()[:, 0], self.temperature)

    def extra_scores(self, batches: Iterable[Described]) -> dict[str, Any]:
        """Each true event is ranked against all the captions, and each caption likewise."""
        tokenizer, embedded, tokens = self.sizes.tokenizer, [], []
        for video, spans, sentences in batches:
            embedded.append(self.embed_events(video, spans))
            tokens += [torch.tensor(tokenizer.encode(sentence)) for sentence in sentences]
        events = torch.cat(embedded)
        table = pad_sequence(tokens, batch_first=True, padding_value=tokenizer.pad)
        captions = self.embed_captions(table.to(events.device))
        both = {"event_to_text": ranks(events, captions), "text_to_event": ranks(captions, events)}
        return {"retrieval": both}


def ranks(queries: Tensor, answers: Tensor) -> dict[str, float]:
    """Row n of `answers` is the right one for row n of `queries`. Ties count against it."""
    places = []
    for numbers in torch.arange(len(queries), device=queries.device).split(1024):
        likeness = queries[numbers] @ answers.T
        places.append((likeness >= likeness.gather(1, numbers[:, None])).sum(1))
    rank = torch.cat(places).float()
    recalls = {f"recall_at_{k}": 100 * (rank <= k).float().mean().item() for k in (1, 5, 10)}
    return recalls | {"median_rank": rank.median().item()}
