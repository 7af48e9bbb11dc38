"""Rows that were added to give every video one length, and that stand for no time."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from densecap.features.tracks import Track

_RUN = 4  # equal rows at the end that are no chance


@dataclass(frozen=True)
class Padding:
    """Zero rows at either end or, with `repeats`, copies of one row at the end."""

    repeats: bool = False

    def trim(self, values: np.ndarray) -> np.ndarray:
        return values[self._kept(values)]

    def trim_track(self, track: Track) -> Track:
        """Rows that have times end the video with the last real one."""
        kept = self._kept(track.values)
        if track.times is None:
            return Track(track.values[kept], None, track.duration)
        if kept.stop == len(track.values):
            return track
        end = float(track.times[kept.stop - 1 : kept.stop + 1].mean())
        duration = track.duration and (min(track.duration, end) if end > 0 else track.duration)
        return Track(track.values[: kept.stop], track.times[: kept.stop], duration)

    def _kept(self, values: np.ndarray) -> slice:
        if self.repeats:
            copies = _copies_at_end(values)
            filler = copies and np.ptp(values[-1]) == 0  # such as -1, and never a real row
            return slice(0, max(1, len(values) - copies - bool(filler)))
        real = np.flatnonzero(values.any(axis=1))
        return slice(int(real[0]), int(real[-1]) + 1) if len(real) else slice(0, len(values))


def find_padding(sample: Sequence[np.ndarray]) -> Padding | None:
    """How some videos of one stream are padded, if they are.

    Silence and still pictures also give zero or equal rows, but between other rows as well.
    """
    sample = [values for values in sample if len(values) > 1 and values.any()]
    if not sample:
        return None
    one_length = len({len(values) for values in sample}) == 1
    trimmed = [Padding().trim(values) for values in sample]
    padded = fmean(len(real) < len(values) for real, values in zip(trimmed, sample, strict=True))
    gaps = fmean(not real.any(axis=1).all() for real in trimmed)
    if padded:
        return Padding() if gaps <= padded / 4 and (one_length or padded > 0.5) else None
    copies = [_copies_at_end(values) for values in sample]
    # A video that is one row throughout has no end to tell from the rest.
    ends = [(v[: len(v) - n], n) for v, n in zip(sample, copies, strict=True) if n < len(v) - 1]
    padded = sum(count >= _RUN for _, count in ends) / len(sample)
    stills = sum((real[1:] == real[:-1]).all(axis=1).any() for real, _ in ends) / len(sample)
    return Padding(repeats=True) if one_length and padded > 0.25 and stills <= padded / 4 else None


def _copies_at_end(values: np.ndarray) -> int:
    """How many of the last rows repeat the one before them."""
    others = np.flatnonzero((values != values[-1]).any(axis=1))
    return len(values) - 2 - int(others[-1]) if len(others) else len(values) - 1
