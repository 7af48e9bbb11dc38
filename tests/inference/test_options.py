"""Choosing events differently after training, and saying where predictions came from."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from densecap import DenseCaptioner, Event, InputError
from densecap.annotations.readers import read_annotations
from densecap.data.timeline import Clip
from densecap.data.windows import cut, limit_overlap
from densecap.events import Origin, Video
from densecap.features.store import FeatureStore, Track
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.origin import describe_origin, pretrained_weights
from densecap.metrics.temporal import tiou_matrix
from densecap.models.model import build_model

WINDOWS = cut([Clip("v", 250, 0, 250)], 100)
OLD_RUN = Path(__file__).parents[1] / "fixtures/run_format_1/run/checkpoints/best.ckpt"


@pytest.fixture
def best(finished_run):
    return finished_run / "checkpoints" / "best.ckpt"


@pytest.mark.parametrize("overlap", [0, 0.2])
def test_overlap_holds_across_the_windows_of_a_long_video(best, files, overlap):
    with FeatureStore(files[2]) as store:
        values = np.resize(np.concatenate([store.read(n).values for n in store.ids]), (900, 32))
    proposals = {"overlap": overlap, "count": 8}
    captioner = DenseCaptioner.load(best, decoding="beam", beams=2, proposals=proposals)
    events = captioner.caption_tracks([Track(values, None, 900.0)])
    assert len(events) > 10
    assert np.triu(tiou_matrix(events, events), 1).max() <= overlap


@given(st.lists(st.tuples(st.floats(0, 0.02), st.floats(0, 0.01), st.floats(0, 1)), max_size=12))
def test_events_stay_apart_when_rounded_to_milliseconds(spans):
    events = [Event(start, start + length, score=score) for start, length, score in spans]
    kept = limit_overlap({"v": events}, WINDOWS, 0)["v"]
    edges = [(round(event.start * 1000), round(event.end * 1000)) for event in kept]
    assert all(start < end for start, end in edges)
    assert all(first[1] <= second[0] for first, second in pairwise(edges))


def test_the_lesser_event_is_trimmed_or_dropped():
    events = [Event(0, 12, "a", 0.5), Event(10, 30, "b", 0.9), Event(20, 32, "c", 0.7)]
    assert limit_overlap({"v": events}, WINDOWS, 0) == {"v": [Event(0, 10, "a", 0.5), events[1]]}


def test_an_option_that_changes_what_the_weights_mean_is_refused(best, tmp_path):
    checkpoint = Checkpoint.read(best)
    parts = checkpoint.model.recipe | {"proposals": {"name": "queries"}}
    checkpoint.model = build_model(parts, checkpoint.model.sizes)
    checkpoint.save(tmp_path / "queries.ckpt")
    with pytest.raises(InputError, match=r"proposals\.heads is part of what was trained"):
        DenseCaptioner.load(tmp_path / "queries.ckpt", proposals={"heads": 2})


def test_event_queries_can_be_kept_apart():
    stored = OLD_RUN.parents[3] / "components_format_1" / "queries_svo.ckpt"
    for overlap, clash in ((1, True), (0.1, False)):
        captioner = DenseCaptioner.load(stored, proposals={"overlap": overlap})
        found = captioner.predict(OLD_RUN.parents[2] / "features.h5").values()
        assert any(np.triu(tiou_matrix(each, each), 1).max() > 0.1 for each in found) == clash


def test_predictions_say_where_their_events_came_from(best, files):
    captioner, videos = DenseCaptioner.load(best, decoding="greedy"), read_annotations(files[1])
    found = captioner.predict(files[2], videos | {"gone": Video(9.0)})
    assert replace(found.origin, selected_on=None) == Origin("predicted", ("gone",), ())
    assert captioner.predict(files[2], videos, files[1]).origin.events == "true"
    del found["gone"]
    assert captioner.predict(files[2], videos, found).origin.events == "given"


def test_the_choice_of_checkpoint_is_known_with_or_without_a_history():
    checkpoint = Checkpoint.read(OLD_RUN)

    def selected_on():
        return describe_origin(checkpoint, [], {}, None, []).selected_on

    assert selected_on() == "validation"
    checkpoint.config["data"]["val"] = []
    assert selected_on() == "last epoch"
    checkpoint.config["data"]["holdout"] = 0.1
    assert selected_on() == "holdout"
    checkpoint.history = {"selected_on": "last epoch"}
    assert selected_on() == "last epoch"


def test_a_pretrained_captioner_is_named_without_its_path():
    checkpoint = Checkpoint.read(OLD_RUN)
    checkpoint.model = tiny.model(captioner="language_model")
    checkpoint.history = {"pretrained": ["clip_b32"]}
    assert pretrained_weights(checkpoint) == ("clip_b32", Path(tiny.language_model().name).name)
