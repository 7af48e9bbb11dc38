"""Importing arrays that need more than copying: timed, keyed, padded, turned or cropped."""

import resource
import zipfile
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from densecap.cli import main
from densecap.errors import InputError
from densecap.features.importing.importer import import_features
from densecap.features.store import FeatureSpec, FeatureStore, Track
from densecap.features.writer import FeatureWriter, merge_features, write_features

LENGTHS = {"garden": 12, "shed_2": 7, "bicycle": 9}


def values(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


def save(source, **arrays):
    for name, array in arrays.items():
        np.save(source / name, array)
    return source


def imported(source, **options):
    result = import_features([source], source.parent / "f.h5", **options)
    assert not result.left_out
    return [FeatureStore(file) for file in result.files]


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("numpy", [1, 2])
def test_arrays_saved_by_any_torch_and_any_numpy(source, zipped, numpy):
    arrays = {
        "half": values(3, 4).astype(">f2"),
        "columns": np.asfortranarray(values(5, 4)),
        "bytes": np.arange(8, dtype="u1").reshape(2, 4),
        "view": torch.from_numpy(values(6, 9)).T[2:, 1:5],
    }
    path = source / "all.pt"
    torch.save(arrays, path, _use_new_zipfile_serialization=zipped)
    if numpy == 1 and zipped:
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data.replace(b"numpy._core", b"numpy.core"))
    elif numpy == 1:
        path.write_bytes(path.read_bytes().replace(b"numpy._core", b"numpy.core"))
    (store,) = imported(source)
    for name, array in arrays.items():
        np.testing.assert_array_equal(store.read(name).values, np.asarray(array))


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_an_old_torch_file_runs_nothing_and_is_never_read_in_part(source, monkeypatch):
    monkeypatch.chdir(source)
    path = source / "a.pt"
    torch.save({"a": Touch()}, path, _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match="other than tensors"):
        imported(source)
    assert not Path("ran").exists()
    torch.save(torch.ones(3, 4), path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        imported(source)


@pytest.mark.parametrize(
    ("streams", "first", "times", "duration"),
    [
        (["clip"], 0, [0, 0.5, 1], 1.5),
        (["resnet"], 0, [0, 0.5, 1], 1.5),
        (["rgb", "flow"], 500, [0.25, 0.75, 1.25], 1.5),
        (["rgb", "flow"], 2000, [1, 1.5, 2], 3),
    ],
)
def test_video_features_own_output_is_timed(source, streams, first, times, duration):
    for video, rows in {"a_1": 3, "b": 5}.items():
        arrays = {"fps": np.array(25.0), "timestamps_ms": first + 500 * np.arange(rows)}
        arrays |= dict.fromkeys(streams, values(rows, 4))
        save(source, **{f"{video}_{name}": array for name, array in arrays.items()})
    stores = imported(source)
    assert [store.spec.stream for store in stores] == (streams if streams[1:] else [None])
    for store in stores:
        track = store.read("a_1")
        assert (store.ids, store.spec.step) == (["a_1", "b"], 0.5)
        assert (track.times.tolist(), track.duration) == (times, duration)


def test_timestamps_that_do_not_fit_are_refused_unless_a_step_replaces_them(source):
    save(source, a_clip=values(3, 4), a_timestamps_ms=np.arange(4))
    with pytest.raises(InputError, match=r"a_clip\.npy: it has 3 rows and 4 timestamps"):
        imported(source)
    assert imported(source, step=2)[0].duration("a") == 6


def test_a_video_may_be_named_like_a_frame_rate(source):
    assert imported(save(source, at_30_fps=values(3, 4)))[0].ids == ["at_30_fps"]


@pytest.mark.parametrize("kind", ["npz", "pt", "h5"])
def test_one_of_a_videos_arrays_is_chosen_by_key(source, kind):
    videos = {
        video: {"pooled": values(n, 4), "logits": values(n, 6), "times": np.arange(n) + 0.5}
        for video, n in LENGTHS.items()
    }
    if kind == "npz":
        for video, arrays in videos.items():
            np.savez(source / video, **arrays)
    elif kind == "pt":
        torch.save(videos, source / "all.pt")
    else:
        with h5py.File(source / "all.h5", "w") as file:
            file.update({f"{v}/{k}": a for v, arrays in videos.items() for k, a in arrays.items()})
    with pytest.raises(InputError, match="pooled"):
        imported(source, key="missing" if kind == "h5" else "pool")
    (store,) = imported(source, key="pooled")
    assert (store.spec.width, store.spec.step) == (4, 1)
    assert {video: store.duration(video) for video in store.ids} == LENGTHS


@pytest.mark.parametrize("names", [("arr_0", "arr_1"), ("pooled", "logits")])
def test_unchosen_arrays_are_never_taken_for_videos(source, names):
    for video in LENGTHS:
        np.savez(source / video, **dict.fromkeys(names, values(3, 4)))
    with pytest.raises(InputError, match="--key"):
        imported(source)


def test_an_array_called_features_needs_no_key(source):
    np.savez(source / "a", features=values(3, 4), labels=np.arange(3), fps=2)
    assert imported(source)[0].ids == ["a"]


@pytest.mark.parametrize("axis", [0, 1])
def test_crops_are_named_and_averaged_on_request(source, axis):
    crops = {video: values(rows, 10, 16) for video, rows in (LENGTHS | {"short": 1}).items()}
    save(source, **{video: array.swapaxes(1, axis) for video, array in crops.items()})
    with pytest.raises(InputError, match=f"ten-crop.*--mean-over {axis}"):
        imported(source)
    with pytest.raises(InputError, match="time and not crops"):
        imported(source, mean_over=1 - axis)
    (store,) = imported(source, mean_over=axis)
    for video, array in crops.items():
        np.testing.assert_allclose(store.read(video).values, array.mean(1), atol=1e-6)


@pytest.mark.parametrize("step", [None, 2])
@pytest.mark.parametrize("mode", ["constant", "edge"])
def test_padding_is_trimmed_and_counted(source, caplog, step, mode):
    save(
        source, **{v: np.pad(values(n, 4), [(0, 20 - n), (0, 0)], mode) for v, n in LENGTHS.items()}
    )
    (store,) = imported(source, step=step)
    assert {video: store.rows(video) for video in store.ids} == LENGTHS
    assert store.duration("garden") == (step and 24)
    assert "3 of 3 videos were padded" in caplog.text


@pytest.mark.parametrize("one_length", [False, True])
def test_arrays_stored_as_width_by_rows_are_refused_until_turned(source, one_length):
    arrays = {v: 3 * values(512) + values(12 if one_length else n, 512) for v, n in LENGTHS.items()}
    save(source, **{video: array.T for video, array in arrays.items()})
    with pytest.raises(InputError, match="add --transpose"):
        imported(source, step=1)
    output = source.parent / "turned.h5"
    assert main(["features", "import", str(source), "--transpose", "--output", str(output)]) == 0
    np.testing.assert_array_equal(FeatureStore(output).read("shed_2").values, arrays["shed_2"])
    if one_length:
        assert imported(source, transpose=False)[0].rows("garden") == 512


def test_a_video_that_one_stream_lacks_is_named(source, caplog):
    rgb, flow = imported(save(source, **dict.fromkeys(("a_rgb", "a_flow", "b_rgb"), values(3, 4))))
    assert "The flow stream lacks 1 of 2 videos" in caplog.text
    assert caplog.text.rstrip().endswith(": b")
    with pytest.raises(InputError, match=r"stream=rgb.*stream=flow"):
        merge_features([rgb.path, flow.path], source / "merged.h5")


@contextmanager
def disk_of(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("size", [50, 5_000, 60_000])
@pytest.mark.parametrize("writer", ["import", "merge"])
def test_a_full_disk_is_one_error_and_leaves_nothing(tmp_path, writer, size):
    shard, output = tmp_path / "shard.h5", tmp_path / "out" / "f.h5"
    write_features(shard, FeatureSpec(4), [(str(n), Track(values(3, 4))) for n in range(400)])
    with pytest.raises(OSError, match=r"cannot write \S*out/f\.h5"), disk_of(size):
        (import_features if writer == "import" else merge_features)([shard], output)
    assert [file for file in output.parent.iterdir() if file.suffix != ".lock"] == []


def test_extracted_videos_outlast_a_full_disk(tmp_path):
    path, spec = tmp_path / "f.h5", FeatureSpec(64)
    full = pytest.raises(OSError, match="cannot write")
    with full, disk_of(50_000), FeatureWriter(path, spec) as writer:
        for video in LENGTHS:
            writer.add(video, Track(values(100, 64)))
    with FeatureWriter(path, spec):
        pass
    assert sorted(FeatureStore(path).ids) == sorted(LENGTHS)


def test_info_fails_on_what_training_would_refuse(source, capsys):
    with h5py.File(source / "f.h5", "w") as file:
        file.update({video: values(16, rows) for video, rows in LENGTHS.items()})
    assert main(["features", "info", str(source / "f.h5")]) == 1
    assert "--transpose" in capsys.readouterr().out
