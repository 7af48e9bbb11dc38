"""Imports point one way, and only models know what they are made of."""

import ast
from pathlib import Path

import densecap

ORDER = [
    *("errors", "events", "files", "hardware", "progress", "registry", "download", "hub"),
    *("int16", "frozen"),
    *("annotations", "features", "datasets", "extract", "metrics", "subtitles", "data", "models"),
    *("sources", "config", "inference", "analysis", "tracking", "training", "cli"),
]
COMPONENTS = ("encoder", "proposals", "captioner", "objective")


def test_no_module_imports_from_a_later_layer():
    root, backwards = Path(densecap.__file__).parent, []
    for path in root.rglob("*.py"):
        layer = path.relative_to(root).parts[0].removesuffix(".py")
        if layer in ("__init__", "__main__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("densecap."):
                used = node.module.split(".")[1]
                if ORDER.index(used) > ORDER.index(layer):
                    backwards.append(f"{path.relative_to(root)} imports {node.module}")
    assert backwards == []


def test_nothing_outside_models_reaches_for_a_component():
    root, reaching = Path(densecap.__file__).parent, []
    for path in root.rglob("*.py"):
        if path.relative_to(root).parts[0] != "models":
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Attribute) and node.attr in COMPONENTS:
                    reaching.append(f"{path.relative_to(root)}: {ast.unparse(node)}")
    assert [each for each in reaching if ": args." not in each] == []  # those are options
