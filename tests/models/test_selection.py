import pytest
import torch

from densecap.models.proposals.selection import choose_set, pass_table

BOUNDS = torch.tensor([[0.0, 0.4], [0.0, 0.41], [0.5, 0.7], [0.8, 1.0]])


@pytest.mark.parametrize(
    ("count", "third", "expected"), [(1, 0.5, [0]), (1, 0.8, [0, 2]), (9, 0.5, [0, 2, 3])]
)
def test_the_count_and_sure_spans_are_chosen_but_never_a_near_copy(count, third, expected):
    precision, rate = torch.tensor([[0.95, 0.9, third, 0.1]]), torch.tensor([[0.5, 0.4, 0.4, 0.1]])
    chosen, mask = choose_set(
        BOUNDS[None],
        precision,
        rate,
        pass_table(BOUNDS),
        torch.tensor([count]),
        overlap=0.5,
        sure=0.7,
    )
    assert chosen[mask].tolist() == expected
