"""Dense captions from pretrained models alone."""

from densecap.models.vlm.model import SPOKEN_LINES, VIDEOS, VisionLanguage

__all__ = ["SPOKEN_LINES", "VIDEOS", "VisionLanguage"]
