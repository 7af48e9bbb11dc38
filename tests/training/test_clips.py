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
