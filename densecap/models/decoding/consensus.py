"""Minimum Bayes risk decoding: of many samples, keep the one most like the others."""

from dataclasses import dataclass

import torch
from torch import Tensor

from densecap.data.batch import Spans
from densecap.data.tokenizer import END
from densecap.errors import require
from densecap.models.decoding.agreement import agreement
from densecap.models.decoding.search import write
from densecap.models.parts import Encoded, SequenceCaptioner
from densecap.models.registry import register


def most_agreed(tokens: Tensor, rarity: Tensor, votes: Tensor | None = None) -> Tensor:
    """Pick, from each event's (E, S, L) sentences, the one that the others agree with most.

    `votes` (E, S) weighs each sentence's opinion; without it, all but the sentence itself count
    the same. One that was cut off wins only if all were.
    """
    events, sentences, _ = tokens.shape
    others = 1 - torch.eye(sentences, device=tokens.device)
    scores = agreement(tokens, rarity) * (others if votes is None else votes[:, None])
    support = scores.mean(-1) + 10 * (tokens == END).any(-1)
    return tokens[torch.arange(events, device=tokens.device), support.argmax(1)]


@register("decoding", "consensus")
@dataclass(frozen=True, kw_only=True)
class Consensus:
    """Every event uses the same random numbers, so its caption depends on nothing but itself."""

    samples: int = 16
    temperature: float = 0.6
    no_repeat: int = 4

    def __post_init__(self) -> None:
        require(self.samples >= 1, "decoding.samples must be at least 1")
        require(self.temperature > 0, "decoding.temperature must be above 0")

    @property
    def sequences(self) -> int:
        return self.samples

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        return most_agreed(self.sample(captioner, video, spans), captioner.rarity)

    def sample(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        """(E, samples, tokens) ids."""
        device, limit = spans.video.device, captioner.sizes.max_tokens
        # At each position the samples' draws are spread evenly, which lowers their variance.
        noise = torch.rand(limit, self.samples, generator=torch.Generator().manual_seed(0))
        draws = ((noise.argsort(1) + 0.5) / self.samples).to(device)

        def choose(logits: Tensor, sequences: Tensor, position: int) -> Tensor:
            cumulative = logits.div_(self.temperature).softmax(-1).cumsum_(-1)
            return torch.searchsorted(cumulative, draws[position, sequences % self.samples, None])[
                :, 0
            ]

        events = torch.arange(len(spans.video), device=device).repeat_interleave(self.samples)
        written = write(captioner.start(video, spans), events, limit, self.no_repeat, choose)
        return written.unflatten(0, (-1, self.samples))
