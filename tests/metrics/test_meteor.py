import gzip
import os
import subprocess
import sys

import numpy as np
import pytest

from densecap.errors import InputError
from densecap.metrics import meteor
from densecap.metrics.meteor import index
from densecap.metrics.meteor.normalise import normalise
from densecap.metrics.meteor.stemmer import stem


def test_stems_are_those_of_snowball_2():
    expected = {
        **{"added": "ad", "adding": "ad", "paste": "past", "evening": "even"},
        **{"running": "run", "hoping": "hope", "cries": "cri", "ties": "tie", "gas": "gas"},
        **{"generously": "generous", "relational": "relat", "adoption": "adopt", "dying": "die"},
        **{"agreed": "agre", "playing": "play", "controlling": "control", "outings": "outing"},
    }
    assert {word: stem(word) for word in expected} == expected


def test_normaliser():
    found = normalise("a-b-c does n't 's 1,000 u.s. -lrb- abc123!@# dr. 5")
    assert " ".join(found) == "a b-c does n 't ' s 1,000 us -lrb- abc123 ! @ # dr . 5"


@pytest.mark.parametrize(
    ("hypothesis", "reference", "stage"),
    [
        ("dog", "dog", 0),
        ("zorbing", "zorbed", 1),
        ("sofas", "lounge", 2),
        ("speaking to", "talking with", 3),
    ],
)
def test_each_stage_matches(hypothesis, reference, stage):
    (row,) = meteor.Aligner([hypothesis, reference]).statistics(np.array([0]), np.array([1]))
    assert np.flatnonzero(row[4:20].reshape(4, 4).sum(1)).tolist() == [stage]


def test_sentence_scores():
    hypotheses = ["A dog runs.", "", "violin", "the dog", "A dog\rruns"]
    references = ["a dog runs", "a dog", "a dog", "the dog sleeps", "a dog runs"]
    recall = 1 / 1.75  # Content words weigh 0.75 and function words 0.25.
    partial = 1 / (0.15 + 0.85 / recall) * (1 - 0.6 * 0.5**0.2)
    assert meteor.sentence_scores(hypotheses, references) == pytest.approx([1, 0, 0, partial, 1])
    assert meteor.sentence_scores([], []).shape == (0,)
    with pytest.raises(ValueError, match="one reference for each"):
        meteor.sentence_scores(["a"], ["a", "b"])


# Loads the index of a table of three entries, and dies at the given write, if any.
LOAD = """
import logging, os, sys
import numpy as np
from densecap.metrics.meteor import index

logging.basicConfig(level="INFO")
real_file, real_save, saves = index.data_file, np.save, []
index.data_file = lambda name: sys.argv[1] if name.endswith(".gz") else real_file(name)

def save(file, values):
    saves.append(values)
    if len(saves) == int(sys.argv[2]):
        os._exit(9)
    real_save(file, values)

np.save = save
loaded = index.load_index()
first, second, phrase = loaded.paraphrases.tolist()
print([first, second, phrase == len(loaded.synset_offsets) - 1])
"""


def test_indexing_survives_a_kill_a_race_and_a_cut_file(tmp_path):
    table = tmp_path / "table.gz"
    table.write_bytes(gzip.compress(b"0.1\nbig\nlarge\n0.2\nlarge\nbig\n0.3\nlarge\nbig one\n"))

    def start(die_at=0):
        return subprocess.Popen(
            [sys.executable, "-c", LOAD, table, str(die_at)],
            env=os.environ | {"DENSECAP_CACHE": str(tmp_path / "cache")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    with start(die_at=3) as killed:
        assert killed.wait() == 9
    outputs, logs = zip(*(process.communicate() for process in [start(), start()]), strict=True)
    assert outputs == ("[1, 0, True]\n", "[1, 0, True]\n")
    assert "".join(logs).count("Indexing") == 1
    assert not list(tmp_path.glob("cache/*/*.tmp"))
    (file,) = tmp_path.glob("cache/*/child_offsets.npy")
    file.write_bytes(file.read_bytes()[:200])
    assert start().communicate()[0] == "[1, 0, True]\n"


def test_an_unusable_cache_names_the_cure(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DENSECAP_CACHE", str(tmp_path / "file"))
    with pytest.raises(InputError, match="Set DENSECAP_CACHE"):
        index.load_index.__wrapped__()
