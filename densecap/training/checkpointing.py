"""Saving the best and the last checkpoint."""

import logging
import time
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from densecap.inference.checkpoint import read_file, write_file
from densecap.training.folder import BEST, LAST, START
from densecap.training.module import LAST_EPOCH, DenseModule, Scores
from densecap.training.progress import epoch_name

log = logging.getLogger(__name__)

_HEADLINES = ("meteor", "cider", "soda_c", "f1")
_QUICK_SAVE = 1.0  # seconds
_SAVING_SHARE = 0.02  # of the training time, that slower saves may take


class SafeCheckpointIO(TorchCheckpointIO):
    """Lightning's own save can destroy the previous checkpoint if it is interrupted."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        write_file(checkpoint, path)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_file(path)


def criterion(scores: Scores) -> list[str]:
    """The scores whose sum picks the best checkpoint: the first of these that the task has."""
    choices = ["meteor", "soda_c"], ["cider"], ["f1"]
    return next(names for names in choices if all(name in scores for name in names))


class BestAndLast(Checkpoint):
    """`last.ckpt` after every epoch, or fewer if it is slow to write. `best.ckpt` is the last too,
    unless `select_on` names a split and there has been a validation. Only the first process has a
    `folder`.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.best: dict[str, Any] = {}
        self._next_save = 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, DenseModule)
        if module.validation is None or trainer.sanity_checking:
            return
        scores, split = module.validation.scores, module.config.select_on or "last"
        names = criterion(scores)
        value = sum(scores[name] for name in names)
        if is_best := split != "last" and value >= self.best.get("value", 0):
            self._save_best(module, split)
            self._next_save = 0.0  # so that last.ckpt knows of it
            epoch = trainer.current_epoch + 1
            self.best = {"metric": " + ".join(names), "value": value, "epoch": epoch}
        shown = ", ".join(f"{name} {scores[name]:.2f}" for name in _HEADLINES if name in scores)
        log.info(f"{epoch_name(trainer)}: {shown}{' (best)' if is_best else ''}")

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, DenseModule)
        module.divergence.check_weights()
        began = time.monotonic()
        if not trainer.strategy.broadcast(trainer.should_stop or began >= self._next_save):
            return
        if self.folder and "value" not in self.best:
            self._save_best(module, LAST_EPOCH)
            self.best = {"metric": LAST_EPOCH, "epoch": trainer.current_epoch + 1}
        # Every process takes part, and the first writes.
        trainer.save_checkpoint((self.folder or Path()) / LAST, weights_only=False)
        if self.folder:
            (self.folder / START).unlink(missing_ok=True)
        if (took := time.monotonic() - began) > _QUICK_SAVE:
            self._next_save = began + took / _SAVING_SHARE

    def _save_best(self, module: DenseModule, selected_on: str) -> None:
        assert self.folder is not None
        module.checkpoint(selected_on).save(self.folder / BEST)
