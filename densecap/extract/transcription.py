"""A collection of recordings to one transcript file, in a way that can be stopped and resumed."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from densecap.annotations.ids import canonical_id
from densecap.annotations.transcripts.sources import Rows, as_rows, read_rows, write_rows
from densecap.errors import InputError
from densecap.extract.audio import AudioFile
from densecap.extract.collection import Origins, Outcome
from densecap.files import write_text
from densecap.progress import progress

if TYPE_CHECKING:
    from densecap.extract.transcriber import Transcriber


def transcribe_to_file(
    load: Callable[[], Transcriber], videos: dict[str, Path], output: Path
) -> Outcome:
    """Add to `output` the videos that it lacks. One that fails does not stop the others.

    `load` is called only if there is something to hear.
    """
    outcome, transcriber = Outcome(), cache(load)
    with _saving(output) as journal:
        origins, present = Origins(output), set(map(canonical_id, journal.finished))
        missing: dict[str, AudioFile] = {}
        for video_id, path in videos.items():
            try:
                if canonical_id(video_id) in present:
                    origins.check(video_id, path)
                    outcome.kept.append(video_id)
                else:
                    missing[video_id] = AudioFile(path)
            except (InputError, OSError) as error:
                outcome.fail(video_id, error)
        if any(audio.has_sound for audio in missing.values()):
            transcriber()  # a model that cannot be loaded is no fault of a video's

        total = sum(audio.duration or 0 for audio in missing.values())
        with progress(None, "Transcribing", "s", total) as bar:
            for video_id, audio in missing.items():
                before, length = bar.n, audio.duration or 0
                try:
                    origins.record(video_id, audio.path)
                    status = audio.path.stat()
                    work = f"{video_id} {status.st_size} {status.st_mtime_ns}"
                    if audio.has_sound:
                        work += f" {transcriber().name} {transcriber().language}"
                        for reached, lines in transcriber().stream(audio, journal.reached(work)):
                            journal.add(work=work, reached=reached, lines=as_rows(lines))
                            bar.update(before + min(reached, length) - bar.n)
                    journal.add(work=work, finished=video_id)
                    outcome.extracted.append(video_id)
                except InputError as error:
                    outcome.fail(video_id, error)
                bar.update(before + length - bar.n)
    return outcome


class _Journal:
    """What has been heard since the output was last written, in a hidden file beside it.

    A `work` names a file as it is now, the model and the language, so that half a transcript is
    continued only by the same three.
    """

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f".{output.name}.journal")
        self.finished: dict[str, Rows] = {}
        self.begun: dict[str, tuple[float, Rows]] = {}
        with suppress(FileNotFoundError):
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError):  # cut short by a kill
                    self._apply(**json.loads(line))

    def reached(self, work: str) -> float:
        return self.begun.get(work, (0.0, []))[0]

    def add(self, **entry: object) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + (line := json.dumps(entry)))
        self._apply(**json.loads(line))

    def keep_only_begun(self) -> None:
        if not self.begun:
            self.path.unlink(missing_ok=True)
            return
        entries = ({"work": k, "reached": v[0], "lines": v[1]} for k, v in self.begun.items())
        write_text(self.path, "\n".join(map(json.dumps, entries)))

    def _apply(
        self, work: str, reached: float = 0, lines: Rows | None = None, finished: str | None = None
    ) -> None:
        _, so_far = self.begun.pop(work, (0, []))
        if finished is None:
            self.begun[work] = reached, so_far + (lines or [])
        else:
            self.finished[finished] = so_far


@contextmanager
def _saving(output: Path) -> Iterator[_Journal]:
    """Yield a journal whose `finished` has all videos so far, and save them however it ends."""
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output.with_name(f".{output.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another command is writing {output}: choose another output") from None
    with lock:
        journal = _Journal(output)
        journal.finished |= _stored(output)
        try:
            yield journal
        finally:
            stored = _stored(output)  # again, since its lines may have been edited meanwhile
            known = set(map(canonical_id, stored))
            if new := {k: v for k, v in journal.finished.items() if canonical_id(k) not in known}:
                write_rows(output, stored | new)
            journal.keep_only_begun()


def _stored(output: Path) -> dict[str, Rows]:
    try:
        return read_rows(output) if output.exists() and output.stat().st_size else {}
    except InputError as error:
        raise InputError(f"{error}. Nothing can be added to it: choose another output") from None
