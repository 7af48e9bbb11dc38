"""The plug-ins of docs/extending.md, taken from that page and run from outside the package."""

import json
import logging
import re
from hashlib import sha256
from pathlib import Path

import h5py
import numpy as np
import pytest
import runs
import torch

from densecap import DenseCaptioner, InputError, evaluate, train
from densecap.analysis.runs import read_run
from densecap.annotations.predictions import read_predictions
from densecap.config.compose import compose
from densecap.registry import load_plugins

PAGE = (runs.REPOSITORY / "docs" / "extending.md").read_text(encoding="utf-8")
EXAMPLES = {
    name: (settings.split(), text)
    for name, settings, text in re.findall(
        r"```(?:python|yaml)\n# ([^\s:]+):? ?([^\n]*)\n(.*?)```", PAGE, re.DOTALL
    )
}


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (_, text) in EXAMPLES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def run(files, name, *overrides):
    settings = [*EXAMPLES[name][0], *overrides]
    replaced = tuple(f"{each.partition('=')[0]}." for each in settings)
    usual = [each for each in runs.arguments(files, "run") if not each.startswith(replaced)]
    return train(*usual, f"plugins=[{name}]", *settings)


def predict_in_a_new_process(files, *options):
    words = ["predict", "--checkpoint", "run/checkpoints/best.ckpt", "--output", "p.json"]
    return runs.command(*words, "--features", files[2], "--videos", files[1], *options)


def test_a_method_trains_reloads_and_is_kept_with_its_run(files):
    train("experiment=my_method", *runs.arguments(files, "run")[1:])
    assert len(runs.read(Path("run/predictions.json"))["results"]["val_000"]) == 3
    code = Path("my_parts.py").read_bytes()
    assert Path("run/plugins/my_parts.py").read_bytes() == code
    kept = {"plugins/my_parts.py": sha256(code).hexdigest()}
    assert runs.read(Path("run/provenance.json"))["plugins"] == kept

    refused = predict_in_a_new_process(files)
    assert "--plugin" in refused.communicate()[1]
    assert refused.returncode == 1

    Path("my_parts.py").write_bytes(code + b"# mended\n")
    train("resume=run", "plugins=[my_parts.py]", "trainer.max_epochs=3")
    copies = runs.read(Path("run/provenance.json"))["plugins"]
    assert [Path("run", name).read_bytes() for name in copies] == [code, code + b"# mended\n"]


def test_a_method_applies_to_any_experiment():
    for experiment in ("anet_dense", "youcook2_dense", "custom"):
        config = compose([f"experiment={experiment}", "method=chapters"])
        assert (config.proposals["name"], config.plugins) == ("chapters", ["my_parts.py"])
        assert (config.name, config.method) == (f"{experiment}_chapters", "chapters")


def test_a_model_with_no_proposals_and_two_losses(files):
    folder = run(files, "tagger.py", "trainer.max_epochs=30", "trainer.check_val_every_n_epoch=30")
    curves = read_run(folder).curves[["loss/inside", "loss/words", "loss/total"]].dropna()
    assert (curves.iloc[-1] < curves.iloc[0]).all()
    np.testing.assert_allclose(
        curves["loss/inside"] + curves["loss/words"], curves["loss/total"], 1e-5
    )
    assert runs.read(folder / "metrics.json")["f1"] > 0
    runs.finish(predict_in_a_new_process(files, "--plugin", "run/plugins/tagger.py"))
    assert runs.read(Path("p.json")) == runs.read(folder / "predictions.json")
    with pytest.raises(InputError, match="model=tagger has no proposals"):
        compose(["plugins=[tagger.py]", "model=tagger", "proposals=windows"])


def loudness(files, lacking=3):
    """Loud during events. Every third video has no sound."""
    videos = runs.read(files[0]) | runs.read(files[1])
    levels = {}
    for number, (name, video) in enumerate(videos.items()):
        if number % lacking:
            seconds = np.arange(video["duration"])
            inside = [(seconds > start) & (seconds < end - 1) for start, end in video["timestamps"]]
            levels[name] = (40 + 30 * np.any(inside, 0)).tolist()
    return runs.write(Path("loudness.json"), levels)


def test_a_source_that_some_videos_lack(files, caplog):
    heard = runs.read(loudness(files))
    folder = run(files, "loudness.py", "data.memory_gb=0", "data.workers=1")
    assert re.search(r"8 of 24 training videos have no \w+ in \S+loudness.json", caplog.text)
    options = "--plugin", "loudness.py", "--source", "loudness=loudness.json"
    runs.finish(predict_in_a_new_process(files, *options))
    assert runs.read(Path("p.json")) == runs.read(folder / "predictions.json")

    found, captioner = (
        read_predictions("p.json"),
        DenseCaptioner.load(folder / "checkpoints/best.ckpt"),
    )
    deaf = captioner.predict(files[2], files[1])
    assert "also reads loudness" in caplog.text
    assert all(found.values())
    assert {name for name in found if found[name] != deaf[name]} == heard.keys() & found.keys()
    with pytest.raises(InputError, match="does not read noise, but loudness"):
        captioner.predict(files[2], sources={"noise": "loudness.json"})

    runs.write(Path("loudness.json"), heard | {"train_001": [0]})
    with pytest.raises(InputError, match=r"loudness\.json is another file"):
        train("resume=run", "plugins=[loudness.py]", "trainer.max_epochs=3")


def test_a_video_without_features_is_captioned_from_its_source(files):
    loudness(files, lacking=100)
    with h5py.File(files[2]) as source, h5py.File("some.h5", "w") as target:
        for name in sorted(source)[::2]:
            if isinstance(source[name], h5py.Dataset):
                target[name] = source[name][()]
    folder = run((*files[:2], "some.h5"), "loudness.py")
    assert all(read_predictions(folder / "predictions.json").values())
    assert not any(runs.read(folder / "provenance.json")["videos_without_features"].values())


def test_a_source_alone_teaches_what_a_blind_model_cannot_know(files):
    loudness(files, lacking=100)
    long = "trainer.max_epochs=40", "trainer.check_val_every_n_epoch=40", "captioner=none"
    scores = []
    for blind in (False, True):
        run((*files[:2], "null"), "loudness.py", *long, f"blind={blind}", "optimizer.lr=0.01")
        scores.append(evaluate("run/predictions.json", [files[1]])["f1"])
        folder = Path("run").rename(f"blind_{blind}")
    assert scores[0] > scores[1] + 5
    captioner = DenseCaptioner.load(folder / "checkpoints/best.ckpt")
    silence = runs.write(Path("silence.json"), dict.fromkeys(runs.read(files[1]), (0,)))
    assert captioner.predict(videos=files[1], sources={"loudness": silence}) == read_predictions(
        folder / "predictions.json"
    )


@pytest.mark.parametrize(
    ("record", "message"),
    [([float("nan")], "video train_000: it holds NaN"), ([1] * 9000, "past their videos' ends")],
)
def test_a_sources_faulty_steps_are_refused(files, record, message):
    Path("loudness.json").write_text(json.dumps(dict.fromkeys(runs.read(files[0]), record)))
    with pytest.raises(InputError, match=rf"loudness\.json: .*{message}"):
        run(files, "loudness.py")


@pytest.mark.parametrize("name", ["recurrent.py", "spelling.py", "trusting.py", "terse.py"])
def test_a_component_trains_and_reloads(files, name):
    folder = run(files, name)
    captioner = DenseCaptioner.load(folder / "checkpoints/best.ckpt", plugins=[name])
    assert captioner.predict(files[2], files[1]) == read_predictions(folder / "predictions.json")
    state = torch.load(folder / "checkpoints/last.ckpt")
    rates = {group["initial_lr"] for group in state["optimizer_states"][0]["param_groups"]}
    assert rates == ({0.003, 0.0015} if name == "recurrent.py" else {0.003})
    assert (captioner.checkpoint.tokenizer.size == 258) == (name == "spelling.py")


def test_an_objective_reads_annotation_fields_of_the_users(files):
    videos = {name: video | {"trust": 0} for name, video in runs.read(files[0]).items()}
    curves = read_run(run((runs.write(Path("t.json"), videos), *files[1:]), "trusting.py")).curves
    assert curves["loss/captions/words"].max() == 0 < curves["loss/captions/size"].min()


def test_a_callback_runs_with_its_options(files):
    norms = read_run(run(files, "norms.py")).curves["weight_norm"].dropna()
    assert norms.index.tolist() == [2, 4, 6]


def plug_in(text):
    header = "import torch\nfrom typing import Annotated\nfrom densecap.models import *\n"
    Path("own.py").write_text(header + text)
    return "plugins=[own.py]"


HALVES = """
@register("model", "halves")
class Halves(Model):
    def __init__(self, sizes, *, shift: int = 0, cuts: Annotated[int, Range(1, 3)] = 1,
                 words: list[str] = ["Something", "happens"]):
        super().__init__(sizes)
        self.sentence = " ".join([*words, str(shift)])
    def losses(self, batch):
        return {}
    def predict(self, inputs, decoding, given):
        video = torch.arange(len(inputs.duration))
        spans = Spans(video, torch.tensor([[0, 0.5]]).expand(len(video), 2))
        return Predicted(spans, None, [self.sentence] * len(video))
"""


def test_a_model_with_no_weights_has_a_run_and_options_of_any_range(files, caplog):
    caplog.set_level(logging.INFO, "densecap")
    usual = [each for each in runs.arguments(files, "run") if not each.startswith("encoder.")]
    settings = *usual, plug_in(HALVES), "model=halves"
    with pytest.raises(InputError, match=r"model\.cuts is 4, and the limit is 3"):
        train(*settings, "model.cuts=4")
    folder = train(*settings, "model.shift=-100000")
    assert "no weights to train" in caplog.text
    (event,) = read_predictions(folder / "predictions.json")["val_000"]
    half = runs.read(files[1])["val_000"]["duration"] / 2
    assert (event.start, event.end, event.sentence) == (0, half, "Something happens -100000")
    assert (folder / "report.html").is_file()


@pytest.mark.parametrize(
    ("kind", "name"), [("proposals", "grid"), ("captioner", "none"), ("proposals", "chapters")]
)
def test_a_name_that_is_taken_is_refused(kind, name):
    load_plugins(["my_parts.py", "my_parts.py"])
    plug_in(f"@register({kind!r}, {name!r})\nclass Own(Component): ...")
    with pytest.raises(InputError, match=f"{kind}={name} is already registered"):
        load_plugins(["own.py"])
