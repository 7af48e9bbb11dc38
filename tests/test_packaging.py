"""What the project declares agrees with what it imports, and scoring needs only its group."""

import ast
import json
import os
import subprocess
import sys
import tomllib
from configparser import ConfigParser
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT, SCORE = SETTINGS["project"], SETTINGS["dependency-groups"]["score"]
EXTRAS = PROJECT["optional-dependencies"]
FIXTURE = ROOT / "tests/fixtures/run_format_1"

# Runs commands where the modules named in its first argument cannot be imported.
WITHOUT = """
import contextlib, io, json, sys

sys.modules.update(dict.fromkeys(json.loads(sys.argv[1])))
from densecap.cli import main

results = {}
for name, words in json.loads(sys.argv[2]).items():
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        results[name] = main(words), out.getvalue(), err.getvalue()
print(json.dumps(results))
"""


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def modules_outside(requirements):
    """The installed top-level modules that none of these requirements provides."""
    allowed = names(requirements) | {"densecap"}
    return {
        module
        for module, distributions in packages_distributions().items()
        if not allowed & set(map(canonicalize_name, distributions))
    } - sys.stdlib_module_names


def test_one_python_is_named_everywhere():
    version, tools = (ROOT / ".python-version").read_text().strip(), ConfigParser()
    tools.read(ROOT / "setup.cfg")
    assert PROJECT["requires-python"] == f">={version}"
    assert SETTINGS["tool"]["ruff"]["target-version"] == f"py{version.replace('.', '')}"
    assert SETTINGS["tool"]["uv"]["environments"] == [f"python_version == '{version}'"]
    assert tools["mypy"]["python_version"] == version


def test_every_imported_library_is_declared():
    imported = set()
    for path in (ROOT / "densecap").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    declared = PROJECT["dependencies"] + EXTRAS["bertscore"]
    assert imported & modules_outside(declared) == set()


def test_every_library_has_a_floor_and_a_pin_above_it():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for requirement in map(Requirement, PROJECT["dependencies"]):
        if requirement.marker is None or requirement.marker.evaluate():
            assert requirement.specifier, requirement
            assert pins[requirement.name] in requirement.specifier, requirement
    assert names(EXTRAS["dev"]) <= names(pins)
    assert set(SCORE) <= set(PROJECT["dependencies"])


@pytest.fixture(scope="module")
def scoring_only(tmp_path_factory):
    """The status, output and errors of each command, with only the `score` group to import."""
    run, val, features = (str(FIXTURE / name) for name in ("run", "val.json", "features.h5"))
    files = [f"{run}/predictions.json", str(FIXTURE / "greedy.json")]
    model = ["--checkpoint", f"{run}/checkpoints/best.ckpt"]
    commands = {
        "evaluate": ["evaluate", files[0], "--references", val, "--diversity", "--average-recall"],
        "compare files": ["compare", *files, "--references", val],
        "compare a run": ["compare", run, files[1], "--references", val],
        "clipscore": ["evaluate", files[0], "--references", val, "--clipscore", features],
        "train": ["train", "experiment=demo"],
        "predict": ["predict", *model, "--features", features, "--output", "out.json"],
        "caption": ["caption", "video.mp4", *model],
        "report": ["report", files[0], "--references", val, "--output", "out.html"],
        "features": ["features", "info", features],
    }
    arguments = json.dumps(sorted(modules_outside(SCORE))), json.dumps(commands)
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT, *arguments],
        cwd=tmp_path_factory.mktemp("scoring"),
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("command", ["evaluate", "compare files", "compare a run"])
def test_scoring_needs_only_its_group(scoring_only, command):
    status, output, errors = scoring_only[command]
    assert status == 0, errors
    assert "METEOR" in output


@pytest.mark.parametrize(
    "command", ["clipscore", "train", "predict", "caption", "report", "features"]
)
def test_with_only_that_group_the_rest_says_what_to_install(scoring_only, command):
    status, _, errors = scoring_only[command]
    assert status == 1
    assert errors.count("\n") == 1
    assert "not installed" in errors
