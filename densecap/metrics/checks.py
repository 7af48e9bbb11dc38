"""What a reader of the scores should know about the predictions and references behind them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from densecap.errors import InputError, some
from densecap.events import Predictions
from densecap.metrics.inputs import References
from densecap.metrics.protocols import FIXED_GARBAGE, Protocol, sentences_of
from densecap.metrics.text import erased, needs_unicode

_FEWEST_TO_JUDGE = 5
_COLLAPSED = 0.8


def coverage(predictions: Predictions, references: int, given: int) -> dict[str, Any]:
    """`predictions` are those of the reference videos, out of `given` videos in the submission."""
    return {
        "percent": 100 * len(predictions) / references,
        "predicted": len(predictions),
        "references": references,
        "empty": sum(not events for events in predictions.values()),
        "ignored": given - len(predictions),
        "events": sum(map(len, predictions.values())),
    }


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


def warnings(predictions: Predictions, videos: Sequence[str], protocol: Protocol) -> Iterator[str]:
    """Messages about the predictions of the videos being scored."""
    if missing := [video for video in videos if video not in predictions]:
        yield (
            f"{len(missing):,} of {len(videos):,} videos have no predictions ({some(missing, 3)}). "
            f"{_fate_of_missing(protocol)} To score only the predicted videos, use --subset."
        )
    if protocol.unit == "event":
        yield from _about_events(predictions, protocol)
    sentences = [event.sentence for events in predictions.values() for event in events]
    if any(sentences):
        yield from _about_sentences(sentences, protocol)


def _fate_of_missing(protocol: Protocol) -> str:
    if protocol.unit != "event":
        return "They count as empty captions."
    if protocol.drop_missing:
        return "This protocol leaves them out of every score."
    if protocol.drop_missing_from_soda:
        return "They score 0, except in SODA_c, which leaves them out."
    return "They score 0."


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
