"""Where a run's curves and results go."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import CSVLogger

from densecap.config.schema import Config
from densecap.training.splits import Splits


@contextmanager
def tracking(trainer: Trainer, config: Config, folder: Path, splits: Splits) -> Iterator[None]:
    """Log the block, which trains and writes the results. Only the first process enters it."""
    trainer.loggers = [CSVLogger(folder, "logs", flush_logs_every_n_steps=1)]
    yield
