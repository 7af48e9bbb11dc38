"""Text files as JSON values or as rows, before anything is known about videos."""

import csv
import gc
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from densecap.annotations.fields import find_fields, named, other_keys
from densecap.errors import InputError, located
from densecap.files import PathLike

MAX_BYTES = 1 << 30
_HEADER_LINES = 50
_DELIMITERS = ",;\t|"
_TIMES = ("start", "end", "duration", "fps")


@dataclass(frozen=True)
class Table:
    """Rows of named fields, each beside where it stands ("line 3")."""

    rows: list[tuple[str, dict[str, Any]]]
    decimal_mark: str = "."


@contextmanager
def collector_paused() -> Iterator[None]:
    """Parsing makes many objects and no cycles, so looking for garbage meanwhile is lost time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_document(path: PathLike, extra: bool = False) -> Any:
    """A file as `parse_document` gives it. The caller names the file in errors, with `located`."""
    return parse_document(read_text(path), Path(path).suffix, extra)


def read_settings(path: PathLike) -> dict[str, Any]:
    """A run's config.yaml, which may be a stranger's, so it must be as plain as we write it.

    Aliases can stand for more than fits in memory, and OmegaConf fills `${...}` from the
    environment.
    """
    import yaml

    with located(path):
        text = read_text(path)
        try:
            for event in yaml.parse(text):
                if isinstance(event, yaml.AliasEvent) or "${" in getattr(event, "value", ""):
                    line = event.start_mark.line + 1
                    raise InputError(f"line {line} has an alias or a ${{...}}: write out the value")
            settings = yaml.safe_load(text)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"it is not valid YAML ({error}): restore it") from None
        if not isinstance(settings, dict):
            raise InputError("it is not a run's settings: restore it")
    return settings


def read_text(path: PathLike) -> str:
    try:
        if Path(path).is_char_device():
            raise InputError("it is a device, not a file")
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"the file is over the limit of {MAX_BYTES >> 30} GiB: split it")
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the file ({error.strerror}): check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} is not UTF-8 text: save the file as UTF-8 (in Excel, as 'CSV UTF-8')"
        ) from None
    if "\0" in text:
        raise InputError("the file holds zero bytes, so it is not UTF-8 text: save it as UTF-8")
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text


@collector_paused()
def parse_document(text: str, suffix: str, extra: bool = False) -> Any:
    """A JSON value; a Table for CSV and JSON Lines; or, for text with no header, its lines.

    With `extra`, a Table's rows keep their unknown fields under that name.
    """
    suffix = suffix.lower()
    looks_like_json = re.match(r"\s*[\[{]", text) and suffix not in (".csv", ".tsv")
    if suffix in (".json", ".jsonl") or looks_like_json:
        return _parse_json_lines(text, extra) if _is_json_lines(text) else _parse_json(text)
    return _parse_csv(text, extra) or [line.strip() for line in text.split("\n") if line.strip()]


def _is_json_lines(text: str) -> bool:
    """Whether the first line is a whole object and another object follows."""
    first, _, rest = text.lstrip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"{key!r} is given twice in one JSON object: keep one")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


def _parse_json(text: str, first_line: int = 1) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        raise InputError(
            f"not valid JSON at line {first_line + error.lineno - 1}, column {error.colno} "
            f"({error.msg}): {'it ends too early' if cut else 'correct it there'}"
        ) from None
    except RecursionError:
        raise InputError("the JSON is nested hundreds of levels deep, where 6 are needed") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("the JSON holds a number with thousands of digits") from None


def _parse_json_lines(text: str, extra: bool) -> Table:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with located(f"line {number}"):
                rows.append((f"line {number}", named(_parse_json(line, number), extra)))
    return Table(rows)


def _find_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """The index, delimiter and cells of the early line that names a video id and most fields."""
    best, most = None, 0
    for index, line in enumerate(lines[:_HEADER_LINES]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            fields = find_fields(tuple(dict.fromkeys(cells)))
            # One word alone is a header only at the top: further down it is a video's id.
            if "id" in fields and len(fields) > most and (len(cells) > 1 or index == 0):
                best, most = (index, delimiter, cells), len(fields)
    return best


def _parse_csv(text: str, extra: bool) -> Table | None:
    lines = io.StringIO(text).readlines()
    if not (found := _find_header(lines)):
        return None
    index, delimiter, header = found
    with located(f"line {index + 1}"):
        columns = {field: header.index(key) for field, key in find_fields(tuple(header)).items()}
    others = {key.strip(): header.index(key) for key in other_keys(tuple(header)) if key.strip()}
    header = [cell.strip() for cell in header]
    last_named = max(column for column, cell in enumerate(header) if cell)
    reader = csv.reader(lines[index + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    line = index + 2
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw] + [""] * (len(header) - len(raw))
            if any(cells[last_named + 1 :]):
                raise InputError(
                    f"line {line} has more cells than the header: "
                    f"put double quotes round text that holds {delimiter!r}"
                )
            if any(cells) and cells != header:
                row: dict[str, Any] = {field: cells[i] for field, i in columns.items()}
                if extra:
                    row["extra"] = {key: cells[i] for key, i in others.items()}
                rows.append((f"line {line}", row))
            line = index + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {line} is not valid CSV ({error}): close its quotes and double inner ones"
        ) from None
    times = {row[field] for _, row in rows for field in _TIMES if field in row}
    _refuse_spreadsheet_hours(times)
    return Table(rows, _decimal_mark(times, delimiter))


def _decimal_mark(numbers: set[str], delimiter: str) -> str:
    """The file's decimal mark, from the numbers in which it cannot separate thousands."""
    plain = re.compile(r"([.,])(?:\d{1,2}|\d{4,})$|^(?:0|\d{4,})([.,])")
    marks = {match[1] or match[2] for number in numbers if (match := plain.search(number))}
    if marks:
        return "." if "." in marks else ","
    return "," if delimiter == ";" and not any("." in number for number in numbers) else "."


def _refuse_spreadsheet_hours(times: set[str]) -> None:
    """A spreadsheet takes a typed 01:30 for hours and minutes, and saves it as 01:30:00."""
    clocks = sorted(time for time in times if time.count(":") == 2)
    if len(clocks) >= 5 and all(time.endswith(":00") for time in clocks):
        raise InputError(
            f"every time ends in :00, as when a spreadsheet turns {clocks[-1][:-3]} (mm:ss) into "
            f"{clocks[-1]}: write the times in seconds, or end one in :00.0 if they are right"
        )
