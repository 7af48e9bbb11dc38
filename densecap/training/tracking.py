"""Where a run's curves and results go: CSV files and W&B."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import CSVLogger, Logger

from densecap.analysis.runs import threshold_scores
from densecap.annotations.predictions import write_predictions
from densecap.config.schema import Config
from densecap.tracking.wandb_logger import WandbLogger, wandb_logger
from densecap.training.module import DenseModule
from densecap.training.splits import Splits


@contextmanager
def tracking(
    config: Config, folder: Path, splits: Splits
) -> Iterator[tuple[list[Logger], Callback]]:
    """The loggers and their callback, for a block that trains and writes the results."""
    with wandb_logger(config, folder) if config.logger == "wandb" else nullcontext() as wandb:
        loggers: list[Logger] = [CSVLogger(folder, "logs", flush_logs_every_n_steps=1)]
        yield loggers + ([wandb] if wandb else []), _Details(folder, wandb, splits)
        if wandb:
            wandb.log_results(splits.references or splits.selection)


class _Details(Callback):
    """Keeps each validation's predictions, and logs their scores at each tIoU threshold."""

    def __init__(self, folder: Path, wandb: WandbLogger | None, splits: Splits) -> None:
        self.folder, self.wandb, self.references = folder, wandb, splits.selection

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, DenseModule)
        if module.validation is None or trainer.sanity_checking:
            return
        predictions, epoch = module.validation.predictions, trainer.current_epoch + 1
        write_predictions(self.folder / "validations" / f"epoch_{epoch}.json", predictions)
        if scores := threshold_scores(module.validation.scores, "val"):
            for logger in trainer.loggers:
                logger.log_metrics(scores, trainer.global_step)
        if self.wandb:
            self.wandb.log_samples(predictions, self.references, trainer.global_step)
