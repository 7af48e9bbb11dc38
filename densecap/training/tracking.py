"""Where a run's curves and results go: CSV files and W&B."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import CSVLogger

from densecap.analysis.runs import threshold_scores
from densecap.config.schema import Config
from densecap.training.module import DenseModule
from densecap.training.splits import Splits
from densecap.training.wandb_logger import WandbLogger, wandb_logger


@contextmanager
def tracking(trainer: Trainer, config: Config, folder: Path, splits: Splits) -> Iterator[None]:
    """Log the block, which trains and writes the results. Only the first process enters it."""
    with wandb_logger(config, folder) if config.logger == "wandb" else nullcontext() as wandb:
        loggers = [CSVLogger(folder, "logs", flush_logs_every_n_steps=1), wandb]
        trainer.loggers = [logger for logger in loggers if logger is not None]
        trainer.callbacks.append(_Details(wandb, splits))  # type: ignore[attr-defined]
        yield
        if wandb:
            wandb.log_results(splits.references or splits.selection)


class _Details(Callback):
    """Logs what the module does not: the scores at each tIoU threshold, and sample predictions."""

    def __init__(self, wandb: WandbLogger | None, splits: Splits) -> None:
        self.wandb, self.references = wandb, splits.selection

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, DenseModule)
        if module.validation is None or trainer.sanity_checking:
            return
        if scores := threshold_scores(module.validation.scores, "val"):
            for logger in trainer.loggers:
                logger.log_metrics(scores, trainer.global_step)
        if self.wandb:
            predictions = module.validation.predictions
            self.wandb.log_samples(predictions, self.references, trainer.global_step)
