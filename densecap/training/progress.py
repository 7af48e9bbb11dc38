"""How far training is: a bar on a terminal, and lines in the log of a batch job."""

import logging
import math
import sys
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from densecap.progress import progress
from densecap.training.module import DenseModule

log = logging.getLogger(__name__)

_MOST_LINES = 50


def epoch_name(trainer: Trainer) -> str:
    limit = trainer.max_epochs or -1
    return f"Epoch {trainer.current_epoch + 1}" + (f"/{limit}" if limit > 0 else "")


class Progress(Callback):
    """Counts the steps of the whole run. A log also gets the loss after each epoch, or each few."""

    def __init__(self) -> None:
        self.bar: tqdm | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.first = trainer.global_step
        self.steps = trainer.estimated_stepping_batches
        self.bar = progress(None, "Training", "steps", self.steps - self.first)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        assert self.bar is not None and isinstance(module, DenseModule)
        loss = "" if module.loss is None else f", loss {module.loss:.3f}"
        self.bar.set_description_str(epoch_name(trainer) + loss, refresh=False)
        self.bar.update(trainer.global_step - self.first - self.bar.n)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, DenseModule)
        every = math.ceil(self.steps / trainer.num_training_batches / _MOST_LINES)
        if module.loss is None or sys.stderr.isatty():
            return
        if (trainer.current_epoch + 1) % every == 0:
            log.info(f"{epoch_name(trainer)}: loss {module.loss:.3f}")

    def on_train_end(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
