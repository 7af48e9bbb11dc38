"""A still image is not a video, and nor is a folder of them."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

_ENDINGS = {".avif", ".bmp", ".heic", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _ENDINGS


def frames_among(paths: Iterable[Path]) -> list[Path]:
    """The numbered images, if there are several, in order."""
    numbered = {path: _NUMBERED.fullmatch(path.stem) for path in paths if is_image(path)}
    numbers = {path: int(match[2]) for path, match in numbered.items() if match}
    return sorted(numbers, key=lambda path: (numbers[path], path)) if len(numbers) > 1 else []


def how_to_join(first: Path) -> str:
    """The command that makes a video of the frames that begin with `first`."""
    match = _NUMBERED.fullmatch(first.stem)
    before, number, after = match.groups() if match else ("frame_", "1", "")
    digits = f"%0{len(number)}d" if number.startswith("0") else "%d"
    pattern = first.with_name(before + digits + after + first.suffix)
    words = ["-start_number", str(int(number)), "-i", str(pattern)]
    video = f"{first.absolute().parent.name}.mp4"
    return (
        "join a video's frames first, at the rate at which they were taken: "
        f"`ffmpeg -framerate RATE {shlex.join([*words, video])}`"
    )
