"""Training from captions alone, with a stand-in for CLIP's text tower."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
import runs

from densecap import DenseCaptioner, InputError
from densecap.features.store import FeatureSpec, Track
from densecap.features.writer import FeatureWriter

WIDTH, PROMPT = 64, "a video frame showing "
SENTENCES = ["A dog fetches a ball.", "Someone slices bread.", "Two boats sail past."]


def vector(text):
    return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(WIDTH, np.float32)


def frames(*sentences):
    """Ten seconds for each sentence, a long way from where the texts are."""
    values = np.repeat([vector(text) + 2 * vector("frame") for text in sentences], 10, axis=0)
    return Track(values, None, 10.0 * len(sentences))


@pytest.fixture
def embedded(monkeypatch):
    seen = []

    def embed(prompted, extractor):
        assert all(text.startswith(PROMPT) for text in prompted)
        sentences = [text.removeprefix(PROMPT) for text in prompted]
        seen.extend(sentences)
        return np.stack([vector(sentence) + vector("text") for sentence in sentences])

    monkeypatch.setattr("densecap.extract.text.embed_sentences", embed)
    return seen


def train(folder, features, *overrides):
    def video(sentence):
        return {"duration": 10, "timestamps": [[0, 10]], "sentences": [sentence]}

    training = runs.write(folder / "t.json", {f"t{n}": video(SENTENCES[n % 3]) for n in range(48)})
    validation = runs.write(folder / "v.json", {"v": video("A dog runs.")})
    files = (training, validation, features)
    return runs.run(files, folder / "run", "features=clip_text", "decoding.samples=8", *overrides)


def test_a_model_trained_on_text_captions_frames(embedded, tmp_path):
    settings = "trainer.max_epochs=20", "optimizer.lr=0.01", "features.noise=0.5"
    folder = train(tmp_path, "null", *settings)
    assert runs.read(folder / "metrics.json").keys() == {"selected_on", "training_seconds"}
    assert not (folder / "predictions.json").exists()
    captioner = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt")
    assert captioner.checkpoint.fusion.specs[0].extractor == "clip_b32"
    for sentence in SENTENCES:
        assert [event.sentence for event in captioner.caption_tracks([frames(sentence)])] == [
            sentence
        ]

    # The training captions judge the candidates: with their texts moved on by one, they mislead.
    source = captioner.checkpoint.sources.features
    source.bank = replace(source.bank, tokens=source.bank.tokens.roll(-1, 0))
    captioner.checkpoint.decoding |= {"temperature": 2, "samples": 512}
    assert captioner.caption_tracks([frames(SENTENCES[0])])[0].sentence != SENTENCES[0]


@pytest.mark.parametrize("extractor", ["clip_b32", "clip_b16"])
def test_it_validates_on_real_frames_of_its_extractor_alone(embedded, tmp_path, extractor):
    with FeatureWriter(tmp_path / "f.h5", FeatureSpec(WIDTH, extractor, 1.0)) as writer:
        writer.add("v", frames(SENTENCES[0]))
    if extractor == "clip_b32":
        assert "cider" in runs.read(train(tmp_path, tmp_path / "f.h5") / "metrics.json")
    else:
        with pytest.raises(InputError, match="clip_b16"):
            train(tmp_path, tmp_path / "f.h5")
    assert set(embedded) == set(SENTENCES)
