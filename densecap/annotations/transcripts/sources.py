"""Transcripts in files and folders, and our own file."""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from densecap.annotations.documents import parse_document, read_text
from densecap.annotations.ids import canonical_id
from densecap.annotations.transcripts.layouts import read_file
from densecap.annotations.transcripts.lines import Transcripts, UnknownLayout
from densecap.annotations.transcripts.names import id_from_name, match_transcripts
from densecap.errors import InputError, located, some
from densecap.events import Event
from densecap.files import PathLike, write_text

log = logging.getLogger(__name__)

type Rows = list[dict[str, Any]]

# What is opened in a folder, the most exact first. The last few are opened to be refused by name.
_SUFFIXES = (
    *(".json", ".json3", ".jsonl", ".pkl", ".pickle", ".tsv", ".csv", ".vtt", ".srt", ".sbv"),
    *(".txt", ".ass", ".ssa", ".ttml", ".dfxp", ".srv1", ".srv2", ".srv3", ".lrc", ".smi"),
)
_NOT_SPEECH = (".info.json", ".live_chat.json")  # yt-dlp's


def read_transcripts(sources: PathLike | Iterable[PathLike]) -> Transcripts:
    """Each video's lines by start, from files and folders. A silent video has an empty list.

    A file that does not name its videos is named for one. Two files may hold the same video only
    if they have the same words, as when Whisper writes every format.
    """
    found: dict[str, tuple[str, list[Event], Path]] = {}
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        for path, content in _read_source(Path(source)):
            videos = {id_from_name(path): content} if isinstance(content, list) else content
            for name, lines in videos.items():
                _, first, other = found.setdefault(canonical_id(name), (name, lines, path))
                if first is not lines and _letters(first) != _letters(lines):
                    raise InputError(
                        f"{other} and {path} have different transcripts of video {name}: keep "
                        "one, or name the files to read instead of their folder"
                    )
    return {name: lines for name, lines, _ in found.values()}


def read_transcript(source: PathLike, video_id: str) -> list[Event]:
    """One known video's lines, from a file of any name.

    A folder, or a file that names its videos, must have this one.
    """
    path = Path(source)
    content = read_transcripts(path) if path.is_dir() else _read_file(path)
    if isinstance(content, list):
        return content
    if not (found := match_transcripts([video_id], content)):
        raise InputError(
            f"{path} has no transcript of video {video_id}, only of {some(content) or 'none'}: "
            "give the video's own transcript, or use the same id for both"
        )
    return found[video_id]


def write_transcripts(path: PathLike, transcripts: Mapping[str, Iterable[Event]]) -> None:
    """Replace `path` with `{"ID": [{"start": 1.2, "end": 4.0, "text": "..."}]}`, a video a row."""
    write_rows(path, {name: as_rows(events) for name, events in transcripts.items()})


def as_rows(events: Iterable[Event]) -> Rows:
    return [{"start": each.start, "end": each.end, "text": each.sentence} for each in events]


def write_rows(path: PathLike, videos: Mapping[str, Rows]) -> None:
    rows = (json.dumps({name: videos[name]}, ensure_ascii=False)[1:-1] for name in videos)
    write_text(path, "{\n" + ",\n".join(rows) + "\n}\n")


def read_rows(path: Path) -> dict[str, Rows]:
    """A file in our form exactly as it is, with whatever a user has added to its lines."""
    with located(path):
        videos = parse_document(read_text(path), ".json")
        if not isinstance(videos, dict) or not all(map(_are_rows, videos.values())):
            raise InputError("it is not a transcript file in densecap's form")
    return videos


def _are_rows(value: Any) -> bool:
    keys = {"start", "end", "text"}
    return type(value) is list and all(type(row) is dict and keys <= row.keys() for row in value)


def transcript_files(folder: Path) -> list[Path]:
    """The files at any depth of a folder that may be transcripts, but for hidden ones."""
    paths = []
    for parent, folders, names in folder.walk():
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [parent / n for n in names if not (n.startswith(".") or n.endswith(_NOT_SPEECH))]
    paths = [path for path in paths if path.suffix.lower() in _SUFFIXES]
    return sorted(paths, key=lambda path: (_SUFFIXES.index(path.suffix.lower()), path))


def _read_file(path: Path) -> list[Event] | Transcripts:
    with located(path):
        return read_file(path)


def _read_source(source: Path) -> Iterator[tuple[Path, list[Event] | Transcripts]]:
    if not source.is_dir():
        yield source, _read_file(source)
        return
    read, notes = set(), []
    for path in transcript_files(source):
        is_text = path.suffix.lower() == ".txt"
        if is_text and id_from_name(path) in read:  # Whisper's copy without times
            continue
        with located(path):
            try:
                yield path, read_file(path)
                read.add(id_from_name(path))
            except UnknownLayout:
                if is_text:
                    notes.append(path.name)
                elif id_from_name(path) not in read:
                    raise
    if not read:
        raise InputError(f"{source}: this folder has no transcripts with times, such as SRT files")
    if notes:
        log.warning("%s: left out %s, in which no times were found", source, some(notes))


def _letters(lines: list[Event]) -> str:
    return re.sub(r"\W", "", "".join(line.sentence for line in lines)).casefold()
