"""Captioners. Importing one registers it."""

from densecap.models.captioners import lstm, retrieval, template, transformer

__all__ = ["lstm", "retrieval", "template", "transformer"]
