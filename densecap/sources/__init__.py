"""A model's inputs: its features, and any further streams. Importing a source registers it."""

from densecap.sources import clip_text, features, speech, videos
from densecap.sources.source import RecordSource, Source, Steps, TokenSource

__all__ = [
    "RecordSource",
    "Source",
    "Steps",
    "TokenSource",
    "clip_text",
    "features",
    "speech",
    "videos",
]
