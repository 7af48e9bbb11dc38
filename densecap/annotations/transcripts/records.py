"""Transcripts as JSON values or unpickled ones. Each layout is known by its keys."""

import math
from collections.abc import Callable
from reprlib import repr as brief
from typing import Any

from densecap.annotations import fields
from densecap.annotations.ids import refuse_repeats
from densecap.annotations.transcripts.lines import Line, UnknownLayout, until_next
from densecap.errors import InputError, located, some

type Found = list[Line] | dict[str, list[Line]]  # one video's lines, or several videos' by id
type Ends = Callable[[list[Line]], list[Line]]

# Whisper and WhisperX; the transformers pipeline; youtube-transcript-api.
_LISTS = ("segments", "chunks", "snippets")
_OTHERS = {
    "a prediction file": {"results", "version"},
    "an annotation file": {"timestamps", "sentences"},
    "an annotation file in YouCook2's form": {"database"},
    "Amazon Transcribe's JSON": {"jobName", "results"},
    "Deepgram's JSON": {"metadata", "results"},
    "AssemblyAI's JSON": {"audio_url", "words"},
    "Azure Speech's JSON": {"recognizedPhrases"},
    "Rev's JSON": {"monologues"},
    "yt-dlp's description of a video": {"extractor", "formats"},
}


def record_lines(value: Any, listed_ends: Ends = until_next) -> Found:
    """`listed_ends` says what the ends mean in parallel lists."""
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        return row_lines(value)
    if (lines := _one_video(value, listed_ends)) is not None:
        return lines
    if not isinstance(value, dict) or not all(isinstance(v, dict | list) for v in value.values()):
        raise _unknown(value)
    videos = {}
    for key, each in value.items():
        with located(f"video {(name := fields.video_id(key))}"):
            if (lines := _one_video(each, listed_ends)) is None:
                raise _unknown(each, value)
            videos[name] = lines
    refuse_repeats(videos)
    return videos


def row_lines(rows: list[dict[str, Any]]) -> Found:
    """Rows of one video, or of several if they name theirs."""
    key = fields.find_fields(tuple(rows[0])).get("id")
    names = [] if key is None else [fields.video_id(row.get(key)) for row in rows]
    if key is None:
        return _rows(rows)
    if key.lower() == "id" and len(set(names)) == len(names):
        lines = _rows(rows)
        if all(name.isdigit() for name in names):  # Whisper numbers its lines
            return lines
        raise InputError("`id` may name lines or videos: remove it, or call it `video_id`")
    groups: dict[str, list[dict[str, Any]]] = {}
    for name, row in zip(names, rows, strict=True):
        groups.setdefault(name, []).append(row)
    refuse_repeats(groups)
    videos = {}
    for name, group in groups.items():
        with located(f"video {name}"):
            videos[name] = _rows(group)
    return videos


def _one_video(value: Any, listed_ends: Ends) -> list[Line] | None:
    match value:
        case [list() as rows] | (list() as rows):  # youtube-transcript-api's command nests its list
            return _rows(rows)
        case {"start": list() as starts, "end": list() as ends, "text": list() as texts}:
            return listed_ends(_parallel(starts, ends, texts))
        case {"wireMagic": _} | {"events": [{"tStartMs": _}, *_]}:
            return _json3(value.get("events", []))
        case {"transcription": [{"offsets": _}, *_] as rows} | {
            "transcription": [] as rows,
            "model": _,
        }:
            return [_whisper_cpp(row) for row in rows]
        case dict() if key := next((k for k in _LISTS if isinstance(value.get(k), list)), None):
            return _rows(value[key])
    return None


def _rows(rows: list[Any]) -> list[Line]:
    lines, on_screen = [], False
    for row in rows:
        match row:
            case {"start": start, "end": end, "text": text}:
                lines.append(_line(start, end, text))
            case {"start": start, "duration": length, "text": text}:
                start, on_screen = fields.seconds(start, "start"), True
                lines.append(
                    _line(start, round(start + fields.seconds(length, "duration"), 6), text)
                )
            case {"timestamp": [start, end], "text": text}:  # a line that was cut off has no end
                lines.append(_line(start, start if end is None else end, text))
            case _ if lines:
                raise InputError(f"{brief(row)} lacks a start, an end or a text: give all three")
            case _:
                raise _unknown(row, inside="a list of ")
    return until_next(lines) if on_screen else lines


def _line(start: Any, end: Any, text: Any) -> Line:
    plain = type(text) is str and text.isascii() and type(start) is type(end) is float
    if plain and math.isfinite(start + end):  # nearly every line of a large file
        return start, end, text
    with located(brief(text)):
        return (
            fields.seconds(start, "start"),
            fields.seconds(end, "end"),
            fields.sentence(text, 100),
        )


def _parallel(starts: list[Any], ends: list[Any], texts: list[Any]) -> list[Line]:
    if not len(starts) == len(ends) == len(texts):
        raise InputError(
            f"it has {len(starts)} starts, {len(ends)} ends and {len(texts)} texts: "
            "give each line all three"
        )
    return [_line(a, b, _from_pandas(x)) for a, b, x in zip(starts, ends, texts, strict=True)]


def _from_pandas(text: Any) -> Any:
    """In HowTo100M, an empty line has become NaN, and a line of digits a number."""
    if isinstance(text, float | int):
        return f"{text:.15g}" if abs(text) < 1e15 else ""
    return "" if text is None else text


def _json3(events: Any) -> list[Line]:
    lines: list[Line] = []
    for event in events if isinstance(events, list) else [events]:
        match event:
            case {"tStartMs": start, "segs": list() as parts} if all(
                type(p) is dict for p in parts
            ):
                text = "".join(fields.sentence(part.get("utf8", "")) for part in parts)
                start = fields.number(start, "tStartMs")
                end = start + fields.number(event.get("dDurationMs", 0), "dDurationMs")
                lines.append((start / 1000, end / 1000, text))
            case {"tStartMs": _} if "segs" not in event:  # it opens a window
                pass
            case _:
                raise InputError(f"{brief(event)} is no json3 event: download the file again")
    return until_next(lines)


def _whisper_cpp(row: Any) -> Line:
    match row:
        case {"offsets": {"from": start, "to": end}, "text": text}:
            start, end, text = _line(start, end, text)
            return start / 1000, end / 1000, text
    raise InputError(f"{brief(row)} lacks its offsets or its text: give both")


def _unknown(value: Any, outer: Any = (), inside: str = "") -> UnknownLayout:
    if not isinstance(value, dict):
        return UnknownLayout(f"{inside}values such as {brief(value)}")
    known = (name for name, keys in _OTHERS.items() if keys <= {*value} or keys <= {*outer})
    keys = some([str(key) for key in value])
    return UnknownLayout(next(known, f"{inside}data with the keys {keys}"))
