"""A stretch of a video file, for a model that chooses which frames to look at."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from densecap.extract.pictures import upright
from densecap.extract.video import VideoFile

_LONGEST_SIDE = 768


@dataclass(frozen=True)
class Footage:
    path: Path
    start: float  # seconds
    duration: float

    def pictures(self, fractions: np.ndarray, threads: int = 1) -> Iterator[Image.Image]:
        """What a player shows at these ascending shares of it, made smaller if it is large."""
        video, converter = VideoFile(self.path), VideoReformatter()
        with closing(video.frames(self.start + fractions * self.duration, threads)) as frames:
            for frame in frames:
                image, size = upright(frame, converter), [frame.width, frame.height]
                shown = np.array([size[0] * video.pixel_aspect, size[1]])
                shown = shown if list(image.size) == size else shown[::-1]
                width, height = (shown * min(1, _LONGEST_SIDE / shown.max())).round().clip(min=1)
                yield image.resize((int(width), int(height))).convert("RGB")
