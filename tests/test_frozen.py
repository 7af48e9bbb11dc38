import copy

import pytest
import torch
from torch import nn
from transformers.activations import GELUTanh, NewGELUActivation

from densecap.frozen import FrozenLinear, Gelu, for_inference, speed_up


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_outputs_and_gradients_stay_also_after_the_weights_change(dtype):
    torch.manual_seed(0)
    layers = nn.Linear(128, 160), NewGELUActivation(), nn.Linear(160, 9, bias=False), GELUTanh()
    plain = nn.Sequential(*layers).requires_grad_(False)
    fast = speed_up(copy.deepcopy(plain).to(dtype))
    assert [type(layer) for layer in fast] == [FrozenLinear, Gelu] * 2
    for _ in range(2):
        x, outcomes = torch.randn(3, 5, 128, requires_grad=True), []
        for y in (plain(x), fast(x.to(dtype)).float()):
            outcomes.append((y, torch.autograd.grad(y.sum(), x)))
        torch.testing.assert_close(*outcomes, atol=0.02 if dtype.itemsize == 2 else 1e-3, rtol=0)
        plain[0].reset_parameters()
        fast.load_state_dict(plain.state_dict())


def test_a_layer_that_trains_is_left_alone():
    assert type(speed_up(nn.Sequential(nn.Linear(2, 2)))[0]) is nn.Linear


def test_a_model_for_inference_keeps_its_outputs():
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(128, 256), nn.Linear(256, 5)), torch.randn(7, 128)
    expected = model(x)
    torch.testing.assert_close(for_inference(model)(x), expected, atol=2e-4, rtol=0)
