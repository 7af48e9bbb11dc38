"""Training with no video: CLIP's embeddings of the training captions stand in for frames.

Frames and texts lie apart in CLIP's space, so the model reads neither directly. It reads their
projection onto the training captions, which for a real frame is a blur of many captions. In
training it is given the same kind of blur, made from its caption with mistakes like a frame's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from densecap.data.batch import Inputs, Spans, Stream
from densecap.data.batches import Examples
from densecap.errors import require
from densecap.features.store import FeatureSpec
from densecap.features.streams import Streams
from densecap.models.decoding.consensus import PseudoReferences, judged_by
from densecap.models.parts import Decoding, Encoded, Sizes
from densecap.models.spans import pool, row_weights
from densecap.registry import Weight, register
from densecap.sources.caption_bank import CaptionBank
from densecap.sources.features import Features
from densecap.sources.fusion import Fusion

_SIBLING = 0.7  # how strongly a frame also shows another event of its video
_STRANGERS = 4  # how many captions of other videos make up a frame's mistakes
_ROW_NOISE = 1.0
_FLICKER = 0.4


@dataclass
class TextRows:
    """Made-up rows for the training clips. Captions are numbered in the order of `examples`."""

    examples: Examples
    bank: CaptionBank
    video: np.ndarray  # (captions,) the number of each one's video, ascending
    rows: int
    noise: float

    def __post_init__(self) -> None:
        real = self.examples.lengths > 0
        self.caption = real.cumsum().reshape(real.shape) - 1

    def take(self, clips: np.ndarray, rng: np.random.Generator | None) -> Tensor:
        assert rng is not None
        # Beside its events, each clip has a background, which shows none of them in particular.
        real = np.pad(self.examples.lengths[clips] > 0, ((0, 0), (1, 0)), constant_values=True)
        caption = np.pad(self.caption[clips], ((0, 0), (1, 0)), "edge")[real]
        is_event = torch.from_numpy(np.nonzero(real)[1] > 0)
        looks = torch.zeros(*real.shape, self.bank.embeddings.shape[1])
        looks[torch.from_numpy(real)] = self._blur(caption, is_event, rng)

        # Where events overlap, the shorter one says more about a row.
        cover = row_weights(torch.from_numpy(self.examples.bounds[clips]), self.rows)
        cover = F.pad(cover.mT, (1, 0), value=1e-4) * torch.from_numpy(real)[:, None]
        rows = F.normalize(cover @ looks, dim=-1) * looks.shape[-1] ** 0.5
        noise = _ROW_NOISE * torch.from_numpy(rng.standard_normal(rows.shape, np.float32))
        if self.rows == 1:
            return rows + noise
        return _calmed(rows, rng) + _calmed(noise, rng) + _flicker(rows, rng)

    def _blur(self, caption: np.ndarray, is_event: Tensor, rng: np.random.Generator) -> Tensor:
        """What a frame of each caption might project to, were its video not among the captions."""
        video, embeddings = self.video[caption], self.bank.embeddings
        first, end = (np.searchsorted(self.video, video, side) for side in ("left", "right"))
        strangers = rng.integers(len(self.video), size=(len(caption), _STRANGERS))
        frames = (
            embeddings[caption] * is_event[:, None]
            + _SIBLING * embeddings[rng.integers(first, end)]
            + self.noise * embeddings[strangers].sum(1) / _STRANGERS**0.5
        )
        return self.bank.blur(frames, hidden=torch.from_numpy(video[:, None] == self.video))


def _calmed(rows: Tensor, rng: np.random.Generator) -> Tensor:
    """Keep a random share of each clip's change over time. Real videos can be almost still."""
    share = torch.from_numpy(rng.random((len(rows), 1, 1), np.float32))
    return rows.mean(1, keepdim=True).lerp(rows, share.square())


def _flicker(rows: Tensor, rng: np.random.Generator) -> Tensor:
    """Passing likenesses to other clips, which real frames have and which mark no event."""
    clips, length, _ = rows.shape
    others = rows[torch.from_numpy(rng.integers(clips, size=(clips, length + 1))), 0]
    size = _FLICKER * torch.from_numpy(rng.random((clips, 1, 1), np.float32))
    return size * (others[:, 1:] + others[:, :-1]) / 2**0.5


@register("features", "clip_text")
class TextFeatures(Features):
    """Trains on made-up rows. In prediction, real frames are read through the `bank`."""

    trains_on_files = False
    holds_captions = True
    bank: CaptionBank

    def __init__(
        self,
        *,
        extractor: str = "clip_b32",
        prompt: str = "a video frame showing",
        noise: Weight = 0.8,
        temperature: Weight = 0.5,
    ) -> None:
        self.extractor, self.prompt = extractor, prompt
        self.noise, self.temperature = noise, temperature

    def fit(
        self, examples: Examples, streams: Streams, rows: int, start: Features | None
    ) -> TextRows:
        from densecap.extract.text import embed_sentences

        clips = zip(examples.clips, examples.events, strict=True)
        captions = [(clip.video, event.sentence) for clip, events in clips for event in events]
        names = np.array([name for name, _ in captions])
        video = np.concatenate([[0], np.cumsum(names[1:] != names[:-1])])
        prompted = [f"{self.prompt} {sentence}" for _, sentence in captions]
        embeddings = F.normalize(torch.from_numpy(embed_sentences(prompted, self.extractor)))
        centred = (embeddings - embeddings.mean(0)).half().float()  # as the checkpoint holds them
        lengths = examples.lengths[examples.lengths > 0]
        tokens = np.full((len(lengths), lengths.max()), examples.tokenizer.pad, np.int32)
        tokens[np.arange(lengths.max()) < lengths[:, None]] = examples.tokens
        self.bank = CaptionBank(centred, torch.from_numpy(tokens), self.temperature)
        spec = FeatureSpec(centred.shape[1], self.extractor)
        self.fusion = Fusion([spec], rows, torch.zeros(spec.width), torch.ones(spec.width))
        return TextRows(examples, self.bank, video, rows, self.noise)

    def predicting(self, inputs: Inputs, decoding: Decoding) -> tuple[Inputs, Decoding]:
        """The model reads the frames' blur. The captions nearest to an event's frames vote."""
        bank = self.bank = self.bank.to(inputs.features.device)
        width = len(self.fusion.mean)
        frames, others = inputs.features[..., :width], inputs.features[..., width:]
        edges = torch.linspace(0, 1, frames.shape[1] + 1, device=frames.device)
        times = edges.unfold(0, 2, 1).expand(len(frames), -1, -1)
        streams = inputs.streams | {"frames": Stream(frames, times, times[..., 1] > 0)}

        def judges(video: Encoded, spans: Spans) -> PseudoReferences:
            return bank.nearest(pool(video.streams["frames"].values, spans))

        features = torch.cat([bank.project(frames), others], -1)
        return inputs._replace(features=features, streams=streams), judged_by(decoding, judges)

    def state(self) -> dict[str, Any]:
        tensors = {
            "embeddings": self.bank.embeddings.cpu().half(),
            "tokens": self.bank.tokens.cpu(),
        }
        return super().state() | {"bank": vars(self.bank) | tensors}

    def load_state(self, state: dict[str, Any], sizes: Sizes) -> None:
        super().load_state(state, sizes)
        embeddings = state["bank"]["embeddings"].float()
        bank = self.bank = CaptionBank(**state["bank"] | {"embeddings": embeddings})
        require(
            embeddings.shape[1:] == self.fusion.mean.shape
            and bank.tokens.shape == (len(embeddings), sizes.max_tokens)
            and 0 <= int(bank.tokens.min()) <= int(bank.tokens.max()) < sizes.vocabulary
            and bank.temperature > 0,
            "its training captions do not fit their embeddings or its vocabulary",
        )
