import pytest
import tiny
import torch

from densecap.config.schema import Optimizer
from densecap.training.optimizer import Muon, make_optimizer


@pytest.mark.parametrize("shape", [(24, 40), (40, 24)])
def test_it_steps_as_torchs_own_muon_and_adamw_do(shape):
    torch.manual_seed(0)
    start = [torch.randn(shape), torch.randn(shape), torch.randn(5)]
    ours, theirs = ([weight.clone().requires_grad_() for weight in start] for _ in range(2))
    settings = {"lr": 0.01, "weight_decay": 0.1}
    optimizers = (
        Muon([{"params": ours[:2], "muon": True}, {"params": ours[2:]}], **settings),
        torch.optim.Muon(theirs[:2], adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[2:], **settings),
    )
    for _ in range(4):
        for first, second in zip(ours, theirs, strict=True):
            first.grad = torch.randn_like(first)
            second.grad = first.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for before, first, second in zip(start, ours, theirs, strict=True):
        assert (first - second).norm() < 0.05 * (second - before).norm()


def test_tables_of_words_are_left_to_adamw():
    model = tiny.model()

    def orthogonalised(settings):
        groups = make_optimizer(model, settings).param_groups
        assert sum(len(group["params"]) for group in groups) == len(list(model.parameters()))
        return {weight for group in groups if group.get("muon") for weight in group["params"]}

    assert model.captioner.layers[0].cross_kv.weight in orthogonalised(Optimizer())
    assert model.captioner.words.weight not in orthogonalised(Optimizer())
    assert not orthogonalised(Optimizer(name="adamw"))
