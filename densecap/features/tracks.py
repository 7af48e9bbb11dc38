"""One video's features, and what made them."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from densecap.errors import InputError, require

MAX_VALUES = 1 << 30
MAX_SIDE = 1 << 21  # rows, or values a row


@dataclass(frozen=True)
class FeatureSpec:
    """What a stream of features is. `step` is the seconds that one row stands for.

    `stream` tells it from others that were made with it, as `rgb` from `flow`.
    """

    width: int
    extractor: str | None = None
    step: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    stream: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        require(
            0 < self.width <= MAX_SIDE,
            f"the features' width is {self.width:,}, and must be from 1 to {MAX_SIDE:,}",
        )
        require(
            self.step is None or 0 < self.step < math.inf,
            f"the step is {self.step}: give the seconds that one row stands for",
        )

    @property
    def resize(self) -> str:
        """What scaled the frames. The published CLIP L/14 set records nothing, and used FFmpeg."""
        published = (self.extractor, self.step, self.settings) == ("clip_l14", 1, {})
        return self.settings.get("resize", "ffmpeg" if published else "pil")

    def resized_by(self, resize: str) -> Self:
        settings = self.settings | {"resize": resize}
        return self if resize == self.resize else replace(self, settings=settings)

    def __str__(self) -> str:
        step = f"{self.step:g} s a row" if self.step else "unknown rate"
        notes = self.settings | ({"stream": self.stream} if self.stream else {})
        settings = "".join(f", {key}={value}" for key, value in notes.items())
        return f"{self.extractor or 'unknown extractor'} (width {self.width}, {step}{settings})"


@dataclass(frozen=True)
class Track:
    """One video's features: `values` is (rows, width).

    `times` is the second at the centre of what each row saw; None spreads the rows evenly.
    """

    values: np.ndarray
    times: np.ndarray | None = None
    duration: float | None = None


def check_array(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse, before it is read, an array that is not numbers or would not fit in memory."""
    if dtype.kind not in "fiub":
        raise InputError(f"its features are of type {dtype}, not numbers")
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"its shape {shape} is over the limit of {MAX_VALUES:,} values a video")
    if max(shape, default=0) > MAX_SIDE:
        raise InputError(f"its shape {shape} is over the limit of {MAX_SIDE:,} rows or columns")


def checked(track: Track, width: int) -> Track:
    """The track as it is stored (float16 as it is, all else as float32), if it is usable."""
    values = np.asarray(track.values)
    check_array(values.shape, values.dtype)
    if values.size == 0:
        raise InputError("its features are empty: extract it again, or leave it out")
    if values.ndim > 2:
        raise InputError(
            f"its features have shape {values.shape}, not (rows, width). If an axis holds crops "
            "or patches, average them with `densecap features import --mean-over AXIS`"
        )
    if values.ndim != 2 or values.shape[1] != width:
        raise InputError(
            f"its features have shape {values.shape}, not (rows, {width}): "
            "make every video's features with the same extractor"
        )
    with np.errstate(over="ignore"):
        values = values.astype(np.float16 if values.dtype.char == "e" else np.float32, copy=False)
    if not _all_finite(values):
        row = np.flatnonzero(~np.isfinite(values).all(axis=1))[0]
        raise InputError(f"row {row} holds NaN or infinity: extract it again, or leave it out")
    return Track(values, _checked_times(track.times, len(values)), checked_duration(track.duration))


def _all_finite(values: np.ndarray) -> bool:
    if values.dtype == np.float16:
        # NumPy tests half floats one by one; their exponent bits can be tested many at a time.
        return bool((values.view(np.uint16) & 0x7C00).max() < 0x7C00)
    return bool(np.isfinite(values).all())


def _checked_times(times: np.ndarray | None, rows: int) -> np.ndarray | None:
    if times is None:
        return None
    times = np.asarray(times)
    if times.shape == (rows,) and times.dtype.kind in "fiu":
        times = times.astype(np.float64, copy=False)
        if np.isfinite(times).all() and (times[1:] >= times[:-1]).all():
            return times
    raise InputError(f"its times must be {rows} numbers in rising order, one for each row")


def checked_duration(duration: Any) -> float | None:
    if duration is None:
        return None
    if isinstance(duration, int | float | np.integer | np.floating) and 0 < duration < math.inf:
        return float(duration)
    raise InputError(f"its duration is {duration}, not a positive number of seconds")
