"""How a run ends, what it chooses, what it says and where it computes."""

from dataclasses import replace

import pytest
import runs
import torch

from densecap import InputError, hardware, train
from densecap.annotations.predictions import read_predictions
from densecap.data.demo import demo_files
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.predictor import Predictor

pytestmark = pytest.mark.usefixtures("no_report")


def validated(folder):
    return sorted(path.stem for path in (folder / "validations").iterdir())


def test_the_last_epoch_is_kept_by_default(finished_run):
    metrics = runs.read(finished_run / "metrics.json")
    assert metrics["selected_on"] == {"metric": "last epoch", "epoch": 2}
    torch.testing.assert_close(runs.weights(finished_run, "best"), runs.weights(finished_run))
    assert read_predictions(finished_run / "predictions.json").origin.selected_on == "last epoch"


def test_choosing_on_validation_is_an_option_and_is_recorded(files, tmp_path):
    folder = runs.run(files, tmp_path, "select_on=validation", "proposals=given")
    assert runs.read(folder / "metrics.json")["selected_on"]["split"] == "validation"
    chosen = [Checkpoint.read(folder / f"checkpoints/{n}.ckpt").history for n in ("best", "last")]
    assert [history["selected_on"] for history in chosen] == ["validation", "last epoch"]
    assert read_predictions(folder / "validations" / "epoch_1.json").origin.events == "true"


@pytest.mark.parametrize(
    "settings", [["select_on=holdout"], ["select_on=validation", "data.val=[]"]]
)
def test_a_split_that_is_not_there_cannot_choose(files, tmp_path, settings):
    with pytest.raises(InputError, match="select_on="):
        runs.run(files, tmp_path, *settings)


@pytest.mark.parametrize(
    ("limit", "epoch"), [("trainer.max_steps=4", 2), ("trainer.max_time={microseconds:1}", 1)]
)
def test_a_run_that_is_cut_short_is_validated_at_its_end(files, tmp_path, limit, epoch):
    rarely = "trainer.max_epochs=9", "trainer.check_val_every_n_epoch=5", "data.holdout=0.1"
    folder = runs.run(files, tmp_path, *rarely, limit)
    assert validated(folder) == [f"epoch_{epoch}"]
    torch.testing.assert_close(runs.weights(folder, "best"), runs.weights(folder))
    train(f"resume={folder}", "trainer.max_steps=8", "trainer.max_time=null")
    assert torch.load(folder / "checkpoints" / "last.ckpt")["global_step"] == 8
    assert len(validated(folder)) == 2


@pytest.mark.parametrize("proposals", ["grid", "queries"])
def test_a_rate_that_is_far_too_high_is_named(files, tmp_path, proposals):
    with pytest.raises(InputError, match=r"training diverged.*optimizer.lr"):
        runs.run(files, tmp_path, "optimizer.lr=3e3", f"proposals={proposals}", "data.batch_size=1")


def test_events_that_are_not_numbers_mean_divergence(files, tmp_path, monkeypatch):
    predict = Predictor.__call__

    def broken(*arguments):
        found = predict(*arguments).items()
        return {clip: [replace(e, start=torch.nan) for e in events] for clip, events in found}

    monkeypatch.setattr(Predictor, "__call__", broken)
    with pytest.raises(InputError, match="training diverged: the predicted events"):
        runs.run(files, tmp_path)


def test_a_log_has_the_device_and_each_epoch_in_order(files, tmp_path, caplog, capsys):
    caplog.set_level("INFO", "densecap")
    runs.run(files, tmp_path, "trainer.enable_progress_bar=null")
    assert "Device: cpu in 32-true" in caplog.messages
    epochs = [line.split()[1:3] for line in caplog.messages if line.startswith("Epoch")]
    assert epochs == [[f"{n}/2:", word] for n in (1, 2) for word in ("meteor", "loss")]
    assert "\r" not in capsys.readouterr().err


@pytest.fixture
def broken_gpu(monkeypatch):
    def start():
        started.append(True)
        raise RuntimeError("The NVIDIA driver on your system is too old")

    started = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", start)
    monkeypatch.setattr(torch.cuda.random, "_lazy_init", start)
    hardware._fault.cache_clear()
    hardware._best_device.cache_clear()
    yield started
    hardware._fault.cache_clear()
    hardware._best_device.cache_clear()


def test_a_gpu_that_does_not_work_is_left_alone_or_explained(files, tmp_path, broken_gpu, caplog):
    runs.run(files, tmp_path / "cpu", "trainer.max_epochs=1")
    assert not broken_gpu and torch.cuda.is_available()
    with pytest.raises(InputError, match=r"trainer.accelerator=gpu.*update the driver"):
        runs.run(files, tmp_path / "gpu", "trainer.accelerator=gpu")
    runs.run(files, tmp_path / "auto", "trainer.max_epochs=1", "trainer.accelerator=null")
    assert "Using the CPU" in caplog.text


@pytest.mark.parametrize("name", ["train.json", "val.json", "features.h5"])
def test_the_demo_replaces_no_file_of_the_users(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        demo_files(tmp_path, 3, 2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_the_demo_completes_its_own_files(tmp_path):
    for path in demo_files(tmp_path, 3, 2):
        path.unlink()
        assert path in demo_files(tmp_path, 3, 2) and path.is_file()
