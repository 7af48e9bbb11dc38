"""Features that disagree with their annotations, or are stored padded or turned."""

import logging

import h5py
import numpy as np
import pytest

from densecap.annotations.readers import read_annotations
from densecap.errors import InputError
from densecap.events import Event, Video
from densecap.features.inspection import inspect
from densecap.features.store import FeatureSpec, FeatureStore, Track
from densecap.features.streams import Streams
from densecap.features.writer import FeatureWriter

LENGTHS = {f"v{n}": 20 + 3 * n for n in range(20)}


def videos(times=1, durations=1):
    return {
        name: Video(
            durations and durations * length,
            (Event(0, times * length / 2, "x"), Event(times * length / 2, times * length, "y")),
        )
        for name, length in LENGTHS.items()
    }


def arrays(width=8):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=(n, width)).astype(np.float32) for name, n in LENGTHS.items()}


@pytest.fixture
def store(tmp_path):
    """Saves a file of ours if there is a `step`, and a plain one if not."""

    def store(values, step=None, name="f.h5"):
        if step is None:
            with h5py.File(tmp_path / name, "w") as file:
                file.update(values)
            return tmp_path / name
        with FeatureWriter(tmp_path / name, FeatureSpec(8, step=step)) as writer:
            for video, rows in values.items():
                writer.add(
                    video, Track(rows, (np.arange(len(rows)) + 0.5) * step, len(rows) * step)
                )
        return tmp_path / name

    return store


def faults(path, annotations):
    with FeatureStore(path) as opened:
        summary = inspect(opened, {"a": annotations})
    return " ".join(summary["faults"] + summary["coverage"]["a"]["faults"])


@pytest.mark.parametrize("role", ["training", "validation", "listed"])
@pytest.mark.parametrize(("step", "scale"), [(0.33, 1), (1.2, 1), (1, 2), (1, 25)])
def test_many_other_durations_are_refused(store, role, step, scale):
    path, annotations = store(arrays(), step), videos(scale, scale)
    message = rf"a.json and .*f.h5: 20 of 20 videos .* v0 \({20 * scale} s.*--step {scale};"
    with pytest.raises(InputError, match=message):
        Streams([path]).find(annotations, role, "a.json")
    assert "20 of 20 videos have another duration" in faults(path, annotations)


def test_a_few_other_durations_are_listed(store, caplog):
    path, annotations = store(arrays(), 1), videos(durations=1.02) | {"v3": Video(90)}
    assert len(Streams([path]).find(annotations, "training")) == 20
    assert "1 of 20 training videos have another duration" in caplog.text
    assert "v3 (90 s, features 29 s)" in caplog.text
    assert faults(path, annotations) == ""


def test_streams_of_different_lengths_are_refused(store):
    streams = Streams([store(arrays(), 1), store(arrays(), 2, "audio.h5")])
    with pytest.raises(InputError, match=r"audio.h5: 20 of 20 videos have another duration"):
        streams.find(videos(durations=None), "listed")


@pytest.mark.parametrize(("scale", "unit"), [(1000, "milliseconds"), (25, "frames, at about 25")])
@pytest.mark.parametrize("durations", [1, None])
def test_training_times_in_another_unit_are_refused(store, scale, unit, durations):
    path, annotations = store(arrays(), 1), videos(scale, durations)
    with pytest.raises(InputError, match=f"a.json.*: its times seem to be {unit}"):
        Streams([path]).find(annotations, "training", "a.json")
    assert unit in faults(path, annotations)
    assert len(Streams([path]).find(annotations, "listed")) == 20


def test_training_needs_most_of_its_features(store):
    values = list(arrays().items())
    assert len(Streams([store(dict(values[3:]))]).find(videos(), "training")) == 17
    streams = Streams([store(dict(values[12:]))])
    with pytest.raises(InputError, match=r"12 of 20 training videos .*\(v0, .*data.exclude"):
        streams.find(videos(), "training")
    assert len(streams.find(videos(), "validation")) == 8


def test_the_stream_that_lacks_a_video_is_named(store, caplog):
    rgb = {name: values for name, values in arrays().items() if name != "v7"}
    streams = Streams([store(rgb, name="rgb.h5"), store(arrays(), name="flow.h5")])
    assert sorted(streams.ids) == sorted(LENGTHS)
    assert "v7" not in streams.find(videos(), "listed")
    assert "rgb.h5: v7" in caplog.text
    assert "flow.h5" not in caplog.text


@pytest.mark.parametrize(
    ("step", "pad"),
    [
        (None, lambda values, n: np.pad(values, ((0, n), (0, 0)))),
        (None, lambda values, n: np.pad(values, ((n, 0), (0, 0)))),
        (None, lambda values, n: np.pad(values, ((0, n), (0, 0)), "edge")),
        (None, lambda values, n: np.pad(values, ((0, n), (0, 0)), constant_values=-1)),
        (1, lambda values, n: np.pad(values, ((0, n), (0, 0)))),
    ],
)
def test_padding_is_trimmed_and_counted(store, caplog, step, pad):
    real = arrays()
    path = store({name: pad(values, 77 - len(values)) for name, values in real.items()}, step)
    streams = Streams([path])
    assert streams.find(videos(), "training") == videos()
    assert "19 of 20 videos are padded" in caplog.text
    for name, values in real.items():
        np.testing.assert_array_equal(streams.read(name)[0].values, values)
    with FeatureStore(path) as opened:
        summary = inspect(opened, {})
    assert (summary["padded"], summary["rows"]["fewest"]) == (19, 20)


@pytest.mark.parametrize("silence", [[slice(5, 9), slice(15, None)], []])
def test_silence_and_equal_segments_are_not_padding(store, silence):
    values = {name: np.repeat(rows[:10], 2, axis=0) for name, rows in arrays().items()}
    for rows in values.values():
        for part in silence:
            rows[part] = 0
    streams = Streams([store(values)])
    streams.find(videos(), "training")
    assert {len(streams.read(name)[0].values) for name in values} == {20}


def test_features_stored_as_width_by_rows_are_refused(store):
    path = store({name: values.T for name, values in arrays().items()})
    with pytest.raises(InputError, match=r"f.h5: .*\(width, rows\), as video v0's \(8, 20\)"):
        Streams([path])
    assert "--transpose" in faults(path, videos())


@pytest.mark.parametrize("rows", [16, 512])
def test_the_values_show_which_way_arrays_of_one_shape_lie(store, rows):
    rng = np.random.default_rng(0)
    width = 256 if rows == 16 else 64
    values = {name: rng.normal(size=(rows, width)) + rng.normal(size=width) for name in LENGTHS}
    assert Streams([store(values)]).specs[0].width == width
    if rows < width:
        with pytest.raises(InputError, match="--transpose"):
            Streams([store({name: array.T for name, array in values.items()})])


def test_one_row_a_video_serves_only_whole_clips(store):
    path = store({name: values.mean(0, keepdims=True) for name, values in arrays().items()})
    bare = {name: Video(length) for name, length in LENGTHS.items()}
    for annotations, role in ((videos(), "training"), (videos(), "listed"), (bare, "listed")):
        with pytest.raises(InputError, match=r"one row a video.*proposals=whole"):
            Streams([path]).find(annotations, role)
        assert Streams([path], clips=True).find(annotations, role) == annotations
    assert "one row a video" in faults(path, videos())


def test_events_are_counted_against_the_stored_rows(store, caplog):
    streams = Streams([store({name: values[:4] for name, values in arrays().items()})])
    brief = {name: Video(length, (Event(3, 5, "x"),)) for name, length in LENGTHS.items()}
    with pytest.raises(InputError, match="20 of 20 events are shorter than one row"):
        streams.find(brief, "training")
    with caplog.at_level(logging.INFO):
        streams.find(videos() | {"v0": brief["v0"]}, "training")
    assert "1 of 39 events are shorter than one row" in caplog.text


@pytest.mark.parametrize(
    ("features", "clips"), [("uca/i3d_pca256.h5", False), ("youcook2_clips/clip_b32.h5", True)]
)
def test_public_features_pass(real_data, features, clips, caplog):
    path = real_data / features
    streams = Streams([path], clips)
    for file, role in (("train.json", "training"), ("val.json", "validation")):
        annotations = read_annotations(path.parent / file, clips=clips)
        assert streams.find(annotations, role).keys() == annotations.keys()
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
