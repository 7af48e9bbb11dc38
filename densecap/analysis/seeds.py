"""Whether runs are alike enough to be averaged as the seeds of one system."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from densecap.analysis.runs import Run
from densecap.errors import InputError, printable
from densecap.metrics.measures import Scores

# Settings that say where a run's files are, how it is logged or scored, or how fast it goes.
_INCIDENTAL = {
    *("name", "seed", "output_dir", "resume", "protocol", "logger", "group", "plugins", "wandb"),
    *("data.root", "data.train", "data.val", "data.features", "data.events", "data.exclude"),
    *("data.memory_gb", "data.workers", "model.cuda_graphs", "trainer"),
}
_LENGTH = ("max_epochs", "max_steps", "max_time")
_CURE = "so they are not seeds of one system: give each its own name"


def refuse_mixed_events(system: str, files: Sequence[str], scores: Sequence[Scores]) -> None:
    kinds = {score.origin["events"]: file for file, score in zip(files, scores, strict=True)}
    if len(known := [f"{file} has {kind} events" for kind, file in kinds.items() if kind]) > 1:
        raise InputError(f"{system}: {' and '.join(known)}, {_CURE}")


def refuse_mixed_runs(system: str, runs: Sequence[Run]) -> None:
    """Refuse runs that differ in more than their seed, as far as their folders record it."""
    seen: dict[str, tuple[Run, Any]] = {}
    for run in runs:
        for what, value in (dict(_settings(run)) | training_data(run)).items():
            first, before = seen.setdefault(what, (run, value))
            if value != before:
                values = "" if " " in what else printable(f" ({before} and {value})")
                raise InputError(
                    f"{system}: {first.folder} and {run.folder} differ in {what}{values}, {_CURE}"
                )


def refuse_mixed_videos(system: str, runs: Sequence[Run], videos: Sequence[set[str]]) -> None:
    """Refuse runs that were validated on different `videos`."""
    for run, own in zip(runs, videos, strict=True):
        if own != videos[0]:
            raise InputError(
                f"{system}: {runs[0].folder} and {run.folder} were scored on different videos, "
                f"{_CURE}, or use --subset for the videos that all have"
            )


def training_data(run: Run) -> dict[str, Any]:
    """What tells one training set from another, wherever its files lie."""
    data, record = run.config.get("data", {}), run.provenance
    if digest := record.get("training_set"):
        return {"their training videos, captions or features": digest}
    names = [PurePath(path).name for path in data.get("features") or ()]
    return {
        "their training annotations": record.get("annotations", {}).get(data.get("train")),
        "their training features": (
            names,
            record.get("videos_without_features", {}).get("training"),
        ),
        "the videos that they exclude": data.get("exclude"),
    }


def _settings(run: Run) -> Iterator[tuple[str, Any]]:
    trainer = run.config.get("trainer") or {}
    # A checkpoint to start from may be each seed's own.
    yield from _flat(run.config | {"init_from": bool(run.config.get("init_from"))})
    yield from ((f"trainer.{key}", trainer.get(key)) for key in _LENGTH)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if (name := f"{prefix}{key}") in _INCIDENTAL:
            continue
        if isinstance(value, Mapping):
            yield from _flat(value, f"{name}.")
        else:
            yield name, value
