"""Decoded frames to the upright, resized RGB arrays that a network was trained on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from av.video import VideoFrame
from av.video.reformatter import VideoReformatter
from PIL import Image

_TURNS = {
    1: Image.Transpose.ROTATE_90,
    2: Image.Transpose.ROTATE_180,
    3: Image.Transpose.ROTATE_270,
}


@dataclass(frozen=True)
class Framing:
    """Resize the short side to `side` (or both, to `squash`), then keep the central `crop`.

    Sizes are (width, height). PIL does the resizing, as in most code that published features
    came from, unless it is `by_ffmpeg`. The choice moves CLIP's output by a cosine of up to 0.05.
    """

    side: int
    crop: tuple[int, int] | None
    interpolation: str
    squash: bool = False
    round_down: bool = False  # an odd margin: I3D rounds down, torchvision to the even number
    by_ffmpeg: bool = False

    def apply(self, frames: Iterable[VideoFrame], pixel_aspect: float) -> Iterator[np.ndarray]:
        """Yield (height, width, 3) uint8 arrays, all of one size."""
        converter = VideoReformatter()
        previous, size = None, None
        for frame in frames:
            if frame is not previous:
                size = size or self._size(frame, 1 if self.by_ffmpeg else pixel_aspect)
                if self.by_ffmpeg:
                    picture = self._scale(frame, size, converter)
                else:
                    picture = np.asarray(self._fit(upright(frame, converter), size))
                previous = frame
            yield picture

    def _size(self, frame: VideoFrame, pixel_aspect: float) -> tuple[int, int]:
        shape = frame.width * pixel_aspect, frame.height
        return self._resized(*(shape[::-1] if _turns(frame) % 2 else shape))

    def _scale(
        self, frame: VideoFrame, size: tuple[int, int], converter: VideoReformatter
    ) -> np.ndarray:
        """As FFmpeg's `scale` and `crop` filters, which take pixels to be square."""
        width, height = size[::-1] if _turns(frame) % 2 else size
        way = self.interpolation.upper()
        scaled = converter.reformat(frame, width, height, "rgb24", interpolation=way, threads=1)
        crop = self.crop or size
        left, top = ((whole - kept) // 2 for whole, kept in zip(size, crop, strict=True))
        picture = np.rot90(scaled.to_ndarray(), _turns(frame))
        return picture[top : top + crop[1], left : left + crop[0]].copy()

    def _resized(self, width: float, height: float) -> tuple[int, int]:
        if self.squash:
            return self.side, self.side
        if width <= height:
            return self.side, int(self.side * height / width)
        return int(self.side * width / height), self.side

    def _fit(self, image: Image.Image, size: tuple[int, int]) -> Image.Image:
        """Resize and crop in one step, so that the margins are never computed."""
        crop = self.crop or size
        rounding = int if self.round_down else round
        left, top = (rounding((whole - kept) / 2) for whole, kept in zip(size, crop, strict=True))
        box = (
            left * image.width / size[0],
            top * image.height / size[1],
            (left + crop[0]) * image.width / size[0],
            (top + crop[1]) * image.height / size[1],
        )
        return image.resize(crop, Image.Resampling[self.interpolation.upper()], box).convert("RGB")


def upright(frame: VideoFrame, converter: VideoReformatter) -> Image.Image:
    """A phone stores its sensor's picture and a note of how to turn it."""
    # Four bytes a pixel is PIL's own layout, so it can use the buffer without a copy.
    plane = converter.reformat(frame, format="rgb0", threads=1).planes[0]
    size = (frame.width, frame.height)
    image = Image.frombuffer("RGBX", size, plane, "raw", "RGBX", plane.line_size, 1)  # type: ignore[arg-type]
    return image.transpose(_TURNS[turns]) if (turns := _turns(frame)) else image


def _turns(frame: VideoFrame) -> int:
    return round(frame.rotation / 90) % 4
