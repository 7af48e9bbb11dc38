import h5py
import numpy as np
import pytest
import runs

from densecap import DenseCaptioner, Event, InputError
from densecap.cli import main
from densecap.data.timeline import Clip
from densecap.data.windows import cut, merge
from densecap.events import Video
from densecap.features.store import FeatureSpec, FeatureStore, Track
from densecap.features.writer import FeatureWriter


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


def test_non_finite_features_are_never_captioned(best, tmp_path):
    values = np.ones((9, 32), np.float32)
    values[4, 7] = np.nan
    with pytest.raises(InputError, match="row 4 holds NaN"):
        DenseCaptioner.load(best).caption_tracks([Track(values, None, 9.0)])
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["odd"] = values
    with pytest.raises(InputError, match="video odd: row 4 holds NaN"):
        DenseCaptioner.load(best).predict(tmp_path / "f.h5", {"odd": Video(9.0)})


def test_predict_flags_collapsed_captions_and_lists_missing_videos(best, tmp_path, capsys):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.update(dict.fromkeys("abcde", np.ones((9, 32))))
    event = {"duration": 9, "timestamps": [[0, 5]]}
    videos = runs.write(tmp_path / "v.json", dict.fromkeys([*"abcde", "gone"], event))
    words = ["--checkpoint", best, "--features", tmp_path / "f.h5", "--output", tmp_path / "p.json"]
    assert main(["predict", *map(str, [*words, "--videos", videos, "--events", videos])]) == 0
    errors = capsys.readouterr().err
    assert "collapsed: 5 of 5" in errors
    assert "1 of 6 listed videos have no features: gone" in errors
    assert runs.read(tmp_path / "p.json")["results"]["gone"] == []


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
