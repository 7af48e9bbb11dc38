"""Stopped runs lose nothing, say so, and resume to the same weights."""

import resource
import signal

import pytest
import runs
import torch

from densecap import DenseCaptioner, InputError, train
from densecap.training import folder as folders
from densecap.training.module import DenseModule

LONGER = "trainer.max_epochs=3"

# A plug-in that signals its own process in the middle of the second epoch, or of its save.
SABOTEUR = """
import os, torch
from densecap.training.module import DenseModule

if "SIGNAL" in os.environ:
    number, step, save = int(os.environ["SIGNAL"]), DenseModule.training_step, torch.save

    def training_step(self, batch, index):
        if self.global_step == 4 and os.environ["WHEN"] == "epoch":
            os.kill(os.getpid(), number)
        return step(self, batch, index)

    def half_save(contents, path):
        save(contents, path)
        if contents.get("global_step") == 6 and os.environ["WHEN"] == "save":
            os.truncate(path, 1000)
            os.kill(os.getpid(), number)

    DenseModule.training_step, torch.save = training_step, half_save
"""


@pytest.fixture(scope="module")
def unbroken(files, tmp_path_factory):
    return runs.run(files, tmp_path_factory.mktemp("unbroken"), LONGER)


def interrupt_at(monkeypatch, step, action):
    original = DenseModule.training_step

    def training_step(self, batch, index):
        loss = original(self, batch, index)
        return action(loss) if self.global_step == step else loss

    monkeypatch.setattr(DenseModule, "training_step", training_step)


@pytest.mark.parametrize(
    ("number", "when"),
    [
        (signal.SIGTERM, "epoch"),
        (signal.SIGINT, "epoch"),
        (signal.SIGKILL, "epoch"),
        (signal.SIGKILL, "save"),
    ],
)
def test_a_killed_run_resumes_to_the_same_weights(files, unbroken, tmp_path, number, when):
    (tmp_path / "saboteur.py").write_text(SABOTEUR)
    folder = tmp_path / "run"
    process = runs.command(
        "train",
        *runs.arguments(files, folder, LONGER, f"plugins=[{tmp_path / 'saboteur.py'}]"),
        env={"SIGNAL": str(int(number)), "WHEN": when},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    _, errors = process.communicate(timeout=300)
    assert process.returncode != 0
    assert "Traceback" not in errors
    assert not (folder / "metrics.json").exists()
    for name in ("best", "last"):
        assert DenseCaptioner.load(folder / "checkpoints" / f"{name}.ckpt")
    with pytest.raises(InputError, match="names plug-ins, which are code"):
        train(f"resume={folder}")
    plugins = f"plugins=[{tmp_path / 'saboteur.py'}]"
    runs.assert_same_weights(train(f"resume={folder}", plugins), unbroken)
    assert runs.read(folder / "predictions.json") == runs.read(unbroken / "predictions.json")
    assert sorted(path.name for path in (folder / "checkpoints").iterdir()) == [
        "best.ckpt",
        "last.ckpt",
    ]


def test_a_full_disk_keeps_the_last_checkpoint(files, unbroken, tmp_path, monkeypatch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(loss):
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
        return loss

    with monkeypatch.context() as patch:
        interrupt_at(patch, 4, fill)
        try:
            with pytest.raises(OSError, match="disk full"):
                runs.run(files, tmp_path, LONGER, "data.memory_gb=0")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    runs.assert_same_weights(train(f"resume={tmp_path}"), unbroken)


def test_a_nan_loss_stops_the_run(files, tmp_path, monkeypatch):
    interrupt_at(monkeypatch, 4, lambda loss: loss * torch.nan)
    with pytest.raises(InputError, match=r"(?i)nan"):
        runs.run(files, tmp_path, LONGER)
    for name in ("best", "last"):
        assert all(weight.isfinite().all() for weight in runs.weights(tmp_path, name).values())


def test_a_requeued_slurm_job_resumes_by_itself(files, unbroken, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    arguments = [*runs.arguments(files, "null", LONGER)]
    with monkeypatch.context() as patch:
        interrupt_at(patch, 4, lambda loss: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(*arguments)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    interrupt_at(monkeypatch, 0, lambda loss: pytest.fail("it started again"))
    folder = train(*arguments)
    assert list((tmp_path / "runs" / "custom").iterdir()) == [folder]
    runs.assert_same_weights(folder, unbroken)


def test_resume_refuses_other_settings_and_changed_annotations(files, tmp_path):
    annotations = runs.write(tmp_path / "train.json", runs.read(files[0]))
    folder = runs.run((annotations, *files[1:]), tmp_path / "run", "trainer.max_epochs=1")
    with pytest.raises(InputError, match="keeps its settings"):
        train(f"resume={folder}", "optimizer.lr=1")
    train(f"resume={folder}", "trainer.max_epochs=2")
    assert torch.load(folder / "checkpoints" / "last.ckpt")["global_step"] == 6
    runs.write(annotations, dict(list(runs.read(files[0]).items())[1:]))
    with pytest.raises(InputError, match="has changed"):
        train(f"resume={folder}")


def test_resume_reads_nothing_from_the_environment(finished_run, tmp_path):
    settings = (finished_run / "config.yaml").read_text()
    (tmp_path / "config.yaml").write_text(settings.replace("name: custom", "name: ${oc.env:HOME}"))
    with pytest.raises(InputError, match="write out the value"):
        train(f"resume={tmp_path}")


def test_runs_started_together_never_share_a_folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({folders.new_folder("name") for _ in range(5)}) == 5

    def start_another(loss):
        with pytest.raises(InputError, match="another run is using"):
            train(f"resume={tmp_path / 'run'}")
        started.append(True)
        return loss

    started = []
    interrupt_at(monkeypatch, 1, start_another)
    runs.run(files, tmp_path / "run")
    assert started
