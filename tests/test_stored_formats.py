"""These files stand for what users have stored. Never regenerate those of a released format."""

import shutil
from pathlib import Path

import pytest
import runs

from densecap import DenseCaptioner, train
from densecap.analysis.runs import read_run
from densecap.cli import main


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    stored = Path(__file__).parent / "fixtures" / "run_format_1"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))


COMPONENTS = Path(__file__).parent / "fixtures" / "components_format_1"
PREDICTED = runs.read(COMPONENTS / "predictions.json")


@pytest.mark.parametrize("name", PREDICTED)
def test_every_component_of_format_1_predicts_the_same_and_is_saved_again(name):
    elsewhere = {"default": "run/checkpoints/best.ckpt", "text_only": "text_only.ckpt"}
    path, plugins = (
        elsewhere.get(name, COMPONENTS / f"{name}.ckpt"),
        [str(COMPONENTS / "my_parts.py")],
    )
    features = ["features.h5", *[COMPONENTS / "second.h5"] * (name == "two_streams")]
    videos = "val.json"
    if name == "whole_neighbours":  # annotated spans would be cut out
        videos = runs.write(Path("ids.json"), list(runs.read(Path(videos))))
    DenseCaptioner.load(path, plugins=plugins).checkpoint.save("again.ckpt")
    for decoding, expected in PREDICTED[name].items():
        for file in (path, "again.ckpt"):
            found = DenseCaptioner.load(file, decoding=decoding).predict(features, videos)
            assert {v: [e.sentence for e in events] for v, events in found.items()} == {
                v: [sentence for *_, sentence in events] for v, events in expected.items()
            }
            times = [time for events in found.values() for e in events for time in (e.start, e.end)]
            stored = [time for events in expected.values() for e in events for time in e[:2]]
            assert times == pytest.approx(stored, abs=0.002)


@pytest.mark.parametrize(
    ("checkpoint", "expected"),
    [
        ("run/checkpoints/best.ckpt", "greedy.json"),
        ("run/checkpoints/last.ckpt", "greedy.json"),
        ("text_only.ckpt", "text_only_greedy.json"),
    ],
)
def test_a_checkpoint_gives_what_it_always_gave(checkpoint, expected):
    found = DenseCaptioner.load(checkpoint, decoding="greedy").predict("features.h5", "val.json")
    for name, events in runs.read(Path(expected))["results"].items():
        assert [event.sentence for event in found[name]] == [event["sentence"] for event in events]
        for ours, stored in zip(found[name], events, strict=True):
            assert [ours.start, ours.end] == pytest.approx(stored["timestamp"], abs=0.01)


def test_a_run_is_reported_and_resumed():
    main(["report", "run", "--output", "report.html"])
    assert "val_000" in Path("report.html").read_text(encoding="utf-8")
    assert read_run("run").curves["epoch"].max() == 80
    assert read_run(train("resume=run", "trainer.max_epochs=81")).curves["epoch"].max() == 81
