"""The plug-in of docs/extending.md, taken from that page and run from outside the package."""

import re

import runs


def test_the_documented_plugin_trains_and_reloads(files, tmp_path):
    page = (runs.REPOSITORY / "docs" / "extending.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    arguments = runs.arguments(files, "run")[1:]
    runs.finish(runs.command("train", "experiment=my_method", *arguments, cwd=tmp_path))
    assert len(runs.read(tmp_path / "run" / "predictions.json")["results"]["val_000"]) == 3

    predict = ["predict", "--checkpoint", "run/checkpoints/best.ckpt", "--output", "p.json"]
    predict += ["--features", files[2], "--videos", files[1]]
    refused = runs.command(*predict, cwd=tmp_path)
    assert "--plugin" in refused.communicate()[1]
    assert refused.returncode == 1
    runs.finish(runs.command(*predict, "--plugin", "my_parts.py", cwd=tmp_path))
    assert runs.read(tmp_path / "p.json") == runs.read(tmp_path / "run" / "predictions.json")
