"""From generated mp4 files, through extraction and training, to subtitles."""

import json
import shutil
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import runs
import srt
import webvtt
from extraction_helpers import TINY, write_tiny_weights
from generated_video import write_video

from densecap import DenseCaptioner, InputError
from densecap.cli import main

COLOURS = {"red": (230, 20, 20), "green": (20, 230, 20), "blue": (20, 20, 230)}


def film(path, first, second, change):
    """Twelve seconds of one colour and then another. Returns its annotation."""
    frames = np.empty((24, 32, 32, 3), np.uint8)
    frames[: 2 * change], frames[2 * change :] = COLOURS[first], COLOURS[second]
    write_video(path, frames, 2)
    sentences = [f"The screen is {colour}." for colour in (first, second)]
    return {"timestamps": [[0, change], [change, 12]], "sentences": sentences}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    (folder / "videos").mkdir()
    videos = {
        f"{a} {b} {n}": film(folder / "videos" / f"{a} {b} {n}.mp4", a, b, n)
        for a in COLOURS
        for b in COLOURS
        for n in (4, 8)
        if a != b
    }
    film(folder / "new.mp4", "blue", "red", 6)
    weights, features = write_tiny_weights(folder / "tiny.pt"), folder / "features.h5"
    words = [folder / "videos", "--model", TINY, "--weights", weights, "--output", features]
    assert main(["features", "extract", *map(str, words)]) == 0
    files = (runs.write(folder / "train.json", videos), "null", features)
    settings = "trainer.max_epochs=120", "optimizer.lr=0.01", "model.dropout=0", "data.rows=12"
    best = runs.run(files, folder / "run", *settings) / "checkpoints" / "best.ckpt"
    return SimpleNamespace(folder=folder, files=files, weights=weights, best=best)


def caption(made, *words):
    options = ["--checkpoint", made.best, "--weights", made.weights]
    return main(["caption", *map(str, [*words, *options])])


def test_real_parsers_read_the_subtitles(made, tmp_path):
    for name in ("new.srt", "new.vtt"):
        assert caption(made, made.folder / "new.mp4", "--output", tmp_path / name) == 0
    cues = list(srt.parse((tmp_path / "new.srt").read_text(encoding="utf-8")))
    assert [cue.content for cue in cues] == ["The screen is blue.", "The screen is red."]
    assert cues[0].end.total_seconds() == pytest.approx(6, abs=2.5)
    assert [cue.text for cue in webvtt.read(tmp_path / "new.vtt")] == [c.content for c in cues]


def test_python_gives_what_stored_features_give(made):
    captioner = DenseCaptioner.load(made.best)
    events = captioner.caption(made.folder / "videos" / "red green 4.mp4", weights=made.weights)
    stored = captioner.predict(made.files[2])["red green 4"]
    assert [event.sentence for event in events] == [event.sentence for event in stored]
    assert [event.end for event in events] == pytest.approx([e.end for e in stored], abs=0.05)


def test_a_broken_video_is_reported_and_the_rest_go_on(made, tmp_path, capsys):
    (tmp_path / "broken.mp4").write_text("not a video")
    shutil.copy(made.folder / "new.mp4", tmp_path / "copy.mp4")
    assert (
        caption(made, tmp_path / "broken.mp4", made.folder / "new.mp4", tmp_path / "copy.mp4") == 1
    )
    output, errors = capsys.readouterr()
    assert list(json.loads(output)["results"]) == ["new", "copy"]
    assert "broken.mp4" in errors


def test_another_extractor_is_refused(made):
    with pytest.raises(InputError, match="the model reads"):
        DenseCaptioner.load(made.best).caption(made.folder / "new.mp4", extractor="clip_b32")


def test_an_unknown_extractor_is_asked_for(made, tmp_path):
    with h5py.File(made.files[2]) as source, h5py.File(tmp_path / "plain.h5", "w") as plain:
        for name in runs.read(made.files[0]):
            plain[name] = source[name][:]
    videos = {name: video | {"duration": 12} for name, video in runs.read(made.files[0]).items()}
    files = (runs.write(tmp_path / "train.json", videos), "null", tmp_path / "plain.h5")
    captioner = DenseCaptioner.load(runs.run(files, tmp_path / "run") / "checkpoints" / "best.ckpt")
    with pytest.raises(InputError, match="--extractor"):
        captioner.caption(made.folder / "new.mp4")
    assert captioner.caption(made.folder / "new.mp4", extractor=TINY, weights=made.weights)


def test_the_weights_are_not_overwritten(made, capsys):
    before = made.weights.read_bytes()
    assert caption(made, made.folder / "new.mp4", "--output", made.weights) == 1
    assert "one of the inputs" in capsys.readouterr().err
    assert made.weights.read_bytes() == before


def test_a_video_is_not_taken_for_the_output(made, tmp_path, capsys):
    video = shutil.copy(made.folder / "new.mp4", tmp_path / "first.mp4")
    assert caption(made, "--output", video, made.folder / "new.mp4") == 1
    assert "a video's name" in capsys.readouterr().err
    assert video.read_bytes() == (made.folder / "new.mp4").read_bytes()


def test_proposals_alone_make_no_empty_subtitles(made, tmp_path, capsys):
    folder = runs.run(made.files, tmp_path, "captioner=none", "trainer.max_epochs=1")
    words = [made.folder / "new.mp4", "--checkpoint", folder / "checkpoints" / "best.ckpt"]
    assert main(["caption", *map(str, words), "--format", "srt"]) == 1
    assert "writes no sentences" in capsys.readouterr().err
