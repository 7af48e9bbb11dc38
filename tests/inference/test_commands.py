"""What `predict` and `caption` write, replace and say."""

import shutil
import sys
from itertools import pairwise

import pytest
import runs
import srt
from extraction_helpers import TINY, blocks, write_tiny_weights
from generated_video import write_video

from densecap import DenseCaptioner, progress
from densecap.cli import main


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DENSECAP_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """A folder with videos, their extractor's weights, and a run on their features."""
    folder = tmp_path_factory.mktemp("films")
    (folder / "videos").mkdir()
    for name in "ab":
        write_video(folder / "videos" / f"{name}.mp4", blocks(12), 1)
    weights = write_tiny_weights(folder / "tiny.pt")
    words = [folder / "videos", "--model", TINY, "--weights", weights, "--output", folder / "f.h5"]
    assert main(["features", "extract", *map(str, words)]) == 0
    video = {"timestamps": [[0, 7], [4, 12], [2, 9]], "sentences": ["A dog."] * 3}
    train = runs.write(folder / "train.json", dict.fromkeys("ab", video))
    runs.run((train, "null", folder / "f.h5"), folder / "run", "trainer.max_epochs=1")
    return folder


@pytest.fixture
def caption(films):
    options = ["--checkpoint", films / "run/checkpoints/best.ckpt", "--weights", films / "tiny.pt"]
    return lambda *words, videos=films / "videos" / "a.mp4": main(
        ["caption", *map(str, [videos, *options, *words])]
    )


@pytest.fixture
def predict(films):
    options = ["--checkpoint", films / "run/checkpoints/best.ckpt", "--features", films / "f.h5"]
    return lambda *words: main(["predict", *map(str, [*options, *words])])


@pytest.mark.parametrize("name", ["predict.json", "a.json", "a.srt", "a.vtt", "a.html"])
def test_only_our_unedited_output_is_replaced_unasked(caption, predict, tmp_path, name, capsys):
    command, path = predict if name == "predict.json" else caption, tmp_path / name
    path.write_text("mine", encoding="utf-8")
    assert command("--output", path) == 1
    [line] = capsys.readouterr().err.splitlines()  # so no model was loaded
    assert "--overwrite" in line and path.read_text(encoding="utf-8") == "mine"
    assert command("--output", path, "--overwrite") == 0
    assert command("--output", path) == 0
    path.write_bytes(corrected := path.read_bytes().replace(b"0", b"1", 1))
    assert command("--output", path) == 1
    assert path.read_bytes() == corrected


def test_one_corrected_file_stops_a_folder_before_any_work(caption, films, tmp_path, capsys):
    assert caption("--format", "srt", "--output", tmp_path / "old", videos=films / "videos") == 0
    folder = shutil.move(tmp_path / "old", tmp_path / "moved")
    (folder / "b.srt").write_text("corrected", encoding="utf-8")
    capsys.readouterr()
    assert caption("--format", "srt", "--output", folder, videos=films / "videos") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "b.srt" in line and "a.srt" not in line


def test_a_file_saved_during_the_work_is_kept(caption, tmp_path, monkeypatch):
    def edit(*_, **__):
        (tmp_path / "a.vtt").write_text("mine", encoding="utf-8")
        return []

    monkeypatch.setattr(DenseCaptioner, "caption_tracks", edit)
    assert caption("--output", tmp_path / "a.vtt") == 1
    assert (tmp_path / "a.vtt").read_text(encoding="utf-8") == "mine"


def test_a_cache_that_cannot_be_written_loses_no_output(predict, tmp_path):
    (tmp_path / "cache").touch()
    assert predict("--output", tmp_path / "p.json") == 0
    assert runs.read(tmp_path / "p.json")["results"].keys() == {"a", "b"}


def test_an_ending_must_name_the_format(caption, predict, tmp_path, capsys):
    assert predict("--output", tmp_path / "p.csv") == 1
    assert caption("--output", tmp_path / "x.csv") == 1
    assert caption("--output", tmp_path / "x.vtt", "--format", "srt") == 1
    lines = capsys.readouterr().err.splitlines()
    assert ".json" in lines[0] and ".json, .vtt, .srt" in lines[1] and "does not fit" in lines[2]
    assert not list(tmp_path.iterdir())
    assert caption("--output", f"{tmp_path}/v1.2/") == 0
    assert (tmp_path / "v1.2" / "a.json").exists()


def test_a_file_is_not_taken_for_a_folder(caption, tmp_path, capsys):
    (tmp_path / "notes").touch()
    assert caption("--output", tmp_path / "notes") == 1
    assert "is a file, not a folder" in capsys.readouterr().err


def test_subtitles_need_not_overlap(caption, capsys):
    def overlaps(*settings):
        assert caption("--format", "srt", "proposals.count=6", *settings) == 0
        cues = list(srt.parse(capsys.readouterr().out))
        assert len(cues) > 1
        return any(first.end > second.start for first, second in pairwise(cues))

    assert overlaps("proposals.overlap=1") and not overlaps("proposals.overlap=0")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("proposals.hidden=8", "train again"),
        ("proposals.spacing=0.9", "train again"),
        ("proposals=windows", "cannot be replaced"),
        ("proposals.overlp=0", "overlap"),
        ("proposals.overlap=-1", "overlap is -1, and must be at least 0"),
        ("proposals.overlap=[", "cannot read"),
        ("decoding.device=cpu", "no decoding has"),
    ],
)
def test_settings_that_cannot_apply_are_refused(predict, tmp_path, setting, message, capsys):
    assert predict("--output", tmp_path / "p.json", setting) == 1
    assert message in capsys.readouterr().err


def test_the_extractor_is_declared_as_external_data(predict, tmp_path):
    assert predict("--output", tmp_path / "p.json") == 0
    declared = runs.read(tmp_path / "p.json")["external_data"]
    assert declared["used"] and TINY in declared["details"]


def test_a_batch_job_logs_its_device_and_progress(caption, films, capsys):
    assert caption("--device", "cpu", videos=films / "videos") == 0
    errors = capsys.readouterr().err
    assert f"{TINY} runs on cpu in float32" in errors and "Captioning 2 of 2" in errors


def test_progress_is_lines_without_a_terminal(monkeypatch, caplog, capsys):
    caplog.set_level("INFO", "densecap")
    assert list(progress.progress("ab", "Quick", "videos")) == ["a", "b"]
    assert not caplog.messages
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0)
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    with progress.progress(None, "Extracting", "videos", 4) as counter:
        counter.update(2.2)
    assert caplog.messages[-1].startswith("Extracting: 55%, 2 of 4 videos")
    assert list(progress.progress(iter("ab"), "Reading", "arrays")) == ["a", "b"]
    assert caplog.messages[-1].startswith("Reading: 2 arrays")
    assert "\r" not in capsys.readouterr().err


def test_escapes_never_reach_the_terminal(predict, films, tmp_path, capsys):
    name = "x\x1b]0;title\x07\x9b2J\r"
    videos = runs.write(tmp_path / "v.json", {"a": {"duration": 12}, f"{name}y": {"duration": 9}})
    assert predict("--videos", videos, "--output", tmp_path / f"{name}.json") == 0
    assert predict("--videos", tmp_path / f"no{name}", "--output", tmp_path / "p.json") == 1
    assert main(["features", "info", str(shutil.copy(films / "f.h5", tmp_path / name))]) == 0
    for text in capsys.readouterr():
        assert r"x\x1b]0;title\x07" in text and not set(text) & set("\x1b\x07\x9b\r")


def test_the_choice_of_scaler_reaches_the_extractor(films, tmp_path, capsys):
    words = [
        films / "videos",
        "--model",
        "i3d",
        "--resize",
        "ffmpeg",
        "--output",
        tmp_path / "f.h5",
    ]
    assert main(["features", "extract", *map(str, words)]) == 1
    assert "for CLIP by ffmpeg" in capsys.readouterr().err


def test_a_missing_library_gets_one_line(predict, tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "densecap.features.store")
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert predict("--output", tmp_path / "p.json") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "needs h5py" in line and "pip install" in line


@pytest.mark.parametrize("span", [[9, 2], [40, 50], [2000, 9000]])
def test_impossible_given_events_are_refused(predict, tmp_path, span, capsys):
    events = runs.write(tmp_path / "e.json", {"a": {"timestamps": [span]}})
    assert predict("--events", events, "--output", tmp_path / "p.json") == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"densecap: {events}: ")


def test_given_events_need_no_sentences_and_unknown_ids_are_counted(predict, tmp_path, capsys):
    video = {"duration": 12, "timestamps": [[0, 5], [6, 9]], "sentences": " "}
    events = runs.write(tmp_path / "e.json", {"a": video, "stranger": video})
    for option in ("--videos", "--events"):
        assert predict(option, events, "--output", tmp_path / "p.json") == 0
    assert "1 of its 2 videos are not among" in capsys.readouterr().err
    assert len(runs.read(tmp_path / "p.json")["results"]["a"]) == 2
