"""Minimum Bayes risk decoding: of many likely sentences, keep the one that should score best."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from densecap.data.batch import Spans
from densecap.errors import require
from densecap.models.decoding.agreement import CIDER_SHARE, agreement
from densecap.models.decoding.search import generate
from densecap.models.parts import Captioner, Decoding, Encoded, SequenceCaptioner
from densecap.models.spans import group_by
from densecap.registry import Count, Share, Size, Weight, register

_VOTER_TEMPERATURE = 0.9


class PseudoReferences(NamedTuple):
    """Sentences that might be each event's true caption."""

    sentences: Tensor  # (E, R, tokens)
    votes: Tensor  # (E, R), adding up to at most 1

    def support(
        self, candidates: Tensor, captioner: Captioner, cider_share: float = CIDER_SHARE
    ) -> Tensor:
        """(E, S) expected agreement of (E, S, tokens) candidates. One that was cut off has none."""
        scores = agreement(candidates, self.sentences, captioner.idf, cider_share)
        expected = (scores * self.votes[:, None]).sum(-1)
        is_whole = (candidates == captioner.sizes.tokenizer.end).any(-1)
        return torch.where(is_whole, expected, expected - 10)


Judges = Callable[[Encoded, Spans], PseudoReferences]


@register("decoding", "consensus")
@dataclass(frozen=True)
class Consensus:
    """Cautious `samples` are the candidates, and `voters` as varied as true captions judge them.

    A sentence that an earlier event of the video has taken loses the share `repeat_penalty` of
    its support. Every event uses the same random numbers, so a video's captions do not depend on
    the batch.
    """

    judges: Judges | None = None  # in place of the voters
    _: KW_ONLY
    samples: Size = 32
    temperature: Weight = 0.45
    voters: Size = 48
    cider_share: Share = CIDER_SHARE
    repeat_penalty: Share = 0.1
    no_repeat: Count = 4

    def __post_init__(self) -> None:
        require(self.temperature > 0, "decoding.temperature must be above 0")

    @property
    def sequences(self) -> int:
        return max(self.samples, self.voters)

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        candidates = sample(captioner, video, spans, self.samples, self.temperature, self.no_repeat)
        if self.judges:
            references = self.judges(video, spans)
        else:
            voters = sample(captioner, video, spans, self.voters, _VOTER_TEMPERATURE, 0)
            votes = torch.full(voters.shape[:2], 1 / self.voters, device=voters.device)
            references = PseudoReferences(voters, votes)
        support = references.support(candidates, captioner, self.cider_share)
        return self._best(candidates, support, spans.video)

    def _best(self, candidates: Tensor, support: Tensor, video: Tensor) -> Tensor:
        """Choose for every video's first event, then for its second, and so on."""
        by_video = group_by(video, int(video[-1]) + 1)
        candidates, support = by_video.spread(candidates), by_video.spread(support)
        videos = torch.arange(len(candidates), device=video.device)
        chosen = torch.zeros_like(candidates[:, :, 0])
        for turn in range(chosen.shape[1]):
            taken = (candidates[:, turn, :, None] == chosen[:, None, :turn]).all(-1).any(-1)
            best = (support[:, turn] * (1 - self.repeat_penalty * taken)).argmax(1)
            chosen[:, turn] = candidates[videos, turn, best]
        return by_video.pack(chosen)


def judged_by(decoding: Decoding, judges: Judges) -> Decoding:
    """The decoding with these in place of its voters, if it has any."""
    return replace(decoding, judges=judges) if isinstance(decoding, Consensus) else decoding


def even_draws(positions: int, count: int) -> Tensor:
    """(positions, count) fixed numbers from 0 to 1, spread evenly, which lowers the variance."""
    noise = torch.rand(positions, count, generator=torch.Generator().manual_seed(0))
    return (noise.argsort(1) + 0.5) / count


def sample(
    captioner: SequenceCaptioner,
    video: Encoded,
    spans: Spans,
    count: int,
    temperature: float,
    no_repeat: int,
) -> Tensor:
    """(E, count, tokens) ids."""
    device = spans.video.device
    draws = even_draws(captioner.sizes.max_tokens, count).to(device)

    def choose(logits: Tensor, sequences: Tensor, position: int) -> Tensor:
        cumulative = logits.div_(temperature).softmax(-1).cumsum_(-1)
        return torch.searchsorted(cumulative, draws[position, sequences % count, None])[:, 0]

    events = torch.arange(len(spans.video), device=device).repeat_interleave(count)
    written = generate(captioner.start(video, spans), events, captioner.sizes, no_repeat, choose)
    return written.unflatten(0, (-1, count))
