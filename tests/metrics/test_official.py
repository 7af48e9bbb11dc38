"""Agreement with what the official evaluators gave on real data."""

import gzip
import json
from functools import cache

import numpy as np
import pytest

from densecap.metrics.meteor import Aligner
from densecap.metrics.ragged import Ragged, numbering
from densecap.metrics.scoring import evaluate
from densecap.metrics.text import prepare_ascii

CASES = range(33)
SETTINGS = {
    "anet2018_meteor_only": {},
    "soda_c_pdvc": {},
    "soda_c_merged": {"soda": "merged"},
    "soda_c_multiref": {"soda": "multiref"},
}
RENAMED = {"rouge-l": "rouge_l", "f1_score": "f1"}
SODA_ALONE = {"precision": "soda_c_precision", "recall": "soda_c_recall", "f1": "soda_c"}
evaluate_once = cache(evaluate)


def ours(scores, name):
    """Our value of what an official script calls `name`, as a fraction."""
    name = name.lower().removeprefix("para_").removesuffix("_mean")
    metric, _, level = name.partition("@")
    if name == "n_preds":
        return scores["coverage"]["events"] / scores["coverage"]["references"]
    if name in ("soda_c_1", "soda_c_2"):
        by_file = scores.get("per_reference", {"soda_c": [scores["soda_c"]]})
        return by_file["soda_c"][int(name[-1]) - 1] / 100
    if level.endswith("s"):
        table = scores["per_tolerance"]
        return table[metric][table["seconds"].index(int(level[:-1]))] / 100
    if level:
        table = scores["per_threshold"]
        return table[metric][table["tiou"].index(float(level))] / 100
    return scores[RENAMED.get(name, name)] / 100


@pytest.mark.parametrize("number", CASES)
def test_official_scores(real_data, number):
    cases = json.loads((real_data / "scores/official_scores.json").read_text())
    assert len(cases) == len(CASES)
    case = cases[number]
    settings = SETTINGS.get(case["protocol"], {"protocol": case["protocol"]})
    references = tuple(real_data / path for path in case["references"])
    scores = evaluate_once(real_data / case["predictions"], references, **settings)
    for name, expected in case["mean"].items():
        key = SODA_ALONE[name] if "soda" in settings else name
        assert ours(scores, key) == pytest.approx(expected, abs=1e-6), (case["case"], name)
    for name, expected in case.get("per_threshold", {}).items():
        found = np.array(scores["per_threshold"][name.lower()]) / 100
        assert found == pytest.approx(expected, abs=1e-6), (case["case"], name)


def test_meteor_statistics(real_data):
    with gzip.open(real_data / "scores/meteor_pairs.jsonl.gz") as lines:
        hypotheses, references, expected = zip(*map(json.loads, lines), strict=True)
    numbers = numbering()
    hypotheses = np.array([numbers[sentence] for sentence in hypotheses])
    references = Ragged.of([numbers[sentence] for sentence in row] for row in references)
    found = Aligner(list(numbers)).best_statistics(hypotheses, references)
    np.testing.assert_array_equal(found, expected)


def test_tokens(real_data):
    with gzip.open(real_data / "scores/ptb_tokens.json.gz") as file:
        recorded = json.load(file)
    assert {s: prepare_ascii(s) for s in recorded if prepare_ascii(s) not in recorded[s]} == {}
