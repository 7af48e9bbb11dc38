"""One training run, from its arguments to its scores."""

import logging
import math
import os
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from tqdm.contrib.logging import logging_redirect_tqdm

from densecap.config.compose import compose, load
from densecap.config.overrides import key_of, value_of
from densecap.config.schema import Config
from densecap.data.batches import Schedule
from densecap.data.rows import StoredRows
from densecap.errors import InputError
from densecap.hardware import bound_kernel_caches, has_bf16, reuse_freed_memory
from densecap.inference.captioner import given_events
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.predictor import Predictor
from densecap.models.decoding.search import Greedy
from densecap.training import folder as folders
from densecap.training.checkpointing import BestAndLast, SafeCheckpointIO
from densecap.training.datamodule import DenseDataModule
from densecap.training.graphs import GraphedLosses, Losses, records_graphs
from densecap.training.module import DenseModule
from densecap.training.preparation import prepare
from densecap.training.results import scorer, write_results
from densecap.training.splits import Splits, all_videos, locate_files, read_splits
from densecap.training.tracking import tracking
from densecap.training.transfer import adopt_architecture, copy_weights

log = logging.getLogger(__name__)

_LEAST_EPOCHS, _LEAST_STEPS = 15, 400


def train(*overrides: str) -> Path | None:
    """Run `densecap train` with these arguments: `train("experiment=demo", "seed=1")`.

    Returns the run's folder; where several processes train together, only the first does.
    """
    began = time.perf_counter()
    reuse_freed_memory()
    bound_kernel_caches()
    config, folder = _settings(overrides)
    saver = BestAndLast(Path())
    trainer = _trainer(config, saver)
    if not trainer.is_global_zero:
        logging.getLogger("densecap").setLevel(logging.ERROR)  # the first process says it all
    if config.resume:
        folders.refuse_changed_annotations(Path(config.resume), config)
    elif folder and trainer.is_global_zero:
        folders.refuse_used(folder)
    start = Checkpoint.read(config.init_from) if config.init_from else None
    if start and not config.resume:
        adopt_architecture(config, start.model, overrides)
    locate_files(config)
    splits = read_splits(config)
    module, data = _assemble(config, splits, start, trainer)
    if not config.trainer.keys() & {"max_epochs", "max_steps"}:
        _fit_length_to_data(trainer, config, len(data.batches.examples.duration))

    if not trainer.is_global_zero:
        _fit(trainer, module, data, folder if config.resume else None)
        return None
    folder = folder or folders.new_folder(config.name)
    with folders.claimed(folder, config):
        log.info(f"Run folder: {folder}")
        if not (folder / "provenance.json").exists():
            record = folders.provenance(config) | {"videos_without_features": splits.missing}
            folders.write_json(folder / "provenance.json", record)
        folders.sweep_leftovers(folder)
        # Where Lightning saves when SLURM requeues. The folder needs the rank, and so the Trainer.
        trainer._default_root_dir = str(folder)  # type: ignore[attr-defined]
        saver.folder, device = folder / "checkpoints", str(trainer.strategy.root_device)
        with tracking(trainer, config, folder, splits):
            _fit(trainer, module, data, folder)
            write_results(folder, config, splits, saver.best, device, time.perf_counter() - began)
    return folder


def _settings(overrides: Sequence[str]) -> tuple[Config, Path | None]:
    """The config of a new or a resumed run, and its folder if that is known yet."""
    resume = value_of("resume", overrides)
    if resume is None:
        config = compose(overrides)
        folder = folders.planned_folder(config)
        requeued = int(os.environ.get("SLURM_RESTART_COUNT", 0)) > 0
        if not (requeued and folder and (folder / folders.CONFIG).is_file()):
            return config, folder
        resume, overrides = folder, [f"plugins={config.plugins}"]
    folder = Path(str(resume)).expanduser().absolute()
    if not (folder / folders.CONFIG).is_file():
        raise InputError(f"resume={resume}: that is not a run folder; it has no {folders.CONFIG}")
    for override in overrides:
        if key_of(override).partition(".")[0] not in ("resume", "plugins", "trainer"):
            raise InputError(
                f"{override}: a resumed run keeps its settings, except trainer.*. To change "
                f"others, start a new run with init_from={folder / 'checkpoints' / 'last.ckpt'}"
            )
    changes = [override for override in overrides if key_of(override) != "resume"]
    return replace(load(folder / folders.CONFIG, changes), resume=str(folder)), folder


def _trainer(config: Config, saver: BestAndLast) -> Trainer:
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    # Batches are ready-made, so loader workers would only slow them down.
    warnings.filterwarnings(
        "ignore", ".*does not have many workers|.*smaller than the logging|.*LeafSpec"
    )
    settings = {
        "precision": "bf16-mixed" if has_bf16(config.trainer.get("accelerator")) else "32-true",
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
        **config.trainer,
    }
    try:
        return Trainer(logger=False, callbacks=[saver], plugins=[SafeCheckpointIO()], **settings)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from error


def _fit_length_to_data(trainer: Trainer, config: Config, clips: int) -> None:
    """A few videos need many epochs to make enough steps."""
    steps = len(Schedule(clips, config.data.batch_size, config.seed, processes=trainer.world_size))
    epochs = max(_LEAST_EPOCHS, math.ceil(_LEAST_STEPS / steps))
    trainer.fit_loop.max_epochs = config.trainer["max_epochs"] = epochs
    interval = config.trainer.setdefault("check_val_every_n_epoch", math.ceil(epochs / 5))
    trainer.check_val_every_n_epoch = interval


def _assemble(
    config: Config, splits: Splits, start: Checkpoint | None, trainer: Trainer
) -> tuple[DenseModule, DenseDataModule]:
    torch.manual_seed(config.seed)
    checkpoint, batches = prepare(config, splits, start)
    videos = all_videos(splits.selection)
    events = None if splits.holdout or not videos else config.data.events
    predictor = Predictor(checkpoint, Greedy(), given_events(checkpoint, videos, events))
    validation = None
    if streams := splits.streams:
        checkpoint.fusion.check(streams.specs, streams)
        for role, references in (("held-out", [splits.holdout]), ("validation", splits.references)):
            if wanted := all_videos(references):
                found = streams.find(wanted, role)
                splits.missing[role] = [name for name in wanted if name not in found]
                rows = StoredRows(streams, checkpoint.fusion, predictor.clips(found))
                if validation is None:
                    validation = rows
                else:
                    rows.scan(hold=False)
    model = checkpoint.model
    graphed = records_graphs(config, model, trainer)
    data = DenseDataModule(config, batches, validation, one_shape=graphed)
    if model.captioner is not None:
        seen = (batch._replace(features=model.visible(batch.features)) for batch in data.in_order())
        model.captioner.prepare(seen, checkpoint.tokenizer)
    if start:
        copy_weights(start.model, model)
    score = scorer(config, splits.selection, splits.references)
    losses: Losses = GraphedLosses(model) if graphed else model.__call__
    clips = validation.clips if validation else []
    return DenseModule(config, predictor, losses, clips, score), data


def _fit(trainer: Trainer, module: DenseModule, data: DenseDataModule, run: Path | None) -> None:
    last = run and run / "checkpoints" / "last.ckpt"
    if data.validation is None:
        trainer.limit_val_batches = 0
    logger = logging.getLogger("densecap")
    beside_bars = logging_redirect_tqdm([logger]) if logger.handlers else nullcontext()
    try:
        with redirect_stdout(sys.stderr), beside_bars:
            trainer.fit(module, data, ckpt_path=last if last and last.is_file() else None)
    except SIGTERMException:  # on which Lightning would exit with status 0
        log.error(f"Stopped by SIGTERM. Continue with resume={run}")
        raise SystemExit(143) from None
