"""One training run, from its arguments to its scores."""

import logging
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from tqdm.contrib.logging import logging_redirect_tqdm

from densecap.config.schema import Config
from densecap.errors import InputError
from densecap.hardware import bound_kernel_caches, describe_device, reuse_freed_memory
from densecap.inference.origin import pretrained_weights
from densecap.registry import build
from densecap.training import folder as folders
from densecap.training import resume
from densecap.training.assembly import assemble
from densecap.training.checkpointing import BestAndLast
from densecap.training.datamodule import DenseDataModule
from densecap.training.history import History, refuse_leaks
from densecap.training.module import LAST_EPOCH, DenseModule
from densecap.training.progress import Progress
from densecap.training.record import TRAINING, Record
from densecap.training.results import write_results
from densecap.training.settings import fine_tuning, settings
from densecap.training.splits import Splits, locate_files, read_splits
from densecap.training.start import Start, read_start
from densecap.training.tracking import tracking
from densecap.training.trainer import choose_accelerator, fit_length_to_data, make_trainer, only

log = logging.getLogger(__name__)


def train(*overrides: str) -> Path | None:
    """Run `densecap train` with these arguments: `train("experiment=demo", "seed=1")`.

    Returns the run's folder; where several processes train together, only the first does.
    """
    reuse_freed_memory()
    bound_kernel_caches()
    config, folder = settings(overrides)
    accelerator = choose_accelerator(config)
    with only(accelerator):
        return _train(config, overrides, folder, accelerator)


def _train(
    config: Config, overrides: Sequence[str], folder: Path | None, accelerator: str
) -> Path | None:
    began = time.perf_counter()
    # This one only tells the rank and the device. The one that fits also needs the folder.
    layout = make_trainer(config, accelerator)
    device = layout.strategy.root_device
    if not layout.is_global_zero:
        logging.getLogger("densecap").setLevel(logging.ERROR)  # the first process says it all
    log.info(f"Device: {describe_device(device, layout.precision)}")
    if config.resume:
        resume.refuse_going_back(Path(config.resume), config)
    elif folder and layout.is_global_zero:
        folders.refuse_used(folder)
    start = read_start(config)
    if start and not config.resume:
        config = fine_tuning(config, overrides, start.checkpoint)
    locate_files(config)
    splits = read_splits(config)
    own = [build("callback", each) for each in config.callbacks.values()]
    module, data, record = _checked_assembly(config, splits, start, layout)
    fit_length_to_data(config, len(data.batches.examples.clips), layout.world_size)

    def fit(callbacks: list[Callback], **supplied: Any) -> None:
        if not any(weight.requires_grad for weight in module.parameters()):
            log.info("The model has no weights to train.")
            if folder and layout.is_global_zero:
                module.checkpoint(LAST_EPOCH).save(folder / folders.BEST)
            return
        limits = {} if data.validation else {"limit_val_batches": 0}
        trainer = make_trainer(config, accelerator, callbacks=callbacks + own, **supplied, **limits)
        _fit(trainer, module, data, folder, start.resumes if start else None)

    if not layout.is_global_zero:
        fit(callbacks=[BestAndLast(None)])
        return None
    folder = folder or folders.new_folder(config.name)
    with folders.claimed(folder, config, record, splits.missing) as begin:
        log.info(f"Run folder: {folder}")
        if start and not config.resume:
            start.keep(folder)
        with tracking(config, folder, splits) as (loggers, details):
            saver = BestAndLast(folder)
            callbacks = [saver, details, LambdaCallback(on_train_batch_end=lambda *_: begin())]
            callbacks += [Progress()] if config.trainer.get("enable_progress_bar", True) else []
            fit(callbacks=callbacks, logger=loggers, default_root_dir=folder)
            begin()  # in case no step was left
            data.release()
            module.losses = module.model.__call__  # which frees any CUDA graphs
            seconds = time.perf_counter() - began
            write_results(folder, config, splits, saver.best, str(device), seconds)
    return folder


def _checked_assembly(
    config: Config, splits: Splits, start: Start | None, layout: Trainer
) -> tuple[DenseModule, DenseDataModule, Record]:
    """The record needs every video's features, so it follows the one pass that reads them."""
    last = start.checkpoint if start and start.resumes else None
    if last and splits.streams.stores:
        last.fusion.check(splits.streams.specs, splits.streams)
    module, data = assemble(config, splits, start, layout)
    record, history = splits.record(), start.history if start else History()
    if config.resume:
        resume.refuse_other_data(Path(config.resume), config, splits, record, last)
    refuse_leaks(config, record, history)
    checkpoint = module.predictor.checkpoint
    checkpoint.history = history.adding(record[TRAINING], pretrained_weights(checkpoint)).contents()
    return module, data, record


def _fit(
    trainer: Trainer,
    module: DenseModule,
    data: DenseDataModule,
    folder: Path | None,
    last: Path | None,
) -> None:
    logger = logging.getLogger("densecap")
    beside_bars = logging_redirect_tqdm([logger]) if logger.handlers else nullcontext()
    try:
        with redirect_stdout(sys.stderr), beside_bars:
            trainer.fit(module, data, ckpt_path=last)
    except MisconfigurationException as error:
        raise InputError(f"trainer: {error}") from error
    except SIGTERMException:  # on which Lightning would exit with status 0
        log.error(f"Stopped by SIGTERM. Continue with resume={folder}")
        raise SystemExit(143) from None
    if module.loss is None:
        log.info("No training was left to do: raise trainer.max_epochs, max_steps or max_time.")
