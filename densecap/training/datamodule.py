"""The LightningDataModule that every task shares."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset, Sampler

from densecap.config.schema import Config
from densecap.data.batch import Inputs
from densecap.data.batches import Batches, BatchSampler
from densecap.inference.predictor import split_for
from densecap.sources.feed import SourceFeed
from densecap.sources.rows import StoredRows

log = logging.getLogger(__name__)

_EPOCHS_TO_PLAN = 100


@dataclass(frozen=True)
class ValidationBatches(Dataset[tuple[Inputs, list[int]]]):
    """The inputs of some validation clips, with their numbers."""

    feed: SourceFeed

    def __getitem__(self, clips: np.ndarray) -> tuple[Inputs, list[int]]:
        return self.feed.take(clips), clips.tolist()


class DenseDataModule(LightningDataModule):
    """Holds the features on the device if they fit in `data.memory_gb`, and else streams them."""

    trainer: Trainer

    def __init__(
        self,
        config: Config,
        batches: Batches,
        feeds: tuple[SourceFeed, SourceFeed | None],
        graphed: bool,
        caption_passes: float | None = None,
    ) -> None:
        super().__init__()
        self.config, self.batches, self.graphed = config, batches, graphed
        self.validation, self.caption_passes = feeds[1], caption_passes
        self.first_epoch = 0
        self.stored = [feed.rows for feed in feeds if feed and isinstance(feed.rows, StoredRows)]
        size = sum(rows.gigabytes for rows in self.stored)
        self.streaming = size > config.data.memory_gb
        if self.streaming:
            log.info(f"Streaming the features: their {size:.1f} GB are over data.memory_gb.")
        for rows in self.stored:
            rows.scan(hold=not self.streaming)

    def state_dict(self) -> dict[str, int]:
        """On resuming, Lightning starts the loader before it has restored its own epoch count."""
        return {"next_epoch": self.trainer.current_epoch + 1}

    def load_state_dict(self, state_dict: dict[str, int]) -> None:
        self.first_epoch = state_dict["next_epoch"]

    def release(self) -> None:
        """Free the features, so that the final prediction has the device to itself."""
        for rows in self.stored:
            rows.held = None

    def train_dataloader(self) -> DataLoader:
        trainer, batches = self.trainer, self.batches
        for rows in self.stored:
            rows.move_to(trainer.strategy.root_device)
        schedule = BatchSampler(
            len(batches.examples.clips),
            self.config.data.batch_size,
            self.config.seed,
            trainer.global_rank,
            trainer.world_size,
            self.first_epoch,
        )
        if self.caption_passes:
            steps = len(schedule) / trainer.accumulate_grad_batches
            limits = trainer.max_epochs or -1, trainer.max_steps / steps
            length = min((limit for limit in limits if limit > 0), default=self.caption_passes)
            batches = replace(batches, caption_rate=self.caption_passes / length)
        # A graph has one shape, and without one a GPU still plans its kernels for each.
        if trainer.strategy.root_device.type != "cpu":
            limit = trainer.max_epochs or -1
            epochs = range(limit if 0 < limit < _EPOCHS_TO_PLAN else _EPOCHS_TO_PLAN)
            batches = batches.in_one_shape(key for epoch in epochs for key in schedule.keys(epoch))
        return self._loader(batches, schedule)

    def val_dataloader(self) -> DataLoader | list:
        if self.validation is None:
            return []
        # Every process takes the same number of batches; a clip predicted twice is scored once.
        clips, processes = len(self.validation.clips), self.trainer.world_size
        shares = np.resize(np.arange(clips), (processes, math.ceil(clips / processes)))
        keys = split_for(self.trainer.strategy.root_device, shares[self.trainer.global_rank])
        return self._loader(ValidationBatches(self.validation), keys)

    def _loader(self, dataset: Dataset, keys: Sampler | list[np.ndarray]) -> DataLoader:
        workers = self.config.data.workers if self.streaming else 0
        on_cuda = self.trainer.strategy.root_device.type == "cuda"
        return DataLoader(
            dataset,
            batch_size=None,
            sampler=keys,
            generator=torch.Generator(),  # or starting the loader would move dropout's numbers
            num_workers=workers,
            persistent_workers=workers > 0,
            # The thread that pins calls CUDA, which nothing may do while a graph is recorded.
            pin_memory=self.streaming and on_cuda and not self.graphed,
        )
