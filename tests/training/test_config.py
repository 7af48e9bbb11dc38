import pytest
import runs

from densecap import InputError, train
from densecap.cli import main
from densecap.config.compose import compose
from densecap.config.overrides import sweep

EXPERIMENTS = sorted(path.stem for path in (runs.REPOSITORY / "experiments").glob("*.yaml"))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_composes(name):
    assert compose([f"experiment={name}"]).name == name


def test_youcook2_has_at_least_200_rows():
    assert compose(["experiment=youcook2_dense"]).data.rows >= 200


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("data.rowz=3", "rowz"),
        ("+data.rowz=3", "rowz"),
        ("trainer.max_epoch=3", "max_epoch"),
        ("captioner.beams=3", "beams"),
        ("captioner=gru", "transformer"),
        ("data.rows=many", "many"),
        ("data.rows=0", "data.rows"),
        ("experiment=anet", "anet_dense"),
        ("seed=1,2", "multirun"),
        ("demo", "key=value"),
    ],
)
def test_a_typo_in_an_override_is_one_message(override, named, capsys):
    assert main(["train", "experiment=demo", override]) == 1
    assert named in capsys.readouterr().err


@pytest.mark.parametrize(
    "text", ["sed: 1", "data: {rowz: 3}", "trainer: {max_epoch: 3}", "decoding: {beams: 2}", "a: ["]
)
def test_a_typo_in_an_experiment_is_an_error(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments" / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match="mine"):
        compose(["experiment=mine"])


def test_an_experiment_builds_on_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments" / "mine.yaml").write_text(
        "defaults:\n  - youcook2_dense\n  - override /decoding: beam\ndecoding:\n  beams: 7\n"
    )
    config = compose(["experiment=mine", "trainer.limit_train_batches=2"])
    assert (config.name, config.data.dataset, config.decoding["beams"]) == ("mine", "youcook2", 7)
    assert config.trainer["limit_train_batches"] == 2


def test_paths_need_no_quoting():
    config = compose(["data.train=mes vidéos/a (1).json", "data.val=[é.json, b c.json]"])
    assert (config.data.train, config.data.val) == ("mes vidéos/a (1).json", ["é.json", "b c.json"])


def test_sweeps_expand():
    assert sweep(["seed=range(2)", "data.val=[a,b]", "blind=true,false"]) == [
        [f"seed={seed}", "data.val=[a,b]", f"blind={blind}"]
        for seed in (0, 1)
        for blind in ("True", "False")
    ]


@pytest.mark.parametrize(
    "override", ["protocol=anet2019", "logger=tensorbord", "decoding.samples=0"]
)
def test_wrong_choices_are_refused_before_training(files, tmp_path, override):
    with pytest.raises(InputError):
        train(*runs.arguments(files, tmp_path / "run", override))
    assert not (tmp_path / "run").exists()


METHODS = ["windows", "queries", "lstm", "neighbours", "retrieval", "svo", "language_model"]


@pytest.mark.parametrize("method", METHODS)
def test_a_method_changes_its_components_and_keeps_the_datasets_settings(method):
    plain, applied = (
        compose(["experiment=anet_dense", *more]) for more in ([], [f"method={method}"])
    )
    assert method in (applied.proposals["name"], applied.captioner["name"])
    assert (applied.data, applied.model, applied.trainer) == (
        plain.data,
        plain.model,
        plain.trainer,
    )
    named = compose([f"experiment=uca_{method}"])
    assert (named.proposals, named.captioner) == (applied.proposals, applied.captioner)
    assert (named.name, named.method) == (f"uca_{method}", method)
    assert named.data == compose(["experiment=uca_dense"]).data


def test_the_command_line_wins_over_a_method():
    config = compose(["experiment=uca_lstm", "method=svo", "captioner.choices=7"])
    assert config.captioner == {"name": "svo", "choices": 7}
    with pytest.raises(InputError, match="no method called 'pdcv'"):
        compose(["method=pdcv"])
