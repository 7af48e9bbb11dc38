"""Transcripts with one line of speech a row: TSV, CSV, and what Whisper prints."""

import csv
import io
import re
from typing import Any

from densecap.annotations import fields
from densecap.annotations.transcripts.lines import Line
from densecap.annotations.transcripts.records import Found, row_lines
from densecap.errors import InputError, located

_PRINTED = re.compile(r"\s*\[\s*(\d[\d:.,]*)s? *--?> *(\d[\d:.,]*)s?\s*\](.*)")
_MILLISECONDS = re.compile(r"[\s_(\[]*(?:ms|milliseconds)[)\]]?\s*$", re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_HEADER_LINES = 50


def printed_lines(text: str) -> list[Line] | None:
    """`[00:02.000 --> 00:06.400] Text`, perhaps with the tool's log above and below."""
    rows = [(number, row) for number, row in enumerate(text.split("\n"), 1) if row.strip()]
    timed = [index for index, (_, row) in enumerate(rows) if _PRINTED.match(row)]
    if not timed:
        return None
    lines = []
    for number, row in rows[timed[0] : timed[-1] + 1]:
        with located(f"line {number}"):
            if not (match := _PRINTED.match(row)):
                raise InputError("it has no times: begin it like [00:02.000 --> 00:06.400]")
            start, end = fields.seconds(match[1], "start"), fields.seconds(match[2], "end")
            lines.append((start, end, match[3]))
    return lines


def table_lines(text: str) -> Found | None:
    """Rows under a header that names the start, the end or duration, and the text."""
    lines = io.StringIO(text).readlines()
    for index, line in enumerate(lines[:_HEADER_LINES]):
        for delimiter in "\t,;|":
            header = [cell.strip(' "\n') for cell in line[:1000].split(delimiter)]
            if columns := _columns(header):
                rows = _read(lines, index + 1, delimiter, header, columns)
                in_ms = bool(_MILLISECONDS.search(header[columns["start"]]))
                return row_lines(_in_seconds(rows, in_ms, delimiter)) if rows else []
    return None


def _columns(header: list[str]) -> dict[str, int] | None:
    """A column of sentences or captions makes a table annotations, so only `text` will do."""
    names = [_MILLISECONDS.sub("", cell).lower() for cell in header]
    if "text" not in names:
        return None
    found = fields.find_fields(tuple(names))
    end = "end" if "end" in found else "duration"
    if "start" not in found or end not in found:
        return None
    columns = {"start": names.index(found["start"]), end: names.index(found[end])}
    if len({bool(_MILLISECONDS.search(header[column])) for column in columns.values()}) > 1:
        raise InputError(f"the start and the {end} have different units: write both in seconds")
    if "id" in found:
        columns[found["id"]] = names.index(found["id"])
    return columns | {"text": names.index("text")}


def _read(
    lines: list[str], first: int, delimiter: str, header: list[str], columns: dict[str, int]
) -> dict[int, dict[str, Any]]:
    """The wanted cells of each row, by line number."""
    body = lines[first:]
    if delimiter == "\t":  # Whisper quotes nothing, so a quotation mark is text
        reader = csv.reader(body, delimiter=delimiter, quoting=csv.QUOTE_NONE)
    else:  # whisper.cpp has written an inner quotation mark as \"
        body = [re.sub(r'\\"(?!$)', '""', line) for line in body]
        reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    width = max(column for column, cell in enumerate(header) if cell) + 1
    all_quoted = lines[first - 1].startswith('"')
    rows = {}
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw] + [""] * (len(header) - len(raw))
            if delimiter == "\t":
                cells = [_unquoted(cell, all_quoted) for cell in cells]
            if any(cells[width:]):
                raise csv.Error("it has more cells than the header")
            if any(cells) and cells != header:
                rows[first + reader.line_num] = {name: cells[i] for name, i in columns.items()}
    except csv.Error as error:
        raise InputError(
            f"line {first + reader.line_num} is not a valid row ({error}): put double quotes "
            f"round text that holds {delimiter!r}, and double the quotes inside it"
        ) from None
    return rows


def _unquoted(cell: str, all_quoted: bool) -> str:
    """Undo a spreadsheet's quoting, which shows in its doubled quotation marks."""
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match and (all_quoted or '"' in match[1]) else cell


def _in_seconds(
    rows: dict[int, dict[str, Any]], in_ms: bool, delimiter: str
) -> list[dict[str, Any]]:
    """Whisper's and whisper.cpp's tables hold whole milliseconds, and do not say so."""
    table = list(rows.values())
    times = ("start", "end" if "end" in table[0] else "duration")
    clocks = any(":" in row["start"] for row in table)
    for number, row in rows.items():
        with located(f"line {number}"):
            for name in times:
                row[name] = fields.seconds(row[name], name, "," if delimiter == ";" else ".")
    if not clocks and all(row[name].is_integer() for row in table for name in times):
        length = sum(
            row["end"] - row["start"] if "end" in row else row["duration"] for row in table
        )
        # A character takes about 70 ms, and never 15 s.
        in_ms |= length > 15 * sum(len(row["text"]) for row in table)
    if in_ms:
        return [row | {name: row[name] / 1000 for name in times} for row in table]
    return table
