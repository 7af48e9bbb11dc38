"""What annotations, predictions and models have in common. All times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Event:
    """A span of a video and what happens in it. Predicted events carry a score from 0 to 1.

    `extra` holds whatever else is known of it, and is neither compared nor written to a file.
    """

    start: float
    end: float
    sentence: str = ""
    score: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Video:
    """One video's annotation. `duration` is None where the file does not give it.

    `extra` is as in `Event`.
    """

    duration: float | None
    events: tuple[Event, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Origin:
    """What a reader of the scores must know about how some predictions were made."""

    # The model found the events; or was given the true ones; or was given some others.
    events: Literal["predicted", "true", "given"] = "predicted"
    without_features: tuple[str, ...] = ()  # videos whose list is empty for want of any input
    pretrained: tuple[str, ...] = ()  # the pretrained weights behind the model or its inputs
    selected_on: str | None = None  # "last epoch", "holdout" or "validation"


class Results(dict[str, list[Event]]):
    """Predictions that know their origin."""

    def __init__(self, predictions: Mapping[str, list[Event]], origin: Origin) -> None:
        super().__init__(predictions)
        self.origin = origin


Annotations = dict[str, Video]
Predictions = dict[str, list[Event]]
