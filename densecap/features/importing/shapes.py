"""From an array as a network left it to (rows, width)."""

from dataclasses import dataclass, field

import numpy as np

from densecap.errors import InputError, require


@dataclass
class Shapes:
    """Averages over the axis `mean_over` and then transposes, and notes arrays that need either."""

    transpose: bool | None = None
    mean_over: int | None = None
    _averaged: set[int] = field(default_factory=set)
    _deep: list[tuple[int, ...]] = field(default_factory=list)

    def as_rows(self, values: np.ndarray) -> np.ndarray:
        """Axes of length one are dropped, and a lone vector is one row."""
        if (axis := self.mean_over) is not None:
            require(
                values.ndim > 2 and -values.ndim <= axis < values.ndim and values.size > 0,
                f"its shape {values.shape} has no axis {axis} to spare for --mean-over",
            )
            self._averaged.add(values.shape[axis])
            half = values.dtype == np.float16
            values = values.mean(axis, np.float64).astype(np.float16 if half else np.float32)
        if values.ndim != 2 and (values := values.squeeze()).ndim < 2:
            return np.atleast_2d(values)
        if values.ndim > 2:
            self._deep.append(values.shape)
        return values.T if self.transpose else values

    def check(self, imported: int) -> None:
        """Refuse a whole set of the wrong shape, of which a video of one row would still pass."""
        if len(self._averaged) > 1:
            raise InputError(
                f"axis {self.mean_over} is {min(self._averaged)} to {max(self._averaged)} long, so "
                "it is time and not crops: give --mean-over the axis that every video shares"
            )
        if self._deep and len(self._deep) >= imported:
            first = self._deep[0]
            fixed = [n for n in (1, 0) if len({shape[n] for shape in self._deep}) == 1]
            axis = next((n for n in fixed if first[n] in (3, 5, 10)), (fixed or [1])[0])
            raise InputError(
                f"the arrays have shapes such as {first}, not (rows, width). Axis {axis} is "
                f"probably {first[axis]} crops or patches of each picture, as in ten-crop "
                f"features: add --mean-over {axis} to average them"
            )
