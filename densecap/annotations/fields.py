"""The fields of annotation and prediction files: their many names, their values, their limits."""

import math
import re
from collections.abc import Mapping, Sized
from functools import lru_cache
from numbers import Integral, Real
from reprlib import repr as brief
from typing import Any

from densecap.annotations.spreadsheets import refuse_changed_id, refuse_error
from densecap.errors import InputError

MAX_EVENTS = 10_000
MAX_WORDS = 1_000
MAX_CHARACTERS = 20_000

# Each field's names, best first, in lower case and without spaces or punctuation.
NAMES = {
    "id": "videoid video vid videoname youtubeid clipid imageid videofile filename file videopath "
    "vname clip id",
    "start": "start starttime timestart begin from",
    "end": "end endtime timeend stop stoptime to",
    "span": "timestamp segment",
    "start frame": "startframe framestart",
    "end frame": "endframe frameend stopframe",
    "fps": "fps framerate videofps",
    "frames": "numframes nframes totalframes framecount numberofframes",
    "sentence": "sentence caption text description",
    "score": "score proposalscore confidence",
    "duration": "videoduration duration",
    "spans": "timestamps segments",
    "sentences": "sentences captions",
    "paragraph": "purecap",  # TimeChat's sentences, joined by full stops
    "events": "annotations events",
    "subset": "subset split",
    "worker": "workerid",  # this and the next mark MSVD's table
    "language": "language",
}
FRAME_SPAN = ("start frame", "end frame")
TIMES = frozenset({"start", "end", "span", "spans", "events", *FRAME_SPAN})
_ALSO_EXTRA = ("fps", "frames", "worker", "language", *FRAME_SPAN)  # no Video or Event holds these
_LONGEST_ERROR = 30
_PLAIN = (float, int)
_UNIT = re.compile(r"[\s_(\[]+(?:in )?(?:s|secs?|seconds|(?:h+:)?mm:ss)[)\]]?$")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")


@lru_cache(maxsize=256)
def find_fields(keys: tuple[Any, ...]) -> dict[str, Any]:
    """Map each field in `NAMES` that is among a header's or an object's keys to its key."""
    given = [plain(key) for key in keys]
    fields = {}
    for field, names in NAMES.items():
        name = next((name for name in names.split() if name in given), None)
        if name is None:
            continue
        if given.count(name) > 1:
            raise InputError(f"{keys[given.index(name)]!r} is given twice: keep one")
        fields[field] = keys[given.index(name)]
    return fields


def plain(key: Any) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", str(key).strip().lower()))


@lru_cache(maxsize=256)
def other_keys(keys: tuple[Any, ...]) -> list[Any]:
    """The keys whose values reading would lose."""
    read = [key for field, key in find_fields(keys).items() if field not in _ALSO_EXTRA]
    return [key for key in keys if key not in read]


def named(record: Any, extra: bool = False) -> dict[str, Any]:
    """A JSON object's known fields, under the names in `NAMES`, and the rest under "extra"."""
    if type(record) is not dict and not isinstance(record, Mapping):
        raise InputError(f"expected an object with named fields, found {brief(record)}")
    row = {field: record[key] for field, key in find_fields(tuple(record)).items()}
    if extra:
        row["extra"] = {key: record[key] for key in other_keys(tuple(record))}
    return row


def video_id(value: Any) -> str:
    if isinstance(value, str) and value.strip():
        if "#" in value or ":" in value or "+" in value:
            refuse_changed_id(value.strip())
        return _encodable(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(value)
    raise InputError(f"expected a video id, found {brief(value)}: give one on every row")


def number(value: Any, field: str, decimal_mark: str = ".") -> float:
    """A finite number, from a number or from text with either decimal mark.

    `decimal_mark` is the one that the rest of the file uses: it settles what 1,234 means.
    """
    if type(value) is float and math.isfinite(value):
        return value
    try:
        if isinstance(value, str):
            result = float(_with_decimal_point(value.strip(), field, decimal_mark))
        else:
            numeric = type(value) is int or (isinstance(value, Real) and type(value) is not bool)
            result = float(value) if numeric else math.nan
    except InputError:
        raise
    except ValueError, OverflowError:
        result = math.nan
    if not math.isfinite(result):
        if value is None or value == "":
            raise InputError(f"the {field} is missing: fill it in")
        refuse_error(str(value) if isinstance(value, str) else "", field)
        is_time = field in ("start", "end", "duration")
        cure = "seconds (75.5) or mm:ss (01:15.5)" if is_time else "a number"
        raise InputError(f"the {field} is {brief(value)}: write {cure}")
    return result


def _with_decimal_point(text: str, field: str, decimal_mark: str) -> str:
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        if ambiguous[1] != decimal_mark:
            whole, fraction = text.split(ambiguous[1])
            raise InputError(
                f"the {field} {text} is ambiguous: write {whole}{fraction} or {text}0, "
                "whichever is meant"
            )
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".").replace("−", "-")


def seconds(value: Any, field: str, decimal_mark: str = ".") -> float:
    """A time given in seconds, as mm:ss or as hh:mm:ss."""
    if isinstance(value, str) and (clock := _CLOCK.fullmatch(value.strip())):
        hours, minutes, rest = (float(part.replace(",", ".")) for part in clock.groups("0"))
        # Rounding makes 01:08.04 the same float as 68.04.
        value = round(3600 * hours + 60 * minutes + rest, 9)
    return number(value, field, decimal_mark)


def span(value: Any) -> tuple[float, float]:
    is_list = type(value) is list or (
        isinstance(value, Sized) and not isinstance(value, str | Mapping)
    )
    if not is_list or len(value) != 2:
        raise InputError(f"expected a timestamp as [start, end], found {brief(value)}")
    start, end = value
    # Nearly every timestamp of a large file is two plain numbers.
    if type(start) in _PLAIN and type(end) in _PLAIN and 0 <= start <= end < 1e9:
        return float(start), float(end)
    return seconds(start, "start"), seconds(end, "end")


def duration(value: Any, decimal_mark: str = ".") -> float | None:
    """A video's length; None for a blank, and for the 0 or -1 that tools write for 'unknown'."""
    if value is None or value == "":
        return None
    length = seconds(value, "duration", decimal_mark)
    return length if length > 0 else None


def sentence(value: Any, scale: int = 1) -> str:
    """Text within the limits, unchanged. A paragraph may be `scale` times as long."""
    if not isinstance(value, str):
        raise InputError(f"expected a sentence in quotes, found {brief(value)}")
    if len(value) < _LONGEST_ERROR:
        refuse_error(value, "sentence")
    elif len(value) > MAX_WORDS and (
        len(value) > MAX_CHARACTERS * scale or len(value.split()) > MAX_WORDS * scale
    ):
        raise InputError(
            f"the text {brief(value)} is over the limit of {MAX_WORDS * scale:,} words and "
            f"{MAX_CHARACTERS * scale:,} characters: shorten it"
        )
    return value if value.isascii() else _encodable(value)


def _encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{brief(text)} holds half of a Unicode character: remove it") from None
    return text


def check_event_count(count: int) -> None:
    if count > MAX_EVENTS:
        raise InputError(f"{count:,} events are over the limit of {MAX_EVENTS:,} a video")
