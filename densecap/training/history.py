"""What a model has seen, through every model that it was started from, and what that rules out."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from densecap.annotations.ids import canonical_id
from densecap.config.schema import Config, Data
from densecap.errors import InputError, some
from densecap.inference.checkpoint import KEY, read_file
from densecap.training.folder import read_provenance, sha256
from densecap.training.record import (
    BLANK,
    HELD_OUT,
    NO_FEATURES,
    TRAINING,
    VALIDATION,
    Entry,
    Record,
    digest,
    entry,
)
from densecap.training.splits import training_videos

log = logging.getLogger(__name__)

_MANY_COPIES = 0.05  # of the videos that are scored
_SAME_DURATION = 0.05


@dataclass(frozen=True)
class History:
    """A checkpoint's `history`. It holds digests, and no ids, captions or paths.

    Each of `videos` is "ID,DURATION,CAPTIONS,FEATURES". They are not `complete` if an earlier
    model did not record its own.
    """

    videos: list[str] = field(default_factory=list)
    pretrained: list[str] = field(default_factory=list)
    complete: bool = True

    @classmethod
    def of(cls, path: str | Path, followed: Sequence[Path] = ()) -> Self:
        """Of a checkpoint. An old one only names its files, which tell if they are still there."""
        path = Path(path).expanduser().resolve()
        if path in followed or not path.exists():
            return cls(complete=False)
        stored = read_file(path)[KEY]
        try:
            if "videos" not in (history := stored.get("history", {})):
                config = stored["config"]
                start = config["init_from"]
                earlier = cls.of(start, [*followed, path]) if start else cls()
                return earlier._adding_files(config, read_provenance(path.parent.parent))
            videos = history["videos"].split()
            for line in videos:
                _parsed(line)
            return cls(videos, list(map(str, history["pretrained"])), bool(history["complete"]))
        except LookupError, TypeError, ValueError, AttributeError:  # any value may be damaged
            return cls(complete=False)

    def _adding_files(self, config: Mapping[str, Any], provenance: Mapping[str, Any]) -> Self:
        data, videos = Data(**config["data"]), {}
        with suppress(InputError, OSError):
            now = sha256(Path(data.train or ""))
            if provenance.get("annotations", {}).get(data.train, now) == now:
                videos = training_videos(data)
        missing = {*provenance.get("videos_without_features", {}).get(TRAINING, ())}
        training = {name: entry([video]) for name, video in videos.items() if name not in missing}
        history = self.adding(training, [])
        return history if videos else replace(history, complete=False)

    def adding(self, training: Mapping[str, Entry], pretrained: Sequence[str]) -> Self:
        lines = (
            f"{_id_digest(name)},{video.duration or 0:g},{video.captions},{video.features}"
            for name, video in training.items()
        )
        return replace(
            self,
            videos=list(dict.fromkeys([*self.videos, *lines])),
            pretrained=list(dict.fromkeys([*self.pretrained, *pretrained])),
        )

    def contents(self) -> dict[str, Any]:
        return vars(self) | {"videos": " ".join(self.videos)}

    def has_seen(self, videos: Mapping[str, Entry]) -> list[str]:
        """Those that it was trained on. Ids such as `video1` recur in unrelated datasets, so one
        is passed over if its duration, captions and features all differ.
        """
        known: dict[str, list[Entry]] = {}
        for name, video in map(_parsed, self.videos):
            known.setdefault(name, []).append(video)
        return [
            name
            for name, video in videos.items()
            if any(_alike(video, other) for other in known.get(_id_digest(name), ()))
        ]


def refuse_leaks(config: Config, record: Record, earlier: History) -> None:
    """Refuse to score on videos that this run, or the `earlier` models, trained on."""
    if not earlier.complete and (record[VALIDATION] or record[HELD_OUT]):
        log.warning(
            f"It is not known what {config.init_from} was trained on: it predates that record, "
            "and its training file has moved or changed. Make sure that it never saw this run's "
            "validation videos."
        )
    sources = {_parsed(line)[1].features: "one of init_from's" for line in earlier.videos}
    sources |= {video.features: name for name, video in record[TRAINING].items()}
    for role in (VALIDATION, HELD_OUT):
        videos = record[role]
        if seen := earlier.has_seen(videos):
            cure = "other validation videos" if role == VALIDATION else "data.holdout=0"
            raise InputError(
                f"init_from={config.init_from} was trained on {len(seen):,} of the "
                f"{len(videos):,} {role} videos ({some(seen)}), so their scores would mean "
                f"nothing: use {cure}, or a model that has not seen them"
            )
        copies = [
            f"{name} = {sources[video.features]}"
            for name, video in videos.items()
            if _identifies(video) and video.features in sources
        ]
        found = (
            f"{len(copies):,} of {len(videos):,} {role} videos have exactly the features of a "
            f"training video: {some(copies, 10)}"
        )
        if len(copies) > _MANY_COPIES * len(videos):
            raise InputError(
                f"{some(config.data.features)}: {found}. List the training copies in data.exclude, "
                f"or remove the {role} ones; if they are different videos, extract them again"
            )
        if copies:
            log.warning(f"{found}. They flatter the scores; data.exclude leaves videos out.")


def _id_digest(name: str) -> str:
    return digest([canonical_id(name).removeprefix("v_")])


def _parsed(line: str) -> tuple[str, Entry]:
    name, duration, captions, features = line.split(",")
    return name, Entry(float(duration), captions, "", features)


def _identifies(video: Entry) -> bool:
    return video.features not in (NO_FEATURES, BLANK)


def _alike(one: Entry, other: Entry) -> bool:
    shorter, longer = sorted([one.duration or 0, other.duration or 0])
    return (
        not shorter
        or longer - shorter <= max(1, _SAME_DURATION * longer)
        or bool(one.captions and one.captions == other.captions)
        or (_identifies(one) and one.features == other.features)
    )
