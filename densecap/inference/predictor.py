"""A batch of clips in, their events out. Validation and prediction both go through here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from densecap.data.batch import Spans
from densecap.data.packing import ranks
from densecap.data.timeline import Clip, whole_clips
from densecap.data.windows import cut, merge
from densecap.events import Annotations, Event, Predictions
from densecap.inference.checkpoint import Checkpoint
from densecap.models import Encoded
from densecap.models.caption_bank import CaptionBank
from densecap.models.decoding.consensus import Consensus
from densecap.models.parts import Decoding
from densecap.models.spans import pool

Given = Mapping[str, Sequence[Event]]

_PARAGRAPH = 64  # events of one video that are always captioned together


def split_for(device: torch.device, clips: np.ndarray) -> list[np.ndarray]:
    """Clip numbers, in batches of a size that suits the device."""
    size = 512 if device.type == "cuda" else 64
    return np.split(clips, range(size, len(clips), size))


def _paragraphs(video: Tensor, size: int) -> Iterator[slice]:
    """Cut events into runs of about `size`, between videos or far into one."""
    first = 0
    for number, rank in enumerate(ranks(video.bincount().cpu().numpy()).tolist()):
        if number - first >= size and rank % _PARAGRAPH == 0:
            yield slice(first, number)
            first = number
    if first < len(video):
        yield slice(first, None)


@dataclass(frozen=True)
class Predictor:
    """With `given` events it only captions. It runs in float32 on whichever device the model is."""

    checkpoint: Checkpoint
    decoding: Decoding
    given: Given | None = None

    @property
    def device(self) -> torch.device:
        return next(self.checkpoint.model.parameters()).device

    @cached_property
    def bank(self) -> CaptionBank | None:
        return self.checkpoint.bank and self.checkpoint.bank.to(self.device)

    def clips(self, videos: Annotations) -> list[Clip]:
        proposals, clips = self.checkpoint.model.proposals, whole_clips(videos)
        if self.given is None and proposals is not None and proposals.finds_events:
            return cut(clips, self.checkpoint.window)
        return clips

    def batches(self, clips: int) -> list[np.ndarray]:
        return split_for(self.device, np.arange(clips))

    def events(self, clips: Sequence[Clip], rows: Callable[[np.ndarray], Tensor]) -> Predictions:
        """Each video's events. `rows` gives the features of the clips with the given numbers."""
        found: dict[Clip, list[Event]] = {}
        with tqdm(total=len(clips), desc="Predicting", leave=False, delay=1) as bar:
            for batch in self.batches(len(clips)):
                found |= self(rows(batch), [clips[number] for number in batch])
                bar.update(len(batch))
        return merge(found)

    @torch.inference_mode()
    def __call__(self, features: Tensor, clips: Sequence[Clip]) -> dict[Clip, list[Event]]:
        with torch.autocast(self.device.type, enabled=False):
            features = features.to(self.device)
            video = self.encode(features, clips)
            if self.given is None:
                events = self._propose(video, clips)
            else:
                events = [list(self.given.get(clip.video, ())) for clip in clips]
            sentences = iter(self._caption(features, video, self.spans(clips, events)))
        return {
            clip: [replace(event, sentence=next(sentences)) for event in found]
            for clip, found in zip(clips, events, strict=True)
        }

    def encode(self, features: Tensor, clips: Sequence[Clip]) -> Encoded:
        duration = torch.tensor([clip.duration for clip in clips], dtype=torch.float32)
        features = features.to(self.device)
        if self.bank:
            features = self.bank.project(features)
        return self.checkpoint.model.encode(features, duration.to(self.device))

    def spans(self, clips: Sequence[Clip], events: Sequence[Sequence[Event]]) -> Spans:
        owners = [number for number, found in enumerate(events) for _ in found]
        bounds = [sorted(clips[n].fractions(e)) for n, found in enumerate(events) for e in found]
        return Spans(
            torch.tensor(owners, dtype=torch.long, device=self.device),
            torch.tensor(bounds, dtype=torch.float32, device=self.device).view(-1, 2).clamp(0, 1),
        )

    def _propose(self, video: Encoded, clips: Sequence[Clip]) -> list[list[Event]]:
        proposals = self.checkpoint.model.proposals
        assert proposals is not None
        events = []
        for clip, *found in zip(
            clips, *(x.tolist() for x in proposals.propose(video)), strict=True
        ):
            kept = [
                Event(clip.seconds(start), clip.seconds(end), score=round(score, 4))
                for (start, end), score, real in zip(*found, strict=True)
                if real
            ]
            events.append(sorted(kept, key=lambda event: (event.start, event.end)))
        return events

    def _caption(self, features: Tensor, video: Encoded, spans: Spans) -> list[str]:
        model = self.checkpoint.model
        if model.captioner is None:
            return [""] * len(spans.video)
        sequences = 16384 if self.device.type == "cuda" else 1024
        size = max(1, sequences // (self.decoding.sequences * model.captioner.memory_cost))
        sentences: list[str] = []
        for run in _paragraphs(spans.video, size):
            present, owners = spans.video[run].unique(return_inverse=True)
            some, decoding = Spans(owners, spans.bounds[run]), self.decoding
            if self.bank and isinstance(decoding, Consensus):
                frames = pool(model.visible(features[present]), some)
                decoding = replace(decoding, jury=self.bank.jury(frames))
            tokens = model.captioner.generate(
                Encoded(*(part[present] for part in video)), some, decoding
            )
            sentences += map(self.checkpoint.tokenizer.decode, tokens.tolist())
        return sentences
