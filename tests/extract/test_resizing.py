"""A model trained on the published CLIP L/14 set gets frames made as that set's were."""

import av
import numpy as np
import pytest
import torch
from generated_video import write_video

from densecap.errors import InputError
from densecap.extract import loading
from densecap.extract.extractor import Backbone
from densecap.extract.pictures import Framing
from densecap.features.importing.importer import import_features
from densecap.features.store import FeatureSpec, FeatureStore
from densecap.inference.extractors import extractors_for
from densecap.sources.fusion import Fusion
from densecap.sources.profiles import Profile


@pytest.fixture
def pixels(monkeypatch):
    """In CLIP's place, a network whose 768 features are a 16 by 16 picture."""
    backbone = Backbone(torch.nn.Flatten(), 768, Framing(16, (16, 16), "bicubic"), batch=2)
    monkeypatch.setattr(loading, "clip_backbone", lambda *_: backbone)
    monkeypatch.setattr(loading._Weights, "file", lambda _: None)


def extractor(spec, names=(), fps=None, profiles=()):
    fusion = Fusion([spec], 4, torch.zeros(768), torch.ones(768), profiles)
    return extractors_for(fusion, names, fps, (), None, "cpu")[0]


def filtered(path, *filters):
    with av.open(path) as container:
        graph = av.filter.Graph()
        source = graph.add_buffer(template=container.streams.video[0])
        nodes = [graph.add(*each.split("=", 1)) for each in (*filters, "format=rgb24")]
        graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
        for frame in [*container.decode(video=0), None]:
            graph.push(frame)
        while True:
            try:
                yield graph.pull().to_ndarray().ravel()
            except av.EOFError:
                return


@pytest.mark.parametrize("fps", [4, 5])
def test_frames_equal_those_of_ffmpegs_filters(pixels, tmp_path, fps):
    frames = np.random.default_rng(0).integers(0, 256, (3 * fps, 48, 70, 3), np.uint8)
    video = write_video(tmp_path / "a.mp4", frames, fps)
    expected = np.stack(list(filtered(video, "fps=1", "scale=23:16", "crop=16:16:3:0")))
    ours = extractor(FeatureSpec(768, "clip_l14", 1.0)).extract(video).values
    np.testing.assert_allclose(ours, expected, atol=1)
    own = extractor(FeatureSpec(768), ["clip_l14"], 1).extract(video).values
    assert np.abs(own - expected).max() > 5


@pytest.mark.parametrize(
    ("name", "options", "resize"),
    [
        ("any.pth", {"preset": "clip_l14"}, "ffmpeg"),
        ("any.pth", {"preset": "clip_l14", "step": 2}, "ffmpeg"),
        ("clipvitl14.pth", {"extractor": "clip_l14", "step": 1}, "ffmpeg"),
        ("mine.pth", {"extractor": "clip_l14", "step": 1}, "pil"),
    ],
)
def test_only_the_published_set_is_taken_for_it(pixels, tmp_path, name, options, resize):
    torch.save({"a": torch.rand(3, 768)}, tmp_path / name)
    import_features([tmp_path / name], tmp_path / "f.h5", **options)
    import_features([tmp_path / "f.h5"], tmp_path / "copy.h5")
    assert extractor(FeatureStore(tmp_path / "copy.h5").spec).spec.resize == resize


def test_a_model_of_centred_features_is_given_no_raw_ones(pixels):
    profile = Profile.of(list(torch.randn(12, 9, 768, generator=torch.manual_seed(0))))
    with pytest.raises(InputError, match="were centred"):
        extractor(FeatureSpec(768, "clip_l14", 1.0), profiles=[profile])
