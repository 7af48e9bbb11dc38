"""One transcript file. Its content decides the layout, so it may have any name."""

import re
from pathlib import Path

from densecap.annotations.documents import Table, collector_paused, parse_document, read_text
from densecap.annotations.transcripts.lines import (
    Transcripts,
    UnknownLayout,
    speech,
    until_next_if_scrolling,
)
from densecap.annotations.transcripts.pickles import read_pickle
from densecap.annotations.transcripts.records import Found, record_lines
from densecap.annotations.transcripts.subtitles import subtitle_lines
from densecap.annotations.transcripts.tables import printed_lines, table_lines
from densecap.errors import located
from densecap.events import Event

_SUBTITLES = {
    "vtt": r"\s*WEBVTT",
    "srt": r"\s*\d+\s*\n\s*\d+:.*-->",
    "sbv": r"\s*\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\s*\n",
}
_OTHERS = {
    "a SubStation Alpha (ASS) file": r"\s*\[Script Info\]",
    "a TTML file": r"(?s)\s*<.{0,500}/ttml",
    "YouTube's XML (srv1, srv2 or srv3)": r"(?s)\s*(<\?xml.{0,100})?<(timedtext|transcript)",
    "a SAMI file": r"(?i)\s*<sami",
    "XML or HTML": r"\s*<[?!a-zA-Z]",
    "an LRC file, whose lines have no ends": r"\s*\[(\d+:\d\d[.:\d]*|[a-z]{2,6}:.*)\]",
    "a MicroDVD file, whose times are frames": r"\s*\{\d+\}\{\d*\}",
    "a Scenarist (SCC) file": r"\s*Scenarist_SCC",
    "subtitles with no WEBVTT header and no cue numbers": r"\s*\d+:.*-->",
}
_JSON = r'\s*(\{\s*["}]|\[\s*[\[\]{"]|\[\s*[\d.]+\s*,)'


@collector_paused()
def read_file(path: Path) -> list[Event] | Transcripts:
    """One video's lines, or, from a file that names its videos, the lines of each."""
    found = _lines(path)
    if isinstance(found, list):
        return speech(found)
    videos = {}
    for name, lines in found.items():
        with located(f"video {name}"):
            videos[name] = speech(lines)
    return videos


def _lines(path: Path) -> Found:
    suffix = path.suffix.lower()
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(16)
        if suffix in (".pkl", ".pickle") or head.startswith(b"\x80"):
            return record_lines(read_pickle(path), until_next_if_scrolling)
        if suffix in (".srt", ".sbv") and len(head) < 16 and not head.strip(b"\xef\xbb\xbf\r\n "):
            return []  # what Whisper writes for silence
    text = read_text(path)
    for kind, start in _SUBTITLES.items():
        if re.match(start, text):
            return subtitle_lines(text, kind)
    if re.match(_JSON, text):
        document = parse_document(text, ".json")
        if isinstance(document, Table):  # JSON Lines
            document = [parse_document(row, ".json") for row in text.split("\n") if row.strip()]
        return record_lines(document)
    for name, start in _OTHERS.items():
        if re.match(start, text):
            raise UnknownLayout(name)
    for reader in (table_lines, printed_lines):
        if (found := reader(text)) is not None:
            return found
    raise UnknownLayout("text with no times, or a table with no header of start, end and text")
