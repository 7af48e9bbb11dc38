"""Single-clip captioning from files laid out as MSR-VTT's and MSVD's are."""

import h5py
import numpy as np
import pytest
import runs

from densecap import InputError, evaluate
from densecap.analysis.systems import analyse
from densecap.cli import main

ANIMALS = ("dog", "cat", "bird")
SPLITS = {"train": range(12), "validate": range(12, 15), "test": range(15, 18)}
WHOLE = "proposals=whole", "data.rows=2", "optimizer.lr=0.02", "model.dropout=0"


def captions(number):
    animal = ANIMALS[number % 3]
    return [f"a {animal} is running"] * (2 + number % 4) + [f"the {animal} runs"]


def features(path, name):
    """Plain arrays, which say nothing of time."""
    with h5py.File(path, "w") as file:
        for number in range(18):
            file[name.format(number)] = np.tile(np.eye(3)[number % 3].repeat(4), (5 + number, 1))
    return path


def test_msr_vtt_trains_scores_and_predicts(tmp_path):
    videos = [
        {"id": n, "video_id": f"video{n}", "start time": 137.7, "end time": 149.4, "split": split}
        for split, numbers in SPLITS.items()
        for n in numbers
    ]
    sentences = [
        {"sen_id": 0, "video_id": f"video{n}", "caption": text}
        for n in range(18)
        for text in captions(n)
    ]
    document = {"info": {"year": "2016"}, "videos": videos, "sentences": sentences}
    both = runs.write(tmp_path / "videodatainfo.json", document)
    files = both, both, features(tmp_path / "f.h5", "video{}")
    epochs = "trainer.max_epochs=30", "trainer.check_val_every_n_epoch=30"
    folder = runs.run(files, tmp_path / "run", *WHOLE, *epochs)
    metrics = runs.read(folder / "metrics.json")
    assert metrics.items() >= evaluate(folder / "predictions.json", [both], "clip").items()
    assert metrics["coverage"]["references"] == 3

    words = ["--checkpoint", folder / "checkpoints/best.ckpt", "--features", files[2]]
    words += ["--videos", both, "--split", "test", "--output", tmp_path / "p.json"]
    assert main(["predict", *map(str, words)]) == 0
    found = runs.read(tmp_path / "p.json")["results"]
    assert {name: event["sentence"] for name, (event,) in found.items()} == {
        f"video{n}": captions(n)[0] for n in SPLITS["test"]
    }
    with pytest.raises(InputError, match=r"no times.*proposals=whole"):
        runs.run(files, tmp_path / "dense")


def test_spans_are_never_cut_from_a_clip_of_unknown_length(tmp_path):
    train = runs.write(tmp_path / "t.json", {"0": {"timestamps": [[1, 3]], "sentences": ["A dog"]}})
    with pytest.raises(InputError, match="video 0 has no duration"):
        runs.run((train, "null", features(tmp_path / "f.h5", "{}")), tmp_path / "run", *WHOLE)


def test_msvd_is_split_by_lists_of_ids(tmp_path, caplog):
    caplog.set_level("INFO", "densecap")
    text = tmp_path / "AllVideoDescriptions.txt"
    lines = [f"-clip{n}_5_15 {caption}" for n in range(18) for caption in captions(n)]
    text.write_text("\n".join(["# A comment", "", *lines]))
    for split, numbers in SPLITS.items():
        (tmp_path / f"{split}.txt").write_text("".join(f"-clip{n}_5_15\n" for n in numbers))
    files = text, tmp_path / "validate.txt", features(tmp_path / "f.h5", "-clip{}_5_15.avi")
    folder = runs.run(files, tmp_path / "run", *WHOLE, f"data.exclude=[{tmp_path / 'test.txt'}]")
    assert "Training on 12 videos with 54 events" in caplog.text
    metrics = runs.read(folder / "metrics.json")
    assert metrics["coverage"]["references"] == 3
    assert analyse(folder).scored.summary()["signature"] == metrics["signature"]
    alone = evaluate(folder / "predictions.json", [text], "clip", subset=True)
    assert alone["cider"] == pytest.approx(metrics["cider"])


def test_annotated_spans_are_cut_out_in_validation_as_in_training(tmp_path):
    """Each video shows the three animals in turn, so as a whole it says nothing."""
    splits = {"train": {}, "val": {}}
    with h5py.File(tmp_path / "f.h5", "w") as file:
        for number in range(15):
            order, noise = np.roll(range(3), number), np.random.default_rng(number).random((12, 3))
            file[f"v{number}"] = np.eye(3)[order].repeat(4, 0) + 0.1 * noise
            splits["train" if number < 12 else "val"][f"v{number}"] = {
                "duration": 12,
                "timestamps": [[0, 4], [4, 8], [8, 12]],
                "sentences": [f"a {ANIMALS[n]} is running" for n in order],
            }
    files = [runs.write(tmp_path / f"{name}.json", videos) for name, videos in splits.items()]
    epochs = "trainer.max_epochs=15", "trainer.check_val_every_n_epoch=15"
    folder = runs.run((*files, tmp_path / "f.h5"), tmp_path / "run", *WHOLE, *epochs)
    for name in ("predictions.json", "validations/epoch_15.json"):
        for video, events in runs.read(folder / name)["results"].items():
            assert [event["sentence"] for event in events] == splits["val"][video]["sentences"]
            assert [event["timestamp"] for event in events] == splits["val"][video]["timestamps"]
    metrics = runs.read(folder / "metrics.json")
    assert (metrics["meteor"], metrics["origin"]["events"]) == (pytest.approx(100), "true")
