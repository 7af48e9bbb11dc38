"""The oldest kind of captioner: classify a subject, a verb and an object, and fill a template."""

from collections import Counter

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap.data.batch import Captions, Spans
from densecap.data.tokenizer import Tokenizer
from densecap.data.training_set import TrainingSet
from densecap.models.captioners.triples import triples
from densecap.models.parts import Captioner, Decoding, Encoded, Sizes
from densecap.models.spans import pool
from densecap.registry import Size, register

ROLES, PHRASE_TOKENS = 3, 4
_IGNORED = -100


@register("captioner", "svo")
class SubjectVerbObject(Captioner):
    """One classifier a role, over its `choices` commonest phrases. English only.

    Each role is told the ones before it, so that the three fit together.
    """

    phrases: Tensor
    keys: Tensor
    labels: Tensor

    def __init__(self, sizes: Sizes, *, choices: Size = 200) -> None:
        super().__init__(sizes)
        self.dropout = nn.Dropout(sizes.dropout)
        self.heads = nn.ModuleList(nn.Linear(sizes.width, choices) for _ in range(ROLES))
        self.told = nn.Parameter(0.1 * torch.randn(ROLES, choices, sizes.width))
        self.pad = sizes.tokenizer.pad
        self.register_buffer("phrases", torch.full((ROLES, choices, PHRASE_TOKENS), self.pad))
        # Training finds a caption's labels by its hash.
        self.register_buffer("keys", torch.zeros(sizes.captions).long(), persistent=False)
        self.register_buffer("labels", torch.zeros(sizes.captions, ROLES).long(), persistent=False)

    def prepare(self, batches: TrainingSet, tokenizer: Tokenizer) -> None:
        tables = [batch.captions.table()[: batch.events] for batch in batches]
        spellings = [text.lower() for text in tokenizer.spellings()]
        words = [text.strip() or "<unknown>" for text in spellings]
        known = {text: token for token, text in enumerate(spellings)}
        rows = (row for table in tables for row in table.tolist())
        special = tokenizer.pad, tokenizer.end
        captions = [tuple(words[token] for token in row if token not in special) for row in rows]
        labels = []
        for role, found in enumerate(zip(*triples(captions), strict=True)):
            spelt = [tuple(known.get(f" {word}", self.pad) for word in each) for each in found]
            usable = [ids for ids in spelt if self.pad not in ids and len(ids) <= PHRASE_TOKENS]
            # Where most captions have this role, one that lacks it was misread.
            if 2 * spelt.count(()) < len(spelt):
                usable = [ids for ids in usable if ids]
            common = [ids for ids, _ in Counter(usable).most_common(self.phrases.shape[1])]
            for number, ids in enumerate(common):
                self.phrases[role, number, : len(ids)] = torch.tensor(ids)
            numbers = {ids: number for number, ids in enumerate(common)}
            labels.append([numbers.get(ids, _IGNORED) for ids in spelt])
        self.keys, order = torch.cat([_hash(table - self.pad) for table in tables]).sort()
        self.labels = torch.tensor(labels).T[order]

    def loss(self, video: Encoded, spans: Spans, captions: Captions) -> Tensor:
        tokens = captions.table()
        places = torch.searchsorted(self.keys, _hash(tokens - self.pad)).clamp(
            max=len(self.keys) - 1
        )
        labels = self.labels[places].masked_fill(tokens[:, :1] == self.pad, _IGNORED)
        x, logits = self.dropout(pool(video.rows, spans)), []
        for head, told, label in zip(self.heads, self.told, labels.T, strict=True):
            logits.append(head(x).float())
            x = x + told[label.clamp(min=0)] * (label != _IGNORED)[:, None]
        return F.cross_entropy(torch.stack(logits, -1), labels, ignore_index=_IGNORED)

    def generate(self, video: Encoded, spans: Spans, decoding: Decoding) -> Tensor:
        x, parts = pool(video.rows, spans), []
        for head, told, phrases in zip(self.heads, self.told, self.phrases, strict=True):
            # Only the verb is never left out.
            banned = (phrases[:, 0] == self.pad) & (head is self.heads[1])
            label = head(x).masked_fill(banned, -torch.inf).argmax(-1)
            parts.append(phrases[label])
            x = x + told[label]
        return torch.cat(parts, -1)


def _hash(tokens: Tensor) -> Tensor:
    """One number for each row of ids, however many zeros follow it."""
    places = torch.arange(1, tokens.shape[1] + 1, device=tokens.device)
    return (tokens * (places**3 * 2654435761 % 2**40)).sum(1)
