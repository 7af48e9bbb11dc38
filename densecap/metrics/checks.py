"""What a reader of the scores should know about the predictions and references behind them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from densecap.errors import InputError, some
from densecap.events import Predictions
from densecap.metrics.inputs import References, Submission
from densecap.metrics.protocols import FIXED_GARBAGE, Protocol, sentences_of
from densecap.metrics.text import erased, needs_unicode

_FEWEST_TO_JUDGE = 5
_COLLAPSED = 0.8


def coverage(submission: Submission, references: int) -> dict[str, Any]:
    """How many of the `references` videos the system saw, and what it made of them."""
    seen = [submission.predictions[video] for video in submission.covered]
    unseen = len(submission.without_features)
    return {
        "percent": 100 * len(seen) / references,
        "predicted": len(seen),
        "references": references,
        "empty": sum(not events for events in seen),
        "ignored": submission.given - len(submission.predictions),
        "events": sum(map(len, seen)),
    } | ({"without_features": unseen} if unseen else {})


def language(references: References, protocol: Protocol, named: bool) -> Iterator[str]:
    """Refuse references that are not English under a protocol that is.

    Papers use these protocols on data that is partly in other languages. So one that the user has
    `named` only warns, unless it would erase most of a file.
    """
    if not protocol.english:
        return
    cure = "unicode" if protocol.unit == "event" else f"unicode_{protocol.unit}"
    for name, videos in zip(references.names, references.sets, strict=True):
        sentences = sentences_of(videos)
        if not (example := needs_unicode(sentences)):
            continue
        fault = (
            f"the {protocol.name} protocol is for English, and gives meaningless scores for text "
            f"such as {example[:60]!r}"
        )
        if len(erased(sentences)) > len(sentences) / 2:
            raise InputError(f"{name}: {fault}: use the protocol {cure}")
        if not named:
            raise InputError(
                f"{name}: {fault}: use the protocol {cure} or, to compare with a paper that used "
                f"{protocol.name} on this data, name that protocol"
            )
        yield f"In {name}, {fault}. The scores are the official ones; {cure} reads all the text."


def absences(
    submission: Submission, videos: Sequence[str], elsewhere: Collection[str], protocol: Protocol
) -> Iterator[str]:
    """Messages about the videos being scored that the system did not see.

    `elsewhere` are those that only other systems have, and that count as empty lists here.
    """
    nothing = "They score 0." if protocol.unit == "event" else "They count as empty captions."
    if missing := [video for video in videos if video not in submission.predictions]:
        fate = nothing if len(elsewhere) == len(missing) else _fate_of_missing(protocol, nothing)
        yield (
            f"{len(missing):,} of {len(videos):,} videos have no predictions ({some(missing, 3)}). "
            f"{fate} To score only the predicted videos, use --subset."
        )
    if elsewhere:
        drops = protocol.unit == "event" and protocol.drop_missing_from_soda
        lower = "every score is" if protocol.drop_missing else "SODA_c is"
        effect = f", so {lower} lower than when it is scored alone" if drops else ""
        yield (
            f"{len(elsewhere):,} videos that other runs have are missing ({some(elsewhere, 3)}), "
            f"and score 0 in every metric{effect}. "
            "To compare on the videos that all have, use --subset."
        )
    if unseen := [video for video in videos if video in submission.without_features]:
        yield (
            f"{len(unseen):,} of {len(videos):,} videos had no features ({some(unseen, 3)}). "
            f"{nothing} To leave them out, use --subset."
        )


def warnings(predictions: Predictions, protocol: Protocol) -> Iterator[str]:
    """Messages about the predictions of the videos being scored."""
    if protocol.unit == "event":
        yield from _about_events(predictions, protocol)
    sentences = [event.sentence for events in predictions.values() for event in events]
    if any(sentences):
        yield from _about_sentences(sentences, protocol)
        if protocol.soda == "scenic":
            yield from _about_scenic(predictions)


def _fate_of_missing(protocol: Protocol, nothing: str) -> str:
    if protocol.unit != "event":
        return nothing
    if protocol.drop_missing:
        return "This protocol leaves them out of every score."
    if protocol.drop_missing_from_soda:
        return "They score 0, except in SODA_c, which leaves them out."
    return nothing


def _about_scenic(predictions: Predictions) -> Iterator[str]:
    if long := [video for video, events in predictions.items() if len(events) > 10]:
        yield (
            f"Some videos have more than ten predictions ({some(long, 3)}). For those, "
            "SODA_c differs from that of Scenic, TimeChat, VTG-LLM and TRACE: their METEOR wrapper "
            "sorts its keys as text, and pairs the wrong captions. This value pairs the right ones."
        )


def _about_events(predictions: Predictions, protocol: Protocol) -> Iterator[str]:
    repeats = {
        video: count
        for video, events in predictions.items()
        if (count := len(events) - len({(e.start, e.end, e.sentence) for e in events}))
    }
    if repeats:
        yield (
            f"{sum(repeats.values()):,} predictions are duplicates of another in the same video "
            f"({some(repeats, 3)}). Duplicates can raise METEOR and precision, and lower SODA_c."
        )
    if limit := protocol.limit:
        long = [video for video, events in predictions.items() if len(events) > limit]
        if long:
            yield f"Only SODA_c counts a video's predictions after {limit:,} ({some(long, 3)})."
    backwards = [v for v, events in predictions.items() if any(e.end < e.start for e in events)]
    if backwards and not protocol.order_ends:
        yield f"Some predictions end before they start, and match nothing ({some(backwards, 3)})."


def collapse(sentences: list[str]) -> Iterator[str]:
    """A message, if nearly all the sentences are one."""
    if len(sentences) < _FEWEST_TO_JUDGE or not any(sentences):
        return
    counts = Counter(" ".join(sentence.lower().split()).rstrip(" .") for sentence in sentences)
    commonest, count = counts.most_common(1)[0]
    if count >= _COLLAPSED * len(sentences):
        yield (
            f"The captions have collapsed: {count:,} of {len(sentences):,} are the same, "
            f"{commonest[:60]!r}. Check the features and the training."
        )


def _about_sentences(sentences: list[str], protocol: Protocol) -> Iterator[str]:
    yield from collapse(sentences)
    if protocol.garbage == FIXED_GARBAGE and any("abc123" in each.lower() for each in sentences):
        yield (
            f"Some captions imitate {FIXED_GARBAGE!r}, the reference that this protocol gives to "
            "unmatched predictions, which inflates the scores. Use the protocol anet2021."
        )
    if protocol.english and (example := needs_unicode(sentences)):
        yield f"This protocol is for English, and cannot score captions such as {example[:60]!r}."
