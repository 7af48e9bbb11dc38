"""Whisper's decoder, a token at a time for a batch, on the weights of transformers' model."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

MAX_TOKENS = 224  # of one window, as in training


class Decoder:
    """The keys and values of one batch. They are allocated once, and finished rows leave."""

    def __init__(self, model: Any, encoded: Tensor) -> None:
        """`encoded` is (batch, 1500, width)."""
        self.network, self.head = model.model.decoder, model.proj_out
        self.heads, self.position = model.config.decoder_attention_heads, 0
        shape = (len(encoded), self.heads, MAX_TOKENS + 4, encoded.shape[-1] // self.heads)
        # For each layer: the text's keys and values, then the sound's.
        self.caches = [
            [
                encoded.new_empty(shape),
                encoded.new_empty(shape),
                self._split(layer.encoder_attn.k_proj(encoded)).contiguous(),
                self._split(layer.encoder_attn.v_proj(encoded)).contiguous(),
            ]
            for layer in self.network.layers
        ]

    def step(self, tokens: Tensor) -> Tensor:
        """Read one token a row, and return the logits of the next: (batch, vocabulary)."""
        now, self.position = self.position, self.position + 1
        x = (self.network.embed_tokens(tokens) + self.network.embed_positions.weight[now])[:, None]
        for layer, (keys, values, *sound) in zip(self.network.layers, self.caches, strict=True):
            own, normal = layer.self_attn, layer.self_attn_layer_norm(x)
            keys[:, :, now : now + 1] = self._split(own.k_proj(normal))
            values[:, :, now : now + 1] = self._split(own.v_proj(normal))
            x = x + self._attend(own, normal, keys[:, :, : now + 1], values[:, :, : now + 1])
            x = x + self._attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), *sound)
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.head(self.network.layer_norm(x[:, 0])).float()

    def drop(self, rows: list[int]) -> list[int]:
        """Remove rows by moving the last ones into their places. Returns where each row was."""
        order = list(range(len(self.caches[0][0])))
        for row in sorted(rows, reverse=True):
            last = order.pop()
            if row < len(order):
                order[row] = last
        for cache in self.caches:
            for index, tensor in enumerate(cache):
                for row, source in enumerate(order):
                    if row != source:
                        tensor[row] = tensor[source]
                cache[index] = tensor[: len(order)]
        return order

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def _attend(self, attention: Any, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(self._split(attention.q_proj(x)), keys, values)
        return attention.out_proj(mixed.transpose(1, 2).flatten(2))


def greedy(decoder: Decoder, logits: Tensor, settings: Any, limits: list[int]) -> list[list[int]]:
    """Each row's tokens, under Whisper's rules for times. A row that ran on lacks its end token.

    `logits` follow the prompt, `settings` is the model's generation config, and `limits` are the
    rows' last times, in Whisper's steps of 20 ms.
    """
    end, zero = settings.eos_token_id, settings.no_timestamps_token_id + 1
    banned = torch.zeros(logits.shape[1], device=logits.device)
    banned[list(settings.suppress_tokens or ())] = banned[end + 1 : zero] = -torch.inf
    written: list[list[int]] = [[] for _ in limits]
    alive = list(range(len(limits)))
    steps = torch.arange(logits.shape[1] - zero, device=logits.device)
    for _ in range(MAX_TOKENS):
        rules = [_allowed(written[row], zero, limits[row]) for row in alive]
        may_write, may_end, earliest, latest = torch.tensor(rules, device=logits.device).T
        logits += banned
        times = logits[:, zero:].masked_fill(
            (steps < earliest[:, None]) | (steps > latest[:, None]), -torch.inf
        )
        best, word = logits[:, :end].max(1)
        best = best.masked_fill(may_write == 0, -torch.inf)
        ending = logits[:, end].masked_fill(may_end == 0, -torch.inf)
        # The chance of a time is spread over many tokens, so they compete as one.
        timed = times.logsumexp(1) > torch.maximum(best, ending)
        tokens = torch.where(timed, zero + times.argmax(1), torch.where(ending >= best, end, word))
        for row, token in zip(alive, tokens.tolist(), strict=True):
            written[row].append(token)
        if done := [place for place, row in enumerate(alive) if written[row][-1] == end]:
            if len(done) == len(alive):
                break
            order = decoder.drop(done)
            alive, tokens = [alive[place] for place in order], tokens[order]
        logits = decoder.step(tokens)
    return written


def _allowed(tokens: list[int], zero: int, limit: int) -> tuple[bool, bool, int, int]:
    """Whether a word may come next, whether the end may, and the earliest and latest time.

    A line is a time, words and a later time.
    """
    if not tokens:
        return False, False, 0, 50
    last = next(token for token in reversed(tokens) if token >= zero) - zero
    if tokens[-1] < zero:
        return True, True, last + 1, max(last + 1, limit)
    if len(tokens) == 1 or tokens[-2] >= zero:
        return True, True, 1, 0
    return False, True, last, limit
