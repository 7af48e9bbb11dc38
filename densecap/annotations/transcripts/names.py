"""Which video a transcript file is named for, and which transcript is a video's."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from densecap.annotations.ids import match_ids, without_extension
from densecap.events import Event

AUDIO_SUFFIXES = (
    *(".aac", ".aif", ".aiff", ".flac", ".m4a", ".mka", ".mp3", ".oga", ".ogg"),
    *(".opus", ".wav", ".wma"),
)

_LANGUAGES = (
    "ar|bg|bn|ca|cs|da|de|el|en|es|et|fa|fi|fr|he|hi|hr|hu|id|it|iw|ja|ko|lt|lv|ms|nb|nl|no|pl|pt|"
    "ro|ru|sk|sl|sr|sv|sw|ta|te|th|tr|uk|ur|vi|zh|chi|deu|eng|fra|fre|ger|ita|jpn|kor|por|rus|spa"
)
_LANGUAGE = re.compile(rf"(?<=.)\.(?:{_LANGUAGES})(?:-[\w-]+)?$")
# yt-dlp's `Title [ID].en`. With no language, only what looks like YouTube's id is taken for one.
_DOWNLOADED = re.compile(r"\[([\w-]+)\]\.[a-z]{2,3}(?:-[\w-]+)?$|\[([\w-]{11})\]$", re.ASCII)
_LAST_BRACKETS = re.compile(r"\[([\w-]+)\]$")


def id_from_name(path: Path) -> str:
    """`talk` for talk.srt, talk.en.vtt and talk.wav.json; `ID` for `Title [ID].en.vtt`."""
    name = _without_media_suffix(os.fsencode(path.stem).decode(errors="backslashreplace"))
    if match := _DOWNLOADED.search(name):
        return match[1] or match[2]
    return _without_media_suffix(_LANGUAGE.sub("", name))


def match_transcripts(
    videos: Iterable[str], transcripts: Mapping[str, list[Event]]
) -> dict[str, list[Event]]:
    """The lines of each video that has a transcript, under the id as `videos` spells it."""
    found = match_transcript_ids(videos, transcripts)
    return {name: transcripts[theirs] for name, theirs in found.items()}


def match_transcript_ids(videos: Iterable[str], transcripts: Collection[str]) -> dict[str, str]:
    """Beyond the usual spellings, `Title [ID]` and `ID` are the same video."""
    names = list(videos)
    found = match_ids(names, transcripts)
    if missing := [name for name in names if name not in found]:
        taken = set(found.values())
        free = _by_bare_id(name for name in transcripts if name not in taken)
        wanted = _by_bare_id(missing)
        for ours, theirs in match_ids(wanted, free).items():
            if ours == wanted[ours] or theirs == free[theirs]:  # not `A [HD]` for `B [HD]`
                found[wanted[ours]] = free[theirs]
    return {name: found[name] for name in names if name in found}


def _by_bare_id(names: Iterable[str]) -> dict[str, str]:
    """Each name under its id with no title or language, unless another name has the same."""
    groups: dict[str, list[str]] = {}
    for name in names:
        bare = _LANGUAGE.sub("", without_extension(name))
        match = _LAST_BRACKETS.search(bare)
        groups.setdefault(match[1] if match else bare, []).append(name)
    return {bare: group[0] for bare, group in groups.items() if len(group) == 1}


def _without_media_suffix(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in AUDIO_SUFFIXES else without_extension(name)
