"""`densecap features import` and `info`."""

import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from densecap.cli import main
from densecap.errors import InputError
from densecap.features.importing import sources
from densecap.features.importing.arrays import read_csv, read_npy
from densecap.features.importing.importer import import_features
from densecap.features.store import FeatureSpec, FeatureStore

ID, BARE = "v_GGSY1Qvo990", "v_dkYNq8G9Y"


def rows(width):
    return np.random.default_rng(width).standard_normal((3, width), np.float32) * 70_000


def npy(values):
    buffer = io.BytesIO()
    np.save(buffer, values)
    return buffer.getvalue()


def make(folder, kind, arrays):
    """Save arrays as a source of this kind."""
    path = folder / f"source.{kind}"
    if kind == "h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif kind == "pth":
        torch.save({name: torch.from_numpy(values) for name, values in arrays.items()}, path)
    elif kind == "npz":
        np.savez(path, **arrays)
    else:
        for name, values in arrays.items():
            file = folder / "source" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(file, values, delimiter=",") if ".csv" in name else np.save(file, values)
        path = folder / "source"
        return path if kind == "folder" else Path(shutil.make_archive(path, kind, path))
    return path


RESNET34 = f"train_frame_feat_csv/101/{BARE}/%s/resnet_34_feat_mscoco.csv"
MDVC = {f"{ID}/i3d_features/{stream}": 1024 for stream in ("rgb", "flow")}
I3D = {"f_rgb": (1024, "i3d"), "f_flow": (1024, "i3d_flow")}
TSN = {"f_resnet": (2048, "tsn_resnet"), "f_bn": (1024, "tsn_bn")}
# Preset, source, names and widths, id, step, and each output's name, width and extractor.
LAYOUTS = [
    ("tsp", "h5", {ID: 512}, ID, 16 / 15, {"f": (512, "tsp")}),
    ("i3d_bmt", "zip", {f"i3d/{ID}_rgb": 1024, f"i3d/{ID}_flow": 1024}, ID, 2.56, I3D),
    ("i3d_bmt", "folder", {f"{ID}_flow": 1024}, ID, 2.56, {"f": (1024, "i3d_flow")}),
    ("i3d_mdvc", "h5", MDVC, ID, 0.96, I3D),
    ("vggish", "zip", {f"vggish_npy/{ID}": 128}, ID, 0.96, {"f": (128, "vggish")}),
    ("c3d", "h5", {f"{ID}/c3d_features": 500}, ID, None, {"f": (500, "c3d")}),
    ("c3d", "tar", {ID: 500}, ID, None, {"f": (500, "c3d")}),
    ("clip_l14", "pth", {BARE: 768}, BARE, 1, {"f": (768, "clip_l14")}),
    ("clip_l14", "folder", {f"{BARE}.mp4": 768}, BARE, 1, {"f": (768, "clip_l14")}),
    ("clip_dibs", "folder", {f"{ID}_clip": 768}, ID, None, {"f": (768, "clip_dibs")}),
    ("tsn", "gztar", {f"training/{BARE}_resnet": 2048, f"training/{BARE}_bn": 1024},
     BARE, 0.5, TSN),
    ("resnet34_youcook2", "gztar", {RESNET34 % "0001": 512, RESNET34 % "0002": 512}, BARE,
     None, {"f": (512, "resnet34_youcook2")}),
    ("plain", "npz", {"day 1/café.2": 5}, "day 1/café.2", None, {"f": (5, None)}),
]  # fmt: skip


@pytest.mark.parametrize(("preset", "kind", "widths", "name", "step", "outputs"), LAYOUTS)
@pytest.mark.parametrize("named", [True, False])
def test_every_layout(tmp_path, named, preset, kind, widths, name, step, outputs):
    source = make(tmp_path, kind, {key: rows(width) for key, width in widths.items()})
    imported = import_features([source], tmp_path / "f.h5", preset if named else None)
    assert [file.stem for file in imported.files] == list(outputs)
    for file, (width, extractor) in zip(imported.files, outputs.values(), strict=True):
        store = FeatureStore(file)
        assert store.ids == [name]
        assert store.spec == (FeatureSpec(width, extractor, step) if named else FeatureSpec(width))
        assert (store.read(name).values == rows(width)).all()


def test_step_and_extractor_say_what_a_row_is(tmp_path):
    source = make(tmp_path, "folder", {"ski_clip": rows(4)[:, None], "b": rows(4)[0]})
    import_features([source], tmp_path / "f.h5", step=2, extractor="clip_b32")
    import_features([tmp_path / "f.h5"], tmp_path / "again.h5")
    store = FeatureStore(tmp_path / "again.h5")
    track = store.read("ski_clip")
    assert (store.spec, store.rows("b")) == (FeatureSpec(4, "clip_b32", 2), 1)
    assert (track.times.tolist(), track.duration) == ([1, 3, 5], 6)


@pytest.mark.parametrize(
    ("arrays", "preset", "message"),
    [
        ({"a": rows(4), "b": rows(5)}, None, "width 5.*width 4"),
        ({"a": rows(512)}, "clip_l14", "width 512, but the preset"),
        ({"a": rows(4)}, "tsn", "no array is named as in"),
        ({f"x/{ID}": rows(4), f"y/{ID[2:]}": rows(4)}, None, "given twice"),
    ],
)
def test_a_failed_import_leaves_nothing(tmp_path, arrays, preset, message):
    with pytest.raises(InputError, match=message):
        import_features([make(tmp_path, "zip", arrays)], tmp_path / "out/f.h5", preset)
    assert [file for file in (tmp_path / "out").iterdir() if file.suffix != ".lock"] == []


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0.5,1.234,-2\r\n  \r\n3,4e0,5\r\n,,\r\n",
        '"0.5","1.234","-2",\n"3","4","5",\n',
        "0,5;1,234;-2\n3;4;5",
        "0.5\t1.234\t-2\n3\t4\t5",
        "# a comment\n0.5 1.234 -2\n3 4 5",
    ],
)
def test_a_table_of_features_as_people_save_it(text):
    assert read_csv(io.BytesIO(text.encode())) == pytest.approx(
        np.array([[0.5, 1.234, -2], [3, 4, 5]])
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#N/A,1\n2,3", "#N/A"),
        ("0,1,2\n0.5,0.5,0.5", "header=False"),
        ("1.234;0,5", "0,5"),
        ("1,2\n3,", "number of columns changed"),
    ],
)
def test_no_row_of_features_is_dropped_or_made_up(text, message):
    with pytest.raises(InputError, match=message):
        read_csv(io.BytesIO(text.encode()))


@given(
    values=hnp.arrays("f4", (3, 4), elements=st.floats(1, 1e9, width=32)),
    delimiter=st.sampled_from(",;\t "),
    cut=st.integers(1, 200),
)
def test_any_array_reads_back_and_a_cut_one_never_does(values, delimiter, cut):
    table = io.BytesIO()
    np.savetxt(table, values, delimiter=delimiter)
    assert np.array_equal(read_csv(io.BytesIO(table.getvalue())), values)
    assert np.array_equal(read_npy(io.BytesIO(npy(np.asfortranarray(values)))), values)
    with pytest.raises(InputError):
        read_npy(io.BytesIO(npy(values)[:-cut]))


def test_an_existing_file_is_never_overwritten(tmp_path):
    source = make(tmp_path, "h5", {"a": rows(4)})
    with pytest.raises(InputError, match="already exists"):
        import_features([source], source)


def test_unusable_videos_are_reported_and_the_rest_go_on(tmp_path, capsys):
    arrays = {"good": rows(4), "nan": rows(4) * np.nan, "empty": np.empty(0), "cut": rows(4)}
    source = make(tmp_path, "folder", arrays)
    (source / "cut.npy").write_bytes(npy(rows(4))[:-1])
    assert main(["features", "import", str(source), "--output", str(tmp_path / "f.h5")]) == 1
    error = capsys.readouterr().err
    assert all(
        text in error for text in ("nan.npy: row 0", "empty.npy", "cut.npy: the file is cut")
    )
    assert FeatureStore(tmp_path / "f.h5").ids == ["good"]


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar", "h5", "pth"])
@pytest.mark.parametrize("damage", ["cut short", "web page"])
def test_a_corrupt_download_is_named(tmp_path, kind, damage):
    source = make(tmp_path, kind, {name: rows(100) for name in "abc"})
    data = source.read_bytes()
    # A plain tar is cut where a header would begin, which tarfile takes for the end.
    cut = data[: data.index(b"./c.npy") if kind == "tar" else -900]
    source.write_bytes(cut if damage == "cut short" else b"<!DOCTYPE html><p>Quota exceeded")
    with pytest.raises(InputError, match=f"{source.name}: .*{damage}"):
        import_features([source], tmp_path / "f.h5", "plain")
    assert not (tmp_path / "f.h5").exists()


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["a.pth", "a.npy"])
def test_no_pickle_runs(tmp_path, name):
    payload, source = Payload(tmp_path / "ran"), tmp_path / name
    torch.save({"a": payload}, source) if name == "a.pth" else np.save(source, np.array([payload]))
    with pytest.raises(InputError, match=r"other than tensors|not numbers"):
        import_features([source], tmp_path / "f.h5")
    assert not payload.path.exists()


def test_dictionaries_of_numpy_arrays_and_a_tensor_a_file(tmp_path):
    torch.save({"a": rows(4), "b": torch.ones(2, 4, dtype=torch.bfloat16)}, tmp_path / "all.pth")
    torch.save(torch.ones(2, 4), tmp_path / "c.pt", _use_new_zipfile_serialization=False)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / "all.pth", "inside/all.pth")
    import_features([tmp_path / "all.zip", tmp_path / "c.pt"], tmp_path / "f.h5")
    assert FeatureStore(tmp_path / "f.h5").ids == ["a", "b", "c"]


def test_an_archive_touches_nothing_outside_its_target(tmp_path):
    np.save(tmp_path / "private.npy", rows(4))
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in ("../up.npy", f"{tmp_path}/absolute.npy"):
            info = tarfile.TarInfo(name)
            info.size = len(npy(rows(4)))
            archive.addfile(info, io.BytesIO(npy(rows(4))))
        link = tarfile.TarInfo("link.npy")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.npy")
        archive.addfile(link)
    imported = import_features([tmp_path / "a.tar"], tmp_path / "out/f.h5")
    assert FeatureStore(imported.files[0]).ids == ["absolute", "up"]
    assert "link.npy: it is a link" in imported.left_out[0]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.tar", "out", "private.npy"]


@pytest.mark.parametrize("kind", ["zip", "gztar", "npz", "h5", "pth"])
def test_a_small_file_cannot_fill_the_disk(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(sources, "FREE_BYTES", 1 << 20)
    zeros, source = np.zeros((4000, 512), np.float32), tmp_path / f"source.{kind}"
    if kind == "npz":
        np.savez_compressed(source, a=zeros)
    elif kind == "h5":
        with h5py.File(source, "w") as file:
            file.create_dataset("a", data=zeros, compression="gzip")
    elif kind == "pth":
        torch.save({"a": torch.zeros(1).expand(zeros.shape)}, source)
    else:
        source = make(tmp_path, kind, {"a": zeros})
    with pytest.raises(InputError, match=f"{source.name}: it unpacks to over 100 times"):
        import_features([source], tmp_path / "f.h5")
    assert not (tmp_path / "f.h5").exists()


def test_a_recompressed_torch_file_is_never_misread(tmp_path):
    with zipfile.ZipFile(make(tmp_path, "pth", {"a": rows(4)})) as archive:
        archive.extractall(tmp_path / "parts")
    packed = Path(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "parts"))
    with pytest.raises(InputError, match="compressed"):
        import_features([packed.rename(tmp_path / "packed.pth")], tmp_path / "f.h5")


def test_links_that_lead_in_a_circle_are_followed_once(tmp_path):
    source = make(tmp_path, "folder", {"a": rows(4)})
    for name in ("again", "and again"):
        (source / name).symlink_to(source)
    assert FeatureStore(import_features([source], tmp_path / "f.h5").files[0]).ids == ["a"]


def test_info_lists_missing_and_mistimed_videos(tmp_path, capsys):
    source = make(tmp_path, "h5", {ID[2:]: rows(4), "long": rows(4)})
    import_features([source], tmp_path / "f.h5", step=1)
    (tmp_path / "a.json").write_text(json.dumps({ID: 3.2, "long": 60, "gone": 5}))
    command = [
        "features",
        "info",
        str(tmp_path / "f.h5"),
        "--annotations",
        str(tmp_path / "a.json"),
    ]
    assert main(command) == 0
    assert "2 of 3 videos have features" in capsys.readouterr().out
    main([*command, "--json"])
    (coverage,) = json.loads(capsys.readouterr().out)["coverage"].values()
    assert (coverage["missing"], coverage["other_duration"]) == (["gone"], ["long"])


def test_info_fails_on_an_unusable_video(tmp_path, capsys):
    source = make(tmp_path, "h5", {"a": rows(4), "b": rows(4) * np.nan})
    assert main(["features", "info", str(source)]) == 1
    assert "video b: row 0 holds NaN" in capsys.readouterr().out
