"""Where a model looked."""

import numpy as np
import pytest
import torch

from densecap import DenseCaptioner, Event, InputError
from densecap.analysis.attention import looks_table, where_it_looked
from densecap.features.store import Track

SENTENCE = "A man peels an apple."


@pytest.fixture
def captioner(finished_run):
    return DenseCaptioner.load(finished_run / "checkpoints" / "best.ckpt", device="cpu")


def noise(seconds):
    values = np.random.default_rng(0).standard_normal((seconds, 32), np.float32)
    return [Track(values, None, float(seconds))]


def test_the_weight_follows_the_event(captioner):
    events = [Event(0, 16, SENTENCE), Event(48, 64, SENTENCE)]
    with torch.no_grad():
        looks = where_it_looked(captioner, noise(64), events)
    assert list(looks[0].weights.index) == ["A", "man", "peels", "an", "apple", "."]
    assert list(looks[0].weights) == list(range(2, 64, 4))
    assert looks[0].weights.to_numpy().sum() == pytest.approx(1)
    table = looks_table(looks)
    assert (table["inside (%)"] > 40).all()  # each is a quarter of the video
    assert table.peak.between(table.start, table.end).all()
    assert all(weight.grad is None for weight in captioner.checkpoint.model.parameters())


def test_a_long_video_is_traced_in_the_window_of_the_event(captioner):
    (look,) = where_it_looked(captioner, noise(3000), [Event(2000, 2010, SENTENCE)])
    assert look.clip.start < 2000 < 2010 < look.clip.end < 2200


def test_a_blind_model_looks_nowhere(captioner):
    captioner.checkpoint.sources.blind = True
    (look,) = where_it_looked(captioner, noise(64), [Event(0, 16, SENTENCE)])
    assert not look.weights.to_numpy().any()


def test_proposals_alone_are_refused(captioner):
    captioner.checkpoint.model.captioner = None
    with pytest.raises(InputError, match="word by word"):
        where_it_looked(captioner, noise(64), [Event(0, 16)])
