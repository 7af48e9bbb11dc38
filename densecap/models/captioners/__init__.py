"""Captioners. Importing one registers it."""

from densecap.models.captioners import language_model, lstm, retrieval, template, transformer

__all__ = ["language_model", "lstm", "retrieval", "template", "transformer"]
