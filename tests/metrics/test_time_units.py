"""Times in another unit than seconds are refused with the option that converts them."""

import json
from dataclasses import replace

import pytest
from scoring_examples import PREDICTIONS, REFERENCES, numbers, save

from densecap.analysis.compare import compare
from densecap.annotations.predictions import parse_predictions
from densecap.cli import main
from densecap.errors import InputError
from densecap.metrics.scoring import Evaluator, evaluate


def scaled(per_second):
    return {
        video: [
            replace(e, start=e.start * per_second(length), end=e.end * per_second(length))
            for e in events
        ]
        for video, events in parse_predictions(PREDICTIONS).items()
        for length in [REFERENCES[video]["duration"]]
    }


@pytest.mark.parametrize(
    ("unit", "per_second"),
    [
        ("ms", lambda length: 1000),
        ("frames:30", lambda length: 30),
        ("fraction", lambda length: 1 / length),
        ("percent", lambda length: 100 / length),
        ("days", lambda length: 1 / 86_400),
    ],
)
def test_predictions_in_another_unit(unit, per_second):
    found, expected = scaled(per_second), numbers(evaluate(PREDICTIONS, REFERENCES))
    for score in (evaluate, lambda found, references: compare({"a": [found]}, references)):
        with pytest.raises(InputError, match=f"--time-unit {unit}"):
            score(found, REFERENCES)
    assert numbers(evaluate(found, REFERENCES, time_unit=unit)) == pytest.approx(expected)
    (system,) = compare({"a": [found]}, REFERENCES, time_unit=unit).systems
    assert system.estimates["f1"].value == pytest.approx(expected["f1"])


def test_references_in_another_unit(tmp_path, capsys):
    slow = {
        name: video | {"timestamps": [[1000 * a, 1000 * b] for a, b in video["timestamps"]]}
        for name, video in REFERENCES.items()
    }
    found, references = save(tmp_path / "p.json", PREDICTIONS), save(tmp_path / "r.json", slow)
    command = ["evaluate", str(found), "--references", str(references), "--json"]
    assert main(command) == 1
    error = capsys.readouterr().err
    assert "r.json: its times seem to be milliseconds" in error
    assert "--reference-time-unit ms" in error
    assert main([*command, "--reference-time-unit", "ms"]) == 0
    assert json.loads(capsys.readouterr().out) == evaluate(PREDICTIONS, REFERENCES)


def test_times_can_be_vouched_for():
    found = scaled(lambda length: 1000)
    assert "--time-unit" in evaluate(found, REFERENCES, time_unit="s")["warnings"][0]
    assert Evaluator(REFERENCES).read(found, in_seconds=True).predictions == found


def test_a_protocol_without_times_takes_no_unit():
    found = scaled(lambda length: 1000)
    expected = numbers(evaluate(PREDICTIONS, REFERENCES, "paragraph"))
    assert numbers(evaluate(found, REFERENCES, "paragraph")) == expected
    with pytest.raises(InputError, match="ignores times"):
        evaluate(found, REFERENCES, "paragraph", time_unit="ms")


def test_a_named_split_must_be_in_the_file():
    training = {"database": {k: v | {"subset": "training"} for k, v in REFERENCES.items()}}
    assert evaluate(PREDICTIONS, training) == evaluate(PREDICTIONS, REFERENCES)
    for split in ("test", "validation"):
        with pytest.raises(InputError, match="no video is in the subset"):
            evaluate(PREDICTIONS, training, split=split)
