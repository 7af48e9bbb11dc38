import numpy as np
import open_clip
import pytest
import torch
from extraction_helpers import cosines, hub_clip
from test_int16 import needs_avx2

from densecap.errors import InputError
from densecap.extract import clip, text
from densecap.extract.devices import autocast
from densecap.extract.loading import extractor_for, load_extractor
from densecap.extract.weights import CLIP, read_state_dict
from densecap.features.store import FeatureSpec
from densecap.int16 import Int16Linear


@pytest.fixture(scope="module")
def small_clip():
    torch.manual_seed(0)
    vision = {"layers": 2, "width": 128, "patch_size": 32, "image_size": 224}
    words = {"layers": 1, "width": 64, "heads": 1, "vocab_size": 10}
    model = open_clip.CLIP(32, vision, words, quick_gelu=True).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.05 * torch.randn_like(parameter)  # no bias is left at zero
    return model


@pytest.mark.parametrize("linear", [clip.float_linear, pytest.param(Int16Linear, marks=needs_avx2)])
@torch.inference_mode()
def test_image_tower_equals_open_clip(small_clip, linear):
    frames = torch.randint(0, 256, (3, 1, 224, 224, 3), dtype=torch.uint8)
    mean, std = torch.tensor([open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD])
    expected = small_clip.encode_image(((frames[:, 0] / 255 - mean) / std).permute(0, 3, 1, 2))
    tower = clip.ImageTower(small_clip.visual.state_dict(), linear)
    torch.testing.assert_close(tower(frames), expected, atol=5e-3, rtol=0)


def test_weights_of_another_size_are_refused(small_clip, tmp_path):
    torch.save(small_clip.state_dict(), tmp_path / "small.pt")
    with pytest.raises(InputError, match="another CLIP model than clip_b32"):
        load_extractor("clip_b32", weights=tmp_path / "small.pt")


def test_a_damaged_download_is_refused(tmp_path, monkeypatch):
    (tmp_path / "half").write_text("half a file")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: tmp_path / "half")
    with pytest.raises(InputError, match="half is damaged"):
        CLIP["clip_b32"].download()


def test_b32_matches_video_features(real_data):
    """Every 15th frame; `benchmarks/extraction_parity.py` compares them all."""
    spec = FeatureSpec(512, "clip_b32", 15 / 19.62, {"weights": "public"})
    track = extractor_for(spec, weights=hub_clip()).extract(real_data / "videos/v_GGSY1Qvo990.mp4")
    expected = np.load(real_data / "videos/v_GGSY1Qvo990.clip_b32_every_frame.npy")[7::15]
    assert cosines(track.values, expected).min() >= 0.999


@torch.inference_mode()
def test_bfloat16_keeps_parity():
    state = {
        key.removeprefix("visual."): x
        for key, x in read_state_dict(hub_clip()).items()
        if "visual." in key
    }
    tower = clip.ImageTower(state, clip.float_linear)
    frames = torch.linspace(0, 255, 224 * 224 * 3).to(torch.uint8).view(1, 1, 224, 224, 3)
    with autocast(torch.device("cpu"), torch.bfloat16):
        reduced = tower(frames)
    assert reduced.dtype == torch.bfloat16
    assert torch.cosine_similarity(reduced.float(), tower(frames)) >= 0.999


def test_sentences_equal_open_clip_and_are_cached(monkeypatch):
    weights = hub_clip()
    sentences = [
        "A dog runs.",
        "",
        "a dog  runs.",
        "Ein Hund läuft <b>",
        "A dog runs.",
        "word " * 99,
    ]
    embedded = text.embed_sentences(sentences, "clip_b32")
    model = open_clip.create_model("ViT-B-32-quickgelu", pretrained=str(weights)).eval()
    with torch.no_grad():
        expected = model.encode_text(open_clip.tokenizer.tokenize(sentences)).numpy()
    assert embedded.dtype == np.float32
    assert (
        np.linalg.norm(embedded - expected, axis=1) < 0.03 * np.linalg.norm(expected, axis=1)
    ).all()

    monkeypatch.delattr(text, "_embed")
    np.testing.assert_array_equal(text.embed_sentences(sentences[::-1], "clip_b32"), embedded[::-1])


def test_the_text_cache_is_by_model_and_sentences_and_survives_a_failure(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(text, "_embed", interrupted)
    with pytest.raises(KeyboardInterrupt):
        text.embed_sentences(["a", "bb"], "clip_b32")
    monkeypatch.setattr(
        text, "_embed", lambda s, model, _: np.array([[len(x), model.patch] for x in s])
    )
    assert text.embed_sentences(["bb", "a", "bb"], "clip_b32").tolist() == [
        [2, 32],
        [1, 32],
        [2, 32],
    ]
    assert text.embed_sentences(["bb", "a"], "clip_b16").tolist() == [[2, 16], [1, 16]]
    assert text.embed_sentences(["abb"], "clip_b32").tolist() == [[3, 32]]
    with pytest.raises(InputError, match="'i3d' cannot embed text"):
        text.embed_sentences(["a"], "i3d")
