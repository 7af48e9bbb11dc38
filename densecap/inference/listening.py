"""The speech of a video file, for a model that reads it: as given, or else transcribed."""

import logging
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from densecap.annotations.transcripts import match_transcripts, read_transcript, read_transcripts
from densecap.errors import InputError, some
from densecap.events import Event
from densecap.extract.audio import AudioFile
from densecap.files import PathLike

if TYPE_CHECKING:
    from densecap.extract.transcriber import Transcriber

log = logging.getLogger(__name__)


class Listener:
    """`whisper` and `language` are those of a `Transcriber`, which is loaded only if needed."""

    def __init__(self, device: str, whisper: str | None, language: str | None) -> None:
        self.settings = whisper, device, language

    @cached_property
    def transcriber(self) -> Transcriber:
        from densecap.extract.transcriber import Transcriber

        return Transcriber(*self.settings)

    def lines(
        self, video: PathLike, given: PathLike | Mapping[str, list[Event]] | None
    ) -> list[Event]:
        """A path must have this video's transcript, under any name if it has no other."""
        name = Path(video).stem
        if given is not None and not isinstance(given, Mapping):
            return read_transcript(given, name)
        if found := match_transcripts([name], given or {}):
            return found[name]
        return self.transcriber.transcribe(video) if AudioFile(video).has_sound else []


def transcripts_for(videos: list[Path], source: PathLike) -> dict[str, list[Event]]:
    """Those that `source` has of the videos, by their names."""
    names = [video.stem for video in videos]
    if len(names) == 1:
        return {names[0]: read_transcript(source, names[0])}
    if not (found := match_transcripts(names, known := read_transcripts(source))):
        raise InputError(
            f"{source} has transcripts of {some(known, 3)}, and of none of the videos "
            f"({some(names, 3)}): name each transcript after its video"
        )
    if lacking := [name for name in names if name not in found]:
        log.warning(
            f"{len(lacking):,} videos are not in {source}, and will be transcribed: {some(lacking)}"
        )
    return found
