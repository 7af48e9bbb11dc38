"""A run knows what it was trained on, so that resuming and fine-tuning cannot mix or leak."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import runs
import torch

from densecap import InputError, train
from densecap.features.store import FeatureStore
from densecap.features.writer import write_features
from densecap.inference.checkpoint import Checkpoint
from densecap.training.history import History
from densecap.training.module import DenseModule
from densecap.training.record import Entry

pytestmark = pytest.mark.usefixtures("no_report")
ONE = "trainer.max_epochs=1"


@pytest.fixture
def own(files, tmp_path):
    """A copy of the files that a test may change."""
    (tmp_path / "data").mkdir()
    return [Path(shutil.copy(path, tmp_path / "data")) for path in files]


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A run folder from before the record, with its data."""
    stored = Path(__file__).parents[1] / "fixtures" / "run_format_1"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "old"))
    return Path("run")


def edit_features(path, change, **spec):
    """`change` edits the dict of tracks."""
    with FeatureStore(path) as store:
        tracks = {name: store.read(name) for name in store.ids}
    change(tracks)
    write_features(path, replace(store.spec, **spec), tracks.items())


def negate(name):
    return lambda tracks: tracks.update({name: replace(tracks[name], values=-tracks[name].values)})


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


def refused(folder, message, *overrides):
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        train(f"resume={folder}", *overrides)
    assert contents(folder) == before


def best(folder):
    return folder / "checkpoints" / "best.ckpt"


def test_resuming_refuses_any_other_training_set(own, files, tmp_path):
    excluded = tmp_path / "out.txt"
    excluded.write_text("train_001\n")
    edit_features(own[2], lambda tracks: [tracks.pop("train_002"), tracks.pop("val_002")])
    folder = runs.run(own, tmp_path / "run", ONE, f"data.exclude=[{excluded}]")
    refused(folder, r"training videos are new.*train_002", f"data.features={files[2]}")
    excluded.write_text("train_003\n")
    refused(folder, r"new.*train_001.*gone.*train_003")
    excluded.write_text("train_001\n")
    for path, name in ((own[0], "train_004"), (own[1], "val_004")):
        videos, text = runs.read(path), path.read_text()
        videos[name]["sentences"][0] = "A man fries an onion in a wok."
        runs.write(path, videos)
        refused(folder, f"other events.*{name}")
        path.write_text(f"\n{text}\n")
    edit_features(own[2], negate("train_005"))
    refused(folder, r"other features.*train_005")

    shutil.copy(files[2], own[2])
    edit_features(own[2], lambda tracks: tracks.pop("train_002"))
    assert runs.read(folder / "metrics.json")["with_features"]["signature"]
    train(f"resume={folder}")  # a validation video that chose nothing may be extracted later
    assert runs.read(folder / "predictions.json")["results"]["val_002"]


def test_resuming_follows_data_that_has_moved(own, tmp_path):
    folder = runs.run(own, tmp_path / "run", ONE)
    digest = runs.read(folder / "provenance.json")["training_set"]
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    refused(folder, "If the data has moved, add data.root")
    renamed = (moved / "features.h5").rename(tmp_path / "f é.h5")
    train(f"resume={folder}", f"data.root={moved}", f"data.features={renamed}")
    train(f"resume={folder}", "trainer.max_epochs=2")
    record = runs.read(folder / "provenance.json")
    assert record["training_set"] == digest and str(moved / "val.json") in record["annotations"]


def test_settings_that_cannot_work_leave_the_run_as_it_was(finished_run, tmp_path):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    refused(folder, "already trained for 2 epochs", ONE)
    refused(folder, "already trained for 6 steps", "trainer.max_steps=5")
    refused(folder, "at least 1", "trainer.check_val_every_n_epoch=0")
    refused(folder, "set trainer.max_epochs", "trainer.max_epochs=-1")
    (folder / "checkpoints" / "last.ckpt").unlink()
    refused(folder, "is gone")


def test_an_extended_run_has_no_scores_until_it_ends(finished_run, tmp_path, monkeypatch):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    monkeypatch.setattr(DenseModule, "on_validation_start", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(f"resume={folder}", "trainer.max_epochs=3")
    for name in ("metrics.json", "predictions.json", "report.html"):
        assert not (folder / name).exists()
        assert (folder / "earlier/results" / name).read_bytes() == (
            finished_run / name
        ).read_bytes()


def test_an_old_run_resumes_by_its_own_rule_and_on_its_own_data(old, caplog):
    shutil.copy("features.h5", "other.h5")
    edit_features("other.h5", negate("train_001"))
    refused(old, "other statistics", "data.features=other.h5")
    edit_features("other.h5", lambda tracks: tracks.pop("train_001"))
    refused(old, r"lost their features \(train_001", "data.features=other.h5")
    runs.write(Path("fewer.json"), dict([*runs.read(Path("train.json")).items()][1:]))
    refused(old, "is not one of its files", "data.train=fewer.json")
    train(f"resume={old}", "trainer.max_epochs=81")
    assert "chosen on the validation videos" in caplog.text
    assert runs.read(old / "metrics.json")["selected_on"]["split"] == "validation"
    assert "training_set" in runs.read(old / "provenance.json")


def test_fine_tuning_refuses_videos_that_any_ancestor_trained_on(finished_run, files, tmp_path):
    videos = [*runs.read(files[0]).items()]
    later = runs.write(tmp_path / "later.json", dict(videos[8:]))
    seen = runs.write(tmp_path / "seen.json", {f"v_{name}": video for name, video in videos[:2]})
    start = f"init_from={best(finished_run)}"
    with pytest.raises(InputError, match="trained on 6 of the 6 held-out"):
        runs.run(files, tmp_path / "run", start, "data.holdout=0.25")
    child = runs.run((later, *files[1:]), tmp_path / "child", start, ONE)
    with pytest.raises(InputError, match=r"trained on 2 of the 2 validation videos \(v_train_000"):
        runs.run((later, seen, files[2]), tmp_path / "run", f"init_from={best(child)}")
    assert not (tmp_path / "run").exists()
    history = Checkpoint.read(best(child)).history
    assert "train_0" not in str(history) and "/" not in str(history)


def test_an_old_checkpoint_is_checked_by_its_files_while_they_last(old, caplog):
    videos = [*runs.read(Path("train.json")).items()]
    split = (
        runs.write(Path("t.json"), dict(videos[1:])),
        runs.write(Path("v.json"), dict(videos[:1])),
    )
    with pytest.raises(InputError, match="trained on 1 of the 1 validation"):
        runs.run((*split, "features.h5"), "new", f"init_from={best(old)}")
    Path("train.json").unlink()
    runs.run(("t.json", "val.json", "features.h5"), "new", f"init_from={best(old)}", ONE)
    assert "It is not known what" in caplog.text
    assert not Checkpoint.read(best(Path("new"))).history["complete"]


def test_an_id_that_recurs_in_another_dataset_is_no_leak():
    history = History().adding({"video1": Entry(100, "a", "", "x")}, [])
    assert not history.has_seen({"video1": Entry(30, "b", "", "y")})
    for same in (Entry(101, "b", "", "y"), Entry(30, "a", "", "y"), Entry(None, "b", "", "")):
        assert history.has_seen({"video1.mp4": same})


def test_copies_of_training_videos_are_listed_or_refused(own, tmp_path, caplog):
    training = runs.read(own[0])
    names = [f"copy_{number}" for number in range(2)]
    copies = dict(zip(names, training, strict=False))
    edit_features(own[2], lambda tracks: tracks.update({n: tracks[c] for n, c in copies.items()}))
    runs.write(own[0], dict([*training.items()][:8]))
    others = runs.read(own[1]) | dict([*training.items()][8:])
    runs.write(own[1], others | {name: training[copies[name]] for name in names})
    with pytest.raises(InputError, match=r"2 of 23 validation.*copy_1 = train_001.*data.exclude"):
        runs.run(own, tmp_path / "run")
    runs.run(own, tmp_path / "run", ONE, "data.exclude=[train_001]")
    assert "1 of 23 validation videos have exactly the features" in caplog.text


def test_resuming_does_not_need_the_starting_model(finished_run, files, tmp_path, monkeypatch):
    start = Path(shutil.copy(best(finished_run), tmp_path))
    unbroken = runs.run(files, tmp_path / "unbroken", f"init_from={start}", ONE)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(DenseModule, "on_validation_start", lambda _: 1 / 0)
        runs.run(files, tmp_path / "run", f"init_from={start}", ONE)
    start.unlink()
    runs.assert_same_weights(train(f"resume={tmp_path / 'run'}"), unbroken)
    train(f"resume={tmp_path / 'run'}", "trainer.max_epochs=2")
    assert len([*(tmp_path / "run" / "checkpoints").iterdir()]) == 2


def test_an_experiment_wins_over_the_starting_model(finished_run, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("experiments").mkdir()
    Path("experiments/base.yaml").write_text("encoder: {layers: 3}")
    Path("experiments/mine.yaml").write_text("defaults: [base]")
    given = runs.arguments(files, "run", f"init_from={best(finished_run)}", ONE)
    unset = [each for each in given if not each.startswith(("model.", "encoder.", "experiment"))]
    model = Checkpoint.read(best(train("experiment=mine", *unset))).model
    assert (model.recipe["encoder"]["layers"], model.sizes.width) == (3, 16)


def test_other_features_of_one_width_get_new_input_layers(finished_run, own, tmp_path):
    edit_features(own[2], lambda _: None, extractor="i3d")
    settings = f"init_from={best(finished_run)}", "optimizer.lr=0", ONE
    folder = runs.run(own, tmp_path / "run", *settings)
    after, before = runs.weights(folder), runs.weights(finished_run)
    changed = {name.rpartition(".")[0] for name in after if not after[name].equal(before[name])}
    assert changed == {"encoder.project", "encoder.changes.project"}
    assert "i3d" in Checkpoint.read(best(folder)).history["pretrained"]
    assert runs.read(folder / "predictions.json")["external_data"]["used"]


def test_scalars_and_buffers_are_taken_over(files, tmp_path, monkeypatch):
    from densecap.registry import PARTS

    class Gated(torch.nn.Linear):
        def __init__(self, sizes, *, layers: int = 1):
            super().__init__(sizes.feature_width, sizes.width)
            self.gate = torch.nn.Parameter(torch.tensor(1.0))
            self.register_buffer("steps", torch.tensor(0))
            self.register_buffer("code", torch.randn(sizes.width))

        def forward(self, features, duration):
            self.steps += self.training
            return self.gate * super().forward(features) + self.code

    monkeypatch.setitem(PARTS["encoder"], "gated", Gated)
    first = runs.run(files, tmp_path / "first", "encoder=gated", ONE)
    settings = "encoder=gated", ONE, f"init_from={best(first)}", "optimizer.lr=0", "seed=1"
    before, after = runs.weights(first), runs.weights(runs.run(files, tmp_path / "then", *settings))
    assert after["encoder.gate"] == before["encoder.gate"] != 1
    assert after["encoder.code"].equal(before["encoder.code"]) and after["encoder.steps"] == 6
