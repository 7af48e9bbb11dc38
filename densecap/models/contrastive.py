"""The loss that makes each event and its sentence pick each other out of the batch."""

from torch import Tensor
from torch.nn import functional as F


def contrastive_loss(events: Tensor, sentences: Tensor, real: Tensor, temperature: float) -> Tensor:
    """InfoNCE in both directions over (E, width) pairs, of which the (E,) `real` ones count."""
    logits = (F.normalize(events) @ F.normalize(sentences).T).float() / temperature
    logits = logits.masked_fill(~(real & real[:, None]), -1e4)
    both_ways = logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()
    return -(both_ways * real).sum() / (2 * real.sum())
