"""Find the events without training, and have a vision-language model describe each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import TYPE_CHECKING, Annotated

import numpy as np
import torch
from torch import Tensor

from densecap import hub
from densecap.data.batch import Batch, Inputs, Spans
from densecap.errors import require
from densecap.events import Event
from densecap.models.model import Model, Predicted, Recipe, Task
from densecap.models.parts import Decoding, Encoded, Proposals, Sizes
from densecap.models.vlm.sentences import consensus, say_the_same
from densecap.models.vlm.style import Style
from densecap.models.vlm.topics import Topics
from densecap.progress import progress
from densecap.registry import Range, register

if TYPE_CHECKING:
    from densecap.extract.footage import Footage
    from densecap.models.vlm.glances import Clip, Glance
    from densecap.models.vlm.writer import Writer

VIDEOS, SPOKEN_LINES = "videos", "spoken_lines"  # the sources that it reads
CPU_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
GPU_MODEL = "HuggingFaceTB/SmolVLM2-2.2B-Instruct"
_GPU_BYTES = 10 << 30  # that the larger model needs
_PICTURES_AT_ONCE = 16
_BLANK = "The screen is blank."


@register("model", "vlm")
class VisionLanguage(Model):
    """`captioner` writes `samples` sentences on each of an event's `frames`, and they vote.

    By default it suits the device. `prompt` replaces the question, `language` is the name of the
    one to answer in, and `words` is the most in a sentence. `embedder` finds changes of topic in
    the speech. The pretrained models load when they are first needed, and are not stored.
    """

    reads = (VIDEOS,)

    def __init__(
        self,
        sizes: Sizes,
        proposals: Proposals | None,
        *,
        captioner: str = "",
        prompt: str = "",
        language: str = "",
        words: Annotated[int | None, Range(2, 200)] = None,
        frames: Annotated[int, Range(1, 16)] = 2,
        samples: Annotated[int, Range(1, 64)] = 8,
        embedder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ) -> None:
        super().__init__(sizes)
        require(
            proposals is None or not list(proposals.parameters()),
            "model=vlm is not trained: set proposals to changes, whole or given",
        )
        self.proposals, self.name, self.frames = proposals, captioner, frames
        self.style, self.samples = Style(prompt, language, words), samples
        self.topics = Topics(embedder)

    @classmethod
    def task_of(cls, recipe: Recipe) -> Task:
        name = recipe["proposals"]["name"]
        return Task(name if name in ("given", "whole") else "found")

    @cached_property
    def writer(self) -> Writer:
        from densecap.models.vlm.writer import Writer

        return Writer(self._source, self.device, self.style)

    @cached_property
    def clip(self) -> Clip:
        from densecap.models.vlm.glances import Clip

        return Clip(self.device)

    @property
    def _source(self) -> str:
        memory = torch.cuda.mem_get_info(self.device)[1] if self.device.type == "cuda" else 0
        return self.name or (GPU_MODEL if memory >= _GPU_BYTES else CPU_MODEL)

    def pretrained(self) -> list[str]:
        return [hub.at_revision(self._source, hub.revision_of(self._source)), "clip_b32"]

    def load_pretrained(self) -> None:
        _ = self.writer, self.clip

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {}

    def predict(self, inputs: Inputs, decoding: Decoding, given: Spans | None) -> Predicted:
        require(VIDEOS in inputs.records, "model=vlm cannot run blind: it has nothing to go on")
        footage = inputs.records[VIDEOS]
        speech = [lines or [] for lines in inputs.records.get(SPOKEN_LINES, [None] * len(footage))]
        spans, scores = (given, None) if given else self._propose(inputs, speech)
        sentences = [""] * len(spans.video)
        glances = progress(self._glances(footage, spans), "Describing", "events", len(sentences))
        for group in batched(glances, max(1, _PICTURES_AT_ONCE // self.frames), strict=False):
            numbers, seen = zip(*group, strict=True)
            owners = spans.video[list(numbers)].tolist()
            seconds = (spans.bounds * inputs.duration[spans.video, None])[list(numbers)].tolist()
            said = [_said(speech[v], *times) for v, times in zip(owners, seconds, strict=True)]
            for number, sentence in zip(numbers, self._describe(seen, said), strict=True):
                sentences[number] = sentence
        found = Predicted(spans, scores, sentences)
        return found if given else _merged(found)

    def _propose(self, inputs: Inputs, speech: Sequence[list[Event]]) -> tuple[Spans, Tensor]:
        assert self.proposals is not None
        owners, bounds, scores = [], [], []
        for number, footage in enumerate(inputs.records[VIDEOS]):
            rows, duration = torch.zeros(1, 1), inputs.duration[number, None]
            if self.proposals.finds_events and footage:
                rows = self.clip.scan(footage)
                if speech[number]:
                    topics = self.topics.along(speech[number], footage.duration, len(rows))
                    rows = torch.cat([rows, topics], -1)
            found = self.proposals.propose(Encoded(rows[None], rows[None], duration, {}, duration))
            kept = found.mask[0] & (footage is not None)
            owners += [number] * int(kept.sum())
            bounds.append(found.bounds[0, kept])
            scores.append(found.scores[0, kept])
        return Spans(inputs.clips.new_tensor(owners), torch.cat(bounds)), torch.cat(scores)

    def _glances(
        self, footage: Sequence[Footage | None], spans: Spans
    ) -> Iterator[tuple[int, Glance]]:
        owners, bounds = spans.video.cpu().numpy(), spans.bounds.cpu().numpy()
        for video, each in enumerate(footage):
            if each and len(numbers := np.flatnonzero(owners == video)):
                for place, glance in self.clip.glances(each, bounds[numbers], self.frames):
                    yield int(numbers[place]), glance

    def _describe(self, glances: Sequence[Glance], said: Sequence[str]) -> list[str]:
        # Asked about an empty picture, a model invents something.
        asked = [
            [] if glance.is_blank and not text else [(each, text) for each in glance.pictures]
            for glance, text in zip(glances, said, strict=True)
        ]
        written = iter(self.writer.write([pair for each in asked for pair in each], self.samples))
        chosen = []
        for glance, pairs in zip(glances, asked, strict=True):
            candidates = [sentence for _ in pairs for sentence in next(written)]
            is_judged = candidates and self.style.is_english
            fit = self.clip.fit(candidates, glance) if is_judged else np.zeros(len(candidates))
            chosen.append(consensus(candidates, fit) if pairs else _BLANK)
        return chosen


def _said(lines: Sequence[Event], start: float, end: float) -> str:
    return " ".join(line.sentence for line in lines if start <= (line.start + line.end) / 2 <= end)


def _merged(found: Predicted) -> Predicted:
    """Neighbours that say the same become one event, with the first's sentence."""
    assert found.scores is not None
    owners, bounds, kept = found.spans.video.tolist(), found.spans.bounds.clone(), list[int]()
    for number, sentence in enumerate(found.sentences):
        is_next = kept and owners[kept[-1]] == owners[number]
        if is_next and say_the_same(found.sentences[kept[-1]], sentence):
            bounds[kept[-1], 1] = bounds[number, 1]
        else:
            kept.append(number)
    spans = Spans(found.spans.video[kept], bounds[kept])
    return Predicted(spans, found.scores[kept], [found.sentences[number] for number in kept])
