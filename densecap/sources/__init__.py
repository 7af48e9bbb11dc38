"""A model's inputs: its features, and any further streams. Importing a source registers it."""

from densecap.sources import clip_text, features, speech
from densecap.sources.source import Source, Steps, TokenSource

__all__ = ["Source", "Steps", "TokenSource", "clip_text", "features", "speech"]
