"""Videos whose frames can be told apart, and weights that need no download."""

import numpy as np
import pytest
import timm
import torch
from generated_video import write_video

from densecap.errors import InputError
from densecap.extract.weights import CLIP

TINY = "test_resnet.r160_in1k"
BITS = 10


def numbered_frames(count):
    """Frames that show their own number in binary, as black and white stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(BITS)) & 1
    stripes = np.repeat(bits * 255, 16, axis=1).astype(np.uint8)
    return np.broadcast_to(stripes[:, None, :, None], (count, 32, 16 * BITS, 3)).copy()


def number_of(frame):
    bits = frame.to_ndarray(format="rgb24")[16, 8::16, 0] > 128
    return int(bits @ (1 << np.arange(BITS)))


def blocks(count, seed=0, height=48, width=64):
    """Frames of random coloured squares."""
    cells = np.random.default_rng(seed).integers(0, 256, (count, height // 16, width // 16, 3))
    return cells.astype(np.uint8).repeat(16, axis=1).repeat(16, axis=2)


def write_blocks(path, seconds=2, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, blocks(5 * seconds, seed), 5)


def write_tiny_weights(path, seed=0):
    torch.manual_seed(seed)
    torch.save(timm.create_model(TINY).state_dict(), path)
    return path


def hub_clip(name="clip_b32"):
    try:
        return CLIP[name].download()
    except InputError as error:
        pytest.skip(str(error))


def cosines(a, b):
    assert a.shape == b.shape
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
