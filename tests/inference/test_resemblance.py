"""A model takes its own kind of features, in its own order and normalisation, and no others."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
import runs
import torch

from densecap import DenseCaptioner, InputError
from densecap.data.timeline import Clip, whole_clips
from densecap.events import Video
from densecap.features.store import FeatureSpec, FeatureStore, Track
from densecap.features.streams import Streams
from densecap.features.writer import write_features
from densecap.sources.fusion import Fusion
from densecap.sources.resemblance import difference, in_order

WIDTH = 64


def videos(extractor, count=40, centred=False, scenes=0):
    """An extractor has a mean and a few directions, along which its scenes differ."""
    own, rng = np.random.default_rng(extractor), np.random.default_rng([extractor, scenes])
    mean, axes = 3 * own.standard_normal(WIDTH), own.standard_normal((6, WIDTH))
    scene = rng.standard_normal((count, 1, 6)) + 0.5 * rng.standard_normal((count, 9, 6))
    values = 0.5 * scene @ axes + 0.5 * rng.standard_normal((count, 9, WIDTH))
    return (values + (0 if centred else mean)).astype(np.float32)


def unit(values):
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def plain(path, values):
    with h5py.File(path, "w") as file:
        file.update({f"video{number}": rows for number, rows in enumerate(values)})
    return path


def measured(*paths):
    streams = Streams(paths)
    found = streams.find(dict.fromkeys(streams.stores[0].ids, Video(9.0)), "training")
    return Fusion.from_state(Fusion.measure(streams, whole_clips(found), 9).state(), 9)


def tracks(*streams):
    return [list(map(Track, video)) for video in zip(*streams, strict=True)]


def without_profiles(fusion):
    state = fusion.state()
    return Fusion.from_state({key: state[key] for key in ("specs", "mean", "scale")}, 9)


NOISE = 1.3 * np.random.default_rng(9).standard_normal((12, 9, WIDTH))


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize(
    ("centred", "new", "message"),
    [
        (False, videos(2), "correlation"),
        (False, videos(1, centred=True), "correlation"),
        (False, 10 * videos(1), "times as large"),
        (False, unit(videos(1)), "times as large"),
        (False, 0 * videos(1), "all zero"),
        (True, NOISE, "as for noise"),
    ],
)
def test_other_features_are_told_from_new_scenes(tmp_path, count, centred, new, message):
    fusion = measured(plain(tmp_path / "f.h5", videos(1, centred=centred)))
    assert difference(fusion, tracks(videos(1, count, centred, scenes=1))) is None
    assert message in difference(fusion, tracks(new[:count]))


def test_a_checkpoint_with_only_a_mean_and_a_scale_tells_what_it_can(tmp_path):
    fusion = without_profiles(measured(plain(tmp_path / "f.h5", videos(1))))
    assert difference(fusion, tracks(videos(1, 1, scenes=1))) is None
    assert "correlation" in difference(fusion, tracks(videos(2)))


@pytest.mark.parametrize("old", [False, True])
def test_rows_are_scaled_to_length_one_if_they_were_in_training(tmp_path, old):
    training = [(str(n), Track(rows)) for n, rows in enumerate(unit(videos(1)).astype("f2"))]
    write_features(tmp_path / "f.h5", FeatureSpec(WIDTH, "clip_b32"), training)
    fusion = measured(tmp_path / "f.h5")
    fusion, raw = without_profiles(fusion) if old else fusion, videos(1, 1, scenes=1)
    assert difference(fusion, tracks(raw)) is None
    clip = Clip("", 9, 0, 9)
    expected = replace(fusion, profiles=())(tracks(unit(raw))[0], clip)
    torch.testing.assert_close(fusion(tracks(raw)[0], clip), expected, atol=0.01, rtol=0)


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("centred", [False, True])
def test_swapped_streams_are_told_by_their_values(tmp_path, count, centred):
    fusion = measured(*(plain(tmp_path / f"{n}.h5", videos(n, centred=centred)) for n in (1, 2)))
    new = [videos(n, count, centred, scenes=1) for n in (1, 2)]
    assert difference(fusion, tracks(*new)) is None
    assert "each like the other's" in difference(fusion, tracks(*new[::-1]))


def test_streams_of_one_kind_are_never_taken_for_swapped(tmp_path):
    fusion = measured(*(plain(tmp_path / f"{n}.h5", videos(1, scenes=n)) for n in (1, 2)))
    for video in tracks(videos(1, scenes=3), videos(1, scenes=4)):
        assert difference(fusion, [video]) is None


def test_streams_are_ordered_by_their_recorded_names_or_their_files(tmp_path):
    def files(*names):
        return [plain(tmp_path / f"{name}.h5", videos(1, 2)) for name in names]

    fusion = measured(*files("train_rgb", "train_flow"))
    given, unnamed = files("flow.test", "rgb.test"), files("flow", "other")
    assert (in_order(fusion, given), in_order(fusion, unnamed)) == (given[::-1], unnamed)
    recorded = [tmp_path / "1.h5", tmp_path / "2.h5"]
    for path, name in zip(recorded, ("flow", "rgb"), strict=True):
        write_features(path, FeatureSpec(WIDTH, stream=name), [("a", Track(videos(1)[0]))])
    assert in_order(fusion, recorded) == recorded[::-1]
    with pytest.raises(InputError, match=r"stream=flow.*not .*stream=rgb"):
        measured(recorded[0]).check([FeatureStore(recorded[1]).spec], "2.h5")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (0 * videos(1), "are all zero"),
        (0 * videos(1) + videos(1)[0, 0], "is the same"),
        (videos(1) * (np.arange(40) < 10)[:, None, None], "75% of the training videos"),
    ],
)
def test_there_is_no_training_on_empty_features(tmp_path, values, message):
    with pytest.raises(InputError, match=rf"f\.h5: .*{message}"):
        measured(plain(tmp_path / "f.h5", values))


def test_a_stream_that_is_often_silent_may_be_silent_again(tmp_path):
    sound = videos(2) * (np.arange(40) < 10)[:, None, None]
    fusion = measured(plain(tmp_path / "a.h5", videos(1)), plain(tmp_path / "b.h5", sound))
    assert difference(fusion, tracks(videos(1, 1, scenes=1), sound[-1:])) is None
    assert "times as large" in difference(fusion, tracks(videos(1, 1), sound[:1] / 10))


def test_predict_orders_streams_and_refuses_unlike_ones(tmp_path):
    video = {"duration": 9, "timestamps": [[0, 5]], "sentences": ["A dog."]}
    train = runs.write(tmp_path / "train.json", {f"video{n}": video for n in range(8)})
    rgb, flow, a, b = (
        plain(tmp_path / f"{name}.h5", videos(n % 2, 8))
        for n, name in enumerate(("rgb", "flow", "a", "b"))
    )
    folder = runs.run((train, "null", f"[{rgb},{flow}]"), tmp_path / "run")
    captioner = DenseCaptioner.load(folder / "checkpoints" / "best.ckpt")
    assert captioner.predict([flow, rgb], train) == captioner.predict([a, b], train)
    with pytest.raises(InputError, match=r"b\.h5.*each like the other's"):
        captioner.predict([b, a], train)
    with pytest.raises(InputError, match="stream 2 is unlike"):
        captioner.caption_tracks([Track(videos(n)[0], None, 9.0) for n in (0, 5)])


@pytest.mark.parametrize("name", ["uca/i3d_pca256.h5", "youcook2_clips/clip_b32.h5"])
def test_no_real_video_is_refused_and_noise_is(real_data, name):
    streams = Streams([real_data / name], clips=True)
    train, val = (
        streams.find(dict.fromkeys(json.loads(file.read_bytes()), Video(9.0)), "listed")
        for file in ((real_data / name).with_name(f"{split}.json") for split in ("train", "val"))
    )
    fusion, new = Fusion.measure(streams, whole_clips(train), 4), list(map(streams.read, val))
    if "clip" in name:
        frames = np.load(real_data / "videos/v_GGSY1Qvo990.clip_b32_every_frame.npy")
        new += tracks(frames[::20, None])
    for model in (fusion, without_profiles(fusion)):
        assert [difference(model, [video]) for video in new] == [None] * len(new)
        assert difference(model, new[:32]) is difference(model, new[-16:]) is None
    noise = np.random.default_rng(0).standard_normal((1, 32, len(fusion.mean)))
    assert difference(fusion, tracks(noise * new[0][0].values.std(dtype=float)))
