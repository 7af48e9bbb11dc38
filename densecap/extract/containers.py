"""Opening a media file with FFmpeg, and what is said of one that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from densecap.errors import InputError


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    """Faults while it is being read are reported too."""
    # FFmpeg takes a relative name with a colon for a protocol, and follows playlists.
    name, options = str(path.absolute()), {"protocol_whitelist": "file"}
    try:
        with av.open(name, container_options=options) as container:
            yield container
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise damaged(path, str(error.strerror)) from error


def damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path}: damaged, or not a video ({reason}): copy or download it again")
