"""Diversity, BERTScore and CLIPScore."""

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from scoring_examples import PREDICTIONS, REFERENCES, one_video

from densecap.errors import InputError
from densecap.events import Event, Video
from densecap.features.store import FeatureSpec, Track
from densecap.features.writer import FeatureWriter
from densecap.metrics.scoring import evaluate


def test_diversity():
    repeating = ["a man cuts an onion", "A man cuts an onion.", "a man cuts an apple"]
    predictions = {
        "one": [Event(n, n + 1, sentence) for n, sentence in enumerate(repeating)],
        "two": [Event(0, 1, "a man cuts an apple")],
    }
    scores = evaluate(predictions, predictions, training=one_video((0, 1, "A man cuts an apple!")))
    onion, _, apple = repeating
    others = {0: [onion, apple], 1: [onion, apple], 2: [onion, onion]}
    bleus, _ = Bleu(4).compute_score(others, {0: [onion], 1: [onion], 2: [apple]}, verbose=0)
    expected = {
        "distinct_captions": 2 / 4,
        "novel_captions": 2 / 4,
        "distinct_1": (6 / 15 + 1) / 2,
        "distinct_2": (5 / 12 + 1) / 2,
        "self_bleu": bleus[3],
        "repeated_captions": 1 / 4,
        "repeated_4grams": (3 / 6 + 0) / 2,
    }
    assert {name: scores[name] / 100 for name in expected} == pytest.approx(expected)
    assert "training:" in scores["signature"]


@pytest.fixture
def features(tmp_path, monkeypatch):
    """Ten seconds of "dog" and ten of "cat", in a space where each word has an axis."""
    dog, cat = np.eye(2, 512, dtype=np.float32)
    words = {"dog": 3 * dog, "cat": cat, "no dog": -dog, "": dog}
    monkeypatch.setattr(
        "densecap.extract.text.embed_sentences",
        lambda texts, *_: np.array([words[t] for t in texts]),
    )
    with FeatureWriter(tmp_path / "clip.h5", FeatureSpec(512, "clip_b32")) as writer:
        writer.add("v", Track(np.array([dog, dog, 5 * cat, 5 * cat])))
    return tmp_path / "clip.h5"


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        ((0, 10, "dog"), [250] * 4),
        ((0, 6, "dog"), [250, 250, 0, 0]),
        ((0, 10, "cat"), [0] * 4),
        ((0, 10, "no dog"), [0] * 4),
        ((19, 20, "cat"), [250] * 4),
    ],
)
def test_clipscore_sees_the_matched_events_frames(features, prediction, expected):
    references = {"v": Video(20, (Event(0, 10, "a pet"), Event(19, 20, "shorter than a row")))}
    scores = evaluate(one_video(prediction), references, clipscore=features)
    assert scores["per_threshold"]["clipscore"] == pytest.approx(expected)
    assert "clipscore:clip_b32" in scores["signature"]


def test_clipscore_of_a_clip_sees_all_of_it(features):
    scores = evaluate({"v": "dog"}, {"v": "a pet", "missing": "a pet"}, "clip", clipscore=features)
    assert scores["clipscore"] == pytest.approx(250 * 0.5**0.5 / 2)


def test_clipscore_refuses_what_it_cannot_score(features, tmp_path):
    with pytest.raises(InputError, match="no features for v_aaaaaaaaaaa"):
        evaluate(PREDICTIONS, REFERENCES, clipscore=features)
    with pytest.raises(InputError, match="video v has no times and no duration"):
        evaluate(one_video((0, 10, "dog")), one_video((0, 10, "dog")), clipscore=features)
    with FeatureWriter(tmp_path / "tsp.h5", FeatureSpec(512, "tsp")) as writer:
        writer.add("v", Track(np.ones((2, 512))))
    with pytest.raises(InputError, match="needs features from clip_b32"):
        evaluate(PREDICTIONS, REFERENCES, clipscore=tmp_path / "tsp.h5")


def test_bertscore_is_the_librarys_over_the_matches(tmp_path):
    bert_score = pytest.importorskip("bert_score", reason="the bertscore extra is not installed")
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "dog", "cat", "runs"]
    folder = tmp_path / "bert"
    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(words))
    BertTokenizer.from_pretrained(folder, model_max_length=32).save_pretrained(folder)
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=9, hidden_size=24, num_hidden_layers=1)).save_pretrained(folder)
    *_, f1 = bert_score.score(["a cat"], ["a dog runs"], model_type=str(folder), num_layers=1)

    predictions = one_video((0, 6, "a cat"), (0, 10, ""), (40, 50, "a dog runs"))
    references = one_video((0, 10, "a dog runs"))
    scores = evaluate(predictions, references, bertscore=f"{folder}:1")
    share = 100 * f1.item() / 3
    assert scores["per_threshold"]["bertscore"] == pytest.approx([share, share, 0, 0], abs=1e-4)
    assert "_L1_no-idf" in scores["signature"]
    with pytest.raises(InputError, match="no usual layer"):
        evaluate(predictions, references, bertscore=str(folder))
