"""Captioners. Importing one registers it."""

from densecap.models.captioners import (
    language_model,
    lstm,
    retrieval,
    template,
    text_to_text,
    transformer,
)

__all__ = ["language_model", "lstm", "retrieval", "template", "text_to_text", "transformer"]
