"""How well sentences agree with references, computed on word ids on the device."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

CIDER_SHARE = 1 / 3


class Grams(NamedTuple):
    """The words, or the pairs of words, of (E, S) sentences. Weights are 0 past their ends."""

    names: Tensor  # (E, S, L)
    weights: Tensor  # (E, S, L)

    @classmethod
    def of(cls, keys: Tensor, weights: Tensor) -> Grams:
        # The second "the" of a sentence gets a name of its own, which clips the counts.
        seen_before = (keys[..., None] == keys[..., None, :]).tril_(-1).sum(-1, dtype=torch.uint8)
        return cls(torch.where(weights > 0, keys * 256 + seen_before, -1), weights)


def words_and_pairs(tokens: Tensor, idf: Tensor) -> tuple[Grams, Grams]:
    """Those of (E, S, L) tokens, without punctuation, weighted by squared idf."""
    is_word = idf[tokens] > 0
    tokens = tokens.gather(-1, (~is_word).byte().argsort(dim=-1, stable=True))
    tokens = tokens[..., : int(is_word.sum(-1).max())]
    tokens, weights = F.pad(tokens, (0, 2)), F.pad(idf[tokens].square(), (0, 2))
    pairs = tokens[..., :-1] * len(idf) + tokens[..., 1:]
    pair_weights = (weights[..., :-1] + weights[..., 1:]) * (weights[..., 1:] > 0)
    return Grams.of(tokens, weights), Grams.of(pairs, pair_weights)


def shared(ours: Grams, theirs: Grams) -> tuple[Tensor, Tensor]:
    """The number and the weight of the n-grams in both of two sentences: (E, ours, theirs)."""
    known = ours.names.flatten(1).sort(1).values
    # Each distinct name of ours has a column. Column 0 takes their other names, and stays unread.
    numbers = (known.diff(prepend=known[:, :1]) != 0).cumsum(1) + 1
    width = int(numbers.max()) + 1

    def table(names: Tensor, values: Tensor) -> Tensor:
        flat = names.flatten(1)
        place = torch.searchsorted(known, flat).clamp_(max=known.shape[1] - 1)
        columns = numbers.gather(1, place) * (known.gather(1, place) == flat)
        return values.new_zeros(*names.shape[:2], width).scatter_(2, columns.view_as(names), values)

    weights, present = table(*ours), table(theirs.names, torch.ones_like(theirs.weights)).mT
    return weights.sign() @ present, weights @ present


def agreement(
    sentences: Tensor, references: Tensor, idf: Tensor, cider_share: float = CIDER_SHARE
) -> Tensor:
    """Score each event's (E, S, L) sentences against its (E, R, M) references: (E, S, R).

    The score mixes two views, neither of which needs a particular language. One is word overlap,
    lowered by scattered matches, with each side in turn as the reference, as METEOR and SODA_c
    have it. The other is the cosine of idf-weighted words and pairs, lowered by unequal
    lengths, as in CIDEr-D, and has the weight `cider_share`.
    """
    ours, theirs = words_and_pairs(sentences, idf), words_and_pairs(references, idf)
    matches, cosines = [], []
    for first, second in zip(ours, theirs, strict=True):
        number, weight = shared(first, second)
        sizes = first.weights.sum(-1)[:, :, None] * second.weights.sum(-1)[:, None]
        matches.append(number)
        cosines.append(weight * (sizes + 1e-8).rsqrt())

    written, wanted = ours[0].weights.sign().sum(-1), theirs[0].weights.sign().sum(-1)
    written, wanted = written[:, :, None] + 1e-8, wanted[:, None] + 1e-8
    overlap = matches[0] * (1 / written.lerp(wanted, 0.85) + 1 / wanted.lerp(written, 0.85)) / 2
    scattered = (1 - matches[1] / (matches[0] + 1e-8)).clamp(min=0)
    cosine = (cosines[0] + cosines[1]) / 2 * torch.exp(-(written - wanted).square() / 72)
    return torch.lerp(overlap * (1 - 0.6 * scattered**0.2), cosine, cider_share)
