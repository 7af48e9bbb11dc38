"""What is said in videos, from the files that tools write. A line of speech is an `Event`."""

from densecap.annotations.transcripts.lines import Transcripts
from densecap.annotations.transcripts.names import match_transcripts
from densecap.annotations.transcripts.sources import (
    read_transcript,
    read_transcripts,
    write_transcripts,
)

__all__ = [
    "Transcripts",
    "match_transcripts",
    "read_transcript",
    "read_transcripts",
    "write_transcripts",
]
