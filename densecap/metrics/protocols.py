"""The field's evaluation protocols, as settings of one implementation."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Literal

from densecap.errors import InputError
from densecap.events import Annotations
from densecap.metrics import text

DEFAULT = "anet2018"
THRESHOLDS = (0.3, 0.5, 0.7, 0.9)
FIXED_GARBAGE = "abc123!@#"
# Drawn anew in each process, so that no submission can contain it. Scores do not depend on it.
RANDOM_GARBAGE = "".join(secrets.choice(ascii_lowercase) for _ in range(20))


@dataclass(frozen=True)
class Soda:
    """How SODA_c treats order, and several reference files."""

    files: Literal["mean", "merged", "best"] = "mean"
    sort_predictions: bool = True
    sort_references: bool = True


SODA_FORMS = {
    "pdvc": Soda(),
    "merged": Soda("merged"),
    "multiref": Soda("best", sort_references=False),
    "scenic": Soda(sort_predictions=False, sort_references=False),
}


@dataclass(frozen=True)
class Protocol:
    """`unit` is what is compared with the references: an event, a video's paragraph, or a clip.

    The settings from `garbage` on concern events only. `garbage` is the reference of a prediction
    that overlaps nothing, and `limit` the most predictions of a video that count outside SODA_c.
    """

    name: str
    unit: Literal["event", "paragraph", "clip"] = "event"
    prepare: Callable[[str], str] = text.prepare_ascii
    english: bool = True
    bleu_and_rouge: bool = True
    garbage: str = RANDOM_GARBAGE
    limit: int | None = 1000
    soda: str = "pdvc"
    f1: Literal["of_means", "per_threshold", "per_video"] = "of_means"
    drop_missing: bool = False
    drop_missing_from_soda: bool = True
    order_ends: bool = False
    prediction_length_first: bool = False
    tolerances: tuple[int, ...] = ()


_ANY_LANGUAGE = Protocol("unicode", prepare=text.prepare_unicode, english=False)
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("anet2018", garbage=FIXED_GARBAGE),
        Protocol("anet2021"),
        Protocol(
            "vidchapters", f1="per_threshold", drop_missing=True, tolerances=(1, 3, 5, 10, 30, 60)
        ),
        Protocol(
            "scenic",
            bleu_and_rouge=False,
            limit=None,
            soda="scenic",
            f1="per_video",
            drop_missing_from_soda=False,
            order_ends=True,
            prediction_length_first=True,
        ),
        Protocol("paragraph", "paragraph", text.prepare_letters),
        Protocol("clip", "clip", text.prepare_coco),
        replace(_ANY_LANGUAGE, drop_missing_from_soda=False),
        replace(_ANY_LANGUAGE, name="unicode_paragraph", unit="paragraph"),
        replace(_ANY_LANGUAGE, name="unicode_clip", unit="clip"),
    )
}


def find_protocol(name: str | None = None, soda: str | None = None) -> Protocol:
    """A protocol by name, or the default, with another form of SODA_c if one is given."""
    name = DEFAULT if name is None else name
    if name not in PROTOCOLS:
        raise InputError(f"there is no protocol {name!r}: choose from {', '.join(PROTOCOLS)}")
    protocol = PROTOCOLS[name]
    if soda is None:
        return protocol
    if soda not in SODA_FORMS:
        raise InputError(f"SODA_c has no form {soda!r}: choose from {', '.join(SODA_FORMS)}")
    if protocol.unit != "event":
        raise InputError(f"the {name} protocol has no SODA_c: leave out its form, {soda!r}")
    return replace(protocol, soda=soda)


def choose_protocol(references: Sequence[Annotations]) -> str:
    """The protocol for dense captions with these references: the default, or "unicode"."""
    foreign = any(text.needs_unicode(sentences_of(videos)) for videos in references)
    return "unicode" if foreign else DEFAULT


def sentences_of(videos: Annotations) -> list[str]:
    return [event.sentence for video in videos.values() for event in video.events]
