"""`compare` sets like against like, and says what is wrong with a run."""

import csv
import hashlib
import importlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from scoring_examples import random_predictions, save

from densecap.analysis.compare import compare, score_alike
from densecap.analysis.compare_tables import format_comparison
from densecap.analysis.runs import read_run
from densecap.annotations.predictions import record, write_predictions
from densecap.cli import main
from densecap.errors import InputError
from densecap.events import Origin, Results
from densecap.metrics.scoring import Evaluator, evaluate

TRUTH, DENSE, OTHER = (random_predictions(seed, videos=12) for seed in range(3))
GIVEN = {v: [replace(e, sentence=f"so {e.sentence}") for e in TRUTH[v]] for v in TRUTH}


def document(predictions):
    return {video: [*map(record, events)] for video, events in predictions.items()}


@pytest.fixture
def val(tmp_path):
    return save(tmp_path / "val.json", document(TRUTH))


@pytest.fixture
def make_run(tmp_path, val):
    """Writes a run's records. With no `training_set`, they are those of format 1."""

    def make(name, found=DENSE, training_set="a", references=val, log="", lacking=(), **settings):
        folder = tmp_path / name
        write_predictions(folder / "predictions.json", found)
        chosen = {"selected_on": {"split": "validation"}}
        save(folder / "metrics.json", evaluate(found, references) | chosen)
        provenance = {
            "annotations": {str(references): hashlib.sha256(references.read_bytes()).hexdigest()},
            "videos_without_features": {"training": [], "validation": lacking},
        }
        save(
            folder / "provenance.json",
            provenance | ({"training_set": training_set} if training_set else {}),
        )
        config = {
            **{"name": name, "seed": len(name), "protocol": None, "output_dir": str(folder)},
            "data": {"train": f"{name}.json", "val": [str(references)], "events": None},
            "proposals": {"name": "grid"},
            "trainer": {"max_epochs": 2},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config | settings))
        (folder / "logs/version_0").mkdir(parents=True)
        (folder / "logs/version_0/metrics.csv").write_text(f"epoch,step,val/meteor\n{log}")
        return folder

    return make


@pytest.mark.parametrize("given", [GIVEN, Results(GIVEN, Origin("true"))])
def test_true_events_are_not_tested_against_predicted_ones(given):
    comparison = compare({"dense": [DENSE], "oracle": [given], "other": [OTHER]}, TRUTH)
    _, oracle, other = (system.estimates["meteor"] for system in comparison.systems)
    assert oracle.difference is oracle.p_value is None
    assert other.p_value is not None
    assert "|events:mixed|" in comparison.signature
    for form in ("table", "markdown", "latex"):
        text = format_comparison(comparison, form)
        assert "oracle (true events)" in text
        assert "oracle is not tested against dense" in text
    assert "**" not in format_comparison(comparison, "markdown").splitlines()[3]
    rows = csv.DictReader(format_comparison(comparison, "csv").splitlines())
    assert {(row["system"], row["events"], "events:true" in row["signature"]) for row in rows} == {
        ("dense", "predicted", False),
        ("oracle", "true", True),
        ("other", "predicted", False),
    }


def test_true_events_are_tested_against_each_other_and_never_pooled_with_others():
    alike = compare({"a": [GIVEN], "b": [GIVEN]}, TRUTH)
    assert alike.systems[1].estimates["meteor"].p_value == 1
    assert "|events:true|" in alike.signature
    with pytest.raises(InputError, match=r"predicted events and .* true events, so they are not"):
        compare({"ours": [DENSE, GIVEN]}, TRUTH)


def test_a_subset_leaves_out_videos_that_any_run_had_no_features_for():
    partly = Results(DENSE | {"video0": []}, Origin(without_features=("video0",)))
    systems = {"all": [DENSE], "partly": [partly]}
    assert "partly (11 of 12 videos)" in format_comparison(compare(systems, TRUTH))
    shared = compare(systems, TRUTH, subset=True)
    assert (shared.videos, shared.systems[1].estimates["meteor"].difference) == (11, 0)


def test_videos_that_only_another_system_has_are_counted_and_explained():
    evaluator, videos = Evaluator(TRUTH), list(DENSE.items())
    runs = [evaluator.read(dict(videos[:count])) for count in (6, 10)]
    fewer, _ = score_alike(evaluator, runs, subset=False)
    assert fewer.coverage["predicted"] == 6
    assert fewer.warnings[0].startswith("6 of 12 videos have no predictions")
    assert "4 videos that other runs have" in fewer.warnings[1]
    assert "SODA_c is lower" in fewer.warnings[1]


def test_seeds_may_differ_in_paths_and_logging(make_run, val):
    runs = [
        make_run("a"),
        make_run("bb", OTHER, logger="csv", trainer={"max_epochs": 2, "devices": 1}),
    ]
    comparison = compare({"ours": runs}, val)
    assert (comparison.systems[0].runs, comparison.caveats) == (2, [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"training_set": "b"}, "differ in their training videos"),
        ({"proposals": {"name": "queries"}}, r"differ in proposals\.name \(grid and queries\)"),
        ({"trainer": {"max_epochs": 9}}, r"differ in trainer\.max_epochs"),
        ({"found": dict(list(DENSE.items())[:6])}, "were scored on different videos"),
    ],
)
def test_unlike_runs_are_not_seeds_of_one_system(make_run, val, change, message):
    runs = [make_run("a"), make_run("b", **change)]
    with pytest.raises(InputError, match=f"ours: .*{message}.*give each its own name"):
        compare({"ours": runs}, val)
    assert len(compare({"a": runs[:1], "b": runs[1:]}, val).systems) == 2


def test_other_training_data_or_references_are_noted(make_run, val, tmp_path):
    other = save(tmp_path / "other.json", document(OTHER))
    systems = {"a": [make_run("a")], "b": [make_run("b", training_set="b", references=other)]}
    assert compare(systems, val).caveats == [
        "b is scored here against other references than in its metrics.json.",
        "a and b differ in their training videos, captions or features.",
    ]


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "csv"])
def test_changed_references_and_unfinished_runs_are_marked(make_run, val, capsys, form):
    stopped = make_run("stopped", training_set=None, log="1,5,3.0\n")
    done = make_run("done", training_set=None, log="1,5,\n2,10,3.0\n")
    val.write_text(json.dumps(document(TRUTH), indent=4))
    assert read_run(done).caveats == []
    save(val, document(TRUTH | {"video0": OTHER["video0"]}))
    assert main(["compare", str(done), str(stopped), "--format", form]) == 0
    out, error = capsys.readouterr()
    assert "references changed" in out
    marked = {line for line in out.splitlines() if "unfinished" in line}
    assert marked and all("stopped" in line for line in marked)
    assert "stopped is unfinished, and its predictions are from before it was extended" in error
    assert "The references of done have changed" in error


def test_a_run_with_no_results_is_called_unfinished(make_run, capsys):
    run = make_run("a")
    for name in ("metrics.json", "predictions.json"):
        (run / name).unlink()
    assert read_run(run).caveats == [f"a is unfinished. Finish it with resume={run}."]
    assert main(["compare", str(run)]) == 1
    assert "it is unfinished" in capsys.readouterr().err


def test_an_older_runs_origin_is_read_from_its_records(make_run, val):
    found, log = GIVEN | {"video0": []}, "1,5,4.0\n2,10,3.0\n"
    run = make_run("old", found, None, log=log, lacking=["video0"], proposals={"name": "given"})
    text = format_comparison(compare({"old": [run]}, val))
    assert "old (11 of 12 videos, true events, chosen on validation)" in text
    assert "scores too well on them" in text


def test_the_stored_run_of_format_1_is_finished():
    run = read_run(Path(__file__).parents[1] / "fixtures/run_format_1/run")
    assert run.caveats == []
    assert run.predictions().origin == Origin()


def test_paired_seeds_cancel_what_the_seeds_share():
    systems = {"a": [DENSE, OTHER, TRUTH], "b": [DENSE, OTHER, TRUTH]}
    apart, paired = (compare(systems, TRUTH, paired_seeds=names) for names in ([], ["b"]))
    assert apart.systems[1].estimates["f1"].difference_interval[1] > 1
    assert paired.systems[1].estimates["f1"].difference_interval == (0, 0)
    with pytest.raises(InputError, match="one run for each"):
        compare(systems | {"b": [DENSE]}, TRUTH, paired_seeds=["b"])


def test_the_decoding_ablations_cannot_change_f1(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    results = importlib.import_module("results")
    table = results.TABLES["ablations"]
    table = replace(table, systems=[s for s in table.systems if s.name == "default"])
    save(tmp_path / table.data / "val.json", document(TRUTH))
    runs = results.Runs(tmp_path, tmp_path)
    for seed, run in enumerate(runs.of(table.systems[0]), 1):
        save(run / "metrics.json", {"training_seconds": 1})
        for number, system in enumerate(table.systems):
            found = {
                video: [replace(e, sentence=e.sentence + " again" * number) for e in events]
                for video, events in random_predictions(seed, videos=12).items()
            }
            write_predictions(
                run / f"predictions{system.decoding and '_'}{system.decoding}.json", found
            )
    with ThreadPoolExecutor(1) as pool:
        rows = [line.split(" | ") for line in results.markdown(table, runs, pool).splitlines()[2:]]
    assert [(row[1], row[5]) for row in rows] == [("3", "+0.00 (+0.00 to +0.00)")] * 3
    assert not any(row[2].startswith("+0.00") for row in rows)
