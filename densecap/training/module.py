"""The LightningModule that every task shares."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from densecap.config.schema import Config
from densecap.data.batch import Batch, Inputs
from densecap.data.timeline import Clip
from densecap.errors import InputError
from densecap.events import Event, Predictions
from densecap.inference.checkpoint import KEY, Checkpoint
from densecap.inference.predictor import Predictor
from densecap.training.divergence import Divergence
from densecap.training.graphs import Losses
from densecap.training.optimizer import make_optimizer

Scores = dict[str, Any]
LAST_EPOCH = "last epoch"


@dataclass(frozen=True)
class Validation:
    """The outcome of the latest validation, for callbacks. Only the first process has it."""

    predictions: Predictions
    scores: Scores


class DenseModule(LightningModule):
    """Trains `predictor`'s model on `losses`. Validation hands the events of `clips` to `score`."""

    # Since the losses were last logged: their sums and steps by their names, and the time.
    _totals: dict[tuple[str, ...], tuple[Tensor | float, int]]
    _steps: int
    _since: float

    def __init__(
        self,
        config: Config,
        predictor: Predictor,
        losses: Losses,
        clips: Sequence[Clip],
        score: Callable[[Predictions], Validation],
    ) -> None:
        super().__init__()
        self.config, self.predictor, self.clips, self.score = config, predictor, clips, score
        self.model = predictor.checkpoint.model
        self.losses = losses
        self.divergence = Divergence(self.model)
        self.loss: float | None = None  # as it was last logged
        self.validation: Validation | None = None
        self._found: dict[Clip, list[Event]] = {}
        self._restart_log()

    def checkpoint(self, selected_on: str) -> Checkpoint:
        current = self.predictor.checkpoint
        return replace(current, history=current.history | {"selected_on": selected_on})

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        # Not on_train_epoch_start, which Lightning skips in the first epoch after a resume.
        if index == 0:
            # Dropout then depends on nothing before this epoch, so a resumed run repeats it.
            torch.manual_seed(hash((self.config.seed, self.current_epoch, self.global_rank)))
            self._restart_log()

    def training_step(self, batch: Batch, index: int) -> Tensor:
        with self.divergence.explaining():
            losses = self.losses(batch)
        weights = {"proposals": self.config.optimizer.proposal_weight}
        weighted = [weights.get(name.partition("/")[0], 1) * loss for name, loss in losses.items()]
        total, names = torch.stack(weighted).sum(), ("total", *losses)
        sums, steps = self._totals.get(names, (0.0, 0))
        self._totals[names] = sums + torch.stack([total, *losses.values()]).detach(), steps + 1
        self._steps += 1
        return total

    def on_train_batch_end(self, outputs: Any, batch: Batch, index: int) -> None:
        trainer = self.trainer
        ends_epoch = index + 1 == trainer.num_training_batches
        if ends_run := (
            trainer.should_stop  # out of time
            or trainer.global_step == trainer.max_steps
            or (ends_epoch and self.current_epoch + 1 == trainer.max_epochs)
        ):
            # Lightning then validates, wherever the step falls in its schedule.
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1
        if ends_run or ends_epoch or self._steps == self.config.trainer.get("log_every_n_steps"):
            self._log_training(len(batch.duration))

    def on_validation_start(self) -> None:
        self.divergence.check_weights()

    def validation_step(self, batch: tuple[Inputs, list[int]], index: int) -> None:
        inputs, numbers = batch
        self._found |= self.predictor(inputs, [self.clips[number] for number in numbers])

    def on_validation_epoch_end(self) -> None:
        shares, self._found = [self._found] * self.trainer.world_size, {}
        if len(shares) > 1:
            torch.distributed.all_gather_object(shares, shares[0])
        found = {clip: events for share in shares for clip, events in share.items()}
        self.divergence.check_events(event for events in found.values() for event in events)
        if self.trainer.is_global_zero and not self.trainer.sanity_checking:
            self.validation = self.score(self.predictor.joined(found))
            scores = self.validation.scores
            self._record({f"val/{k}": v for k, v in scores.items() if isinstance(v, float)})

    def configure_optimizers(self) -> Any:
        settings = self.config.optimizer
        optimizer = make_optimizer(self.model, settings)
        steps = max(1, self.trainer.estimated_stepping_batches)
        if math.isinf(steps):
            raise InputError("the learning rate falls to 0 at the end: set trainer.max_epochs")

        def rate(step: int) -> float:
            return min(1, (step + 1) / (settings.warmup * steps + 1)) * max(0, 1 - step / steps)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self.checkpoint(LAST_EPOCH).contents()

    def _restart_log(self) -> None:
        self._totals, self._steps, self._since = {}, 0, time.perf_counter()

    def _log_training(self, videos: int) -> None:
        """The only place where a training step waits for the device."""
        sums: Counter[str] = Counter()
        counts: Counter[str] = Counter()  # a model may have other losses in other steps
        for names, (totals, steps) in self._totals.items():
            sums.update(
                dict(zip(names, self.trainer.strategy.reduce(totals).tolist(), strict=True))
            )
            counts.update(dict.fromkeys(names, steps))
        means = {name: sums[name] / steps for name, steps in counts.items()}
        self.divergence.check_loss(means["total"])
        videos *= self._steps * self.trainer.world_size
        self._record(
            {
                **{f"loss/{name}": mean for name, mean in means.items()},
                "lr": self.trainer.optimizers[0].param_groups[0]["lr"],
                "videos_per_second": videos / (time.perf_counter() - self._since),
            }
        )
        self.loss = means["total"]
        self._restart_log()

    def _record(self, values: dict[str, float]) -> None:
        for logger in self.loggers:
            logger.log_metrics({"epoch": self.current_epoch + 1, **values}, self.global_step)
