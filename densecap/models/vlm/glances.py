"""CLIP's part: seeing where the picture changes, choosing frames, and judging sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from densecap.extract.clip import SIZE
from densecap.extract.devices import autocast
from densecap.extract.footage import Footage
from densecap.extract.loading import load_extractor
from densecap.extract.text import text_tower
from densecap.extract.weights import CLIP
from densecap.frozen import speed_up

_MODEL, _FPS = "clip_b32", 2
_CHOICES = 2  # frames seen for each one that is described
_FLAT = 2.0  # the most that an empty picture's values spread, of 255


class Glance(NamedTuple):
    """What is seen of one event."""

    pictures: list[Image.Image]
    gist: Tensor  # the direction of its mean embedding
    is_blank: bool


class Clip:
    def __init__(self, device: torch.device) -> None:
        self.device, self.extractor = device, load_extractor(_MODEL, fps=_FPS, device=str(device))
        self.precision = self.extractor.backbone.precision
        self._track = lru_cache(1)(self.extractor.extract)  # a long video comes in windows

    def scan(self, footage: Footage) -> Tensor:
        """(rows, width) unit vectors, evenly spaced."""
        values = self._track(footage.path).values
        first = min(round(footage.start * _FPS), len(values) - 1)
        rows = values[first : first + max(1, round(footage.duration * _FPS))]
        return F.normalize(torch.from_numpy(rows))

    def glances(
        self, footage: Footage, bounds: np.ndarray, frames: int
    ) -> Iterator[tuple[int, Glance]]:
        """One for each of the (E, 2) spans, by number, in one pass through the file."""
        count = _CHOICES * frames
        times = (bounds[:, :1] + np.diff(bounds) * (np.arange(count) + 0.5) / count).ravel()
        order, seen = times.argsort(kind="stable"), defaultdict(list)
        pictures = footage.pictures(times[order].astype(float), torch.get_num_threads())
        for event, picture in zip((order // count).tolist(), pictures, strict=True):
            seen[event].append(picture)
            if len(seen[event]) == count:
                yield event, self._glance(seen.pop(event))

    def fit(self, sentences: Sequence[str], glance: Glance) -> np.ndarray:
        """Each sentence's cosine with the event."""
        from open_clip.tokenizer import tokenize

        tokens, original = tokenize(list(sentences)).unique(dim=0, return_inverse=True)
        tokens = tokens[:, : int(tokens.argmax(1).max()) + 1].to(self.device)
        meanings = F.normalize(self._text(tokens).float()).cpu()
        return (meanings @ glance.gist)[original].numpy()

    @cached_property
    @torch.inference_mode(False)
    def _text(self) -> torch.nn.Module:
        tower = text_tower(CLIP[_MODEL]).requires_grad_(False)
        return speed_up(tower.to(self.device, self.precision))

    def _glance(self, pictures: list[Image.Image]) -> Glance:
        """From each part of the event, the picture that is most like the whole."""
        crops = np.array([ImageOps.fit(picture, (SIZE, SIZE)) for picture in pictures])
        with autocast(self.device, self.precision):
            seen = self.extractor.backbone.network(torch.from_numpy(crops)[:, None].to(self.device))
        seen = F.normalize(seen.float()).cpu()
        flat = torch.tensor([np.asarray(p.convert("L").reduce(2)).std() < _FLAT for p in pictures])
        gist = F.normalize((seen * (~flat | flat.all())[:, None]).sum(0), dim=0)
        best = (seen @ gist - flat.float()).view(-1, _CHOICES).argmax(1)
        chosen = (best + torch.arange(0, len(pictures), _CHOICES)).tolist()
        kept = [number for number in chosen if not flat[number]] or chosen[:1]
        return Glance([pictures[number] for number in kept], gist, bool(flat.all()))
