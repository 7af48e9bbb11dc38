"""Reading and writing feature files."""

import multiprocessing
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap.errors import InputError
from densecap.events import Video
from densecap.features.store import FeatureSpec, FeatureStore, Track
from densecap.features.streams import Streams
from densecap.features.writer import FeatureWriter, merge_features, write_features

FIXTURE = Path(__file__).parents[1] / "fixtures" / "features_v1.h5"
SPEC = FeatureSpec(3, "clip_b32", 0.5, {"fps": 2.0})
ONES = Track(np.ones((2, 3), np.float32))


def plain(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def test_a_version_1_file_opens():
    with FeatureStore(FIXTURE) as store:
        assert (store.spec, store.ids) == (SPEC, ["day 1/café", "v_GGSY1Qvo990"])
        track = store.read("v_GGSY1Qvo990")
        assert track.values.tolist() == [[0, 1, 2], [3, 4, 5]]
        assert (track.times.tolist(), track.duration) == ([0.25, 0.75], 1.1)
        assert (store.rows("day 1/café"), store.duration("day 1/café")) == (1, None)


def test_a_newer_format_is_refused_by_name(tmp_path):
    path = shutil.copyfile(FIXTURE, tmp_path / "new.h5")
    with h5py.File(path, "a") as file:
        file.attrs["densecap_format_version"] = 2
    with pytest.raises(InputError, match=r"new\.h5: .*version 2.*upgrade"):
        FeatureStore(path)


def test_a_file_with_no_attributes_works_as_it_is(tmp_path):
    store = FeatureStore(plain(tmp_path / "f.h5", **{"day/a": np.ones((2, 3), ">f2")}))
    track = store.read("day/a")
    assert (store.spec, track.times, track.duration) == (FeatureSpec(3), None, None)
    assert track.values.tolist() == ONES.values.tolist()


def test_a_missing_video_is_never_zeros():
    with pytest.raises(InputError, match="no features for video gone"):
        FeatureStore(FIXTURE).read("gone")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones((2, 4)), r"not \(rows, 3\)"),
        (np.ones((0, 3)), "empty"),
        (np.array([[1, 1, 1], [1, np.nan, 1]], np.float32), "row 1 holds NaN"),
        (np.full((1, 3), -np.inf, np.float16), "row 0 holds NaN or infinity"),
        (np.full((1, 3), 1e300), "infinity"),
        (np.array([[b"a"] * 3]), "not numbers"),
    ],
)
def test_unusable_features_are_refused_by_video(tmp_path, values, message):
    store = FeatureStore(plain(tmp_path / "f.h5", a=values, b=ONES.values, c=ONES.values))
    with pytest.raises(InputError, match=f"f.h5: video a: .*{message}"):
        store.read("a")


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("link", "is a link"),
        ("virtual", "other files"),
        ("external", "other files"),
        ("unwritten", "never written"),
        ("half written", "never written"),
        ("huge", "over the limit"),
        ("long", "over the limit"),
    ],
)
def test_values_that_are_not_in_the_file_are_refused(tmp_path, kind, message):
    other = str(plain(tmp_path / "other.h5", a=ONES.values))
    with h5py.File(tmp_path / "f.h5", "w") as file:
        if kind == "link":
            file["a"] = h5py.ExternalLink(other, "a")
        elif kind == "virtual":
            layout = h5py.VirtualLayout((2, 3), "f4")
            layout[:] = h5py.VirtualSource(other, "a", (2, 3))
            file.create_virtual_dataset("a", layout)
        elif kind == "external":
            file.create_dataset("a", (2, 3), "u1", external=[(other, 0, 6)])
        elif kind == "half written":
            file.create_dataset("a", (2, 3), "f4", chunks=(1, 3))[0] = 1
        else:
            file.create_dataset("a", ({"huge": 10**12, "long": 10**8}.get(kind, 2), 3), "f4")
    with pytest.raises(InputError, match=message):
        FeatureStore(tmp_path / "f.h5").read("a")


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [("width", 10**12, "width"), ("step", np.nan, "step"), ("duration", 1e300, "over the limit")],
)
def test_absurd_attributes_are_refused(tmp_path, attribute, value, message):
    write_features(tmp_path / "f.h5", SPEC, [("a", ONES)])
    with h5py.File(tmp_path / "f.h5", "a") as file:
        (file["a"] if attribute == "duration" else file).attrs[attribute] = value
    with pytest.raises(InputError, match=message):
        Streams([tmp_path / "f.h5"]).find({"a": Video(None)}, "listed")


@pytest.mark.parametrize(("size", "message"), [(1000, "cut short"), (0, "not an HDF5 file")])
def test_a_damaged_file_is_named(tmp_path, size, message):
    (tmp_path / "f.h5").write_bytes(FIXTURE.read_bytes()[:size])
    with pytest.raises(InputError, match=f"f.h5: .*{message}"):
        FeatureStore(tmp_path / "f.h5")


def test_an_open_store_works_in_spawned_workers():
    store = FeatureStore(FIXTURE)
    expected = [store.read(name).values.tolist() for name in store.ids]
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        assert [track.values.tolist() for track in pool.map(store.read, store.ids)] == expected


def test_large_values_and_long_videos_are_stored_exactly(tmp_path):
    track = Track(np.full((20_000, 3), 70_000.0), np.arange(20_000) / 3, 6667)
    write_features(tmp_path / "f.h5", SPEC, [("a", track)])
    with h5py.File(tmp_path / "f.h5") as file:
        assert (file["a"][()] == 70_000).all()
        assert (file["a"].attrs["times"] == track.times).all()


@given(ids=st.sets(st.text("/.%2F5Eé _-", min_size=1, max_size=5), min_size=1, max_size=6))
def test_any_id_is_one_dataset_and_reads_back(tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("ids") / "f.h5"
    write_features(path, SPEC, [(name, Track(np.full((1, 3), i))) for i, name in enumerate(ids)])
    with FeatureStore(path) as store, h5py.File(path) as file:
        assert [store.read(name).values[0, 0] for name in ids] == list(range(len(ids)))
        assert [type(item) for item in file.values()] == [h5py.Dataset] * len(ids)


KILLED = """
import os, sys, numpy as np
from densecap.features import hdf5, store, writer
with writer.FeatureWriter(sys.argv[1], store.FeatureStore(sys.argv[1]).spec) as w:
    w.add("new", store.Track(np.ones((2, 3))))
    (writer.shutil.__dict__ if sys.argv[2] == "rmtree" else hdf5.__dict__)[sys.argv[2]] = (
        lambda *_: os._exit(9)
    )
    if sys.argv[3] == "add":
        w.add("unfinished", store.Track(np.ones((2, 3))))
"""


@pytest.mark.parametrize("moment", ["write_track add", "write_track merge", "rmtree merge"])
def test_a_killed_writer_loses_nothing(tmp_path, moment):
    path = tmp_path / "f.h5"
    write_features(path, SPEC, [("old", ONES)])
    assert subprocess.run([sys.executable, "-c", KILLED, path, *moment.split()]).returncode == 9
    assert FeatureStore(path).read("old").values.shape == (2, 3)
    with FeatureWriter(path, SPEC) as writer:
        assert [name in writer for name in ("old", "new", "unfinished")] == [True, True, False]
    assert FeatureStore(path).ids == ["new", "old"]
    assert [file.name for file in tmp_path.iterdir() if file.suffix != ".lock"] == ["f.h5"]


def test_a_writer_refuses_other_features_and_a_second_writer(tmp_path):
    path = tmp_path / "f.h5"
    with FeatureWriter(path, SPEC) as writer:
        writer.add("a", ONES)
        with pytest.raises(InputError, match="already in it"):
            writer.add("a", ONES)
        with pytest.raises(InputError, match="another process"), FeatureWriter(path, SPEC):
            pass
    with (
        pytest.raises(InputError, match=r"clip_b32.*i3d"),
        FeatureWriter(path, FeatureSpec(3, "i3d")),
    ):
        pass
    assert FeatureStore(path).ids == ["a"]


def test_shards_are_read_together_or_merged(tmp_path):
    shards, merged = tmp_path / "shards", tmp_path / "all.h5"
    for name in "ab":
        write_features(shards / f"{name}.h5", SPEC, [(name, Track(ONES.values, [1, 2], 3))])
    merge_features([shards], merged)
    for path in (shards, shards / "*.h5", merged):
        store = FeatureStore(path)
        assert (store.ids, store.spec, store.duration("b")) == (["a", "b"], SPEC, 3)
    with pytest.raises(InputError, match="already exists"):
        merge_features([shards], shards / "a.h5")
    with pytest.raises(InputError, match="given twice"):
        merge_features([shards, merged], tmp_path / "twice.h5")
    write_features(shards / "c.h5", FeatureSpec(3, "i3d"), [("c", ONES)])
    with pytest.raises(InputError, match="made the same way"):
        FeatureStore(shards)
