"""A collection of video files: finding them, naming them, sharing them out and storing them."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from densecap.annotations.ids import canonical_id, without_extension
from densecap.errors import InputError, some
from densecap.extract.stills import frames_among, how_to_join, is_image
from densecap.features.writer import FeatureWriter
from densecap.files import PathLike

if TYPE_CHECKING:
    from densecap.extract.extractor import Extractor

log = logging.getLogger(__name__)

_SAMPLE_BYTES = 1 << 16


def find_videos(sources: Sequence[PathLike], also: tuple[str, ...] = ()) -> dict[str, Path]:
    """Map ids to files: those that are named, and the videos at any depth of each folder.

    An id is the file's name without its extension. Two files with one id are refused. Files that
    end as in `also`, such as ".wav", count as videos.
    """
    found: dict[str, Path] = {}
    clashes = []
    refuse_stills(list(map(Path, sources)))
    for source in map(Path, sources):
        if not source.exists():
            raise InputError(f"{source}: there is no such file or folder")
        for path in videos_in(source, also):
            first = found.setdefault(canonical_id(_video_id(path)), path)
            if first is not path and first.resolve() != path.resolve():
                clashes.append(f"{first} and {path}")
    if clashes:
        raise InputError(
            f"{some(clashes, 3)} would have the same video id: rename one of each pair, or "
            "extract them to separate files"
        )
    return {_video_id(path): path for path in found.values()}


def refuse_stills(sources: Sequence[Path]) -> None:
    """One refusal for `frames/*.jpg`. An image among videos fails alone, when it is opened."""
    if all(map(is_image, sources)) and (frames := frames_among(sources)):
        names = some([str(frame) for frame in frames], 3)
        raise InputError(f"{names} are still images, not videos: {how_to_join(frames[0])}")


def videos_in(source: Path, also: tuple[str, ...] = ()) -> list[Path]:
    """The file itself, or the videos at any depth of a folder."""
    if not source.is_dir():
        return [source]
    videos, others = [], dict[Path, list[Path]]()
    for path in sorted(_walk(source)):
        if without_extension(path.name) != path.name or path.suffix.lower() in also:
            videos.append(path)
        else:
            others.setdefault(path.parent, []).append(path)
    filmed = {video.parent for video in videos}  # images beside videos are their thumbnails
    runs = (frames_among(paths) for folder, paths in others.items() if folder not in filmed)
    if firsts := [frames[0] for frames in runs if frames]:
        folders = some([str(first.parent) for first in firsts], 3)
        problem = f"{folders}: numbered images, and no video files: {how_to_join(firsts[0])}"
        if not videos:
            raise InputError(problem)
        log.warning("Leaving out %s", problem)
    if not videos:
        raise InputError(f"{source}: there are no video files in this folder")
    return videos


def select_shard(videos: dict[str, Path], index: int, count: int) -> dict[str, Path]:
    """One of `count` parts, numbered from 0 or from 1.

    A video's part depends on its id alone, so it is the same on every machine, and stays the same
    when more videos arrive.
    """

    def part(video_id: str) -> int:
        return int(hashlib.sha256(canonical_id(video_id).encode()).hexdigest(), 16) % count

    return {name: path for name, path in videos.items() if part(name) == index % count}


@dataclass
class Outcome:
    """The ids that were extracted, that the output already had, and that failed (with why)."""

    extracted: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    def fail(self, video_id: str, reason: Exception) -> None:
        log.warning("%s", reason)
        self.failed[video_id] = str(reason)

    def summary(self, done: str) -> str:
        counts = {done: self.extracted, "already there": self.kept, "failed": self.failed}
        return ", ".join(f"{len(ids):,} {what}" for what, ids in counts.items())

    def require_all(self, videos: dict[str, Path], lacking: str) -> None:
        if failed := [str(videos[video_id]) for video_id in self.failed]:
            raise InputError(f"{lacking} for {some(failed)}: the reasons are above")


def extract_to_file(extractor: Extractor, videos: dict[str, Path], output: PathLike) -> Outcome:
    """Add to `output` the videos that it lacks. One that fails does not stop the others."""
    outcome = Outcome()
    with FeatureWriter(output, extractor.spec) as writer:
        origins = Origins(Path(output))
        missing: dict[Path, str] = {}
        for video_id, path in videos.items():
            bare = canonical_id(video_id)
            spellings = (video_id, bare, f"v_{bare}")
            if not any(name in writer and canonical_id(name) == bare for name in spellings):
                missing[path] = video_id
                continue
            try:
                origins.check(video_id, path)
                outcome.kept.append(video_id)
            except (InputError, OSError) as error:
                outcome.fail(video_id, error)
        if unknown := [name for name in outcome.kept if name not in origins]:
            log.warning(
                "%s already has %s, from files that were not recorded: taking them for these",
                output,
                some(unknown),
            )

        with closing(extractor.extract_all(list(missing))) as results:
            for path, result in results:
                video_id = missing[path]
                try:
                    if isinstance(result, InputError):
                        raise result
                    origins.record(video_id, path)
                    writer.add(video_id, result)
                    outcome.extracted.append(video_id)
                except InputError as error:
                    outcome.fail(video_id, error)
    return outcome


class Origins:
    """A fingerprint of the file that each id of an output came from, in a hidden file beside it.

    It tells a resumed run from a new video that has an old one's name.
    """

    def __init__(self, output: Path) -> None:
        self.output = output
        self.path = output.with_name(f".{output.name}.videos")
        self.fingerprints: dict[str, str] = {}
        with suppress(FileNotFoundError):
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError):  # cut short by a kill
                    self.fingerprints.update(json.loads(line))

    def __contains__(self, video_id: str) -> bool:
        return canonical_id(video_id) in self.fingerprints

    def record(self, video_id: str, video: Path) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps({canonical_id(video_id): _fingerprint(video)}))

    def check(self, video_id: str, video: Path) -> None:
        if video_id in self and self.fingerprints[canonical_id(video_id)] != _fingerprint(video):
            raise InputError(
                f"{video}: {self.output} already has a video {video_id}, from a different file: "
                "rename this one, or choose another output"
            )


def _fingerprint(path: Path) -> str:
    """The size and a sample of the bytes: it survives a copy or a move, and costs three reads."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in (0, size // 2, max(0, size - _SAMPLE_BYTES)):
            file.seek(offset)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:32]


def _video_id(path: Path) -> str:
    return os.fsencode(path.stem).decode(errors="backslashreplace")


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follow links, but not round a loop. Hidden files, such as macOS's `._a.mp4`, are left out."""
    if (real := folder.resolve()) in above:
        return
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from _walk(path, above | {real})
        else:
            yield path
