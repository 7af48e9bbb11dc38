"""Quick training runs on generated data."""

import json
import os
import subprocess
import sys
from pathlib import Path

import torch

from densecap import train
from densecap.config.overrides import quoted

REPOSITORY = Path(__file__).parents[1]
SMALL = (
    "experiment=custom",
    "model.width=16",
    "encoder.layers=1",
    "data.rows=16",
    "data.batch_size=8",
    "decoding.samples=4",
    "decoding.voters=4",
    "logger=csv",
    "trainer.max_epochs=2",
    "trainer.check_val_every_n_epoch=1",
    "trainer.enable_progress_bar=false",
    "trainer.accelerator=cpu",
    "trainer.precision=32",
)


def arguments(files, folder, *overrides):
    paths = [
        f"data.{role}={path}"
        for role, path in zip(("train", "val", "features"), files, strict=True)
    ]
    return [quoted(each) for each in (*SMALL, *paths, f"output_dir={folder}", *overrides)]


def run(files, folder, *overrides):
    return train(*arguments(files, folder, *overrides))


def command(*words, **options):
    """Start `densecap WORDS` in a process of its own."""
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | options.pop("env", {})
    return subprocess.Popen(
        [sys.executable, "-m", "densecap", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        **options,
    )


def finish(process):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return output


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def write(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def weights(folder, name="last"):
    stored = torch.load(folder / "checkpoints" / f"{name}.ckpt", weights_only=True)
    return stored["densecap"]["weights"]


def assert_same_weights(first, second):
    torch.testing.assert_close(weights(first), weights(second), atol=0, rtol=0)
