"""Greedy and beam search, and the loop that writes many sequences at once."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from densecap.data.batch import Spans
from densecap.data.tokenizer import Tokenizer
from densecap.models.parts import DecoderState, Encoded, SequenceCaptioner, Sizes
from densecap.registry import Count, Size, Weight, register

Choose = Callable[[Tensor, Tensor, int], Tensor]  # logits, sequence numbers, position -> tokens


def forbid(logits: Tensor, written: Tensor, no_repeat: int, tokenizer: Tokenizer) -> Tensor:
    """Rule out banned tokens, an empty sentence, and a second use of any `no_repeat`-gram."""
    length = written.shape[1]
    logits[:, tokenizer.banned + [tokenizer.end] * (length == 0)] = -torch.inf
    if 0 < no_repeat <= length:
        grams = written.unfold(1, no_repeat, 1)
        same_opening = (grams[..., :-1] == written[:, None, length - no_repeat + 1 :]).all(-1)
        allowed = ~same_opening | (grams[..., -1] == tokenizer.end)
        logits.scatter_(1, grams[..., -1].masked_fill(allowed, tokenizer.pad), -torch.inf)
    return logits


def generate(
    state: DecoderState, events: Tensor, sizes: Sizes, no_repeat: int, choose: Choose
) -> Tensor:
    """Write one sequence for each entry of `events`, and return their (S, tokens) ids."""
    tokenizer, max_tokens = sizes.tokenizer, sizes.max_tokens
    state.select(events)
    written = events.new_full((len(events), max_tokens), tokenizer.pad)
    live = torch.arange(len(events), device=events.device)
    tokens, ended = torch.full_like(live, tokenizer.start), torch.zeros_like(live, dtype=torch.bool)
    for position in range(max_tokens):
        logits = forbid(state.step(tokens), written[live, :position], no_repeat, tokenizer)
        tokens = choose(logits, live, position).masked_fill(ended, tokenizer.pad)
        written[live, position] = tokens
        ended |= tokens == tokenizer.end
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

    no_repeat: Count = 4
    sequences = 1

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        events = torch.arange(len(spans.video), device=spans.video.device)
        return generate(
            captioner.start(video, spans),
            events,
            captioner.sizes,
            self.no_repeat,
            lambda logits, *_: logits.max(-1).indices,
        )


@register("decoding", "beam")
@dataclass(frozen=True, kw_only=True)
class Beam:
    """The finished sentence with the best log-probability over length ** `length_penalty`."""

    beams: Size = 4
    length_penalty: Weight = 1.0
    no_repeat: Count = 4

    @property
    def sequences(self) -> int:
        return self.beams

    def __call__(self, captioner: SequenceCaptioner, video: Encoded, spans: Spans) -> Tensor:
        state, limit = captioner.start(video, spans), captioner.sizes.max_tokens
        tokenizer = captioner.sizes.tokenizer
        live = torch.arange(len(spans.video), device=spans.video.device)
        best = live.new_full((len(live), limit), tokenizer.pad)
        best_score = torch.full_like(live, -torch.inf, dtype=torch.float32)
        written = live.new_full((len(live), 1, 1), tokenizer.start)  # (events, beams, tokens)
        scores = torch.zeros(len(live), 1, device=live.device)
        for length in range(1, limit + 1):
            events, beams, _ = written.shape
            flat = written.flatten(0, 1)
            logits = forbid(state.step(flat[:, -1]), flat[:, 1:], self.no_repeat, tokenizer)
            totals = scores[..., None] + logits.log_softmax(-1).unflatten(0, (events, beams))
            scores, picks = totals.flatten(1).topk(min(self.beams, totals[0].numel()))
            first = torch.arange(events, device=live.device)[:, None] * beams
            parents, tokens = first + picks // logits.shape[1], picks % logits.shape[1]
            written = torch.cat([flat[parents], tokens[..., None]], -1)

            # A sentence cut off by the limit counts only where none has finished.
            ended = (tokens == tokenizer.end) | (
                best_score[live].isinf()[:, None] & (length == limit)
            )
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
