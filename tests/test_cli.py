"""What the commands share: their arguments, their start-up and their care for inputs."""

import os
import shutil
import subprocess
import sys

import pytest
import runs

from densecap import InputError
from densecap.cli import COMMANDS, arguments, main
from densecap.files import check_outputs


def test_settings_may_stand_anywhere():
    args = arguments(["train", "experiment=demo", "--multirun", "seed=0,1"])
    assert args.multirun and args.settings == ["experiment=demo", "seed=0,1"]
    args = arguments(
        ["caption", "a=1.mp4", "decoding=beam", "--checkpoint", "c", "decoding.beams=2"]
    )
    assert list(map(str, args.videos)) == ["a=1.mp4"]
    assert args.settings == ["decoding=beam", "decoding.beams=2"]


def test_help_waits_for_no_slow_library():
    script = f"""
import contextlib, sys
from densecap.cli import main
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert not {{"torch", "numba", "pandas", "h5py"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_shard_of_the_features_is_not_overwritten(files, tmp_path, capsys):
    shard = shutil.copy(files[2], tmp_path / "0.h5")
    for features in (tmp_path, tmp_path / "*.h5"):
        words = ["--checkpoint", "best.ckpt", "--features", features, "--output", shard]
        assert main(["predict", *map(str, words)]) == 1
        assert "one of the inputs" in capsys.readouterr().err


def test_only_a_plain_file_that_is_no_input_is_replaced(tmp_path):
    (tmp_path / "old").touch()
    (tmp_path / "input").touch()
    (tmp_path / "link").symlink_to(tmp_path / "input")
    os.mkfifo(tmp_path / "pipe")
    inputs = [None, tmp_path / "absent", tmp_path / "input"]
    check_outputs([tmp_path / "old"], inputs, overwrite=True)
    for name, message in (("link", "the inputs"), ("pipe", "not a plain file"), ("", "a folder")):
        with pytest.raises(InputError, match=message):
            check_outputs([tmp_path / name], inputs)


def test_runs_are_compared_as_they_were_scored(files, tmp_path, capsys):
    settings = "proposals=given", "protocol=paragraph", "trainer.max_epochs=1"
    folder = runs.run(files, tmp_path / "run", *settings)
    assert main(["compare", str(folder)]) == 0
    assert runs.read(folder / "metrics.json")["signature"] in capsys.readouterr().out
    assert main(["compare", str(folder), "--protocol", "scenic"]) == 0
    assert "protocol:scenic" in capsys.readouterr().out
    assert main(["compare", str(shutil.copy(folder / "predictions.json", tmp_path))]) == 1
    assert "--references" in capsys.readouterr().err
