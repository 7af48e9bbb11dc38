"""The model's forward and backward passes as CUDA graphs, each launched in one call."""

from collections.abc import Callable
from typing import cast

import torch
from pytorch_lightning import Trainer
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from densecap.config.schema import Config
from densecap.data.batch import Batch
from densecap.models import Model

Losses = Callable[[Batch], dict[str, Tensor]]


def records_graphs(config: Config, model: Model, trainer: Trainer) -> bool:
    on_gpu = trainer.strategy.root_device.type == "cuda"
    # A replay would overwrite gradients that are being accumulated, and torch cannot record a
    # model that DDP has already wrapped.
    plain_steps = trainer.accumulate_grad_batches == 1 and trainer.world_size == 1
    return config.model["cuda_graphs"] and model.is_capturable() and on_gpu and plain_steps


class GraphedLosses:
    """Stands in for the model in training. It records a graph for each new shape of batch."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.graphs: dict[tuple[torch.Size, ...], Losses] = {}

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        shapes = tuple(tensor.shape for tensor in tree_leaves(batch))
        if shapes not in self.graphs:
            self.graphs[shapes] = self._record(batch)
        return self.graphs[shapes](batch)

    def _record(self, batch: Batch) -> Losses:
        # Recording replaces a module's `forward`, so it gets a wrapper. Its trial steps must not
        # move dropout's numbers, and weights that autocast has cached would never be updated.
        wrapper, mixed = nn.Sequential(self.model), torch.is_autocast_enabled("cuda")
        with (
            torch.random.fork_rng([batch.features.device]),
            torch.autocast("cuda", enabled=mixed, cache_enabled=False),
        ):
            sample = cast("tuple[Tensor]", (batch,))  # any nest of tensors will do
            graphed = torch.cuda.make_graphed_callables(wrapper, sample, allow_unused_input=True)
        return cast(Losses, graphed)
