"""The model's input for a list of clips, held on the device or read as it is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from densecap.data.timeline import Clip
from densecap.features.store import Track
from densecap.features.streams import Streams
from densecap.hardware import free_memory
from densecap.progress import progress
from densecap.sources.fusion import Fusion


class Rows(Protocol):
    def take(self, clips: np.ndarray, rng: np.random.Generator | None) -> Tensor:
        """(B, R, width) features of the clips with these numbers."""


@dataclass(frozen=True)
class TrackRows:
    """Rows from one video's features in memory."""

    tracks: Sequence[Track]
    fusion: Fusion
    clips: Sequence[Clip]

    def take(self, clips: np.ndarray, rng: np.random.Generator | None = None) -> Tensor:
        return torch.stack([self.fusion(self.tracks, self.clips[index]) for index in clips])


class StoredRows:
    """Rows from feature files. They are the same whether they are held or streamed.

    A video that has only other inputs gets zeros.
    """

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
        for index, clip in enumerate(progress(self.clips, "Reading features", "clips")):
            if held is not None:
                held[index] = self._read(clip)
            elif clip.video in self.streams:
                self.streams.read(clip.video)
        self.held = held
        self.streams.close()

    def move_to(self, device: torch.device) -> None:
        """Unless they would take over half of a GPU's free memory."""
        if self.held is not None and (
            device.type != "cuda" or 2 * self.held.nbytes < free_memory(device)
        ):
            self.held = self.held.to(device)

    def take(self, clips: np.ndarray, rng: np.random.Generator | None = None) -> Tensor:
        if self.held is not None:
            index = torch.from_numpy(clips).to(self.held.device, non_blocking=True)
            return self.held.index_select(0, index)
        return torch.stack([self._read(self.clips[index]) for index in clips])

    def _read(self, clip: Clip) -> Tensor:
        if clip.video not in self.streams:
            return torch.zeros(self.shape[1:], dtype=torch.float16)
        return self.fusion(self.streams.read(clip.video), clip)
