import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from extraction_helpers import TINY, write_blocks

from densecap.cli import main
from densecap.extract import loading
from densecap.extract.collection import find_videos, select_shard
from densecap.features.store import FeatureStore


@pytest.fixture
def options(tiny_weights):
    return ["features", "extract", f"--model={TINY}", f"--weights={tiny_weights}"]


@pytest.fixture
def extract(options, tmp_path):
    def run(*arguments, output=tmp_path / "f.h5"):
        return main([*options, f"--output={output}", *map(str, arguments)])

    return run


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("abcd"):
        write_blocks(tmp_path / "videos" / f"{name}.mp4", seed=seed)
    return tmp_path / "videos"


def stored(path):
    with FeatureStore(path) as store:
        return sorted(store.ids)


def test_a_folder_becomes_a_file_that_h5py_reads(extract, folder, tiny, tmp_path, capsys):
    assert extract(folder) == 0
    assert "4 extracted, 0 already there, 0 failed" in capsys.readouterr().out
    with h5py.File(tmp_path / "f.h5") as file:
        assert sorted(file) == list("abcd")
        np.testing.assert_allclose(file["c"], tiny.extract(folder / "c.mp4").values, atol=1e-5)
        assert file["c"].attrs["times"].tolist() == [0.5, 1.5]
    assert FeatureStore(tmp_path / "f.h5").spec == tiny.spec


def test_odd_names_nested_folders_links_and_clutter(extract, tmp_path):
    names = ["-rf", "100% a#b?", "été 日本語", "take.2", 'it\'s "x"', "a:b", "[1]", "%03d", "a\nb"]
    for name in names:
        write_blocks(tmp_path / "in" / "deep" / "er" / f"{name}.MP4")
    write_blocks(tmp_path / "elsewhere" / "linked.mov")
    (tmp_path / "in" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in" / "deep" / "loop").symlink_to(tmp_path / "in")
    for clutter in ("._a.mp4", "notes.txt", "cover.jpg", "README", "b.mp4.part"):
        (tmp_path / "in" / clutter).write_text("not a video")
    assert extract(tmp_path / "in", tmp_path / "elsewhere" / "linked.mov") == 0
    assert stored(tmp_path / "f.h5") == sorted([*names, "linked"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
def test_a_name_that_is_not_utf8(extract, folder, tmp_path):
    video = (folder / "a.mp4").rename(folder / os.fsdecode(b"caf\xe9.mp4"))
    assert extract(video) == 0
    assert stored(tmp_path / "f.h5") == ["caf\\xe9"]


def test_a_broken_video_is_reported_and_the_rest_go_on(extract, folder, tmp_path, capsys):
    (folder / "b.mp4").write_text("<html>404</html>")
    assert extract(folder) == 1
    assert f"{folder / 'b.mp4'}: damaged, or not a video" in capsys.readouterr().err
    assert stored(tmp_path / "f.h5") == list("acd")

    write_blocks(folder / "b.mp4")
    assert extract(folder) == 0
    assert "1 extracted, 3 already there, 0 failed" in capsys.readouterr().out


@pytest.mark.parametrize(
    "names", [("a.mp4", "a.mkv"), ("x/a.mp4", "y/a.mp4"), ("v_GGSY1Qvo990.mp4", "GGSY1Qvo990.mp4")]
)
def test_two_videos_with_one_id(extract, tmp_path, capsys, names):
    first, second = (write_blocks(tmp_path / "in" / name, seed=n) for n, name in enumerate(names))
    assert extract(tmp_path / "in") == 1
    message = capsys.readouterr().err
    assert str(first) in message and str(second) in message
    assert not (tmp_path / "f.h5").exists()

    assert extract(first) == 0
    before = (tmp_path / "f.h5").read_bytes()
    assert extract(second) == 1
    assert "from a different file" in capsys.readouterr().err
    assert (tmp_path / "f.h5").read_bytes() == before


def test_resuming_after_the_videos_or_the_file_have_moved(extract, folder, tmp_path, capsys):
    assert extract(folder) == 0
    moved = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    assert extract(moved) == 0
    assert "not recorded" not in capsys.readouterr().err
    assert extract(moved, output=(tmp_path / "f.h5").rename(tmp_path / "g.h5")) == 0
    assert "already has a, b, c, d, from files that were not recorded" in capsys.readouterr().err


def test_an_output_is_never_a_video_or_other_features(extract, folder, capsys):
    before = (folder / "a.mp4").read_bytes()
    assert extract(folder, output=folder / "a.mp4") == 1
    assert (folder / "a.mp4").read_bytes() == before
    assert extract(folder, output=folder) == 1
    assert extract(folder / "a.mp4") == 0
    assert extract(folder, "--fps=2") == 1
    assert "choose another output" in capsys.readouterr().err


def test_missing_and_empty_inputs(extract, tmp_path, capsys):
    assert extract(tmp_path / "gone") == 1
    assert "gone: there is no such file or folder" in capsys.readouterr().err
    assert extract(tmp_path) == 1
    assert "no video files" in capsys.readouterr().err


@pytest.mark.parametrize("parts", [range(3), range(1, 4)])
def test_shards_are_read_together(extract, folder, tmp_path, parts):
    for part in parts:
        assert extract(folder, f"--shard={part}/3", output=tmp_path / "out" / f"{part}.h5") == 0
    assert len(list((tmp_path / "out").glob("*.h5"))) > 1
    assert stored(tmp_path / "out") == list("abcd")


def test_a_video_stays_in_its_shard_when_more_arrive(folder):
    before = [select_shard(find_videos([folder]), part, 2) for part in range(2)]
    (folder / "0.mp4").touch()
    for part, videos in enumerate(before):
        assert videos.items() <= select_shard(find_videos([folder]), part, 2).items()


@pytest.mark.parametrize("shard", ["3/2", "0/0", "1", "a/b"])
def test_bad_shard(extract, folder, shard, capsys):
    with pytest.raises(SystemExit):
        extract(folder, f"--shard={shard}")
    assert "such as 3/8" in capsys.readouterr().err


KILLED_AFTER_TWO = """
import os, signal, sys
from densecap.cli import main
from densecap.features.writer import FeatureWriter

def add(writer, video_id, track, original=FeatureWriter.add, added=[]):
    original(writer, video_id, track)
    added.append(video_id)
    if len(added) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

FeatureWriter.add = add
main(sys.argv[1:])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_run_loses_nothing_and_resumes(extract, options, folder, tmp_path, capsys):
    assert extract(folder / "a.mp4") == 0
    arguments = [*options, f"--output={tmp_path / 'f.h5'}", folder]
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_TWO, *arguments], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert stored(tmp_path / "f.h5") == ["a"]
    assert extract(folder) == 0
    assert "1 extracted, 3 already there" in capsys.readouterr().out
    assert stored(tmp_path / "f.h5") == list("abcd")


@pytest.mark.parametrize("name", ["clip_b32", "clip_l14", "i3d_rgb", "i3d_flow"])
def test_ready_scripts_choose_their_model(name, folder, tiny, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(loading, "load_extractor", lambda model, **_: asked.append(model) or tiny)
    monkeypatch.setattr(sys, "argv", [name, str(folder), f"--output={tmp_path / 'f.h5'}"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(Path(__file__).parents[2] / f"features/{name}.py"), run_name="__main__")
    assert asked == [name.removesuffix("_rgb")]
    assert stored(tmp_path / "f.h5") == list("abcd")
