import csv
from pathlib import Path

import numpy as np
import pytest
from scoring_examples import PREDICTIONS, REFERENCES, numbers, random_predictions, save

from densecap.analysis.compare import compare, find_systems
from densecap.analysis.compare_tables import format_comparison
from densecap.cli import main
from densecap.errors import InputError
from densecap.metrics.scoring import evaluate

TRUTH = random_predictions(0, videos=40)
CHANCE = [random_predictions(seed, videos=40) for seed in (1, 2, 3)]


@pytest.mark.parametrize("protocol", ["anet2018", "vidchapters", "paragraph"])
def test_values_are_evaluates_and_only_real_gains_are_significant(protocol):
    systems = {"base": CHANCE[:1], "same": CHANCE[:1], "truth": [TRUTH], "seeds": CHANCE}
    base, same, truth, seeds = (s.estimates for s in compare(systems, TRUTH, protocol).systems)
    scores = [numbers(evaluate(run, TRUTH, protocol)) for run in CHANCE]
    assert {name: estimate.value for name, estimate in base.items()} == pytest.approx(scores[0])
    assert all(estimate.low <= estimate.value <= estimate.high for estimate in base.values())
    assert {(estimate.difference, estimate.p_value) for estimate in same.values()} == {(0, 1)}
    assert truth["meteor"].p_value < 0.002 < 0.05 < seeds["meteor"].p_value
    meteors = [score["meteor"] for score in scores]
    assert seeds["meteor"].value == pytest.approx(np.mean(meteors))
    assert seeds["meteor"].seed_sd == pytest.approx(np.std(meteors, ddof=1))
    assert base["meteor"].seed_sd is base["meteor"].p_value is None


def test_pairing_finds_a_gain_far_smaller_than_the_intervals():
    base = TRUTH | dict(list(CHANCE[0].items())[:20])
    worse = {
        video: [*events, *random_predictions(5, 1)["video0"][:1]] for video, events in base.items()
    }
    a, b = (s.estimates["soda_c"] for s in compare({"a": [base], "b": [worse]}, TRUTH).systems)
    assert a.low < b.value < a.value
    assert b.p_value < 0.01
    assert b.difference_interval[0] * b.difference_interval[1] > 0


def test_one_lucky_seed_or_two_videos_prove_nothing():
    lucky = compare({"a": CHANCE[:1], "b": [CHANCE[1], TRUTH]}, TRUTH)
    assert lucky.systems[1].estimates["meteor"].p_value > 0.2
    tiny = compare({"a": [PREDICTIONS], "b": [REFERENCES]}, REFERENCES)
    assert tiny.systems[1].estimates["meteor"].p_value == 0.5


def test_leaving_videos_out_gains_nothing(caplog):
    systems = {"all": [TRUTH], "half": [dict(list(TRUTH.items())[:20])]}
    whole = compare(systems, TRUTH)
    assert whole.systems[1].estimates["soda_c"].value == pytest.approx(50)
    assert "20 videos that other runs have are missing" in caplog.text
    assert "half (20 of 40 videos)" in format_comparison(whole)
    assert whole.signature.endswith("missing:empty")
    shared = compare(systems, TRUTH, subset=True)
    assert shared.videos == 20
    assert shared.systems[1].estimates["soda_c"].difference == 0
    with pytest.raises(InputError, match="no video is in all"):
        compare({v: [{v: TRUTH[v]}] for v in ("video0", "video1")}, TRUTH, subset=True)


def test_systems_are_files_folders_or_named_globs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [save(Path(f"sweep/seed={n}/predictions.json"), {}) for n in (0, 1)]
    files = [save(Path(name), {}) for name in ("pdvc.json", "a/out.json", "b/out.json")]
    arguments = ["pdvc.json", "ours=sweep/*", "ours=sweep/seed=1", "sweep/seed=0", "?/out.json"]
    assert find_systems(arguments) == {
        "pdvc": files[:1],
        "ours": runs,
        "seed=0": runs[:1],
        "a/out.json": files[1:2],
        "b/out.json": files[2:],
    }
    assert len(find_systems(["pdvc.json", "pdvc.json"])) == 2
    for argument, message in [("x=none*", "no file matches"), ("a", r"no predictions\.json")]:
        with pytest.raises(InputError, match=message):
            find_systems([argument])


def test_names_stay_text_in_every_format():
    comparison = compare({"a|b_<i>": CHANCE[:2], "=50% & \\x\ny": [TRUTH]}, TRUTH)
    markdown = format_comparison(comparison, "markdown", ["meteor"]).splitlines()
    assert markdown[0] == "| System | METEOR |"
    assert markdown[2].startswith(r"| a\|b\_\<i\> (2 seeds) | ")
    assert " ± " in markdown[2]
    assert markdown[3].count("**") == 2
    assert markdown[3].endswith(r"\* |")
    latex = format_comparison(comparison, "latex", ["soda_c"]).splitlines()
    assert latex[-3] == r"=50\% \& \textbackslash{}x y & \textbf{100.00} (100.00, 100.00){*} \\"
    rows = list(csv.DictReader(format_comparison(comparison, "csv").splitlines()))
    assert {row["system"] for row in rows} == {"a|b_<i>", "'=50% & \\x y"}
    assert float(rows[0]["value"]) == comparison.systems[0].estimates["meteor"].value
    with pytest.raises(InputError, match="no 'spice': choose from meteor"):
        format_comparison(comparison, metrics=["spice"])


def test_command(tmp_path, capsys):
    paths = [
        str(save(tmp_path / f"{n}.json", d)) for n, d in [("p", PREDICTIONS), ("r", REFERENCES)]
    ]
    command = ["compare", paths[0], f"oracle={paths[1]}", "--references", paths[1]]
    assert main([*command, "--metrics", "recall", "--confidence", "0.9"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == ["Recall", "p 62.50", "90% interval 37.50-87.50"]
    assert "difference +37.50" in lines
    assert main([*command, "--confidence", "95"]) == 1
    assert "such as 0.95" in capsys.readouterr().err
