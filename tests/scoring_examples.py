"""Small inputs for the tests of the metrics."""

import json
import random

from densecap.events import Event, Video

REFERENCES = {
    "v_aaaaaaaaaaa": {
        "duration": 30.0,
        "timestamps": [[0, 10], [10, 28]],
        "sentences": ["A man slices an onion on a board.", "He fries the onions in a large pan."],
    },
    "v_bbbbbbbbbbb": {
        "duration": 60.0,
        "timestamps": [[5, 20], [25, 55]],
        "sentences": ["Two dogs run across the field.", "A woman throws a red frisbee to them."],
    },
}
PREDICTIONS = {
    "v_aaaaaaaaaaa": [
        {"timestamp": [0, 9.5], "sentence": "A man cuts an onion on a board."},
        {"timestamp": [14, 28], "sentence": "He is frying onions in a pan."},
    ],
    "v_bbbbbbbbbbb": [
        {"timestamp": [4, 21], "sentence": "A dog runs across the grass."},
        {"timestamp": [57, 60], "sentence": "The credits are shown."},
    ],
}
WORDS = "a man cuts the onion and slices in on large big woman dog runs is running ball men"


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def numbers(scores):
    return {name: value for name, value in scores.items() if isinstance(value, float)}


def one_video(*events):
    """Predictions, from (start, end, sentence)."""
    return {"v": [Event(*event) for event in events]}


def as_references(predictions):
    return {name: Video(None, tuple(events)) for name, events in predictions.items()}


def random_predictions(seed, videos=8, fewest=1):
    """Whole seconds and few words, so that ties and repeats are common."""
    rng = random.Random(seed)

    def event():
        start = rng.randrange(12)
        sentence = " ".join(rng.choices(WORDS.split(), k=rng.randint(1, 9)))
        return Event(start, start + rng.randint(1, 10), sentence)

    return {f"video{n}": [event() for _ in range(rng.randint(fewest, 5))] for n in range(videos)}
