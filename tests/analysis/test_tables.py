"""What the tables and figures say about predictions whose faults are known."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import runs
from analysis_examples import PERFECT, PREDICTIONS, REFERENCES

from densecap import Event, InputError, evaluate
from densecap.analysis import dataset, oracles, plots, tables
from densecap.analysis.findings import findings
from densecap.analysis.runs import find_runs, read_run
from densecap.analysis.systems import analyse, analyse_together
from densecap.events import Video
from densecap.metrics import temporal


@pytest.fixture(scope="module")
def analysis():
    return analyse(PREDICTIONS, REFERENCES)


def changed(**changes):
    return {
        name: [replace(e, **{k: change(e) for k, change in changes.items()}) for e in events]
        for name, events in PERFECT.items()
    }


@pytest.mark.parametrize("pairs_at_once", [1, 1000])
def test_each_event_gets_its_outcome(monkeypatch, pairs_at_once):
    monkeypatch.setattr(temporal, "_PAIRS_AT_ONCE", pairs_at_once)
    predicted, true = analyse(PREDICTIONS, REFERENCES).matches
    assert list(predicted.outcome) == ["duplicate", "correct", "inexact", "spurious", "correct"]
    assert list(true.outcome) == ["found", "inexact", "missed", "found", "missed"]
    assert list(predicted.match) == [0, 0, 1, 2, 3]
    assert list(true.match) == [1, 2, 3, 4, -1]
    np.testing.assert_allclose(predicted.tiou, [0.8, 1, 0.4, 0, 1])
    np.testing.assert_allclose(predicted.meteor, [100, 100, 100, np.nan, 100])


def test_scores_are_those_of_evaluate(analysis):
    table, expected = tables.scores(analysis), evaluate(PREDICTIONS, REFERENCES)
    assert table.score["SODA_c"] == expected["soda_c"]
    assert (table.low["METEOR"], table.high["METEOR"]) == analysis.scores.intervals()["meteor"]
    assert list(tables.by_threshold(analysis)["Recall"]) == expected["per_threshold"]["recall"]


def test_differences_are_paired():
    first, same, better = analyse_together([PREDICTIONS, PREDICTIONS, PERFECT], REFERENCES)
    assert not tables.scores(same, baseline=first).to_numpy().any()
    assert tables.scores(better, baseline=first).difference["Recall"] == pytest.approx(
        100 - tables.scores(first).score["Recall"]
    )
    apart = analyse({"park": PERFECT["park"]}, REFERENCES, subset=True)
    with pytest.raises(InputError, match="different videos"):
        tables.scores(apart, baseline=first)


def test_a_video_that_one_system_lacks_counts_against_it():
    partial, _ = analyse_together([{"park": PERFECT["park"]}, PERFECT], REFERENCES)
    assert tables.scores(partial).score["SODA_c"] == pytest.approx(100 / 3)
    assert (partial.scores.coverage["predicted"], partial.scores.coverage["ignored"]) == (1, 0)


def test_oracles_blame_the_fault_that_is_there():
    late = analyse(changed(start=lambda e: (e.start + e.end) / 2), REFERENCES).oracles["METEOR"]
    assert late["As predicted"] == pytest.approx(late["With true sentences"]) and late.iloc[0] < 50
    assert late["With true times"] == late["With both"] == pytest.approx(100)
    wrong = analyse(changed(sentence=lambda e: "Xylophones"), REFERENCES).oracles["METEOR"]
    assert list(wrong) == pytest.approx([0, 0, 100, 100])


def test_oracles_count_the_videos_that_they_use(analysis, monkeypatch):
    assert analysis.oracles.attrs["videos"] == 2
    monkeypatch.setattr(oracles, "MOST_VIDEOS", 1)
    assert analyse(PERFECT, REFERENCES).oracles.attrs["videos"] == 1


def test_groups_hold_every_event_and_video(analysis):
    lengths, counts = tables.by_length(analysis), tables.by_count(analysis)
    assert lengths.events.to_dict() == {"0–20": 1, "20–40": 2, "40+": 2}
    assert list(lengths["found (%)"]) == [100, 0, 50]
    assert counts[["videos", "predicted"]].T.to_dict("list") == {"1–2": [2, 0.5], "3+": [1, 4]}
    assert counts["METEOR"]["1–2"] == pytest.approx(50)


def test_videos_run_from_worst_to_best(analysis):
    assert list(tables.videos(analysis).index) == ["street", "kitchen", "park"]
    assert list(tables.events(analysis, "street").outcome) == ["missed"]
    kitchen = tables.events(analysis, "kitchen")
    assert list(kitchen["true end"].fillna(-1)) == [10, 10, 40, -1, 90]
    with pytest.raises(InputError, match="no video 'beach'"):
        plots.timeline(analysis, "beach")


def test_repeats_and_findings(analysis):
    assert tables.repeated_captions(analysis).times.to_dict() == {"A man slices an onion.": 3}
    told = findings(analysis)
    assert told["Events"].startswith("40% of the true events are found (tIoU over 0.5) and 40%")
    assert (
        told["Variety"]
        == "60% of the captions are distinct. The commonest makes up 60.0% of them all."
    )


def test_outcomes_are_those_of_precision_and_recall():
    random = np.random.default_rng(0)

    def events(least):
        spans = np.sort(random.integers(0, 12, (random.integers(least, 5), 2))) + np.arange(2)
        return [Event(*map(float, span), f"Dog {random.integers(99)} runs.") for span in spans]

    files = [{f"v{n}": Video(13, tuple(events(1))) for n in range(m, 60)} for m in (9, 0, 20)]
    analysis = analyse({f"v{n}": events(0) for n in range(60)}, files, time_unit="s")
    predicted, counted = analysis.matches.predicted, analysis.matches.counted
    correct = predicted.outcome.isin(["correct", "duplicate"]).groupby(predicted.video).mean()
    found = (counted.outcome == "found").groupby(counted.video).mean()
    official = tables.by_threshold(analysis).loc[0.5]
    assert [correct.sum(), found.sum()] == pytest.approx(official[["Precision", "Recall"]] * 0.6)
    assert set(counted.groupby("video").file.nunique()) == {1} and len(found) == 60


def test_a_second_annotator_is_the_ceiling_within_reach():
    second = {
        name: Video(v.duration, (Event(0, 30, f"A man and a dog in a {name}."),))
        for name, v in REFERENCES.items()
    }
    told = findings(analyse(PREDICTIONS, [REFERENCES, second]))
    answered = {name: list(second[name].events) for name in ("kitchen", "park")}
    person = evaluate(answered, REFERENCES, subset=True)
    assert (
        f"gets METEOR {person['meteor']:.1f} and SODA_c {person['soda_c']:.1f}"
        in told["Within reach"]
    )


def test_a_timeline_keeps_captions_as_text():
    sentence = r"It costs $5 or $\nonsense{, 一个人"
    chart = plots.timeline(analyse({"park": [Event(0, 40, sentence)]}, REFERENCES), "park")
    assert f"0.80  {sentence}" in [text.get_text() for text in chart.axes[0].texts]
    assert chart._repr_png_().startswith(b"\x89PNG")


def test_a_resumed_run_has_one_curve(finished_run, tmp_path):
    folder = shutil.copytree(
        finished_run, tmp_path / "run", ignore=shutil.ignore_patterns("*.ckpt")
    )
    before = read_run(folder).curves["loss/total"].dropna()
    for version, loss in ((2, 7), (10, 9)):
        (log := folder / "logs" / f"version_{version}").mkdir()
        (log / "metrics.csv").write_text(f"step,loss/total\n{before.index[-1]},{loss}\n")
    assert list(read_run(folder).curves["loss/total"].dropna()) == [*before.iloc[:-1], 9]


def test_the_leaderboard_ranks_like_with_like(finished_run):
    (run,) = find_runs(finished_run.parent)
    better = replace(
        run, name="better", config=run.config | {"seed": 1}, metrics=run.metrics | {"meteor": 99.0}
    )
    unfinished = replace(run, name="unfinished", metrics={})
    table = tables.leaderboard([run, better])
    assert list(table.index) == ["better", run.name]
    assert list(table) == [
        "METEOR",
        "CIDEr",
        "SODA_c",
        "F1",
        "events",
        "checkpoint chosen on",
        "seed",
    ]
    other = replace(run, name="other", metrics=run.metrics | {"meteor": 98.0, "signature": "a"})
    ranked = tables.leaderboard([unfinished, other, run, better])
    assert list(ranked.index) == ["better", run.name, "other", "unfinished"]


def test_the_leaderboard_says_what_scores_rest_on(finished_run):
    run = read_run(finished_run)
    origin = {"events": "true", "selected_on": "holdout"}
    metrics = run.metrics | {"origin": origin, "coverage": {"without_features": 2}}
    others = replace(run, name="given", metrics=metrics), replace(run, name="begun", metrics={})
    table = tables.leaderboard([run, *others])
    facts = ["events", "checkpoint chosen on", "videos without features"]
    assert list(table.loc["given", facts]) == ["true", "holdout", 2]
    assert table.caveats.dropna().to_dict() == {"begun": "unfinished"}


def test_a_dataset_in_numbers(tmp_path):
    train = {
        "a": {"duration": 36, "timestamps": [[0, 9], [5, 40]], "sentences": ["A dog.", "a dog"]}
    }
    val = {"b": {"timestamps": [[1, 2]], "sentences": ["A cat"]}}
    events = dataset.read_dataset(
        *map(runs.write, [tmp_path / "t.json", tmp_path / "v.json"], [train, val], strict=True)
    )
    table = dataset.summary(events)
    assert list(table.training) == [1, 0.01, 2, 2, 22, 50, 1, 2, 2, 0, 50]
    assert table.validation["words unseen in training (%)"] == 50
    assert dataset.common_words(events).loc["dog"].to_dict() == {"training": 100, "validation": 0}
    assert len(dataset.plot_distributions(events).axes) == 4
