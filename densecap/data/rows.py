"""The model's input for a list of clips, held on the device or read as it is needed."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from densecap.data.fusion import Fusion
from densecap.data.timeline import Clip
from densecap.features.streams import Streams


class Rows(Protocol):
    def take(self, clips: np.ndarray, rng: np.random.Generator) -> Tensor:
        """(B, R, width) features of the clips with these numbers."""


class StoredRows:
    """Rows from feature files. They are the same whether they are held or streamed."""

    def __init__(self, streams: Streams, fusion: Fusion, clips: Sequence[Clip]) -> None:
        self.streams, self.fusion, self.clips = streams, fusion, clips
        self.shape = (len(clips), fusion.rows, len(fusion.mean))
        self.held: Tensor | None = None

    @property
    def gigabytes(self) -> float:
        return 2 * np.prod(self.shape, dtype=float) / 1e9

    def scan(self, hold: bool) -> None:
        """Read every video once, which refuses faulty ones, and keep the rows if `hold`."""
        held = torch.empty(self.shape, dtype=torch.float16) if hold else None
        for index, clip in enumerate(tqdm(self.clips, "Reading features", leave=False, delay=1)):
            tracks = self.streams.read(clip.video)
            if held is not None:
                held[index] = self.fusion(tracks, clip)
        self.held = held
        self.streams.close()

    def move_to(self, device: torch.device) -> None:
        if self.held is not None:
            self.held = self.held.to(device)

    def take(self, clips: np.ndarray, rng: np.random.Generator | None = None) -> Tensor:
        if self.held is not None:
            index = torch.from_numpy(clips).to(self.held.device, non_blocking=True)
            return self.held.index_select(0, index)
        chosen = [self.clips[index] for index in clips]
        return torch.stack([self.fusion(self.streams.read(clip.video), clip) for clip in chosen])
