"""Minimum Bayes risk decoding: of many likely sentences, keep the one that should score best."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from densecap.data.batch import Spans
from densecap.data.tokenizer import END
from densecap.errors import require
from densecap.models.decoding.agreement import CIDER_SHARE, agreement
from densecap.models.decoding.search import write
from densecap.models.parts import Encoded, SequenceCaptioner
from densecap.models.spans import group_by
from densecap.registry import register

_VOTER_TEMPERATURE = 0.9


class Jury(NamedTuple):
    """Sentences that might be each event's true caption."""

    sentences: Tensor  # (E, R, tokens)
    votes: Tensor  # (E, R), adding up to at most 1

    def support(
        self, candidates: Tensor, rarity: Tensor, cider_share: float = CIDER_SHARE
    ) -> Tensor:
        """(E, S) expected agreement of (E, S, tokens) candidates. One that was cut off has none."""
        scores = agreement(candidates, self.sentences, rarity, cider_share)
        expected = (scores * self.votes[:, None]).sum(-1)
        return torch.where((candidates == END).any(-1), expected, expected - 10)


@register("decoding", "consensus")
@dataclass(frozen=True)
class Consensus:
    """Cautious `samples` are the candidates, and `voters` as varied as true captions judge them.

    A sentence that an earlier event of the video has taken loses the share `repeat_penalty` of
    its support. Every event uses the same random numbers, so a video's captions do not depend on
    the batch.
    """

    jury: Jury | None = None  # in place of the voters, for the events of one call
    _: KW_ONLY
    samples: int = 32
    temperature: float = 0.45
    voters: int = 48
    cider_share: float = CIDER_SHARE
    repeat_penalty: float = 0.1
    no_repeat: int = 4

    def __post_init__(self) -> None:
        require(min(self.samples, self.voters) >= 1, "decoding.samples and .voters start from 1")
        require(self.temperature > 0, "decoding.temperature must be above 0")
        for name in ("cider_share", "repeat_penalty"):
            require(getattr(self, name) <= 1, f"decoding.{name} is a share, from 0 to 1")

    @property
    def sequences(self) -> int:
        return max(self.samples, self.voters)

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        candidates = sample(captioner, video, spans, self.samples, self.temperature, self.no_repeat)
        if (jury := self.jury) is None:
            voters = sample(captioner, video, spans, self.voters, _VOTER_TEMPERATURE, 0)
            jury = Jury(voters, torch.full(voters.shape[:2], 1 / self.voters, device=voters.device))
        support = jury.support(candidates, captioner.rarity, self.cider_share)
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


def sample(
    captioner: SequenceCaptioner,
    video: Encoded,
    spans: Spans,
    count: int,
    temperature: float,
    no_repeat: int,
) -> Tensor:
    """(E, count, tokens) ids."""
    device, limit = spans.video.device, captioner.sizes.max_tokens
    # At each position the samples' draws are spread evenly, which lowers their variance.
    noise = torch.rand(limit, count, generator=torch.Generator().manual_seed(0))
    draws = ((noise.argsort(1) + 0.5) / count).to(device)

    def choose(logits: Tensor, sequences: Tensor, position: int) -> Tensor:
        cumulative = logits.div_(temperature).softmax(-1).cumsum_(-1)
        return torch.searchsorted(cumulative, draws[position, sequences % count, None])[:, 0]

    events = torch.arange(len(spans.video), device=device).repeat_interleave(count)
    written = write(captioner.start(video, spans), events, limit, no_repeat, choose)
    return written.unflatten(0, (-1, count))
