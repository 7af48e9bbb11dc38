"""Properties of tIoU, of SODA's matching, and of the scores built on them."""

import random
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scoring_examples import as_references, numbers, one_video, random_predictions

from densecap.events import Event
from densecap.metrics import temporal
from densecap.metrics.meteor import sentence_scores
from densecap.metrics.scoring import Evaluator, evaluate
from densecap.metrics.soda import best_ordered_matching
from densecap.metrics.temporal import tiou_matrix

seconds = st.integers(0, 20) | st.floats(0, 1000)
events = st.builds(Event, seconds, seconds)
seeds = st.integers(0, 10_000)


@given(events, events)
def test_tiou_is_a_symmetric_share(a, b):
    forward, backward = tiou_matrix([a], [b]).item(), tiou_matrix([b], [a]).item()
    assert 0 <= forward < 1
    assert forward == pytest.approx(backward, abs=1e-4)
    assert (forward > 0) <= (max(a.start, b.start) < min(a.end, b.end))


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_tiou_counts_shared_seconds(ends):
    a, b = set(range(*ends[:2])), set(range(*ends[2:]))
    found = tiou_matrix([Event(*ends[:2])], [Event(*ends[2:])]).item()
    assert found == pytest.approx(len(a & b) / max(1, len(a | b)), abs=1e-7)


def test_an_exact_tie_is_no_match():
    scores = evaluate(one_video((0, 5, "a dog")), one_video((0, 10, "a dog")))["per_threshold"]
    assert scores["precision"] == scores["rouge_l"] == [100, 0, 0, 0]


tables = arrays(
    float, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=4), elements=st.floats(0, 1)
)


def brute_force(table):
    rows, columns = map(range, table.shape)
    return max(
        table[list(i), list(j)].sum()
        for size in range(min(table.shape) + 1)
        for i in combinations(rows, size)
        for j in combinations(columns, size)
    )


@given(st.lists(tables, min_size=1, max_size=3))
def test_ordered_matching_is_the_best_one(tables):
    cells = np.concatenate([table.ravel() for table in tables])
    found = best_ordered_matching(cells, *np.array([table.shape for table in tables]).T.copy())
    assert found == pytest.approx(list(map(brute_force, tables)))


@given(seeds)
def test_soda_and_localisation_follow_their_definitions(seed):
    (predicted,), (true,) = (random_predictions(seed + k, videos=1).values() for k in (0, 1))
    scores = evaluate({"v": predicted}, {"v": true})
    predicted, true = (sorted(side, key=lambda event: event.start) for side in (predicted, true))
    overlaps = tiou_matrix(predicted, true)
    swapped = [(event.sentence, prediction.sentence) for prediction in predicted for event in true]
    meteors = sentence_scores(*zip(*swapped, strict=True)).reshape(overlaps.shape)
    assert scores["soda_c"] == pytest.approx(
        200 * brute_force(overlaps * meteors) / sum(overlaps.shape)
    )
    hits = overlaps > np.reshape([0.3, 0.5, 0.7, 0.9], (4, 1, 1))
    assert scores["precision"] == pytest.approx(100 * hits.any(2).mean())
    assert scores["recall"] == pytest.approx(100 * hits.any(1).mean())


@pytest.mark.parametrize("seed", range(5))
def test_order_and_batches_change_nothing(seed, monkeypatch):
    predictions = random_predictions(seed, fewest=0)
    references = [as_references(random_predictions(seed + k, videos=9 - k)) for k in (1, 2)]
    expected = evaluate(predictions, references)
    monkeypatch.setattr(temporal, "_PAIRS_AT_ONCE", 1)
    shuffled = dict(random.Random(seed).sample(list(predictions.items()), len(predictions)))
    found = evaluate(shuffled, references[::-1])
    assert numbers(found) == pytest.approx(numbers(expected))
    assert found["signature"] == expected["signature"]


@pytest.mark.parametrize("protocol", ["anet2018", "vidchapters", "scenic", "unicode"])
def test_a_videos_score_is_its_score_alone(protocol):
    predictions = random_predictions(3)
    evaluator = Evaluator([random_predictions(4), random_predictions(5, videos=4)], protocol)
    for video, scores in evaluator.score(predictions).per_video().items():
        alone = evaluator.score({video: predictions[video]}, subset=True).summary()
        assert scores == pytest.approx(numbers(alone))


def test_only_soda_sees_past_a_thousand_predictions():
    late = one_video(*[(50 + n, 51 + n, "a cat") for n in range(1000)], (0, 10, "a dog"))
    scores = evaluate(late, one_video((0, 10, "a dog")))
    assert scores["recall"] == 0
    assert scores["soda_c_recall"] == pytest.approx(100)
    assert "Only SODA_c counts" in scores["warnings"][0]
    assert evaluate(late, one_video((0, 10, "a dog")), "scenic")["recall"] == 100


def test_only_scenic_turns_a_reversed_prediction_round():
    inputs = one_video((10, 0, "a dog")), one_video((0, 10, "a dog"))
    assert evaluate(*inputs)["recall"] == 0
    assert "end before they start" in evaluate(*inputs)["warnings"][0]
    assert evaluate(*inputs, "scenic")["recall"] == 100


def test_forms_of_soda():
    first, second = (0, 10, "a dog runs"), (10, 20, "she sings")
    references = [one_video(first, second), one_video((30, 40, "rain"))]
    found = {
        form: evaluate(one_video(second, first), references, soda=form)["soda_c"]
        for form in ("pdvc", "merged", "multiref", "scenic")
    }
    assert found == pytest.approx({"pdvc": 50, "merged": 80, "multiref": 100, "scenic": 25})


def test_average_recall_ranks_by_score():
    proposals = one_video((0, 5, "", 0.2), (40, 50, "", 0.5), (20, 30, "", 0.9))
    scores = evaluate(proposals, one_video((0, 10, "a dog"), (20, 30, "a cat")))
    # The last proposal has a tIoU of exactly 0.5, which passes one of the ten thresholds.
    assert scores["recall_curve"]["average_recall"] == pytest.approx([50, 50] + [55] * 98)
    assert scores["average_recall_auc"] == pytest.approx((50 + 52.5 + 97 * 55) / 100)
    assert set(numbers(scores)) == {
        "precision",
        "recall",
        "f1",
        "average_recall",
        "average_recall_auc",
    }


def test_average_recall_shares_the_proposals_between_videos():
    miss, hit = Event(50, 60, "a cat"), Event(0, 10, "a dog")
    predictions = {"few": [hit], "many": [miss, miss, hit]}
    scores = evaluate(predictions, {"few": [hit], "many": [hit]}, average_recall=True)
    assert scores["recall_curve"]["average_recall"][:2] == [0, 100]
    assert "meteor" in scores
