"""Arrays that lie beside the features and time their rows, as video_features writes them."""

import re
from collections.abc import Collection
from statistics import median

import numpy as np

from densecap.errors import InputError
from densecap.features.importing.sources import Entry
from densecap.features.tracks import Track

_NAME = re.compile(r"(?P<id>.+)[_/](?P<kind>fps|timestamps_ms|timestamps|times)", re.DOTALL)


class Timestamps:
    """Each video's times in seconds, by its folder and the name that its arrays begin with."""

    def __init__(self) -> None:
        self.seconds: dict[tuple[str, str], np.ndarray] = {}
        self.videos: set[str] = set()
        self._stacks: set[tuple[str, str]] = set()

    def take(self, entry: Entry) -> bool:
        """Keep the entry if it is times or a frame rate, and say whether it was."""
        if not (match := _NAME.fullmatch(entry.name)):
            return False
        try:
            values = entry.load().values
        except InputError:
            return False
        if values.size != (1 if match["kind"] == "fps" else max(values.shape, default=1)):
            return False  # a video with such a name
        self.videos.add(match["id"])
        key, values = (entry.folder, match["id"]), values.astype(float).ravel()
        if match["kind"] == "timestamps_ms":
            self.seconds[key] = values / 1000
            self._stacks.add(key)
        elif match["kind"] != "fps":
            self.seconds[key] = values
        return True

    def step(self, keys: Collection[tuple[str, str]]) -> float | None:
        """The seconds from row to row, if they are the same in all these videos."""
        steps = [step for key in keys if key in self.seconds and (step := _step(self.seconds[key]))]
        return float(f"{median(steps):.6g}") if steps and max(steps) < 1.01 * min(steps) else None

    def timed(self, values: np.ndarray, key: tuple[str, str], usual: float | None) -> Track:
        times = self.seconds[key]
        if len(times) != len(values):
            raise InputError(
                f"it has {len(values):,} rows and {len(times):,} timestamps: extract it again, or "
                "give --step to do without them"
            )
        step = _step(times) or usual or 0
        # video_features times a single frame by itself, from 0, and a stack of frames by its end.
        if key in self._stacks and times[0] > step / 2:
            return Track(values, times - times[0] / 2, float(times[-1]))
        return Track(values, times, float(times[-1] + (step / 2 if times[0] else step)) or None)


def _step(times: np.ndarray) -> float | None:
    step = float(times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else 0
    return step if 0 < step < np.inf else None
