"""W&B, through the real client offline. Whatever would reach a server is a mock."""

import os
import socket
from types import SimpleNamespace
from unittest.mock import MagicMock

import pandas as pd
import pytest
import runs
import wandb
import yaml
from wandb.sdk.lib import wbauth
from wandb_files import offline_runs, values

from densecap.analysis import tables
from densecap.analysis.runs import SAMPLES, read_run, wandb_runs
from densecap.cli import main
from densecap.config.compose import compose
from densecap.config.schema import Config
from densecap.data.demo import demo_files
from densecap.errors import InputError
from densecap.tracking import wandb_logger
from densecap.tracking.dashboard import dashboard
from densecap.tracking.privacy import shares_content
from densecap.training.module import DenseModule
from densecap.training.splits import locate_files

SWEEP = runs.REPOSITORY / "experiments" / "sweeps" / "uca_dense.yaml"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:wandb_workspaces")
ONE_EPOCH = "logger=wandb", "trainer.max_epochs=1"


@pytest.fixture(scope="module", autouse=True)
def own_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_DATA_DIR"):
            patch.delenv(name, raising=False)
        for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR"):
            patch.setenv(name, str(home / name))
        yield
        wandb.teardown()


@pytest.fixture(scope="module")
def logged(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logged") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wandb_logger, "_SECONDS_BETWEEN_SAMPLES", 0)
        asked = "wandb.checkpoints=true", "wandb.content=true", "wandb.project=mine"
        runs.run(files, folder, *ONE_EPOCH, *asked, "select_on=validation")
    (offline,) = offline_runs(folder)
    return folder, offline


@pytest.fixture
def mocked(monkeypatch, tmp_path):
    """A client that is not told to be offline, and whose `init` and `Api` do nothing."""
    settings = SimpleNamespace(mode="online", base_url="http://127.0.0.1:1", sweep_id=None)
    monkeypatch.setattr(wandb, "setup", lambda: SimpleNamespace(settings=settings))
    client = MagicMock(settings=settings)
    client.init.side_effect = lambda **given: MagicMock(
        id=given.get("id", "agent's"), step=0, offline=given["mode"] == "offline"
    )
    monkeypatch.setattr(wandb, "init", client.init)
    monkeypatch.setattr(wandb, "Api", client.Api)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    client.log_in = lambda: (tmp_path / "netrc").write_text(
        f"machine 127.0.0.1:1\nlogin user\npassword {'0' * 40}\n"
    )
    yield client
    wbauth.unauthenticate_session()


def modes(client, folder):
    with wandb_logger.wandb_logger(Config(), folder):
        return [call.kwargs["mode"] for call in client.init.call_args_list]


def test_config_curves_and_scores(logged):
    folder, offline = logged
    config, metrics = values(offline.run.config.update), runs.read(folder / "metrics.json")
    assert (offline.run.project, config["model"]["width"]) == ("mine", 16)
    assert [record.exit_code for record in offline.of("exit")] == [0]
    curves = read_run(folder).curves
    history = pd.DataFrame(offline.history).set_index("_step")
    assert {"loss/total", "lr", "videos_per_second", "val/cider", "val_tiou_0.9/f1"} < {*curves}
    for key in curves:
        assert history[key].dropna().to_dict() == pytest.approx(curves[key].dropna().to_dict())
    assert offline.summary["final/soda_c"] == metrics["soda_c"]
    assert offline.summary["final_tiou_0.5/recall"] == metrics["per_threshold"]["recall"][1]
    assert "WANDB_DATA_DIR" not in os.environ


def test_samples_and_files(logged, files):
    folder, offline = logged
    assert sum(SAMPLES[0] in row for row in offline.history) == 2  # a validation, and the end
    first = offline.table(SAMPLES[0])[0]
    assert runs.read(files[1])[first["video"]]["sentences"][0] in first["true"]
    predictions = runs.read(folder / "predictions.json")["results"]
    listed = [row["sentence"] for row in offline.table(SAMPLES[1]) if row["start"] is not None]
    assert listed == [event["sentence"] for events in predictions.values() for event in events]
    artifacts, run = offline.artifacts, offline.run.run_id
    assert sum(path.endswith(".png") for paths in artifacts.values() for path in paths) == 4
    assert {*artifacts[f"predictions-{run}"]} == {"predictions.json", "metrics.json", "report.html"}
    assert {*artifacts[f"model-{run}"]} == {"best.ckpt", "last.ckpt"}


def test_private_data_leaves_only_as_numbers(files, tmp_path, monkeypatch):
    monkeypatch.setattr(wandb_logger, "_SECONDS_BETWEEN_SAMPLES", 0)
    folder = runs.run(files, tmp_path / "secret" / "run", *ONE_EPOCH, "data.exclude=[train_003]")
    (offline,) = offline_runs(folder)
    assert offline.summary["final/f1"] == runs.read(folder / "metrics.json")["f1"]
    assert values(offline.run.config.update)["model"]["width"] == 16
    uploads = [path for path in (offline.folder / "files").rglob("*") if path.is_file()]
    assert [path.name.partition("_")[0] for path in uploads] == ["final"]
    for artifact in offline.of("artifact"):
        for entry in artifact.manifest.contents:
            assert entry.path == "final_by_tiou.table.json"
            entry.ClearField("local_path")  # where the client reads it from
    sent = str(offline.records) + uploads[0].read_text()
    for private in ("secret", "train_003", "val_00", "kitchen", files[0].parent, runs.REPOSITORY):
        assert str(private) not in sent
    assert offline.run.host == "hidden" and not offline.run.git.commit


def test_only_a_public_dataset_as_published_is_shared_unasked(files, tmp_path):
    def shared(*settings):
        config = compose(["experiment=demo", f"data.root={tmp_path}", *settings])
        locate_files(config)
        return shares_content(config)

    assert shared() and not shared("wandb.content=false")
    for role, path in zip(("train", "val", "features", "events"), (*files, files[1]), strict=True):
        assert not shared(f"data.{role}={path}")
    assert not shared("init_from=theirs.ckpt")
    runs.write(demo_files(tmp_path / "demo")[1], runs.read(files[1]))
    assert not shared() and shared("wandb.content=true")


def test_a_stopped_run_is_closed_and_resumes_as_the_same_run(files, tmp_path, monkeypatch, caplog):
    def stop(module):
        if module.current_epoch == 1:
            raise SystemExit(143)

    caplog.set_level("INFO", "densecap")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(DenseModule, "on_train_epoch_start", stop)
        runs.run(files, tmp_path, "logger=wandb")
    assert f"wandb sync {tmp_path}/wandb/offline-run-*" in caplog.text
    (stopped,) = offline_runs(tmp_path)
    stopped.folder.rename(stopped.folder.with_name("offline-run-0"))  # names are to the second
    runs.train(f"resume={tmp_path}")
    first, second = offline_runs(tmp_path)
    assert first.run.run_id == second.run.run_id and second.run.resume
    assert [each.of("exit")[0].exit_code for each in (first, second)] == [1, 0]
    assert first.history[-1]["_step"] < second.history[0]["_step"]
    assert not any(name.startswith("model") for name in second.artifacts)


def test_a_multirun_has_a_run_a_job_even_with_two_ranks(files, tmp_path, monkeypatch):
    settings = *ONE_EPOCH, "captioner=none", "trainer.devices=1,2"
    arguments = runs.arguments(files, tmp_path / "jobs", *settings)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # loopback
    monkeypatch.delenv("WANDB_SERVICE", raising=False)  # that of the tests before
    assert main(["train", "-m", *arguments]) == 0
    (first,), (second,) = (offline_runs(tmp_path / "jobs" / job) for job in "01")
    assert len(list(tmp_path.rglob("run-*.wandb"))) == 2
    assert first.run.run_id != second.run.run_id
    assert first.run.run_group == second.run.run_group == "custom/jobs"
    assert second.run.display_name == "custom/jobs/1" and "final/f1" in second.summary


def test_without_a_login_nothing_is_sent(mocked, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_ERROR_REPORTING")
    assert modes(mocked, tmp_path) == ["offline"]
    assert os.environ["WANDB_ERROR_REPORTING"] == "false"
    with pytest.raises(InputError, match="wandb login"):
        wandb_runs("team/densecap")
    assert main(["dashboard"]) == 1
    mocked.Api.assert_not_called()


@pytest.mark.parametrize(
    ("mode", "opened"), [("online", ["online"]), ("offline", ["offline"]), ("disabled", [])]
)
def test_a_login_goes_online_unless_told_otherwise(mocked, tmp_path, mode, opened):
    mocked.log_in()
    mocked.settings.mode = mode
    assert modes(mocked, tmp_path) == opened


def test_an_unreachable_server_means_offline(mocked, tmp_path):
    mocked.log_in()
    mocked.init.side_effect = [wandb.errors.CommError("timed out"), MagicMock(id="a", step=0)]
    assert modes(mocked, tmp_path) == ["online", "offline"]


def test_an_agent_chooses_the_run(mocked, tmp_path):
    mocked.settings.sweep_id = "sweep"
    modes(mocked, tmp_path)
    assert not {"id", "project"} & mocked.init.call_args.kwargs.keys()
    mocked.settings.sweep_id = None
    modes(mocked, tmp_path)
    assert mocked.init.call_args.kwargs["id"] == "agent's"


@pytest.mark.parametrize("broken", ["init", "the rest"])
def test_a_broken_client_loses_no_run(mocked, files, tmp_path, caplog, broken):
    run = MagicMock(id="a", step=0)
    run.log.side_effect = run.log_artifact.side_effect = run.finish.side_effect = OSError("broken")
    mocked.init.side_effect = [OSError("broken") if broken == "init" else run]
    folder = runs.run(files, tmp_path / "run", *ONE_EPOCH)
    assert (folder / "report.html").is_file() and "val/meteor" in read_run(folder).curves
    assert "W&B could not" in caplog.text and caplog.text.count("could not log values") <= 1


def test_runs_come_back_from_wandb_as_from_their_folders(logged, mocked):
    folder, offline = logged
    mocked.log_in()
    stored = MagicMock(
        id=offline.run.run_id, config=values(offline.run.config.update), summary=offline.summary
    )
    stored.history.return_value = pd.DataFrame(offline.history)
    mocked.Api().runs.return_value = [stored]
    (run,), local = wandb_runs("team/mine"), read_run(folder)
    assert run.folder == folder and run.metrics["signature"] == local.metrics["signature"]
    assert run.metrics["per_threshold"] == local.metrics["per_threshold"]
    assert run.curves["val/f1"].dropna().tolist() == local.curves["val/f1"].dropna().tolist()
    assert tables.leaderboard([run]).METEOR.item() == local.metrics["meteor"]


def test_the_dashboard_shows_what_runs_log(logged):
    workspace, summary = dashboard("mine", "team"), logged[1].summary
    panels = {section.name: section.panels for section in workspace.sections}
    keys = [key for panel in panels["Leaderboard"] for key in panel.metrics]
    keys += [key for panel in panels["Training"] + panels["Validation"] for key in panel.y]
    keys += [panel.table_name for panel in panels["Samples"]]
    assert len(keys) == 15 and {*keys} < {*summary}
    for panel in panels["Score against tIoU"]:
        table = logged[1].table(panel.query["summaryTable"]["tableKey"])
        assert {*panel.chart_fields.values()} < {*table[0]}
    assert "final/soda_c" in workspace._to_model().model_dump_json()


def test_the_dashboard_command_saves_it(mocked, monkeypatch, capsys):
    mocked.log_in()
    mocked.Api().default_entity = "me"
    monkeypatch.setattr(
        "wandb_workspaces.workspaces.Workspace.save",
        lambda view: SimpleNamespace(url=f"{view.entity}/{view.project}"),
    )
    assert main(["dashboard", "--project", "mine"]) == 0
    assert capsys.readouterr().out == "me/mine\n"


def test_the_sweep_sets_real_settings_and_reads_a_logged_value(logged):
    sweep = yaml.safe_load(SWEEP.read_text(encoding="utf-8"))
    assert sweep["command"][-1] == "${args_no_hyphens}"
    chosen = {
        key: rule.get("min") or rule["values"][0] for key, rule in sweep["parameters"].items()
    }
    fixed = [word for word in sweep["command"] if "=" in word]
    config = compose([*fixed, *(f"{key}={value}" for key, value in chosen.items())])
    assert (config.name, config.optimizer.lr, config.data.holdout) == ("uca_dense", 0.001, 0.1)
    assert sweep["metric"]["name"] in logged[1].history[-1]
