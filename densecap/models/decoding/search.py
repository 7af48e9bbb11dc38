"""Greedy and beam search, and the loop that writes many sequences at once."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from densecap.data.batch import Spans
from densecap.data.tokenizer import END, PAD, START, UNKNOWN
from densecap.errors import require
from densecap.models.parts import DecoderState, Encoded, SequenceCaptioner
from densecap.registry import register

Choose = Callable[[Tensor, Tensor, int], Tensor]  # logits, sequence numbers, position -> tokens


def forbid(logits: Tensor, written: Tensor, no_repeat: int) -> Tensor:
    """Rule out special tokens, an empty sentence, and a second use of any `no_repeat`-gram."""
    logits[:, PAD] = logits[:, START] = logits[:, UNKNOWN] = -torch.inf
    length = written.shape[1]
    if length == 0:
        logits[:, END] = -torch.inf
    if 0 < no_repeat <= length:
        grams = written.unfold(1, no_repeat, 1)
        same_opening = (grams[..., :-1] == written[:, None, length - no_repeat + 1 :]).all(-1)
        repeats = grams[..., -1].masked_fill(~same_opening | (grams[..., -1] == END), PAD)
        logits.scatter_(1, repeats, -torch.inf)
    return logits


def write(
    state: DecoderState, events: Tensor, max_tokens: int, no_repeat: int, choose: Choose
) -> Tensor:
    """Write one sequence for each entry of `events`, and return their (S, tokens) ids."""
    state.select(events)
    written = events.new_full((len(events), max_tokens), PAD)
    live = torch.arange(len(events), device=events.device)
    tokens, ended = torch.full_like(live, START), torch.zeros_like(live, dtype=torch.bool)
    for position in range(max_tokens):
        logits = forbid(state.step(tokens), written[live, :position], no_repeat)
        tokens = choose(logits, live, position).masked_fill(ended, PAD)
        written[live, position] = tokens
        ended |= tokens == END
        finished = int(ended.sum())
        if finished == len(live):
            break
        if 6 * finished >= len(live):  # dropping sequences copies the cache, so do it seldom
            rest = torch.where(~ended)[0]
            state.select(rest)
            live, tokens, ended = live[rest], tokens[rest], ended[rest]
    return written[:, : position + 1]


@register("decoding", "greedy")
@dataclass(frozen=True, kw_only=True)
class Greedy:
    """The likeliest word at each step."""

    no_repeat: int = 4
    sequences = 1

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        events = torch.arange(len(spans.video), device=spans.video.device)
        return write(
            captioner.start(video, spans),
            events,
            captioner.sizes.max_tokens,
            self.no_repeat,
            lambda logits, *_: logits.max(-1).indices,
        )


@register("decoding", "beam")
@dataclass(frozen=True, kw_only=True)
class Beam:
    """The finished sentence with the best log-probability over length ** `length_penalty`."""

    beams: int = 4
    length_penalty: float = 1.0
    no_repeat: int = 4

    def __post_init__(self) -> None:
        require(self.beams >= 1, "decoding.beams must be at least 1")

    @property
    def sequences(self) -> int:
        return self.beams

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        state, limit = captioner.start(video, spans), captioner.sizes.max_tokens
        live = torch.arange(len(spans.video), device=spans.video.device)
        best = live.new_full((len(live), limit), PAD)
        best_score = torch.full_like(live, -torch.inf, dtype=torch.float32)
        written = live.new_full((len(live), 1, 1), START)  # (events, beams, tokens)
        scores = torch.zeros(len(live), 1, device=live.device)
        for length in range(1, limit + 1):
            events, beams, _ = written.shape
            flat = written.flatten(0, 1)
            logits = forbid(state.step(flat[:, -1]), flat[:, 1:], self.no_repeat)
            totals = scores[..., None] + logits.log_softmax(-1).unflatten(0, (events, beams))
            scores, picks = totals.flatten(1).topk(min(self.beams, totals[0].numel()))
            first = torch.arange(events, device=live.device)[:, None] * beams
            parents, tokens = first + picks // logits.shape[1], picks % logits.shape[1]
            written = torch.cat([flat[parents], tokens[..., None]], -1)

            # A sentence cut off by the limit counts only where none has finished.
            ended = (tokens == END) | (best_score[live].isinf()[:, None] & (length == limit))
            scale = length**-self.length_penalty
            score, beam = (scores * scale).masked_fill(~ended, -torch.inf).max(1)
            better = score > best_score[live]
            best[live[better], :length] = written[better, beam[better], 1:]
            best_score[live[better]] = score[better]

            scores = scores.masked_fill(ended, -torch.inf)
            hopeful = scores.amax(1) * scale > best_score[live]
            if not hopeful.any():
                break
            live, scores, written = live[hopeful], scores[hopeful], written[hopeful]
            state.select(parents[hopeful].flatten())
        return best[:, :length]
