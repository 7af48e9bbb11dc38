"""`densecap report`, and the page that every run leaves."""

import json
import re
import shutil

import pytest
import runs
from analysis_examples import PERFECT, PREDICTIONS, REFERENCES

from densecap import Event
from densecap.analysis import tables
from densecap.analysis.report import videos, write_report
from densecap.analysis.runs import read_run
from densecap.analysis.systems import analyse, analyse_together
from densecap.annotations.predictions import write_predictions
from densecap.cli import main
from densecap.events import Origin, Results


def report(*words, output):
    assert main(["report", *map(str, words), "--output", str(output)]) == 0
    return output.read_text(encoding="utf-8")


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def charts_of(page):
    return re.findall(r'<figure id="(\w+)"', page)


def page_of(tmp_path, *analyses):
    return write_report(tmp_path / "r.html", *analyses).read_text(encoding="utf-8")


@pytest.fixture
def copied_run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run", ignore=shutil.ignore_patterns("*.ckpt"))


def test_a_run_leaves_the_report_that_the_command_writes(finished_run, tmp_path, caplog):
    page = (finished_run / "report.html").read_text(encoding="utf-8")
    assert report(finished_run, output=tmp_path / "r.html") == page
    metrics = runs.read(finished_run / "metrics.json")
    assert f">{metrics['meteor']:.2f}</b>" in page and metrics["signature"] in page
    assert charts_of(page) == ["oracles", "thresholds", "length", "count", "curves"]
    assert not re.search(r"""(?:src|href)="(?!data:|#)|url\(|@import""", page)
    assert "have changed" not in caplog.text


def test_a_run_with_only_held_out_videos(files, tmp_path):
    folder = runs.run(
        files, tmp_path / "r", "data.val=[]", "data.holdout=0.2", "trainer.max_epochs=1"
    )
    signature = runs.read(folder / "metrics.json")["signature"]
    assert signature in (folder / "report.html").read_text(encoding="utf-8")


def test_an_unfinished_run_has_its_curves(copied_run, tmp_path):
    for name in ("predictions.json", "metrics.json"):
        (copied_run / name).unlink()
    page = report(copied_run, output=tmp_path / "r.html")
    assert charts_of(page) == ["curves"] and "There are no scores" in page
    assert "is unfinished" in page


def test_a_failed_report_does_not_fail_the_run(files, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("densecap.analysis.report.write_report", lambda *_: 1 / 0)
    folder = runs.run(files, tmp_path / "run", "trainer.max_epochs=1")
    assert "meteor" in runs.read(folder / "metrics.json")
    assert "its report could not be written" in caplog.text


def test_references_that_moved_or_changed(copied_run, files, tmp_path, capsys):
    config, moved = copied_run / "config.yaml", tmp_path / "moved.json"
    config.write_text(config.read_text().replace(str(files[1]), str(moved)))
    assert main(["report", str(copied_run), "--output", str(tmp_path / "r.html")]) == 1
    assert "--references" in capsys.readouterr().err
    runs.write(moved, dict(list(runs.read(files[1]).items())[:3]))
    page = report(copied_run, output=tmp_path / "r.html")
    assert len(data_of(page)["ids"]) == 3 and "have changed since it was scored" in page
    assert list(tables.leaderboard([read_run(copied_run)]).caveats) == ["references changed"]
    assert "have changed" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["p.json", "p.html", "link.html"])
def test_no_input_is_overwritten(tmp_path, output, capsys):
    write_predictions(source := tmp_path / "p.html", PREDICTIONS)
    shutil.copy(source, tmp_path / "p.json")
    (tmp_path / "link.html").symlink_to(source)
    assert main(["report", str(source), "--output", str(tmp_path / output)]) == 1
    assert output in capsys.readouterr().err
    assert "results" in runs.read(tmp_path / output)


def test_only_our_own_page_is_replaced_unasked(tmp_path, capsys):
    write_predictions(source := tmp_path / "p.json", PREDICTIONS)
    (output := tmp_path / "index.html").write_text("<p>Mine</p>")
    assert main(["report", str(source), "--output", str(output)]) == 1
    assert "--overwrite" in capsys.readouterr().err and output.read_text() == "<p>Mine</p>"
    assert report(source, "--overwrite", output=output) == report(source, output=output)


def test_times_in_another_unit(files, tmp_path, capsys):
    rows = {
        name: [
            {"timestamp": [900 * t for t in span], "sentence": "A dog."} for span in v["timestamps"]
        ]
        for name, v in runs.read(files[1]).items()
    }
    words = [str(runs.write(tmp_path / "p.json", {"results": rows})), "--references", str(files[1])]
    assert main(["report", *words, "--output", str(tmp_path / "r.html")]) == 1
    assert "--time-unit ms" in capsys.readouterr().err
    data = data_of(report(*words, "--time-unit", "ms", output=tmp_path / "r.html"))
    assert data["systems"][0]["events"][0][0][1] == pytest.approx(
        0.9 * data["truth"][0][0][1], abs=0.02
    )


def test_true_events_get_no_talk_of_localisation(tmp_path):
    given = Results(PERFECT, Origin("true", selected_on="validation"))
    page = page_of(tmp_path, analyse(given, REFERENCES))
    text = page[page.index("<main>") : page.index('<script id="data"')]
    assert not re.search("Localisation|tIoU|missed|<h3>F1", text)
    assert "<dt>Events</dt>" in text and "<dt>Checkpoint</dt>" in text and "Wording" in text
    both = page_of(tmp_path, *analyse_together([PREDICTIONS, given], REFERENCES))
    assert "different tasks" in both and "paired by video" not in both


def test_wrong_inputs_are_named(finished_run, tmp_path, capsys):
    output = ["--output", str(tmp_path / "r.html")]
    (tmp_path / "other.mp4").touch()
    for words, message in (
        ([tmp_path], "is not a run folder"),
        ([tmp_path / "none.json"], "none.json"),
        ([finished_run, "--videos", tmp_path], "none of the video files"),
    ):
        assert main(["report", *map(str, words), *output]) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "r.html").exists()


def test_predictions_without_references(tmp_path):
    write_predictions(tmp_path / "p.json", PREDICTIONS)
    page = report(tmp_path / "p.json", output=tmp_path / "r.html")
    assert charts_of(page) == [] and "Most repeated captions" in page
    assert data_of(page)["systems"][0]["counts"] == [4, 1, 0]


def test_proposals_alone_beside_captions(tmp_path):
    spans = {name: [Event(e.start, e.end) for e in events] for name, events in PERFECT.items()}
    page = page_of(tmp_path, *analyse_together([spans, PREDICTIONS], REFERENCES))
    assert charts_of(page) == ["thresholds", "length", "count"] and "AR@100" in page


def test_no_events_at_all(tmp_path):
    page = page_of(tmp_path, analyse({name: [] for name in REFERENCES}, REFERENCES))
    assert "100% are missed" in page


def test_clips_have_no_timeline(tmp_path):
    references = {"a": ["A dog runs.", "A dog plays."], "b": ["A cat sleeps."]}
    page = page_of(tmp_path, analyse({"a": "A dog runs.", "b": "A cat."}, references, "clip"))
    assert charts_of(page) == [] and "BLEU-4" in page and not data_of(page)["timed"]


def test_a_crowded_video_shows_its_most_confident_events(tmp_path, monkeypatch):
    monkeypatch.setattr(videos, "MOST_PREDICTIONS", 2)
    (system,) = videos.video_data([analyse(PREDICTIONS, REFERENCES)], [], tmp_path, None)["systems"]
    assert system["counts"][0] == 4
    assert [event[:2] for event in system["events"][0]] == [[0, 8], [0, 10]]


def test_pdvc_on_youcook2(real_data, tmp_path):
    inputs = real_data / "scores" / "inputs"
    words = inputs / "yc2_pdvc_rerank.sub300.json", "--references", inputs / "yc2300_val.json"
    page = report(*words, output=tmp_path / "r.html")
    assert len(data_of(page)["ids"]) == 300
    assert charts_of(page) == ["oracles", "thresholds", "length", "count"]
