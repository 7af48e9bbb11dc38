"""Self-critical training: reward the captioner's own samples for agreeing with the truth."""

import torch
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor
from torch.nn import functional as F

from densecap.config.schema import SelfCritical
from densecap.data.batch import Batch, Captions, Spans
from densecap.data.packing import Shape, pack_captions
from densecap.data.tokenizer import PAD
from densecap.models import DenseModel, SequenceCaptioner
from densecap.models.decoding.agreement import agreement
from densecap.models.decoding.search import Greedy, write


def self_critical_losses(
    model: DenseModel, batch: Batch, settings: SelfCritical
) -> dict[str, Tensor]:
    """The model's usual losses, and a policy-gradient one whose baseline is the other samples."""
    captioner = model.captioner
    assert isinstance(captioner, SequenceCaptioner)
    video = model.encode(batch.features, batch.duration)
    losses = model.losses(video, batch)
    events = torch.arange(batch.events, device=batch.duration.device)
    spans, copies = batch.spans.select(events), events.repeat_interleave(settings.samples)
    with torch.no_grad():
        captioner.eval()
        samples = write(
            captioner.start(video, spans),
            copies,
            captioner.sizes.max_tokens,
            Greedy.no_repeat,
            _draw,
        )
        captioner.train()
        reward = _reward(samples, batch.captions.table()[events], captioner.rarity)
        advantage = (reward - reward.mean(1, keepdim=True)).flatten()

    spans = spans.select(copies)
    captions = _packed(samples, spans)
    logits = captioner.logits(video, spans, captions).float()
    surprise = F.cross_entropy(logits, captions.targets, ignore_index=PAD, reduction="none")
    weights = advantage[captions.by_event.group]
    return losses | {"self_critical": settings.weight * (weights * surprise).sum() / len(samples)}


def _draw(logits: Tensor, *_: object) -> Tensor:
    cumulative = logits.float().softmax(-1).cumsum_(-1)
    draws = torch.empty_like(cumulative[:, :1]).uniform_(1e-5, 1 - 1e-5) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, draws)[:, 0]


def _reward(samples: Tensor, truth: Tensor, rarity: Tensor) -> Tensor:
    """(E, samples) agreement of (E * samples, tokens) sentences with the (E, tokens) true ones."""
    length = max(samples.shape[1], truth.shape[1])
    truth, samples = (F.pad(x, (0, length - x.shape[1]), value=PAD) for x in (truth, samples))
    together = torch.cat([truth[:, None], samples.unflatten(0, (len(truth), -1))], 1)
    with torch.autocast(rarity.device.type, enabled=False):
        return agreement(together, rarity)[:, 1:, 0]


def _packed(samples: Tensor, spans: Spans) -> Captions:
    tokens, video = samples.cpu().numpy(), spans.video.cpu().numpy()
    lengths = (tokens != PAD).sum(1)
    shape = Shape().grown(video, lengths)._replace(events=len(tokens))
    captions = pack_captions(tokens[tokens != PAD], lengths, video, shape)
    return move_data_to_device(captions, samples.device)
