"""What a Mac or a small GPU needs, as far as a CPU can show it."""

from importlib.resources import files
from types import SimpleNamespace

import pytest
import tiny
import torch
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from densecap.config.compose import compose
from densecap.config.schema import Optimizer
from densecap.data.batches import Batches
from densecap.inference.predictor import Predictor
from densecap.models.decoding import batching
from densecap.models.decoding.consensus import Consensus
from densecap.models.decoding.search import Greedy
from densecap.models.encoder import TransformerEncoder
from densecap.registry import PARTS, build
from densecap.training.datamodule import DenseDataModule
from densecap.training.optimizer import make_optimizer

PARTS_ON_MPS = [
    *((name, "transformer") for name in PARTS["proposals"]),
    *(("grid", name) for name in ("lstm", "neighbours", "svo")),
]
# A device picks these among its own kernels, so the CPU's choice says nothing.
CHOSEN_BY_DEVICE = ("_scaled_dot_product", "mkldnn_", "_fused_adam", "_native_multi_head")


@pytest.fixture(scope="module")
def lacking_on_mps():
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = {
        e["func"].partition("(")[0]: e for e in yaml.load(table.read_text(), yaml.CSafeLoader)
    }
    lacking = set()
    for name, entry in entries.items():
        delegate = entries.get(entry.get("structured_delegate"), {})
        keys = " ".join([*entry.get("dispatch", ()), *delegate.get("dispatch", ())]).split()
        keys = {key.rstrip(",") for key in keys}
        if keys and not any(key == "MPS" or key.startswith("Composite") for key in keys):
            lacking.add(name)
    assert "geqrf" in lacking or "_cudnn_rnn" in lacking
    return lacking | {"logspace", "logspace.out"}  # which older releases that we allow lack


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.add(func.name().removeprefix("aten::"))
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("parts", PARTS_ON_MPS, ids="+".join)
def test_every_operator_has_an_mps_kernel(parts, lacking_on_mps):
    model, batch = tiny.model(*parts), tiny.batch()
    optimizer = make_optimizer(model, Optimizer())
    given = batch.spans.select(slice(6)) if model.task.events == "given" else None
    with Operators() as used:
        sum(model(batch).values()).backward()
        optimizer.step()
        with torch.no_grad():
            for name in ("greedy", "beam", "consensus"):
                model.eval().predict(batch.inputs, build("decoding", {"name": name}), given)
    assert "mm" in used.names or "addmm" in used.names
    assert {
        name for name in used.names & lacking_on_mps if not name.startswith(CHOSEN_BY_DEVICE)
    } == set()


@torch.no_grad()
def test_the_decoding_cache_follows_what_is_written_and_not_the_longest_caption():
    model, batch = tiny.model("given").eval(), tiny.batch()
    captioner = PARTS["captioner"]["transformer"](
        type(model.sizes)(**vars(model.sizes) | {"max_tokens": 900})
    ).eval()
    video, spans, tokens = (
        model.encode(batch.inputs),
        batch.spans.select(slice(6)),
        torch.full((6,), 5),
    )
    grown, copied = captioner.start(video, spans), captioner.start(video, spans)
    for length in range(1, 50):
        copied.select(torch.arange(6))
        torch.testing.assert_close(grown.step(tokens), copied.step(tokens))
        assert length <= len(grown.cache) <= length + 16 >= len(copied.cache)


@torch.no_grad()
def test_fewer_events_are_captioned_at_once_when_memory_runs_out(monkeypatch):
    model, batch = tiny.model("given").eval(), tiny.batch()
    arguments = (
        model.captioner,
        model.encode(batch.inputs),
        batch.spans.select(slice(6)),
        Consensus(),
    )
    expected, generate = batching.caption_spans(*arguments), model.captioner.generate

    def holding(most):
        def small(video, spans, decoding):
            if len(spans.video) > most:
                raise torch.OutOfMemoryError
            return generate(video, spans, decoding)

        monkeypatch.setattr(model.captioner, "generate", small)

    holding(3)
    assert batching.caption_spans(*arguments) == expected
    holding(2)  # less than one video has
    with pytest.raises(torch.OutOfMemoryError):
        batching.caption_spans(*arguments)


@pytest.mark.parametrize(
    ("free", "sequences"), [(1 << 30, 2048), (3 << 30, 6144), (80 << 30, 16384)]
)
def test_a_gpus_batch_follows_its_free_memory(monkeypatch, free, sequences):
    monkeypatch.setattr(batching, "free_memory", lambda device: free)
    assert batching._sequences_at_once(torch.device("cuda")) == sequences


def test_a_subclass_is_not_graphed_unless_it_says_so():
    model = tiny.model()
    assert model.is_capturable()
    model.encoder = type("Waiting", (TransformerEncoder,), {})(model.sizes)
    assert not model.is_capturable()
    model.encoder.capturable = True
    assert model.is_capturable()


def loader_on_cuda(graphed, processes=1):
    config = compose(["data.batch_size=1", "data.workers=0"])
    data = DenseDataModule(config, Batches(tiny.EXAMPLES, tiny.FEED), (tiny.FEED, None), graphed)
    data.streaming = True
    strategy = SimpleNamespace(root_device=torch.device("cuda"))
    data.trainer = SimpleNamespace(
        strategy=strategy, global_rank=0, world_size=processes, max_epochs=5
    )
    return data.train_dataloader()


def test_no_thread_pins_memory_while_graphs_are_recorded():
    assert [loader_on_cuda(graphed).pin_memory for graphed in (True, False)] == [False, True]


def test_a_gpu_meets_one_shape_even_without_graphs():
    loader = loader_on_cuda(graphed=False)
    batches = [loader.dataset[key] for key in loader.sampler]
    assert len(batches) == 3
    assert len({tuple(tensor.shape for tensor in tree_leaves(batch)) for batch in batches}) == 1


def test_a_model_given_its_own_events_writes_the_same_captions():
    checkpoint, clips = tiny.checkpoint(tiny.model()), list(tiny.CLIPS)
    found = Predictor(checkpoint, Greedy())(tiny.batch().inputs, clips)
    given = {clip.video: events for clip, events in found.items()}
    assert Predictor(checkpoint, Greedy(), given)(tiny.batch().inputs, clips) == found
