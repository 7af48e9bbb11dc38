"""A run in Weights & Biases: online with a login, offline without, and never in training's way."""

import io
import logging
import os
import secrets
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image
from pytorch_lightning.loggers import Logger

from densecap.analysis import samples
from densecap.analysis.account import client, has_login
from densecap.analysis.runs import (
    FINAL,
    SAMPLES,
    WANDB_ID,
    flat_scores,
    read_run,
    run_name,
    wandb_id,
)
from densecap.analysis.tables import by_threshold
from densecap.annotations.predictions import read_predictions
from densecap.config.schema import Config
from densecap.events import Annotations, Predictions
from densecap.files import write_text
from densecap.tracking.privacy import NO_METADATA, shares_content, without_text

log = logging.getLogger(__name__)

_SECONDS_TO_CONNECT = 20
_SECONDS_TO_UPLOAD = 600
_SECONDS_BETWEEN_SAMPLES = 120  # drawing them takes a second or two


class WandbLogger(Logger):
    """Logs to an open W&B run, whose step is the training step. Failures are only warned of.

    Without `content` it logs no samples, predictions or report.
    """

    def __init__(self, run: Any, folder: Path, checkpoints: bool, content: bool) -> None:
        super().__init__()
        self.run, self.folder, self.checkpoints, self.content = run, folder, checkpoints, content
        self._step = run.step  # past 0 for a run that is resumed online
        self._sampled = time.monotonic()
        self._failed: set[str] = set()

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> str:
        return self.run.id

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The config is given when the run is opened."""

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        # A resumed run repeats its steps since the last checkpoint, and W&B has those already.
        if step is None or step >= self._step:
            self._step = self._step if step is None else step
            with self._guarded("log values"):
                self.run.log(dict(metrics), step=self._step)

    def log_samples(self, found: Predictions, references: list[Annotations], step: int) -> None:
        if self.content and time.monotonic() - self._sampled > _SECONDS_BETWEEN_SAMPLES:
            with self._guarded("log samples"):
                self.log_metrics(_sample_tables(found, references), step)
            self._sampled = time.monotonic()

    def log_results(self, references: list[Annotations]) -> None:
        """Log the finished run folder: the best checkpoint's scores, samples and files."""
        self._step += 1
        with self._guarded("log the final scores"):
            run = read_run(self.folder)
            selection = flat_scores(run.metrics["selected_on"], "selected_on")
            self.log_metrics(flat_scores(run.metrics, FINAL) | selection)
            self.run.summary["selected_on/epoch"] = run.metrics["selected_on"].get("epoch")
            self.run.summary[f"{FINAL}/signature"] = run.metrics.get("signature")
            if len(table := by_threshold(run)):
                self.log_metrics({f"{FINAL}_by_tiou": _table(table.reset_index())})
        if references and self.content:
            with self._guarded("log the predictions"):
                self._upload("predictions", "predictions.json", "metrics.json", "report.html")
                found = read_predictions(self.folder / "predictions.json")
                self.log_metrics(_sample_tables(found, references))
        if self.checkpoints:
            with self._guarded("log the checkpoints"):
                self._upload("model", "checkpoints/best.ckpt", "checkpoints/last.ckpt")

    def close(self, status: int) -> None:
        with self._guarded("finish"):
            self.run.finish(status)

    def _upload(self, kind: str, *names: str) -> None:
        artifact = client().Artifact(f"{kind}-{self.run.id}", kind)
        for path in (self.folder / name for name in names):
            if path.is_file():
                artifact.add_file(str(path))
        self.run.log_artifact(artifact)

    @contextmanager
    def _guarded(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if action not in self._failed:
                log.warning(f"W&B could not {action}: {error!r}. The run folder is not affected.")
            self._failed.add(action)


@contextmanager
def wandb_logger(config: Config, folder: Path) -> Iterator[WandbLogger | None]:
    """Open the folder's W&B run, and close it however the block ends. None if there is none."""
    # Files that wait to be uploaded are then in the run folder, and are deleted with it.
    with _default_variable("WANDB_DATA_DIR", str(folder / "wandb" / "data")):
        try:
            content = shares_content(config)
            run = _open(config, folder, content)
            logger = run and WandbLogger(run, folder, config.wandb.checkpoints, content)
        except Exception as error:
            log.warning(f"W&B could not start, so this run logs to CSV alone: {error!r}")
            logger = None
        if logger is None:
            yield None
            return
        status, offline = 1, run.offline
        if not offline:
            more = "" if logger.content else " (numbers only; wandb.content=true adds captions)"
            log.info(f"W&B: {run.url}{more}")
        try:
            yield logger
            status = 0
        finally:
            logger.close(status)
            if offline:
                runs = shlex.quote(str(folder / "wandb")) + "/offline-run-*"
                log.info(f"W&B logged offline. To upload: wandb login && wandb sync {runs}")


def _open(config: Config, folder: Path, content: bool) -> Any:
    mode = client().setup().settings.mode  # WANDB_MODE, or what `wandb offline` has set
    if mode == "disabled":
        return None
    if mode not in ("offline", "dryrun"):
        try:
            if has_login():
                return _init(config, folder, "online", content)
        except client().Error as error:
            log.warning(f"W&B cannot be reached, so this run logs offline: {error}")
    return _init(config, folder, "offline", content)


def _init(config: Config, folder: Path, mode: str, content: bool) -> Any:
    wandb = client()
    # An agent has chosen the id and the project of a sweep's run.
    place = {
        "id": wandb_id(folder) or secrets.token_hex(6),
        "project": config.wandb.project,
        "entity": config.wandb.entity,
    }
    settings = asdict(config) | {"output_dir": str(folder), "resume": None}
    run = wandb.init(
        **({} if wandb.setup().settings.sweep_id else place),
        name=run_name(config.name, folder),
        group=config.group,
        job_type="train",
        config=settings if content else without_text(settings),
        allow_val_change=True,
        dir=folder,
        mode=mode,
        resume="allow",  # offline too, or syncing a resumption could replace the earlier curves
        reinit="create_new",  # a run that the caller has open stays theirs
        settings=wandb.Settings(
            silent=True,
            console="off",
            init_timeout=_SECONDS_TO_CONNECT,
            finish_timeout=_SECONDS_TO_UPLOAD,
            finish_timeout_raises=True,
            **({} if content else NO_METADATA),
        ),
    )
    write_text(folder / WANDB_ID, f"{run.id}\n")
    return run


def _sample_tables(found: Predictions, references: list[Annotations]) -> dict[str, Any]:
    videos, events = samples.sample_tables(found, references)
    pictures = [client().Image(Image.open(io.BytesIO(chart.png(80)))) for chart in videos.timeline]
    tables = videos.assign(timeline=pictures), events
    return dict(zip(SAMPLES, map(_table, tables), strict=True))


def _table(frame: Any) -> Any:
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return client().Table(list(frame.columns), rows)


@contextmanager
def _default_variable(name: str, value: str) -> Iterator[None]:
    if name in os.environ:
        yield
        return
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
