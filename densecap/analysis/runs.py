"""A training run's settings, scores and curves, from its folder or from W&B."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from densecap.annotations.documents import read_settings
from densecap.annotations.predictions import read_predictions
from densecap.annotations.readers import read_annotations, read_id_list
from densecap.errors import InputError, some
from densecap.events import Annotations
from densecap.files import PathLike

FINAL = "final"  # the prefix of the best checkpoint's scores in W&B
SAMPLES = ("samples/timelines", "samples/events")  # the names of two tables there
WANDB_ID = "wandb/id"  # in a run folder


@dataclass(frozen=True)
class Run:
    """`metrics` is the run's metrics.json, and is empty until it finishes.

    `curves` has a row a logged step, and columns such as `epoch`, `loss/total` and `val/meteor`.
    `folder` is None for a run from W&B whose folder is not on this machine.
    """

    name: str
    config: dict[str, Any]
    metrics: dict[str, Any]
    curves: pd.DataFrame
    folder: Path | None = None

    @property
    def protocol(self) -> str | None:
        """The one that it was scored by, which training may have chosen for it."""
        scored = self.metrics.get("signature", "").partition("|")[0].removeprefix("protocol:")
        return scored or self.config["protocol"]

    @property
    def caveats(self) -> list[str]:
        """Why its predictions or scores are not what its settings and files would now give."""
        return [] if self.metrics else [f"{self.name} is unfinished."]

    def predictions_file(self) -> Path:
        if self.folder is None or not (path := self.folder / "predictions.json").is_file():
            place = self.folder or self.name
            raise InputError(f"{place} has no predictions.json: finish the run, or leave it out")
        return path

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


def read_run(folder: PathLike) -> Run:
    path = Path(folder).expanduser().absolute()
    if not (path / "config.yaml").is_file():
        raise InputError(f"{folder} is not a run folder: it has no config.yaml")
    config = read_settings(path / "config.yaml")
    try:
        scored = path / "metrics.json"
        metrics = json.loads(scored.read_text(encoding="utf-8-sig")) if scored.is_file() else {}
        return Run(run_name(config["name"], path), config, metrics, _read_curves(path), path)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{folder}: its config.yaml, metrics.json or logs are not as densecap wrote them "
            f"({error!r}): restore them, or give its predictions.json and the references"
        ) from error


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
            curves = _by_step(history.select_dtypes("number").filter(regex=f"^(?!_|{FINAL})"))
            config = dict(run.config)
            folder = Path(config.get("output_dir") or "")
            here = folder.is_absolute() and wandb_id(folder) == run.id
            scores = _nested(dict(run.summary))
            runs.append(Run(run.name, config, scores, curves, folder if here else None))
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


def _read_curves(folder: Path) -> pd.DataFrame:
    """Each resumption has a log of its own, and the later one counts where steps were repeated."""
    logs = sorted(
        folder.glob("logs/version_*/metrics.csv"),
        key=lambda log: int(log.parent.name.removeprefix("version_")),
    )
    parts = [pd.read_csv(log, encoding="utf-8-sig") for log in logs if log.stat().st_size]
    return _by_step(pd.concat(parts) if parts else pd.DataFrame())


def _by_step(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("step").last() if "step" in rows else pd.DataFrame()
