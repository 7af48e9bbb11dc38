"""What is said in and around each event."""

from typing import NamedTuple

import torch
from torch import Tensor

from densecap.data.batch import Spans, Stream
from densecap.models.spans import BUMPS, seconds_code

ROLES = 1 + 2 * BUMPS
_PASSAGE = 16  # tokens that stay together where an event has too many


class Excerpts(NamedTuple):
    """Each event's T tokens, in the order in which they are said, and then padding."""

    tokens: Tensor  # (E, T)
    roles: Tensor  # (E, T, ROLES) inside the event, or so many seconds before it, or after it
    lengths: Tensor  # (E,)


def excerpts(
    speech: Stream, spans: Spans, duration: Tensor, *, before: int, inside: int, after: int
) -> Excerpts:
    """At most so many tokens of each kind. Of a long event, passages from all over it."""
    times, real = speech.times.mean(-1)[spans.video], speech.mask[spans.video]
    early, late = spans.bounds[:, :1] - times, times - spans.bounds[:, 1:]
    precedes, follows = real & (early > 0), real & (late > 0)
    within = real & ~precedes & ~follows
    passage, count = (within.cumsum(1) - 1) // _PASSAGE, within.sum(1, keepdim=True)
    passages = (count + _PASSAGE - 1).clamp(min=_PASSAGE) // _PASSAGE
    wanted = max(1, inside // _PASSAGE)
    is_spared = (count <= inside) | (passage * wanted % passages < wanted)
    kept = (
        precedes & (precedes.sum(1, keepdim=True) - precedes.cumsum(1) < before)
        | within & is_spared
        | follows & (follows.cumsum(1) <= after)
    )
    lengths = kept.sum(1)
    places = (~kept).byte().argsort(dim=1, stable=True)[:, : int(lengths.max())]
    early, late = (side.gather(1, places) * duration[spans.video, None] for side in (early, late))
    sides = [seconds_code(side) * (side > 0)[..., None] for side in (early, late)]
    roles = torch.cat([within.gather(1, places)[..., None], *sides], -1)
    return Excerpts(speech.values[spans.video].gather(1, places), roles, lengths)
