from pathlib import Path

import numpy as np
import pytest
import runs

from densecap import DenseCaptioner, Event, InputError
from densecap.cli import main
from densecap.data.store import FeatureSpec, FeatureStore, Track
from densecap.data.timeline import Clip
from densecap.data.writer import FeatureWriter
from densecap.inference.windows import cut, merge

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def best(finished_run):
    return finished_run / "checkpoints" / "best.ckpt"


@pytest.mark.parametrize(
    "spec", [FeatureSpec(32, "other", 1.0), FeatureSpec(32, "demo", 0.5), FeatureSpec(33)], ids=str
)
def test_features_made_another_way_are_refused(best, tmp_path, spec):
    with FeatureWriter(tmp_path / "f.h5", spec) as writer:
        writer.add("video", Track(np.ones((9, spec.width), np.float32), None, 9.0))
    with pytest.raises(InputError, match=r"f\.h5: the model reads"):
        DenseCaptioner.load(best).predict(tmp_path / "f.h5")


def test_predict_takes_events_and_decoding(best, files, tmp_path, capsys):
    words = ["predict", "--checkpoint", str(best), "--videos", str(files[1])]
    words += ["--output", str(tmp_path / "p.json"), "--events", str(files[1])]
    words += ["--features", str(files[2]), "decoding=beam"]
    assert main([*words, "decoding.beams=2"]) == 0
    found = runs.read(tmp_path / "p.json")["results"]
    expected = DenseCaptioner.load(best, decoding="beam", beams=2).predict(
        files[2], *[files[1]] * 2
    )
    for name, video in runs.read(files[1]).items():
        assert [event["timestamp"] for event in found[name]] == video["timestamps"]
        assert [event["sentence"] for event in found[name]] == [e.sentence for e in expected[name]]
    assert main([*words, "decoding.beans=2"]) == 1
    assert "beams" in capsys.readouterr().err


def test_predict_never_overwrites_an_input(best, files):
    words = [
        "--checkpoint",
        best,
        "--features",
        files[2],
        "--videos",
        files[1],
        "--output",
        files[1],
    ]
    assert main(["predict", *map(str, words)]) == 1
    assert "results" not in runs.read(files[1])


def test_an_hour_is_captioned_in_windows(best, files):
    with FeatureStore(files[2]) as store:
        values = np.resize(np.concatenate([store.read(n).values for n in store.ids]), (3600, 32))
    captioner = DenseCaptioner.load(best, decoding="greedy")
    events = captioner.caption_tracks([Track(values, None, 3600.0)])
    assert events == sorted(events, key=lambda event: event.start)
    assert {int(event.start // 600) for event in events} == set(range(6))
    assert max(event.end - event.start for event in events) <= captioner.checkpoint.window + 0.01


def test_an_event_that_two_windows_see_is_kept_once():
    clips = cut([Clip("v", 250, 0, 250)], 100)
    assert [(clip.start, clip.end) for clip in clips] == [
        (0, 100),
        (50, 150),
        (100, 200),
        (150, 250),
    ]
    found = [[Event(5, 20), Event(64, 84)], [Event(66, 86), Event(90, 120)], [Event(100, 120)], []]
    merged = merge(dict(zip(clips, found, strict=True)))
    assert merged == {"v": [Event(5, 20), Event(64, 84), Event(90, 120)]}


def test_a_format_1_checkpoint_gives_what_it_always_gave():
    """Never regenerate these files: they stand for what users have stored."""
    folder = FIXTURES / "checkpoint_format_1"
    found = DenseCaptioner.load(folder / "best.ckpt", decoding="greedy").predict(
        folder / "features.h5"
    )
    for name, events in runs.read(folder / "predictions.json")["results"].items():
        assert [event.sentence for event in found[name]] == [event["sentence"] for event in events]
        for ours, stored in zip(found[name], events, strict=True):
            assert [ours.start, ours.end] == pytest.approx(stored["timestamp"], abs=0.01)
