"""A training run's settings, scores and curves, from its folder or from W&B."""

import csv
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from densecap.annotations.documents import read_settings
from densecap.annotations.predictions import origin_of, read_predictions
from densecap.annotations.readers import read_annotations, read_id_list
from densecap.errors import InputError, some
from densecap.events import Annotations, Origin, Predictions, Results
from densecap.files import PathLike
from densecap.metrics.inputs import References, load_references
from densecap.metrics.protocols import find_protocol

if TYPE_CHECKING:  # Comparing runs needs no pandas.
    import pandas as pd

FINAL = "final"  # the prefix of the best checkpoint's scores in W&B
SAMPLES = ("samples/timelines", "samples/events")  # the names of two tables there
WANDB_ID = "wandb/id"  # in a run folder


@dataclass(frozen=True)
class Run:
    """`metrics` is the run's metrics.json, and is empty until it finishes.

    `folder` is None for a run from W&B whose folder is not on this machine, and `history` is what
    such a run logged. `provenance` is the folder's provenance.json.
    """

    name: str
    config: dict[str, Any]
    metrics: dict[str, Any]
    folder: Path | None = None
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    history: pd.DataFrame | None = field(default=None, repr=False)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row a logged step, and columns such as `epoch`, `loss/total` and `val/meteor`.

        Each resumption has a log of its own, and the later one counts where steps were repeated.
        """
        import pandas as pd

        rows = self.history
        with _as_written(self.folder):
            if rows is None:
                parts = [pd.read_csv(log, encoding="utf-8-sig") for log in self._logs()]
                rows = pd.concat(parts) if parts else pd.DataFrame()
            return rows.groupby("step").last() if "step" in rows else pd.DataFrame()

    @property
    def protocol(self) -> str | None:
        """The one that it was scored by, which training may have chosen for it."""
        scored = self.metrics.get("signature", "").partition("|")[0].removeprefix("protocol:")
        return scored or self.config["protocol"]

    @cached_property
    def finished(self) -> bool:
        """A run of format 1 that was extended and stopped still has its earlier metrics.json."""
        if not self.metrics or "training_set" in self.provenance:
            return bool(self.metrics)
        trainer = self.config.get("trainer") or {}
        if trainer.get("max_time") or (trainer.get("max_steps") or -1) > 0:
            return True
        with _as_written(self.folder):
            epochs = [float(row["epoch"]) for row in self._logged() if row.get("epoch")]
        return not epochs or max(epochs) >= (trainer.get("max_epochs") or 0)

    @cached_property
    def caveats(self) -> list[str]:
        """Why its predictions or scores are not what its settings and files would now give."""
        caveats = []
        if not self.finished:
            earlier = ", and its predictions are from before it was extended" * bool(self.metrics)
            cure = f" Finish it with resume={self.folder}." if self.folder else ""
            caveats.append(f"{self.name} is unfinished{earlier}.{cure}")
        if self.references_changed:
            caveats.append(
                f"The references of {self.name} have changed since it was scored, so its "
                "metrics.json differs from what they give now."
            )
        return caveats

    def scored_against(self, references: References) -> bool:
        """Whether these are the references behind its `metrics`."""
        return f"-{references.digest}|" in self.metrics.get("signature", "")

    def predictions_file(self) -> Path:
        if self.folder is None or not (path := self.folder / "predictions.json").is_file():
            raise no_predictions(self.folder or self.name)
        return path

    def predictions(self) -> Predictions:
        """With their origin, which a run of format 1 has in its other files."""
        found = read_predictions(self.predictions_file())
        if origin_of(found):
            return found
        with _as_written(self.folder):
            data, missing = self.config["data"], self.provenance.get("videos_without_features", {})
            given = data["events"] or self.config["proposals"]["name"] == "given"
            scored = [row for row in self._logged() if any(row[k] for k in row if "val/" in k)]
            # One validation leaves nothing to choose from.
            split = self.metrics.get("selected_on", {}).get("split") if len(scored) > 1 else None
            unseen = (*missing.get("validation", ()), *missing.get("held-out", ()))
        return Results(found, Origin("given" if given else "predicted", unseen, (), split))

    def references(self) -> list[str] | list[Annotations]:
        """The validation files or, if it had none or only ids, the videos that it held out."""
        data = self.config["data"]
        if gone := [path for path in data["val"] or [data["train"]] if not Path(path).is_file()]:
            raise InputError(
                f"{self.folder} was scored against {some(gone)}, which is not there now: give the "
                "annotations with --references"
            )
        if data["val"] and not any(map(read_id_list, data["val"])):
            return data["val"]
        held_out = read_predictions(self.predictions_file())
        videos = read_annotations(data["train"], "training", clips=True)
        return [{name: video for name, video in videos.items() if name in held_out}]

    @cached_property
    def references_changed(self) -> bool:
        """Whether they now score otherwise. Moved files, and ones only saved anew, do not count."""
        if self.folder is None or "signature" not in self.metrics:
            return False
        data, before = self.config["data"], self.provenance.get("annotations", {})
        paths = data["val"] or [data["train"]]
        if not all(Path(path).is_file() for path in paths):
            return False
        if all(_sha256(path) == before.get(path) for path in paths):
            return False
        try:
            references = load_references(self.references(), find_protocol(self.protocol))
        except InputError:  # They could be read when it was scored.
            return True
        return not self.scored_against(references)

    def _logs(self) -> list[Path]:
        logs = self.folder.glob("logs/version_*/metrics.csv") if self.folder else ()
        written = (log for log in logs if log.stat().st_size)
        return sorted(written, key=lambda log: int(log.parent.name.removeprefix("version_")))

    def _logged(self) -> Iterator[dict[str, str]]:
        for log in self._logs():
            yield from csv.DictReader(log.read_text(encoding="utf-8-sig").splitlines())


def no_predictions(run: object) -> InputError:
    return InputError(
        f"{run} has no predictions.json: it is unfinished, or had no videos to validate on. "
        "Finish the run with resume=, or leave it out"
    )


def read_run(folder: PathLike) -> Run:
    path = Path(folder).expanduser().absolute()
    if not (path / "config.yaml").is_file():
        raise InputError(f"{folder} is not a run folder: it has no config.yaml")
    config = read_settings(path / "config.yaml")
    with _as_written(folder):
        metrics, provenance = (
            {**json.loads(file.read_text(encoding="utf-8-sig"))} if file.is_file() else {}
            for file in (path / "metrics.json", path / "provenance.json")
        )
        return Run(run_name(config["name"], path), config, metrics, path, provenance)


def run_of(source: object) -> Run | None:
    """The run that a path is the folder or the predictions.json of, if there is one."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    if path.name == "predictions.json" and path.with_name("provenance.json").is_file():
        return read_run(path.parent)
    return read_run(path) if path.is_dir() else None


def find_runs(*folders: PathLike) -> list[Run]:
    """The runs that are in these folders, at any depth."""
    found: dict[Path, None] = {}
    for folder in folders:
        records = sorted(Path(folder).expanduser().rglob("provenance.json"))
        if not records:
            raise InputError(f"{folder}: there are no runs in this folder")
        found |= dict.fromkeys(record.parent.resolve() for record in records)
    return list(map(read_run, found))


def wandb_runs(project: str, filters: Mapping[str, Any] | None = None) -> list[Run]:
    """The runs of `ENTITY/PROJECT`. `filters` are W&B's, such as `{"group": "uca_dense/seeds"}`."""
    from densecap.analysis.account import logged_in

    runs = []
    with logged_in(f"read {project}") as wandb:
        for run in wandb.Api().runs(project, filters):
            history = run.history(samples=10_000).rename(columns={"_step": "step"})
            curves = history.select_dtypes("number").filter(regex=f"^(?!_|{FINAL})")
            config = dict(run.config)
            folder = Path(config.get("output_dir") or "")
            here = folder.is_absolute() and wandb_id(folder) == run.id
            scores = _nested(dict(run.summary))
            runs.append(Run(run.name, config, scores, folder if here else None, history=curves))
    return runs


def wandb_id(folder: Path) -> str | None:
    """The W&B run that a folder logs to, if it has one."""
    record = folder / WANDB_ID
    return record.read_text(encoding="utf-8").strip() if record.is_file() else None


def run_name(experiment: str, folder: Path) -> str:
    """A multirun's folders are numbers, which say little without their parent's name."""
    name = f"{folder.parent.name}/{folder.name}" if folder.name.isdigit() else folder.name
    return name if name.startswith(experiment) else f"{experiment}/{name}"


def flat_scores(scores: Mapping[str, Any], prefix: str) -> dict[str, float]:
    """Scores under the names they are logged by: `val/meteor`, `val_tiou_0.5/meteor`."""
    flat = {f"{prefix}/{key}": value for key, value in scores.items() if isinstance(value, float)}
    return flat | threshold_scores(scores, prefix)


def threshold_scores(scores: Mapping[str, Any], prefix: str) -> dict[str, float]:
    flat: dict[str, float] = {}
    by_threshold = dict(scores.get("per_threshold", {}))
    for column, tiou in enumerate(by_threshold.pop("tiou", [])):
        flat |= {f"{prefix}_tiou_{tiou}/{key}": row[column] for key, row in by_threshold.items()}
    return flat


def _nested(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The final scores of a W&B summary, in the form of metrics.json."""
    scores: dict[str, Any] = {}
    for name, value in sorted(summary.items()):
        if match := re.fullmatch(rf"{FINAL}(?:_tiou_([\d.]+))?/(\w+)", name):
            tiou, key = match.groups()
            if tiou is None:
                scores[key] = value
                continue
            by_threshold = scores.setdefault("per_threshold", {"tiou": []})
            by_threshold["tiou"] = sorted({*by_threshold["tiou"], float(tiou)})
            by_threshold.setdefault(key, []).append(value)
    return scores


@contextmanager
def _as_written(folder: PathLike | None) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(
            f"{folder}: its config.yaml, JSON files or logs are not as densecap wrote them "
            f"({error!r}): restore them, or give a copy of its predictions.json and the references"
        ) from error


def _sha256(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
