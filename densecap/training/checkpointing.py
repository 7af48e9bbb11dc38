"""Saving the best and the last checkpoint."""

import logging
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from densecap.errors import InputError
from densecap.inference.checkpoint import read_file, write_file
from densecap.training.module import DenseModule, Scores

log = logging.getLogger(__name__)

_HEADLINES = ("meteor", "cider", "soda_c", "f1")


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
    """`best.ckpt` after a validation that beats the others; `last.ckpt` after every epoch.

    Until there has been a validation, the best is the last.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.best: dict[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, DenseModule)
        if module.validation is None:
            return
        scores, epoch = module.validation.scores, trainer.current_epoch + 1
        names = criterion(scores)
        value = sum(scores[name] for name in names)
        if is_best := value >= self.best.get("value", 0):
            self._save_best(module)
            self.best = {"metric": " + ".join(names), "value": value, "epoch": epoch}
        shown = ", ".join(f"{name} {scores[name]:.2f}" for name in _HEADLINES if name in scores)
        log.info(f"Epoch {epoch}: {shown}{' (best)' if is_best else ''}")

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        assert isinstance(module, DenseModule)
        _refuse_broken_weights(module)
        if trainer.is_global_zero and "value" not in self.best:
            self._save_best(module)
            self.best = {"metric": "last epoch", "epoch": trainer.current_epoch + 1}
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)

    def _save_best(self, module: DenseModule) -> None:
        _refuse_broken_weights(module)
        module.predictor.checkpoint.save(self.folder / "best.ckpt")


def _refuse_broken_weights(module: DenseModule) -> None:
    if not torch.nn.utils.get_total_norm(module.parameters()).isfinite():
        raise InputError(
            "the weights became NaN, so training has stopped. Saved checkpoints are intact; try a "
            "lower optimizer.lr"
        )
