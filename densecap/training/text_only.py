"""Training with no video: CLIP's embeddings of the training captions stand in for frames.

Frames and texts lie apart in CLIP's space, so the model reads neither directly. It reads their
projection onto the training captions, which for a real frame is a blur of many captions. In
training it is given the same kind of blur, made from its caption with mistakes like a frame's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from densecap.data.batches import Examples
from densecap.data.timeline import Clip
from densecap.events import Event
from densecap.extract.text import embed_sentences
from densecap.models.caption_bank import CaptionBank
from densecap.models.spans import row_weights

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

    def take(self, clips: np.ndarray, rng: np.random.Generator) -> Tensor:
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


def text_rows(
    clips: dict[Clip, Sequence[Event]], examples: Examples, rows: int, settings: Mapping[str, Any]
) -> TextRows:
    """The rows to train on, with the bank through which real frames will be read."""
    sentences = [f"{settings['prompt']} {e.sentence}" for events in clips.values() for e in events]
    names = np.array([clip.video for clip, events in clips.items() for _ in events])
    video = np.concatenate([[0], np.cumsum(names[1:] != names[:-1])])
    embeddings = F.normalize(torch.from_numpy(embed_sentences(sentences, settings["extractor"])))
    centred = (embeddings - embeddings.mean(0)).half().float()  # as the checkpoint will hold them
    lengths = examples.lengths[examples.lengths > 0]
    tokens = np.zeros((len(lengths), lengths.max()), np.int32)
    tokens[np.arange(lengths.max()) < lengths[:, None]] = examples.tokens
    bank = CaptionBank(centred, torch.from_numpy(tokens), settings["temperature"])
    return TextRows(examples, bank, video, rows, settings["noise"])
