"""How well sentences agree with each other, computed on word ids on the device."""

import torch
from torch import Tensor

ORDERS = 4


def shared_grams(keys: Tensor, weights: Tensor) -> Tensor:
    """The weight of the n-grams that each two sentences have in common, with clipped counts.

    `keys` (E, S, L) names the n-gram at each place and `weights` is 0 where there is none.
    Returns (E, S, S), whose diagonal is each sentence's own weight.
    """
    events, sentences, length = keys.shape
    # The second "the" of a sentence gets a name of its own, which clips the counts.
    seen_before = (keys[..., None] == keys[..., None, :]).tril(-1).sum(-1)
    names = torch.where(weights > 0, keys * length + seen_before, -1)
    columns = number(names)
    table = weights.new_zeros(events, sentences, int(columns.max()) + 1)
    table.scatter_(2, columns, weights.sqrt())
    return table @ table.mT


def number(keys: Tensor) -> Tensor:
    """Replace each event's (S, L) keys by small numbers that are equal where they were."""
    ordered, order = keys.flatten(1).sort(1)
    rank = (ordered.diff(prepend=ordered[:, :1]) != 0).cumsum(1)
    return rank.scatter(1, order, rank.clone()).view_as(keys)


def agreement(tokens: Tensor, rarity: Tensor) -> Tensor:
    """Score each of an event's (E, S, L) sentences against each other one: (E, S, S).

    The score adds two views, neither of which needs a particular language: recall-weighted word
    overlap that is lowered by scattered matches, as in METEOR, and the cosine of rarity-weighted
    n-grams that is lowered by unequal lengths, as in CIDEr-D.
    """
    words_first = (rarity[tokens] == 0).byte().argsort(dim=-1, stable=True)
    tokens = tokens.gather(-1, words_first)
    lengths = (rarity[tokens] > 0).sum(-1)
    tokens = tokens[..., : max(int(lengths.max()), ORDERS)]
    weights = rarity[tokens]

    keys, gram_weights, present = tokens, weights, weights > 0
    cosines, matches = [], []
    for order in range(1, ORDERS + 1):
        if order > 1:
            keys = number(keys[..., :-1] * len(rarity) + tokens[..., order - 1 :])
            gram_weights = gram_weights[..., :-1] + weights[..., order - 1 :]
            present = weights[..., order - 1 :] > 0
        shared = shared_grams(keys, gram_weights * present)
        own = shared.diagonal(dim1=1, dim2=2)
        cosines.append(shared / (own[:, :, None] * own[:, None] + 1e-8).sqrt())
        if order == 1:
            overlap = shared / (0.15 * own[:, :, None] + 0.85 * own[:, None] + 1e-8)
        if order <= 2:
            matches.append(shared_grams(keys, present.float()))

    scattered = ((matches[0] - matches[1]) / (matches[0] + 1e-8)).clamp(min=0)
    length_gap = lengths[:, :, None] - lengths[:, None]
    cosine = torch.stack(cosines).mean(0) * torch.exp(-(length_gap**2) / 72)
    return 0.5 * overlap * (1 - 0.6 * scattered**0.2) + cosine
