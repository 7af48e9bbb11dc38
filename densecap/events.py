"""What annotations, predictions and models have in common. All times are in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Event:
    """A span of a video and what happens in it. Predicted events carry a score from 0 to 1."""

    start: float
    end: float
    sentence: str = ""
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Video:
    """One video's annotation. `duration` is None where the file does not give it."""

    duration: float | None
    events: tuple[Event, ...] = ()


Annotations = dict[str, Video]
Predictions = dict[str, list[Event]]
