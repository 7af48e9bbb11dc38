import json

import pytest
import runs
import tiny
import torch

from densecap import DenseCaptioner, train
from densecap.errors import InputError
from densecap.inference.checkpoint import KEY, Checkpoint


def test_it_starts_from_the_pretrained_layers_and_pieces():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = tiny.language_model().name
    theirs, ours = (
        AutoModelForCausalLM.from_pretrained(folder),
        tiny.model("given", "language_model"),
    )
    language = ours.captioner.language
    torch.testing.assert_close(
        language.transformer.h.state_dict(), theirs.transformer.h.state_dict()
    )
    pieces = AutoTokenizer.from_pretrained(folder)(" dog").input_ids
    assert len(pieces) == 4
    torch.testing.assert_close(
        language.lm_head.weight[tiny.TOKENIZER.ids[" dog"]], theirs.lm_head.weight[pieces].mean(0)
    )


@pytest.fixture(scope="module")
def frozen_run(files, tmp_path_factory):
    model = f"captioner.model={tiny.language_model().name}"
    folder = tmp_path_factory.mktemp("language") / "run"
    return train(
        *runs.arguments(files, folder, "captioner=language_model", model, "captioner.rate=0")
    )


def test_the_rate_is_for_the_pretrained_layers_alone(frozen_run):
    trained = Checkpoint.read(frozen_run / "checkpoints" / "best.ckpt").model.captioner
    start = tiny.model("given", "language_model").captioner
    layers = (each.language.transformer.h.state_dict() for each in (trained, start))
    torch.testing.assert_close(*layers, atol=0, rtol=0)
    assert not torch.equal(trained.language.lm_head.weight[1], start.language.lm_head.weight[1])


def changed(run, path, architecture):
    stored = torch.load(run / "checkpoints" / "best.ckpt")
    options = stored[KEY]["parts"]["captioner"]
    options["model"] = "no/such/model"
    options["architecture"] = json.dumps(json.loads(options["architecture"]) | architecture)
    torch.save(stored, path)
    return path


def test_a_checkpoint_opens_without_the_model_or_any_code_that_it_names(
    frozen_run, files, tmp_path
):
    remote = {"auto_map": {"AutoModelForCausalLM": "code.Model"}, "attn_implementation": "a/b"}
    captioner = DenseCaptioner.load(changed(frozen_run, tmp_path / "m.ckpt", remote))
    assert captioner.predict(files[2]) == DenseCaptioner.load(
        frozen_run / "checkpoints" / "best.ckpt"
    ).predict(files[2])


def test_an_endless_architecture_is_refused(frozen_run, tmp_path):
    with pytest.raises(InputError, match="over 512 layers"):
        DenseCaptioner.load(changed(frozen_run, tmp_path / "m.ckpt", {"n_layer": 10**9}))


def test_a_model_that_is_not_there_is_named(files, tmp_path):
    settings = "captioner=language_model", f"captioner.model={tmp_path}"
    with pytest.raises(InputError, match=f"captioner.model={tmp_path}"):
        train(*runs.arguments(files, tmp_path / "run", *settings))
