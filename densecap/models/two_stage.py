"""Propose, then caption: an encoder, a proposal module and a captioner, trained together."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from densecap.data.batch import Batch, Captions, Inputs, Spans
from densecap.errors import require
from densecap.models.decoding.batching import caption_spans
from densecap.models.model import Labelled, Model, Predicted, Recipe, Task
from densecap.models.objectives import Objective
from densecap.models.parts import (
    Captioner,
    Decoding,
    Described,
    Encoded,
    Loss,
    Proposals,
    SequenceCaptioner,
    Sizes,
)
from densecap.registry import find, register


@register("proposals", "given")
@register("captioner", "none")
def absent(sizes: Sizes) -> None:
    """Stands for a stage that is left out."""


@register("model", "two_stage")
class TwoStage(Model):
    """Without `proposals` it captions given events; without `captioner` it only finds events."""

    capturable = True

    def __init__(
        self,
        sizes: Sizes,
        encoder: nn.Module,
        proposals: Proposals | None,
        captioner: Captioner | None,
        objective: Objective,
    ) -> None:
        super().__init__(sizes)
        self.encoder, self.proposals, self.captioner = encoder, proposals, captioner
        self.objective = objective

    @classmethod
    def task_of(cls, recipe: Recipe) -> Task:
        proposals = find("proposals", recipe["proposals"])
        task = Task(captions=find("captioner", recipe["captioner"]) is not absent)
        if proposals is not absent and getattr(proposals, "finds_events", True):
            return task
        require(task.captions, "there is nothing to train: choose a captioner or a proposal module")
        return task._replace(events="given" if proposals is absent else "whole")

    def encode(self, inputs: Inputs) -> Encoded:
        rows = self.encoder(inputs.features, inputs.duration)
        return Encoded(inputs.features, rows, inputs.duration, inputs.streams, inputs.clips)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        video = self.encode(batch.inputs)
        losses: dict[str, Tensor] = {}
        if self.proposals is not None:
            losses |= _named("proposals", self.proposals.loss(video, batch.truth))
        if self.captioner is not None:
            loss = self.objective.loss(self.captioner, video, batch.spans, batch.captions)
            losses |= _named("captions", loss)
        return losses

    def predict(self, inputs: Inputs, decoding: Decoding, given: Spans | None) -> Predicted:
        video = self.encode(inputs)
        found = self._propose(video) if given is None else Predicted(given, None, [])
        if self.captioner is None:
            return found._replace(sentences=[""] * len(found.spans.video))
        spans = _as_reported(found.spans, video.duration) if given is None else given
        return found._replace(sentences=caption_spans(self.captioner, video, spans, decoding))

    def token_logits(self, inputs: Inputs, spans: Spans, captions: Captions) -> Tensor:
        if not isinstance(self.captioner, SequenceCaptioner):
            return super().token_logits(inputs, spans, captions)
        return self.captioner.logits(self.encode(inputs), spans, captions)

    def extra_scores(self, batches: Iterable[Labelled]) -> dict[str, Any]:
        described = (Described(self.encode(inputs), spans, text) for inputs, spans, text in batches)
        return {} if self.captioner is None else self.captioner.extra_scores(described)

    def _propose(self, video: Encoded) -> Predicted:
        """Each video's events in order of time, which is the order that they are captioned in."""
        assert self.proposals is not None
        bounds, scores, mask = self.proposals.propose(video)
        spans = Spans(mask.nonzero()[:, 0], bounds[mask])
        reported = _as_reported(spans, video.duration).bounds
        order = torch.arange(len(reported), device=reported.device)
        for key in (reported[:, 1], reported[:, 0], spans.video):
            order = order[key[order].argsort(stable=True)]
        return Predicted(spans.select(order), scores[mask][order], [])


def _as_reported(spans: Spans, duration: Tensor) -> Spans:
    """To the millisecond, so that a model given its own events writes the same captions."""
    seconds = duration[spans.video, None].cpu().double()
    bounds = (spans.bounds.cpu().double() * seconds).round(decimals=3) / seconds
    return Spans(spans.video, bounds.float().sort().values.clamp(0, 1).to(duration.device))


def _named(stage: str, loss: Loss) -> dict[str, Tensor]:
    if isinstance(loss, Tensor):
        return {stage: loss}
    return {f"{stage}/{name}": value for name, value in loss.items()}
