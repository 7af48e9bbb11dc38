import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from densecap.models import Encoded
from densecap.models.proposals.changes import Changes


def events(rows, seconds, **options):
    video = Encoded(rows[None], rows[None], torch.tensor([float(seconds)]), {}, torch.zeros(1))
    return (Changes(None, **options).propose(video).bounds[0] * seconds).round(decimals=2).tolist()


def scenes(*lengths, difference=1.0):
    """Two rows a second. Each scene has a direction of its own, and one that all share."""
    own = torch.eye(len(lengths)).repeat_interleave(2 * torch.tensor(lengths), 0)
    return torch.cat([difference * own, torch.ones(len(own), 1)], 1)


def test_a_cut_counts_at_once_and_a_small_change_once_it_lasts():
    assert events(scenes(3, 8, 4), 15) == [[0, 3], [3, 11], [11, 15]]
    assert events(scenes(4, 4, difference=0.3), 8) == [[0, 8]]
    assert events(scenes(40, 30, difference=0.3), 70) == [[0, 40], [40, 70]]


def test_a_flash_is_no_event():
    assert len(events(scenes(6, 1, 6, difference=5), 13)) == 2


@pytest.mark.parametrize("rows", [1, 2, 500])
def test_a_still_is_one_event(rows):
    assert events(torch.ones(rows, 4), rows / 2) == [[0, rows / 2]]


def test_only_a_long_video_is_held_to_a_rate():
    assert len(events(scenes(*[3] * 20), 60)) == 20
    assert len(events(scenes(*[3] * 200), 600)) == 60


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12))
def test_the_events_cover_the_video_once(lengths):
    starts, ends = zip(*events(scenes(*lengths), sum(lengths)), strict=True)
    assert (0, *ends) == (*starts, sum(lengths))
