"""Telling that training has diverged, from whichever of weights, loss or events shows it first."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from densecap.errors import InputError
from densecap.events import Event

_GROWTH = 1000  # of the largest weight. Sound runs stay under 10, and overflow comes much later.


class Divergence:
    """Checks of one model. Each waits for the device."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.limit = _GROWTH * max(1.0, self._largest())

    def check_weights(self) -> None:
        if not (largest := self._largest()) <= self.limit:
            raise _diverged(f"a weight became {largest:.3g}")

    def check_loss(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise _diverged(f"the loss became {loss}")

    def check_events(self, events: Iterable[Event]) -> None:
        if not all(math.isfinite(e.start + e.end + (e.score or 0)) for e in events):
            raise _diverged("the predicted events became NaN")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Matching, sampling and indexing fail on NaN before there is a loss to look at."""
        try:
            yield
        except ValueError, IndexError, RuntimeError:
            self.check_weights()
            raise

    def _largest(self) -> float:
        weights = [weight.detach() for weight in self.model.parameters() if weight.numel()]
        largest = [weight.abs().max().float() for weight in weights]
        return torch.stack(largest).max().item() if largest else 0.0


def _diverged(sign: str) -> InputError:
    return InputError(
        f"training diverged: {sign}. Saved checkpoints are intact; try a lower optimizer.lr"
    )
