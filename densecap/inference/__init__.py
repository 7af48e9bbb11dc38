"""Using a trained model."""

from densecap.inference.captioner import DenseCaptioner

__all__ = ["DenseCaptioner"]
