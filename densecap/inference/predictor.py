"""A batch of clips in, their events out. Validation and prediction both go through here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from densecap.data.batch import Inputs, Spans
from densecap.data.batches import Feed
from densecap.data.timeline import Clip, span_clip, whole_clips
from densecap.data.windows import cut, limit_overlap, merge
from densecap.errors import require
from densecap.events import Annotations, Event, Predictions
from densecap.inference.checkpoint import Checkpoint
from densecap.models.model import Labelled
from densecap.models.parts import Decoding
from densecap.progress import progress
from densecap.sources.library import Library

Given = Mapping[str, Sequence[Event]]


def split_for(device: torch.device, clips: np.ndarray) -> list[np.ndarray]:
    """Clip numbers, in batches of a size that suits the device."""
    size = 512 if device.type == "cuda" else 64
    return np.split(clips, range(size, len(clips), size)) if len(clips) else []


@dataclass(frozen=True)
class Predictor:
    """With `given` events it only captions. It runs in float32 on whichever device the model is."""

    checkpoint: Checkpoint
    decoding: Decoding
    given: Given | None = None

    @property
    def device(self) -> torch.device:
        return self.checkpoint.model.device

    @property
    def _cuts_events(self) -> bool:
        """A model of whole clips is shown each given event as one, as it was in training."""
        return self.given is not None and self.checkpoint.model.task.events == "whole"

    def clips(self, videos: Annotations) -> list[Clip]:
        clips = whole_clips(videos)
        if self._cuts_events:
            spans = (span_clip(clip, event) for clip in clips for event in self._events_of(clip))
            return list(dict.fromkeys(spans))
        if self.given is None and self.checkpoint.model.task.events == "found":
            return cut(clips, self.checkpoint.window)
        return clips

    def events(self, clips: Sequence[Clip], feed: Feed) -> Predictions:
        """Each video's events. `feed` gives the inputs of `clips`."""
        found: dict[Clip, list[Event]] = {}
        with progress(None, "Predicting", "clips", len(clips)) as bar:
            for batch in split_for(self.device, np.arange(len(clips))):
                found |= self(feed.take(batch), [clips[number] for number in batch])
                bar.update(len(batch))
        return self.joined(found)

    @torch.inference_mode()
    def __call__(self, inputs: Inputs, clips: Sequence[Clip]) -> dict[Clip, list[Event]]:
        given = None if self.given is None or self._cuts_events else [*map(self._events_of, clips)]
        with torch.autocast(self.device.type, enabled=False):
            spans = None if given is None else self.spans(clips, given)
            predicted = self.checkpoint.model.predict(*self.prepared(inputs), spans)
        sentences, count = predicted.sentences, len((spans or predicted.spans).video)
        require(
            len(sentences) == count,
            f"the model wrote {len(sentences)} sentences for {count} events",
        )
        if given is not None:
            written = iter(sentences)
            events = ([replace(e, sentence=next(written)) for e in each] for each in given)
            return dict(zip(clips, events, strict=True))
        found: dict[Clip, list[Event]] = {clip: [] for clip in clips}
        scores = [None] * count if predicted.scores is None else predicted.scores.tolist()
        places = (part.tolist() for part in predicted.spans)
        for number, bounds, score, sentence in zip(*places, scores, sentences, strict=True):
            start, end = map(clips[number].seconds, bounds)
            found[clips[number]].append(Event(start, end, sentence, score and round(score, 4)))
        return {clip: sorted(found[clip], key=lambda e: (e.start, e.end)) for clip in clips}

    def joined(self, found: Mapping[Clip, list[Event]]) -> Predictions:
        """Each video's events, from those of its clips."""
        if self._cuts_events:
            return {
                clip.video: [
                    replace(event, sentence=found[span_clip(clip, event)][0].sentence)
                    for event in self._events_of(clip)
                ]
                for clip in {clip.video: clip for clip in found}.values()
            }
        overlap = self.checkpoint.model.overlap if self.given is None else None
        return merge(found) if overlap is None else limit_overlap(merge(found), [*found], overlap)

    def prepared(self, inputs: Inputs) -> tuple[Inputs, Decoding]:
        """A feed's inputs as the model is to have them."""
        inputs = tree_map_only(torch.Tensor, lambda tensor: tensor.to(self.device), inputs)
        return self.checkpoint.sources.predicting(inputs, self.decoding)

    def spans(self, clips: Sequence[Clip], events: Sequence[Sequence[Event]]) -> Spans:
        owners = [number for number, found in enumerate(events) for _ in found]
        bounds = [sorted(clips[n].fractions(e)) for n, found in enumerate(events) for e in found]
        return Spans(
            torch.tensor(owners, dtype=torch.long, device=self.device),
            torch.tensor(bounds, dtype=torch.float32, device=self.device).view(-1, 2).clamp(0, 1),
        )

    @torch.inference_mode()
    def extra_scores(self, library: Library, videos: Annotations) -> dict[str, Any]:
        """The model's own scores on annotated videos that `library` has found."""

        def labelled() -> Iterator[Labelled]:
            clips = whole_clips(videos)
            feed = self.checkpoint.sources.feed(library, clips)
            for batch in split_for(self.device, np.arange(len(clips))):
                chosen = [clips[number] for number in batch]
                events = [videos[clip.video].events for clip in chosen]
                sentences = [event.sentence for each in events for event in each]
                inputs, _ = self.prepared(feed.take(batch))
                yield Labelled(inputs, self.spans(chosen, events), sentences)

        return self.checkpoint.model.extra_scores(labelled())

    def _events_of(self, clip: Clip) -> Sequence[Event]:
        return (self.given or {}).get(clip.video, ())
