"""Check a GPU's losses, gradients and events against the CPU's, then time a whole run.

    python benchmarks/gpu.py --root DATA --features F.h5 --output RUN

The arguments are those of training.py.
"""

import copy
import sys
from itertools import islice
from pathlib import Path

import torch
import training
from pytorch_lightning.utilities import move_data_to_device

from densecap import DenseCaptioner
from densecap.annotations.readers import read_annotations
from densecap.config.compose import compose
from densecap.data.batch import Batch
from densecap.data.batches import Batches, BatchSampler
from densecap.hardware import has_bf16
from densecap.training.graphs import GraphedLosses, Losses
from densecap.training.preparation import prepare
from densecap.training.splits import locate_files, read_splits


def step(model: torch.nn.Module, losses: Losses, batch: Batch) -> tuple[float, torch.Tensor]:
    """The loss, and all gradients as one vector."""
    model.zero_grad()
    with torch.autocast("cuda", torch.bfloat16, enabled=has_bf16("cuda")):
        loss = torch.stack(list(losses(batch).values())).sum()
    loss.backward()
    gradients = [weight.grad.flatten() for weight in model.parameters() if weight.grad is not None]
    return loss.item(), torch.cat(gradients).cpu()


def check_training(root: Path, features: Path) -> None:
    files = f"data.root={root}", f"data.features={features}"
    steady = "model.dropout=0", "encoder.scene_noise=0", "encoder.channel_dropout=0"
    config = compose(["experiment=anet_dense", *steady, *files])
    locate_files(config)
    checkpoint, data = prepare(config, read_splits(config), None)
    checkpoint.model.prepare_all(data)
    batches = Batches(data.examples, data.feed, config.data.crop, config.data.jitter)
    keys = list(islice(BatchSampler(len(data.clips), config.data.batch_size, 0), 3))
    plain, fast = checkpoint.model, copy.deepcopy(checkpoint.model).cuda()
    fixed, graphed = batches.in_one_shape(iter(keys)), GraphedLosses(fast)
    optimizer = torch.optim.Adam(plain.parameters())
    for key in keys:
        expected, wanted = step(plain, plain, batches[key])
        loss, got = step(fast, graphed, move_data_to_device(fixed[key], "cuda"))
        cosine = torch.cosine_similarity(got.double(), wanted.double(), 0).item()
        print(f"loss {loss:.4f} against {expected:.4f}; gradient cosine {cosine:.5f}")
        if not (abs(loss - expected) < 0.01 * expected and cosine > 0.99):
            sys.exit("the CUDA graph disagrees with the plain step on the CPU")
        optimizer.step()  # A replay must see new weights as well as a new batch.
        fast.load_state_dict(plain.state_dict())


def check_prediction(root: Path, features: Path, run: Path) -> None:
    videos = dict(islice(read_annotations(root / "activitynet" / "val_1.json").items(), 32))
    for decoding in ("greedy", "beam", "consensus"):
        found = []
        for device in ("cpu", "cuda"):
            checkpoint = run / "checkpoints" / "best.ckpt"
            captioner = DenseCaptioner.load(checkpoint, device=device, decoding=decoding)
            predictions = captioner.predict(features, videos)
            found.append(
                {
                    (name, round(event.start), round(event.end), event.sentence)
                    for name, events in predictions.items()
                    for event in events
                }
            )
        same = len(found[0] & found[1])
        print(f"{decoding}: {same} of the CPU's {len(found[0])} events are the same on the GPU")
        if same < 0.95 * len(found[0]):
            sys.exit("prediction on the GPU disagrees with the CPU")


def main() -> None:
    args = training.parse()
    if not torch.cuda.is_available():
        sys.exit("there is no CUDA device")
    check_training(args.root, args.features)
    training.main()
    check_prediction(args.root, args.features, args.output)


if __name__ == "__main__":
    main()
