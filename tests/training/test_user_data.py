"""Training on files as users have them."""

import csv
import logging

import h5py
import numpy as np
import pytest
import runs

from densecap import DenseCaptioner, InputError
from densecap.features.store import FeatureStore


def plain_features(source, path, change=lambda name, values: values):
    """A copy with no attributes. `change` returns a video's values, or None to leave it out."""
    with FeatureStore(source) as store, h5py.File(path, "w") as file:
        for name in store.ids:
            if (values := change(name, store.read(name).values)) is not None:
                file[f"v_{name}"] = values
    return path


def test_missing_videos_are_listed_and_get_no_events(files, tmp_path, caplog):
    gone = ("train_003", "val_002")
    features = plain_features(files[2], tmp_path / "f.h5", lambda n, v: None if n in gone else v)
    folder = runs.run((*files[:2], features), tmp_path / "run")
    assert "1 of 24 training videos have no features: train_003" in caplog.text
    missing = runs.read(folder / "provenance.json")["videos_without_features"]
    assert missing == {"training": ["train_003"], "validation": ["val_002"]}
    found = runs.read(folder / "predictions.json")["results"]
    assert [name for name, events in found.items() if not events] == ["val_002"]


@pytest.mark.parametrize("video", ["train_017", "val_004"])
@pytest.mark.parametrize("settings", [(), ("data.memory_gb=0", "data.holdout=0.2")])
@pytest.mark.parametrize("fault", [lambda v: v * np.nan, lambda v: v[:, :-1], lambda v: v[:0]])
def test_faulty_features_are_refused_before_training(files, tmp_path, video, settings, fault):
    features = plain_features(
        files[2], tmp_path / "f.h5", lambda n, v: fault(v) if n == video else v
    )
    with pytest.raises(InputError, match=video):
        runs.run((*files[:2], features), tmp_path / "run", *settings)
    assert not (tmp_path / "run").exists()


def test_a_video_in_both_splits_is_refused(files, tmp_path):
    leaky = runs.read(files[1]) | {"v_train_005": runs.read(files[0])["train_005"]}
    changed = (files[0], runs.write(tmp_path / "val.json", leaky), files[2])
    with pytest.raises(InputError, match=r"train_005.*both"):
        runs.run(changed, tmp_path / "run")
    assert runs.run(changed, tmp_path / "run", "data.exclude=[train_005]")


def test_a_database_file_and_a_table_give_the_same_run(finished_run, files, tmp_path):
    database, rows = {}, [("video_id", "start", "end", "sentence", "duration")]
    for subset, path in (("training", files[0]), ("validation", files[1])):
        for name, video in runs.read(path).items():
            events = list(zip(video["timestamps"], video["sentences"], strict=True))
            database[name] = {
                "subset": subset,
                "duration": video["duration"],
                "annotations": [{"segment": span, "sentence": text} for span, text in events],
            }
            if subset == "training":
                rows += [(name, *span, text, video["duration"]) for span, text in events]
    both = runs.write(tmp_path / "données (1).json", {"database": database})
    runs.assert_same_weights(runs.run((both, both, files[2]), tmp_path / "a"), finished_run)
    with (tmp_path / "events.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    table = (tmp_path / "events.csv", *files[1:])
    runs.assert_same_weights(runs.run(table, tmp_path / "b"), finished_run)


def test_streams_of_different_rates_are_fused(files, tmp_path):
    slow = plain_features(
        files[2], tmp_path / "audio.h5", lambda _, v: 70_000.0 * v[::3, :5].astype("f4")
    )
    folder = runs.run(files, tmp_path / "run", f"data.features=[{files[2]},{slow}]")
    captioner = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt")
    assert captioner.checkpoint.model.sizes.feature_width == 37
    with pytest.raises(InputError, match="the model reads"):
        captioner.predict([files[2]], files[1])
    in_order = captioner.predict([files[2], slow], files[1])
    assert captioner.predict([slow, files[2]], files[1]) == in_order


def test_sizes_come_from_the_training_data_alone(files, tmp_path, caplog):
    caplog.set_level(logging.INFO, "densecap")
    training, validation = runs.read(files[0]), runs.read(files[1])
    crowded = [[n / 5, (n + 1) / 5] for n in range(100)]
    training["train_000"] |= {"timestamps": [*crowded, [5, 4]], "sentences": ["word " * 90] * 101}
    validation["val_000"]["sentences"][0] = "zebra " * 120
    changed = runs.write(tmp_path / "t.json", training), runs.write(tmp_path / "v.json", validation)
    folder = runs.run((*changed, files[2]), tmp_path / "run", "trainer.max_epochs=1")
    checkpoint = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt").checkpoint
    assert (checkpoint.model.sizes.max_events, checkpoint.model.sizes.max_tokens) == (100, 91)
    assert " zebra" not in checkpoint.tokenizer.words
    assert "1 reversed events dropped" in caplog.text
    assert "100 events are too short for data.rows=16" in caplog.text


def test_two_videos_in_chinese_and_russian(files, tmp_path):
    def video(sentence):
        return {"timestamps": [[5, 20]], "sentences": [sentence]}

    sentences = {"train_000": "一个男人在切洋葱。", "train_001": "Женщина жарит рыбу в Москве."}
    train = runs.write(tmp_path / "t.json", {name: video(s) for name, s in sentences.items()})
    val = runs.write(tmp_path / "v.json", {"val_000": video("一个女人在切洋葱。")})
    settings = "trainer.max_epochs=120", "trainer.check_val_every_n_epoch=120", "optimizer.lr=0.02"
    folder = runs.run((train, val, files[2]), tmp_path / "run", *settings, "model.dropout=0")
    assert "unicode" in runs.read(folder / "metrics.json")["signature"]
    found = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt").predict(files[2], train)
    assert {name: events[0].sentence for name, events in found.items()} == sentences
