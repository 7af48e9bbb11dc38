"""Answers with named fields: JSON objects, Markdown tables, and `Start time: ...` lines."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from densecap.annotations.answers.prose import read_prose, tidy
from densecap.annotations.answers.times import CLOCK, RANGE, Mention, Reading, mention, ranged
from densecap.annotations.fields import plain

type Record = dict[str, Any]

_NAMES = {
    "start": "start starttime startseconds starttimestamp begin from startframe startms",
    "end": "end endtime endseconds endtimestamp stop to endframe endms",
    "span": "timestamps timestamp time times timerange timespan segment span interval period",
    "sentence": "sentence caption description eventdescription text event action activity "
    "whathappens content summary step title label",
}
# An object with no other inside it, so that those of a list that was cut off are found too.
_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:\\.|[^"\\])*+")*+\}')
_FIELD = re.compile(r"[\s*#•-]*(?:\d+[.)])?[\s*]*([A-Za-z][A-Za-z_ ()]{1,24}?)(?: \d+)?\**:(.*)")


def read_records(text: str) -> Reading:
    readings = [_read(each) for each in (_objects(text), _rows(text), _fields(text))]
    return max(readings, key=lambda each: len(each.mentions))


def _read(records: Iterator[tuple[str, Record]]) -> Reading:
    reading = Reading()
    for source, record in records:
        if found := _mention(record):
            reading.mentions.append(found)
        elif record and all(RANGE.search(str(key)) for key in record):
            lines = read_prose("\n".join(f"{key}: {value}" for key, value in record.items()))
            reading.mentions += lines.mentions
            reading.unread += lines.unread
        else:
            reading.unread.append(" ".join(source.split()))
    return reading


def _mention(record: Record) -> Mention | None:
    given = {plain(key): value for key, value in record.items()}
    keys = {
        field: [name for name in names.split() if name in given] for field, names in _NAMES.items()
    }
    texts = (given[key] for key in keys["sentence"] if isinstance(given[key], str))
    if not (sentence := next((tidy(text) for text in texts if re.search(r"[^\W\d_]", text)), "")):
        return None
    if keys["start"]:
        # A unit may be in the field's name.
        name = next(str(key).lower() for key in record if plain(key) == keys["start"][0])
        unit = re.search(r"frame|ms\b|(?<=[ _(])s(?:ec|\b)", name)
        form = {"frame": "frame {}", "ms": "{} ms"}.get(unit[0], "{} s") if unit else "{}"
        start, end = (form.format(given[k[0]]) if k else None for k in (keys["start"], keys["end"]))
        return mention(start or "", end, sentence)
    for span in (given[key] for key in keys["span"]):
        if isinstance(span, list | tuple) and len(span) == 2:
            return mention(str(span[0]), str(span[1]), sentence)
        if match := RANGE.search(str(span)):
            return ranged(match, sentence)
        if ":" in str(span):
            return mention(str(span), None, sentence)
    return None


def _objects(text: str) -> Iterator[tuple[str, Record]]:
    last = 0
    for match in _OBJECT.finditer(text):
        yield match[0], _decoded(match[0])
        last = match.end()
    if last and "{" in text[last:]:
        yield text[text.index("{", last) :], {}


def _decoded(text: str) -> Record:
    """JSON, or what models write for it: Python's quotes, a last comma, or a clock left bare."""
    quoted = re.sub(rf"""(?<=["']:)\s*({CLOCK})(?=\s*[,}}])""", r'"\1"', text)
    for decode in (json.JSONDecoder(strict=False).decode, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                if isinstance(record := decode(quoted), dict):
                    return record
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    return {}


def _rows(text: str) -> Iterator[tuple[str, Record]]:
    header: list[str] = []
    for line in text.splitlines():
        cells = [cell.strip(" *") for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))]
        if len(cells) < 2:
            header = []
        elif not header:
            header = cells
        elif re.search(r"\w", line):
            yield line, dict(zip(header, cells, strict=False))


def _fields(text: str) -> Iterator[tuple[str, Record]]:
    """A record ends where one of its fields comes again."""
    known = {name for names in _NAMES.values() for name in names.split()}
    record: Record = {}
    lines = re.sub(r"(?i)[,;|] *(?=\**(?:end(?: time)?|description)\**:)", "\n", text).splitlines()
    for match in filter(None, map(_FIELD.fullmatch, lines)):
        if plain(match[1]) in known and (value := match[2].strip(" *")):
            if match[1] in record:
                yield str(record), record
                record = {}
            record[match[1]] = value
    if record:
        yield str(record), record
