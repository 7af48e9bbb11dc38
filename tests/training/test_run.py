"""Whole runs: what they write, and each task."""

import shutil

import pytest
import runs
import torch
import yaml

from densecap import DenseCaptioner, InputError, evaluate, train
from densecap.annotations.readers import read_annotations
from densecap.cli import main


def test_the_run_folder(finished_run, files):
    metrics = runs.read(finished_run / "metrics.json")
    assert metrics.items() >= evaluate(finished_run / "predictions.json", [files[1]]).items()
    config = yaml.safe_load((finished_run / "config.yaml").read_text(encoding="utf-8"))
    assert config["model"]["width"] == 16
    record = runs.read(finished_run / "provenance.json")
    assert record["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    assert set(record["annotations"]) == {str(path) for path in files[:2]}
    for name in ("best", "last"):
        assert DenseCaptioner.load(finished_run / "checkpoints" / f"{name}.ckpt").predict(files[2])


def test_every_validation_keeps_its_predictions(files, tmp_path):
    folder = runs.run(files, tmp_path, "select_on=validation")
    best = runs.read(folder / "metrics.json")["selected_on"]
    assert len(list((folder / "validations").iterdir())) == 2
    scores = evaluate(folder / "validations" / f"epoch_{best['epoch']}.json", [files[1]])
    assert scores["meteor"] + scores["soda_c"] == pytest.approx(best["value"])


def test_the_demo_learns_to_see(tmp_path, capsys):
    arguments = [f"data.root={tmp_path}", f"output_dir={tmp_path / 'run'}", "logger=csv"]
    assert main(["train", "experiment=demo", "trainer.max_epochs=6", *arguments]) == 0
    metrics = runs.read(tmp_path / "run" / "metrics.json")
    assert metrics["f1"] > 80
    assert metrics["meteor"] > 60
    output = capsys.readouterr().out
    assert "METEOR" in output
    assert (
        runs.read(tmp_path / "run" / "predictions.json")["results"]["val_000"][0]["sentence"]
        in output
    )
    assert "it/s" not in output


def test_predict_reproduces_the_run_with_no_training_files(finished_run, files, tmp_path):
    shutil.copy(finished_run / "checkpoints" / "best.ckpt", tmp_path)
    shutil.copy(files[2], tmp_path)
    durations = {name: {"duration": v["duration"]} for name, v in runs.read(files[1]).items()}
    runs.write(tmp_path / "test.json", durations)
    words = (
        "predict --checkpoint best.ckpt --features features.h5 --videos test.json --output p.json"
    )
    runs.finish(runs.command(*words.split(), cwd=tmp_path))
    assert runs.read(tmp_path / "p.json") == runs.read(finished_run / "predictions.json")


def test_the_same_seed_gives_the_same_run(finished_run, files, tmp_path):
    runs.assert_same_weights(runs.run(files, tmp_path / "same"), finished_run)
    with pytest.raises(AssertionError):
        runs.assert_same_weights(runs.run(files, tmp_path / "other", "seed=1"), finished_run)


@pytest.mark.parametrize("workers", [0, 2])
def test_streaming_gives_the_same_run(finished_run, files, tmp_path, workers):
    streamed = runs.run(files, tmp_path, "data.memory_gb=0", f"data.workers={workers}")
    runs.assert_same_weights(streamed, finished_run)


def test_a_folder_that_holds_a_run_is_refused(finished_run, files):
    before = (finished_run / "config.yaml").read_bytes()
    with pytest.raises(InputError, match="resume="):
        runs.run(files, finished_run, "seed=5")
    assert (finished_run / "config.yaml").read_bytes() == before


def test_holdout_selects_on_videos_that_it_does_not_train_on(finished_run, files, tmp_path):
    folder = runs.run(files, tmp_path, "data.holdout=0.25")
    assert runs.read(folder / "metrics.json")["selected_on"]["split"] == "holdout"
    assert set(runs.read(folder / "predictions.json")["results"]) == set(runs.read(files[1]))
    seen = [
        DenseCaptioner.load(run / "checkpoints/best.ckpt").checkpoint.model.sizes.captions
        for run in (folder, finished_run)
    ]
    assert seen[0] < 0.9 * seen[1]


def test_the_last_epoch_is_always_validated(files, tmp_path):
    folder = runs.run(files, tmp_path, "trainer.check_val_every_n_epoch=5", "data.holdout=0.2")
    selected = runs.read(folder / "metrics.json")["selected_on"]
    assert (selected["metric"], selected["epoch"]) == ("meteor + soda_c", 2)


def test_a_small_training_set_gets_more_epochs(files, tmp_path):
    unset = "trainer.max_epochs=null", "trainer.check_val_every_n_epoch=null"
    folder = runs.run(files, tmp_path, *unset, "data.batch_size=1", "trainer.limit_train_batches=1")
    assert torch.load(folder / "checkpoints" / "last.ckpt")["global_step"] == 17  # 400 over 24


def test_captioning_given_events(files, tmp_path):
    folder = runs.run(files, tmp_path / "true", "proposals=given")
    found = runs.read(folder / "predictions.json")["results"]
    for name, video in runs.read(files[1]).items():
        assert [event["timestamp"] for event in found[name]] == video["timestamps"]
        assert all(event["sentence"] for event in found[name])

    proposals = runs.write(tmp_path / "e.json", {"results": {"val_001": [{"timestamp": [1, 9]}]}})
    folder = runs.run(files, tmp_path / "file", "proposals=given", f"data.events={proposals}")
    found = runs.read(folder / "predictions.json")["results"]
    assert [event["timestamp"] for events in found.values() for event in events] == [[1, 9]]


def test_proposals_alone(files, tmp_path):
    folder = runs.run(files, tmp_path, "captioner=none", "proposals.count=7", "data.holdout=0.2")
    metrics = runs.read(folder / "metrics.json")
    assert metrics["selected_on"]["metric"] == "f1"
    assert "meteor" not in metrics
    assert {
        len(events) for events in runs.read(folder / "predictions.json")["results"].values()
    } == {7}


def test_whole_clips(files, tmp_path):
    folder = runs.run(files, tmp_path, "proposals=whole", "protocol=clip", "data.holdout=0.2")
    found = runs.read(folder / "predictions.json")["results"]
    for name, video in read_annotations(files[1]).items():
        assert [event["timestamp"] for event in found[name]] == [
            [e.start, e.end] for e in video.events
        ]
    metrics = runs.read(folder / "metrics.json")
    assert (metrics["selected_on"]["metric"], metrics["origin"]["events"]) == ("cider", "true")


@pytest.mark.parametrize("captioner", ["lstm", "neighbours", "retrieval", "svo"])
def test_each_baseline_captioner_trains(files, tmp_path, captioner):
    folder = runs.run(files, tmp_path, f"captioner={captioner}", "trainer.max_epochs=1")
    found = runs.read(folder / "predictions.json")["results"]
    assert all(event["sentence"] for events in found.values() for event in events)


def test_a_joint_space_reports_its_ranks(files, tmp_path):
    settings = (
        "captioner=retrieval",
        "proposals=given",
        "trainer.max_epochs=15",
        "optimizer.lr=0.01",
    )
    ranks = runs.read(runs.run(files, tmp_path, *settings) / "metrics.json")["retrieval"]
    for direction in ("event_to_text", "text_to_event"):
        assert ranks[direction]["median_rank"] <= 3  # of about 15
        assert ranks[direction]["recall_at_1"] <= ranks[direction]["recall_at_5"] <= 100


def test_fine_tuning_keeps_the_weights_and_learns_new_words(finished_run, files, tmp_path):
    videos = runs.read(files[0])
    videos["train_000"]["sentences"][0] = "A robot " + "very " * 12 + "slowly peels a mango."
    changed = (runs.write(tmp_path / "train.json", videos), *files[1:])
    start = finished_run / "checkpoints" / "last.ckpt"
    arguments = runs.arguments(changed, tmp_path / "run", f"init_from={start}", "optimizer.lr=0")
    folder = train(*(each for each in arguments if not each.startswith(("model.", "encoder."))))
    after = runs.weights(folder)
    for name, before in runs.weights(finished_run).items():
        if not name.endswith("idf"):
            assert torch.equal(after[name][: len(before)], before)
    tokenizer = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt").checkpoint.tokenizer
    assert tokenizer.decode(tokenizer.encode("A robot peels a mango.")) == "A robot peels a mango."


def test_it_trains_in_bfloat16(files, tmp_path):
    folder = runs.run(files, tmp_path, "trainer.precision=bf16-mixed", "trainer.max_epochs=1")
    assert runs.read(folder / "metrics.json")["recall"] > 0


def test_a_sweep_gives_each_job_its_own_folder(files, tmp_path):
    arguments = runs.arguments(
        files, tmp_path, "seed=0,1", "trainer.max_epochs=1", "captioner=none"
    )
    assert main(["train", "--multirun", *arguments]) == 0
    configs = [yaml.safe_load((tmp_path / job / "config.yaml").read_bytes()) for job in "01"]
    assert [config["seed"] for config in configs] == [0, 1]
    assert configs[0]["group"] == configs[1]["group"] is not None
