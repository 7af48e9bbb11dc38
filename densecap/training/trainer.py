"""Lightning's Trainer, on a device that works."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from densecap.config.schema import Config
from densecap.data.batches import BatchSampler
from densecap.errors import InputError, located, require
from densecap.hardware import choose_device, has_bf16
from densecap.training.checkpointing import SafeCheckpointIO

_LEAST_EPOCHS, _LEAST_STEPS = 15, 400


def choose_accelerator(config: Config) -> str:
    """Lightning's own choice would count a GPU that cannot compute."""
    name = config.trainer.get("accelerator", "auto")
    with located(f"trainer.accelerator={name}"):
        if name == "gpu":
            name = "mps" if torch.backends.mps.is_available() else "cuda"
        if name in ("auto", "cuda", "mps"):
            return choose_device(None if name == "auto" else name).type
    return name


@contextmanager
def only(accelerator: str) -> Iterator[None]:
    """Hide CUDA from a run on the CPU, or Lightning and torch's optimisers would start it."""
    if accelerator != "cpu":
        yield
        return
    with patch.multiple(torch.cuda, is_available=lambda: False, device_count=lambda: 0):
        yield


def make_trainer(config: Config, accelerator: str, **supplied: Any) -> Trainer:
    """Building one starts no process and writes nothing."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    # Batches are ready-made, so loader workers would only slow them down.
    warnings.filterwarnings(
        "ignore", ".*does not have many workers|.*smaller than the logging|.*LeafSpec|GPU available"
    )
    warnings.filterwarnings("ignore", ".*in eval mode at the start")  # as frozen layers are
    for key in ("check_val_every_n_epoch", "max_epochs", "max_steps"):
        require(config.trainer.get(key) != 0, f"trainer.{key} must be at least 1")
    settings = {
        "precision": "bf16-mixed" if has_bf16(accelerator) else "32-true",
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
        "logger": False,
        **config.trainer,
        "accelerator": accelerator,
        "enable_progress_bar": False,  # its bar counts epochs from 0, and needs a terminal
        **supplied,
    }
    try:
        return Trainer(plugins=[SafeCheckpointIO()], **settings)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from error


def fit_length_to_data(config: Config, clips: int, processes: int) -> None:
    """Unless the length is set: a few videos need many epochs to make enough steps."""
    if not config.trainer.keys() & {"max_epochs", "max_steps"}:
        steps = len(BatchSampler(clips, config.data.batch_size, config.seed, processes=processes))
        epochs = config.trainer["max_epochs"] = max(_LEAST_EPOCHS, math.ceil(_LEAST_STEPS / steps))
        config.trainer.setdefault("check_val_every_n_epoch", math.ceil(epochs / 5))
