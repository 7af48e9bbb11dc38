"""Predictions keep the account of how they were made, and events their extra fields."""

import json
import pickle

import pytest

from densecap.annotations.predictions import read_predictions, write_predictions
from densecap.errors import InputError
from densecap.events import Event, Origin, Results, Video

FOUND = {"a": [Event(0, 2, "a man runs", 0.5)], "b": []}


def test_the_origin_comes_back_from_the_file(tmp_path):
    origin = Origin("true", ("b",), ("clip_b32",), "holdout")
    write_predictions(tmp_path / "p.json", Results(FOUND, origin))
    read = read_predictions(tmp_path / "p.json")
    assert (read, read.origin) == (FOUND, origin)
    assert pickle.loads(pickle.dumps(read)).origin == origin


def test_predictions_of_unknown_origin_are_not_given_one(tmp_path):
    write_predictions(tmp_path / "p.json", FOUND)
    assert not isinstance(read_predictions(tmp_path / "p.json"), Results)


@pytest.mark.parametrize(
    ("weights", "declared"),
    [
        ((), {"used": False, "details": ""}),
        (("clip_b32", "gpt2"), {"used": True, "details": "Pretrained weights: clip_b32, gpt2"}),
    ],
)
def test_pretrained_weights_are_declared_as_external_data(tmp_path, weights, declared):
    write_predictions(tmp_path / "p.json", Results(FOUND, Origin(pretrained=weights)))
    assert json.loads((tmp_path / "p.json").read_text())["external_data"] == declared


@pytest.mark.parametrize("damage", [{"events": "some"}, {"pretrained": [1]}, {"selected_on": 3}])
def test_a_damaged_origin_is_refused(tmp_path, damage):
    path = tmp_path / "p.json"
    write_predictions(path, Results(FOUND, Origin()))
    document = json.loads(path.read_text())
    document["densecap"] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"p\.json: its 'densecap' entry"):
        read_predictions(path)


@pytest.mark.parametrize(("kind", "values"), [(Event, (0, 2, "a man runs")), (Video, (9.0, ()))])
def test_extra_fields_are_kept_but_change_nothing(kind, values):
    plain, rich = kind(*values), kind(*values, extra={"speaker": ["Ann"]})
    assert (rich, hash(rich), repr(rich)) == (plain, hash(plain), repr(plain))
    assert pickle.loads(pickle.dumps(rich)).extra == {"speaker": ["Ann"]}
    assert plain.extra == {}
