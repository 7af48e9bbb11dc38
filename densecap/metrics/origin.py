"""Where the events of some predictions came from: as they say, or as their times show."""

from collections.abc import Sequence
from typing import Any

from densecap.events import Event, Origin, Predictions
from densecap.metrics.inputs import References, Submission
from densecap.metrics.protocols import Protocol

_SAME_TIME = 0.051  # Some tools round times to a tenth of a second.
_FEWEST_TO_JUDGE = 3
_OTHER_SPANS = 0.1  # The share that may differ, as where a tool has clipped them to the video.


def describe(submission: Submission, references: References, protocol: Protocol) -> dict[str, Any]:
    """The `origin` of a result. A value is None where it is not known, or does not matter."""
    stated = submission.origin or Origin()
    events: str | None = "true" if by_span(submission, protocol) else None
    return {
        "events": events if protocol.unit == "clip" else _events(submission, references),
        "selected_on": stated.selected_on,
        "pretrained": list(stated.pretrained) if submission.origin else None,
    }


def by_span(submission: Submission, protocol: Protocol) -> bool:
    """Whether the clips to be scored are the videos' true events, and not the videos."""
    return protocol.unit == "clip" and any(
        len(each) > 1 for each in submission.predictions.values()
    )


def _events(submission: Submission, references: References) -> str | None:
    stated = submission.origin.events if submission.origin else None
    if stated in ("predicted", "true"):
        return stated
    events = (event for video in submission.predictions.values() for event in video)
    if not (references.timed and any(event.start or event.end for event in events)):
        return stated
    if _on_true_spans(submission.predictions, references, copies=bool(stated)):
        return "true"
    return stated or "predicted"


def _on_true_spans(predictions: Predictions, references: References, copies: bool) -> bool:
    """Whether nearly every span is a reference's.

    The references word for word are a perfect answer and no captioner's work, so they count only
    with `copies`.
    """
    total = sum(map(len, predictions.values()))
    others, reworded = 0, copies
    for video, events in predictions.items():
        truth = [event for file in references.events([video]) for event in file[0]]
        spans = {(event.start, event.end) for event in truth}
        others += sum((e.start, e.end) not in spans and not is_near(e, truth) for e in events)
        if others > _OTHER_SPANS * total:
            return False
        reworded = reworded or bool(
            {e.sentence for e in events} - {e.sentence for e in truth} - {""}
        )
    return reworded and (copies or total >= _FEWEST_TO_JUDGE)


def is_near(event: Event, truth: Sequence[Event]) -> bool:
    start, end = event.start, event.end
    return any(abs(start - e.start) < _SAME_TIME and abs(end - e.end) < _SAME_TIME for e in truth)
