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

    Sizes are (width, height). PIL does the resizing, as in the code that published features came
    from: with FFmpeg's scaler, CLIP's output moves by a cosine of up to 0.05.
    """

    side: int
    crop: tuple[int, int] | None
    interpolation: str
    squash: bool = False
    round_down: bool = False  # an odd margin: I3D rounds down, torchvision to the even number

    def apply(self, frames: Iterable[VideoFrame], pixel_aspect: float) -> Iterator[np.ndarray]:
        """Yield (height, width, 3) uint8 arrays, all of one size."""
        converter = VideoReformatter()
        previous, size = None, None
        for frame in frames:
            if frame is not previous:
                image = upright(frame, converter)
                if size is None:
                    sideways = round(frame.rotation / 90) % 2
                    wide, high = image.size
                    shape = (wide, high * pixel_aspect) if sideways else (wide * pixel_aspect, high)
                    size = self._resized(*shape)
                previous, picture = frame, np.asarray(self._fit(image, size))
            yield picture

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
    turns = round(frame.rotation / 90) % 4
    return image.transpose(_TURNS[turns]) if turns else image
