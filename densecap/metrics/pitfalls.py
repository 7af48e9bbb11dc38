"""Captions that the metrics score without complaint, and misleadingly."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from densecap.errors import InputError, some
from densecap.metrics.inputs import References, Task
from densecap.metrics.protocols import Protocol, sentences_of

_SENTENCES, _VIDEOS = 1000, 250  # enough to judge by
_FEWEST_VIDEOS = 3
_PLACEHOLDER = re.compile(
    r"none|null|nan|n/?a|todo|tbd|unknown|dummy|placeholder|no caption|hidden|[\W_]*"
)
_MARKER = re.compile(
    r"<(?:/?[A-Za-z][\w=.]*|\|[^\s|]+\|)>"  # <eos>, </s>, <extra_id_0>, <|im_end|>
    r"|\[/?(?i:cls|sep|pad|unk|mask|bos|eos|sos|start|end|inst)\]"
    r"|\b(?:startseq|endseq)\b|^(?:ASSISTANT:|[Aa]ssistant:|(?:[bs]os|[BS]OS)\b)|\b(?:eos|EOS)$"
    r"|(?<!\S)##(?=\w)|(?<=\w)@@(?!\S)|▁|Ġ(?=[a-z])"  # pieces of words
)
_MARKED = 0.01
_LENGTH_GAP, _LENGTH_RATIO = 8, 1.5  # At a gap of 8 words, CIDEr keeps 41% of a score.


def refuse_placeholders(references: References, protocol: Protocol, captioned: bool) -> None:
    """Refuse a test set's stand-in annotations. True times alone can still score proposals."""
    for name, videos in zip(references.names, references.sets, strict=True):
        annotated = [video.events for video in videos.values() if video.events]
        first = annotated[0][0]
        events = [event for video in annotated for event in video]
        if protocol.unit == "event" and not any(event.end > event.start for event in events):
            raise InputError(
                f"{name}: none of its events has a length, so nothing can match them: give "
                "annotations with times, or use the protocol paragraph or clip"
            )
        varied = any((event.start, event.end) != (first.start, first.end) for event in events)
        if varied and protocol.unit == "event" and not captioned:
            continue
        text = _plain(first.sentence)
        same = len(annotated) >= _FEWEST_VIDEOS and all(_plain(e.sentence) == text for e in events)
        if same or all(_PLACEHOLDER.fullmatch(_plain(event.sentence)) for event in events):
            raise InputError(
                f"{name}: every caption is a placeholder, {first.sentence[:60]!r}, as in a test "
                "set whose annotations are withheld: score a split that has real ones"
            )


def about_references(references: References) -> Iterator[str]:
    for name, videos in zip(references.names, references.sets, strict=True):
        sentences = sentences_of(videos)
        if marked := _markers(sentences):
            yield f"In {name}, {marked} Those that the predictions share raise every score."
        sample = [_plain(sentence) for sentence in _sample(sentences) if sentence]
        if len(found := [*filter(_PLACEHOLDER.fullmatch, sample)]) > len(sample) / 10:
            yield (
                f"In {name}, {len(found) / len(sample):.0%} of the captions are placeholders such "
                f"as {found[0]!r}, which no real caption matches. Remove their videos."
            )


def about_captions(task: Task, protocol: Protocol) -> Iterator[str]:
    if marked := _markers([event.sentence for video in task.predictions for event in video]):
        yield f"{marked} Remove them from the predictions."
    rows = _sample([row for row, events in enumerate(task.predictions) if events], _VIDEOS)
    ours, theirs = (
        _mean_length([[e.sentence for e in file[row]] for file in files for row in rows], protocol)
        for files in ([task.predictions], task.references)
    )
    short, long = sorted([ours, theirs])
    if short and long >= max(short + _LENGTH_GAP, short * _LENGTH_RATIO):
        yield (
            f"The {'paragraphs' if protocol.unit == 'paragraph' else 'captions'} have {ours:.1f} "
            f"words on average, and the references {theirs:.1f}. CIDEr's length penalty halves a "
            "score at a gap of 7 words, and leaves under 1% at 19, however right the words are."
        )


def _mean_length(videos: list[list[str]], protocol: Protocol) -> float:
    if protocol.unit == "paragraph":
        videos = [[" ".join(sentences)] for sentences in videos]
    lengths = [len(protocol.prepare(text).split()) for video in videos for text in video if text]
    return fmean(lengths or [0])


def _markers(sentences: list[str]) -> str | None:
    sample = _sample(sentences)
    if sum(bool(_MARKER.search(sentence)) for sentence in sample) <= _MARKED * len(sample):
        return None
    found = [markers for sentence in sentences if (markers := _MARKER.findall(sentence))]
    counts = Counter(marker[:40] for markers in found for marker in markers)
    return (
        f"{len(found):,} of {len(sentences):,} captions hold a model's markers "
        f"({some([marker for marker, _ in counts.most_common()])}), which are scored as words."
    )


def _plain(sentence: str) -> str:
    return " ".join(sentence.lower().split()).strip(" .<>[]")


def _sample[T](items: Sequence[T], most: int = _SENTENCES) -> Sequence[T]:
    return items[:: len(items) // most + 1]
