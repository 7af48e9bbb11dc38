"""Captioners. Importing one registers it."""

from densecap.models.captioners import transformer

__all__ = ["transformer"]
