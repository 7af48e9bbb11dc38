"""Opening someone else's checkpoint or run folder runs no code and takes no endless resources."""

import os
import shutil
import sys
import zipfile
from contextlib import suppress
from functools import reduce
from pathlib import Path

import pytest
import runs
import tiny
import torch
from torch import nn

from densecap import DenseCaptioner, InputError
from densecap.analysis.runs import read_run
from densecap.registry import PARTS

FIXTURE = Path(__file__).parents[1] / "fixtures" / "run_format_1"
BEST = FIXTURE / "run" / "checkpoints" / "best.ckpt"


def changed(folder, changes, original=BEST):
    """A copy of the checkpoint. Each change is a path of keys and a function of the old value."""
    stored = torch.load(original)
    for keys, change in changes.items():
        *outer, last = keys.split(".") if isinstance(keys, str) else keys
        inner = reduce(lambda value, key: value[key], outer, stored["densecap"])
        inner[last] = change(inner[last]) if callable(change) else change
    torch.save(stored, folder / "other.ckpt")
    return folder / "other.ckpt"


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_it_runs_no_code(tmp_path):
    with pytest.raises(InputError, match="not a densecap checkpoint"):
        DenseCaptioner.load(changed(tmp_path, {"config": Call(os.mkdir, str(tmp_path / "ran"))}))
    named = {"parts.encoder": {"name": "os.mkdir", "path": str(tmp_path / "ran")}}
    with pytest.raises(InputError, match="no encoder part"):
        DenseCaptioner.load(changed(tmp_path, named))
    assert not (tmp_path / "ran").exists()


def texts(value, keys=()):
    """The path of keys to every string, and to every None, which could be one."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from texts(inner, (*keys, key))
    elif isinstance(value, str | None):
        yield keys


def test_no_text_in_it_is_opened_or_imported(tmp_path):
    canary, touched = str(tmp_path / "canary.py"), []
    Path(canary).write_text("raise SystemExit")
    watching = [canary]  # an audit hook cannot be removed
    sys.addaudithook(
        lambda event, args: (
            watching and event in ("open", "import") and args[0] in watching and touched.append(1)
        )
    )
    places = list(texts(torch.load(BEST)["densecap"]))
    copies = [{keys: canary} for keys in places if keys[0] != "config"]
    copies.append({keys: canary for keys in places if keys[0] == "config"})
    copies[-1]["config", "plugins"] = [canary]
    opened = 0
    try:
        for changes in copies:
            with suppress(InputError, TypeError):
                captioner = DenseCaptioner.load(changed(tmp_path, changes))
                opened += bool(captioner.predict(FIXTURE / "features.h5"))
    finally:
        watching.clear()
    assert opened and not touched


def doubling(_):
    return reduce(lambda inner, _: [inner, inner], range(25), 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sizes.rows": 10**6}, "rows is 1,000,000"),
        ({"sizes.max_tokens": 10**6}, "max_tokens"),
        ({"sizes.max_events": 10**9}, "max_events"),
        ({"sizes.width": 2**15}, "far larger model"),
        ({"sizes.feature_width": 10**8}, "far larger model"),
        ({"parts.encoder.layers": 10**9}, r"encoder\.layers .* limit"),
        ({"parts.captioner.expansion": 4000, "parts.captioner.layers": 4000}, "far larger model"),
        ({"decoding": {"name": "consensus", "samples": 10**7}}, r"decoding\.samples .* limit"),
        ({"decoding": {}}, "damaged"),
        ({"sizes.width": lambda width: 2 * width}, "does not fit"),
        ({"sizes": None}, "damaged"),
        ({"tokenizer.words": lambda words: words[:-1]}, "does not fit"),
        ({"features.mean": lambda mean: mean[:1]}, "wide"),
        ({"features.scale": lambda scale: 0 * scale}, "NaN or infinity"),
        ({"weights": lambda old: {k: v * torch.nan for k, v in old.items()}}, "NaN or infinity"),
        ({"features.mean": torch.zeros(1).expand(10**12)}, "larger than the file"),
        ({"config": doubling}, "larger than the file"),
        ({"config": lambda _: reduce(lambda inner, _: [inner], range(99), 0)}, "nested"),
        ({"config": Call(bytearray, 10**9)}, "bytearray"),
        ({"format": 3}, "format 3.*upgrade"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_absurd_or_mismatched_contents_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"other\.ckpt.*{message}"):
        DenseCaptioner.load(changed(tmp_path, changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"bank.tokens": lambda old: old + 999},
        {"bank.tokens": lambda old: old[1:]},
        {"bank.temperature": 0.0},
    ],
)
def test_training_captions_that_do_not_fit_are_refused(tmp_path, changes):
    with pytest.raises(InputError, match="training captions do not fit"):
        DenseCaptioner.load(changed(tmp_path, changes, FIXTURE / "text_only.ckpt"))


@pytest.mark.parametrize(
    "table",
    [
        lambda n: torch.zeros(n, n, n),
        lambda n: torch.arange(n**3),
        lambda n: torch.linspace(0, 1, n * n)[:, None] - torch.linspace(0, 1, n),
        lambda n: nn.functional.one_hot(torch.zeros(n * n, dtype=torch.long), n),
    ],
)
def test_any_part_is_built_within_a_budget(tmp_path, monkeypatch, table):
    monkeypatch.setitem(PARTS["encoder"], "new", lambda sizes, *, side=1: table(side))
    with pytest.raises(InputError, match="far larger model"):
        DenseCaptioner.load(changed(tmp_path, {"parts.encoder": {"name": "new", "side": 4000}}))


def test_a_tiny_window_does_not_cut_a_video_into_millions(tmp_path):
    assert DenseCaptioner.load(changed(tmp_path, {"window": 1e-9})).checkpoint.window == 1


def test_training_refuses_what_could_not_be_opened(files, tmp_path):
    with pytest.raises(InputError, match=r"decoding\.samples is 5000"):
        runs.run(files, tmp_path / "run", "decoding.samples=5000")
    assert not (tmp_path / "run").exists()


def test_a_compressed_file_is_not_unpacked(tmp_path):
    with (
        zipfile.ZipFile(changed(tmp_path, {"config": torch.zeros(10**6)})) as source,
        zipfile.ZipFile(tmp_path / "bomb.ckpt", "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name))
    with pytest.raises(InputError, match="compressed"):
        DenseCaptioner.load(tmp_path / "bomb.ckpt")


@pytest.mark.parametrize("size", [0, 10, 5000, -100])
def test_a_truncated_checkpoint_is_named(tmp_path, size):
    (tmp_path / "cut.ckpt").write_bytes(BEST.read_bytes()[:size])
    with pytest.raises(InputError, match=r"cut\.ckpt"):
        DenseCaptioner.load(tmp_path / "cut.ckpt")


def test_a_changed_bit_is_noticed(tmp_path):
    data = bytearray(BEST.read_bytes())
    data[data.index(torch.load(BEST)["densecap"]["features"]["mean"].numpy().tobytes())] ^= 1
    (tmp_path / "flipped.ckpt").write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        DenseCaptioner.load(tmp_path / "flipped.ckpt")


@pytest.mark.parametrize("line", ["a: &a [1, 1]\nb: [*a, *a]", "a: ${oc.env:HOME}"])
def test_a_run_folders_settings_stand_for_nothing_else(finished_run, tmp_path, line):
    config = Path(shutil.copy(finished_run / "config.yaml", tmp_path))
    config.write_text(config.read_text() + line)
    with pytest.raises(InputError, match=r"config\.yaml: line \d+ has an alias"):
        read_run(tmp_path)


def test_a_checkpoint_names_no_folder_and_no_account(files, tmp_path):
    language = "captioner=language_model", f"captioner.model={tiny.language_model().name}"
    settings = "wandb.entity=our-lab", "trainer.max_epochs=1", *language
    first = runs.run(files, tmp_path / "first", *settings)
    second = runs.run(
        files, tmp_path / "second", *settings, f"init_from={first}/checkpoints/best.ckpt"
    )
    for path in (second / "checkpoints").iterdir():
        for private in (tmp_path.parent, Path(tiny.language_model().name), "our-lab"):
            assert str(private).encode() not in path.read_bytes()


@pytest.mark.parametrize(("captioner", "holds"), [("neighbours", True), ("lstm", False)])
def test_a_run_says_when_its_checkpoints_hold_the_captions(
    files, tmp_path, caplog, captioner, holds
):
    runs.run(files, tmp_path / "run", f"captioner={captioner}", "trainer.max_epochs=1")
    assert ("hold every training caption" in caplog.text) == holds
    assert DenseCaptioner.load(FIXTURE / "text_only.ckpt").checkpoint.holds_captions
