"""Predictions whose faults are known."""

from densecap import Event
from densecap.events import Video

REFERENCES = {
    "kitchen": Video(
        100,
        (
            Event(0, 10, "A man slices an onion."),
            Event(20, 40, "He fries it in a pan."),
            Event(50, 90, "The dish is served to guests."),
        ),
    ),
    "park": Video(50, (Event(0, 50, "A dog runs after a ball."),)),
    "street": Video(30, (Event(5, 25, "Two cars pass by."),)),
}
PREDICTIONS = {
    "kitchen": [
        Event(0, 8, "A man slices an onion.", 0.5),  # a duplicate of the next
        Event(0, 10, "a man slices an onion", 0.9),
        Event(20, 28, "He fries it in a pan.", 0.4),  # inexact
        Event(95, 100, "A man slices an onion.", 0.1),  # spurious; the third event is missed
    ],
    "park": [Event(0, 50, "A dog runs after a ball.", 1.0)],
    "street": [],
}
PERFECT = {name: list(video.events) for name, video in REFERENCES.items()}
