import pickle
import threading
import tracemalloc
from dataclasses import replace

import av
import numpy as np
import pytest
import timm
import torch
from extraction_helpers import TINY, blocks, write_blocks, write_tiny_weights
from generated_video import write_video
from safetensors.torch import save_file

from densecap.errors import InputError
from densecap.extract.extractor import Extractor
from densecap.extract.loading import extractor_for, load_extractor
from densecap.extract.weights import read_state_dict
from densecap.features.store import FeatureSpec


def test_rows_are_timms_own_features_of_the_middle_of_each_second(tiny, tiny_weights, tmp_path):
    path = write_blocks(tmp_path / "a.mp4", seconds=9)
    track = tiny.extract(path)
    model = timm.create_model(TINY, checkpoint_path=tiny_weights).eval()
    model.reset_classifier(0)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with av.open(str(path)) as container:
        images = [transform(frame.to_image()) for frame in container.decode(video=0)][2::5]
    with torch.no_grad():
        np.testing.assert_allclose(track.values, model(torch.stack(images)), atol=1e-3)
    assert track.times.tolist() == [second + 0.5 for second in range(9)]
    assert track.duration == pytest.approx(9)


def test_a_single_frame_gives_a_row_with_its_time(tiny, tmp_path):
    track = tiny.extract(write_video(tmp_path / "a.mp4", blocks(1), 25))
    assert track.values.shape == (1, tiny.spec.width)
    assert [*track.times, track.duration] == pytest.approx([0.02, 0.04])


def test_a_rate_above_the_videos_repeats_frames(tiny_weights, tmp_path):
    extractor = load_extractor(TINY, weights=tiny_weights, fps=10)
    values = extractor.extract(write_blocks(tmp_path / "a.mp4")).values
    assert len(values) == 20
    np.testing.assert_allclose(values[::2], values[1::2], atol=1e-5)


def test_a_wild_timestamp_does_not_exhaust_memory(tiny, tmp_path):
    path = write_video(tmp_path / "a.mkv", blocks(2), 5, times=[0, 1e9])
    with pytest.raises(InputError, match=r"a\.mkv: its timestamps span"):
        tiny.extract(path)


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def test_videos_extracted_together_equal_those_extracted_alone(tiny, tmp_path, four_threads):
    paths = [write_blocks(tmp_path / f"{seed}.mp4", 1 + 4 * seed, seed) for seed in range(5)]
    together = dict(tiny.extract_all([*paths, tmp_path / "missing.mp4"]))
    assert isinstance(together.pop(tmp_path / "missing.mp4"), InputError)
    assert torch.get_num_threads() == 4
    for path in paths:
        np.testing.assert_allclose(together[path].values, tiny.extract(path).values, atol=1e-5)


def pool_threads():
    return {thread for thread in threading.enumerate() if "ThreadPool" in thread.name}


def test_a_failing_network_or_an_early_stop_leaves_no_thread(tiny, tmp_path, four_threads):
    paths = [write_blocks(tmp_path / f"{n}.mp4", 1 + 60 * n) for n in range(3)]
    before = pool_threads()
    results = tiny.extract_all(paths)
    next(results)
    results.close()
    assert pool_threads() == before

    backbone = replace(tiny.backbone, network=torch.nn.Linear(1, 1))
    with pytest.raises(RuntimeError):
        list(Extractor(tiny.spec, backbone, tiny.sampling, tiny.device).extract_all(paths))
    assert pool_threads() == before


def test_decoded_frames_do_not_pile_up_behind_the_network(tiny, tmp_path):
    path = write_video(tmp_path / "long.mp4", blocks(400), 1)
    backbone = replace(tiny.backbone, max_workers=1)
    tracemalloc.start()
    track = Extractor(tiny.spec, backbone, tiny.sampling, tiny.device).extract(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(track.values) == 400
    assert peak < 50 * 160 * 160 * 3


def test_a_spec_rebuilds_its_extractor(tiny_weights, tmp_path):
    first = load_extractor("test_resnet", weights=tiny_weights, fps=3)
    assert first.spec.extractor == TINY
    assert str(tiny_weights) not in repr(first.spec)
    second = extractor_for(first.spec, weights=tiny_weights)
    video = write_blocks(tmp_path / "a.mp4")
    assert second.spec == first.spec
    np.testing.assert_array_equal(second.extract(video).values, first.extract(video).values)


@pytest.mark.parametrize(("step", "rows"), [(0.5, 4), (None, 2)])
def test_a_name_and_a_step_are_enough(tiny, tiny_weights, tmp_path, step, rows):
    extractor = extractor_for(FeatureSpec(tiny.spec.width, TINY, step), weights=tiny_weights)
    assert len(extractor.extract(write_blocks(tmp_path / "a.mp4")).values) == rows


def test_other_weights_than_the_recorded_ones_are_refused(tiny, tiny_weights, tmp_path):
    with pytest.raises(InputError, match=r"not .*other\.pt: give that file with --weights"):
        extractor_for(tiny.spec, weights=write_tiny_weights(tmp_path / "other.pt", seed=1))
    with pytest.raises(InputError, match="not the public ones"):
        extractor_for(tiny.spec)
    with pytest.raises(InputError, match="leave out --weights"):
        extractor_for(replace(tiny.spec, settings={"weights": "public"}), weights=tiny_weights)
    with pytest.raises(InputError, match="width 7"):
        extractor_for(replace(tiny.spec, width=7), weights=tiny_weights)


@pytest.mark.parametrize(
    "change",
    [
        {"extractor": None},
        {"extractor": "tsp"},
        {"extractor": "hf-hub:someone/model"},
        {"extractor": "hf_hub:someone/model"},
        {"extractor": "local-dir:."},
        {"extractor": "resnet18.no_such_tag"},
        {"extractor": "resnet18.a1_in1k/../other"},
        {"extractor": ["resnet18"]},
        {"settings": {"weights": __file__}},
        {"settings": {"fps": "25"}},
        {"settings": {"fps": float("nan")}},
        {"extractor": "i3d", "settings": {"fps": 25, "stack": 10**9}},
        {"step": 1e-9},
        {"step": 0},
    ],
)
def test_a_spec_cannot_name_a_path_a_repository_or_an_absurd_rate(change, monkeypatch):
    monkeypatch.setattr("densecap.extract.loading._build", lambda *_: pytest.fail("it was built"))
    with pytest.raises(InputError):
        extractor_for(replace(FeatureSpec(96, TINY, 1.0), **change))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fps": 0}, "fps must be above 0"),
        ({"stack": 16}, "for I3D"),
        ({"raft_weights": "raft.pt"}, "for i3d_flow"),
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"weights": "gone.pt"}, "no such file"),
    ],
)
def test_bad_options(tiny_weights, options, message):
    with pytest.raises(InputError, match=message):
        load_extractor(TINY, **{"weights": tiny_weights, **options})


def test_weights_that_do_not_fill_the_model_are_refused(tiny_weights, tmp_path):
    state = torch.load(tiny_weights)
    del state["conv1.0.weight"]
    torch.save(state, tmp_path / "partial.pt")
    with pytest.raises(InputError, match=r"partial\.pt: not weights for .* conv1\.0\.weight"):
        load_extractor(TINY, weights=tmp_path / "partial.pt")
    with pytest.raises(InputError, match="not CLIP weights"):
        load_extractor("clip_b32", weights=tiny_weights)


def test_state_dicts_as_they_are_commonly_saved(tmp_path):
    save_file({"w": torch.ones(1)}, tmp_path / "a.safetensors")
    torch.save({"state_dict": {"module.w": torch.ones(1)}, "epoch": 3}, tmp_path / "b.pth")
    for name in ("a.safetensors", "b.pth"):
        assert read_state_dict(tmp_path / name) == {"w": torch.ones(1)}


@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
def test_a_file_of_weights_runs_no_code_and_may_be_damaged(tiny_weights, tmp_path, name):
    class MakesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    whole = tiny_weights.read_bytes()
    for content in (pickle.dumps(MakesFile()), b"", b"<html>", b"hello", whole[:9000], whole[:-99]):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match="damaged, or more than a plain state dict"):
            read_state_dict(tmp_path / name)
    assert not (tmp_path / "ran").exists()
