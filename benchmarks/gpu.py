"""Check the compiled bf16 step on a GPU against the eager CPU one, then time a whole run.

    python benchmarks/gpu.py --root DATA --features F.h5 --output RUN

The arguments are those of training.py. `--device cpu` checks the compiled CPU step and stops.
"""

import argparse
import copy
import sys
from itertools import islice

import torch
import training
from pytorch_lightning.utilities import move_data_to_device

from densecap.config.compose import compose
from densecap.data.batch import Batch
from densecap.data.batches import Schedule
from densecap.hardware import has_bf16
from densecap.training.preparation import prepare
from densecap.training.splits import locate_files, read_splits


def step(model: torch.nn.Module, batch: Batch, bf16: bool) -> tuple[float, torch.Tensor]:
    """The loss, and all gradients as one vector."""
    model.zero_grad()
    with torch.autocast(batch.features.device.type, torch.bfloat16, enabled=bf16):
        loss = torch.stack(list(model(batch).values())).sum()
    loss.backward()
    gradients = [weight.grad.flatten() for weight in model.parameters() if weight.grad is not None]
    return loss.item(), torch.cat(gradients).cpu()


def check(root: str, features: str, device: torch.device) -> None:
    files = f"data.root={root}", f"data.features={features}"
    config = compose(
        ["experiment=anet_dense", "model.dropout=0", "encoder.channel_dropout=0", *files]
    )
    locate_files(config)
    checkpoint, batches = prepare(config, read_splits(config), None)
    # A CUDA graph is recorded on the second step and replayed from the third.
    keys = list(islice(Schedule(len(batches.examples.duration), config.data.batch_size, 0), 4))
    fixed, fast = batches.in_one_shape(iter(keys)), copy.deepcopy(checkpoint.model).to(device)
    fast.compile(mode="reduce-overhead", fullgraph=True, dynamic=False)
    for key in keys:
        expected, wanted = step(checkpoint.model, batches[key], bf16=False)
        loss, got = step(fast, move_data_to_device(fixed[key], device), has_bf16(device.type))
        cosine = torch.cosine_similarity(got.double(), wanted.double(), 0).item()
        print(f"loss {loss:.4f} against {expected:.4f}; gradient cosine {cosine:.5f}")
        if not (abs(loss - expected) < 0.01 * expected and cosine > 0.99):
            sys.exit(f"the compiled step on {device} disagrees with the eager one on the CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    own, sys.argv[1:] = parser.parse_known_args()
    files = training.parse()
    if own.device.type == "cuda" and not torch.cuda.is_available():
        sys.exit("there is no CUDA device")
    check(files.root, files.features, own.device)
    if own.device.type == "cuda":
        training.main()


if __name__ == "__main__":
    main()
