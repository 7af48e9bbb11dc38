"""The captioner that fine-tunes a text-to-text model, and its parts."""

import pickle

import numpy as np
import pytest
import speaking
import tiny
import torch
from transformers import AutoModelForSeq2SeqLM, PreTrainedModel

from densecap import hub
from densecap.data.batch import Spans, Stream
from densecap.data.batches import Batches, Examples
from densecap.data.packing import Shape
from densecap.data.training_set import TrainingSet
from densecap.errors import InputError
from densecap.models import Sizes
from densecap.models.captioners.excerpts import excerpts
from densecap.models.captioners.text_to_text import SPOKEN_TOKENS, TextToText
from densecap.models.model import build_model
from densecap.registry import build
from densecap.sources.feed import ClipSteps, SourceFeed
from densecap.sources.source import Steps
from densecap.sources.speech import timed_tokens

SENTENCES = [event.sentence for events in tiny.CLIPS.values() for event in events]
T5 = "google-t5/t5-small"


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr(hub, "has_bf16", lambda _: False)


def made(name, **options):
    """A model of given events, and its batches, in which each caption is said in its event."""
    torch.manual_seed(0)
    options = TextToText.completed({"name": "text_to_text", "model": name, "rank": 4, **options})
    tokenizer = TextToText.make_tokenizer(options, SENTENCES, 0)
    examples, spoken = Examples.of(tiny.CLIPS, tokenizer), []
    for clip, events in tiny.CLIPS.items():
        tokens, times = timed_tokens(tokenizer, events)
        spoken.append(Steps(tokens, times / clip.duration))
    streams = {SPOKEN_TOKENS: ClipSteps(spoken, False, "transcripts")}
    feed = SourceFeed(list(tiny.CLIPS), tiny.FixedRows(), streams)
    sizes = Sizes(
        tiny.ROWS, 32, 0.0, tiny.FEATURES, int(examples.lengths.max()), 3, 2.0, 6, tokenizer
    )
    model = build_model(tiny.model("given").recipe | {"captioner": options}, sizes)
    model.prepare_all(TrainingSet({}, examples, feed, 3, 0))
    return model, lambda clips=(0, 1, 2), **more: Batches(examples, feed, **more)[
        (0,), np.array(clips)
    ]


def disturbed(kind):
    """With adapters that do something."""
    model, batch = made(speaking.model(kind).name)
    with torch.no_grad():
        for name, weight in model.captioner.named_parameters():
            if name.endswith(("up", "roles")):
                weight.normal_(0, 0.02)
    return model, batch


KINDS = pytest.mark.parametrize("kind", ["t5", "bart", "longt5"])


@pytest.mark.parametrize("name", [T5, "google/flan-t5-small", "bart", "longt5"])
@torch.no_grad()
def test_it_starts_as_the_published_model(name):
    """t5-small shares one table of words between input and output, and flan-t5-small has two."""
    name = name if "/" in name else speaking.model(name).name
    published = AutoModelForSeq2SeqLM.from_pretrained(name)
    published.load_state_dict(hub.rounded(published))
    ids = torch.tensor([[21, 9, 40, 7, 1]])
    ours, theirs = (
        each(input_ids=ids, decoder_input_ids=ids.flip(1)).logits
        for each in (made(name)[0].captioner.language, published)
    )
    # Large layers may run as 16-bit integers.
    torch.testing.assert_close(
        ours, theirs, atol=0.1 if name.startswith("google") else 2e-3, rtol=0
    )


@KINDS
def test_padding_changes_neither_loss_nor_gradient(kind):
    outcomes = []
    for shape in (Shape(), Shape(events=24, tokens=512, length=64, sequences=20)):
        model, batch = disturbed(kind)
        (loss := model(batch(shape=shape))["captions"]).backward()
        outcomes.append((loss, [w.grad for w in model.parameters() if w.grad is not None]))
    torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("kind", ["t5", "bart", "longt5", "t5 with its own attention"])
@torch.no_grad()
def test_shared_decoding_equals_uncached(kind, monkeypatch):
    if not (shares := " " not in kind):
        refusal = staticmethod(lambda: False)
        monkeypatch.setattr(PreTrainedModel, "_can_set_attn_implementation", refusal)
    model, batches = disturbed(kind.split()[0])
    batch, captioner = batches(), model.eval().captioner
    video, by_event = model.encode(batch.inputs), batch.captions.by_event
    expected = by_event.spread(captioner.logits(video, batch.spans, batch.captions))
    # Each event follows its own caption, and a copy of it strays to another's.
    own = by_event.spread(batch.captions.inputs)[:6, :6]
    state, events = captioner.start(video, batch.spans.select(slice(6))), torch.arange(12) // 2
    assert state.shares == shares
    state.select(events)
    inputs, true = torch.stack([own, own.roll(1, 0)], 1).flatten(0, 1), torch.arange(12) % 2 == 0
    for position in range(6):
        if position == 3:
            state.select(kept := torch.tensor([2, 2, 3, 8, 11]))
            events, inputs, true = events[kept], inputs[kept], true[kept]
        logits = state.step(inputs[:, position])
        assert len(state.owners) == len(
            {(int(e), *row[: position + 1].tolist()) for e, row in zip(events, inputs, strict=True)}
        )
        torch.testing.assert_close(
            logits[true], expected[events[true], position], atol=1e-3, rtol=0
        )


@pytest.mark.parametrize("decoding", ["greedy", "beam", "consensus"])
@torch.no_grad()
def test_batched_equals_single(decoding):
    (model, batches), decoding = disturbed("bart"), build("decoding", {"name": decoding})

    def written(*clips):
        batch = batches(clips)
        return model.eval().predict(batch.inputs, decoding, batch.spans.select(slice(batch.events)))

    assert written(0, 1, 2).sentences == [s for n in range(3) for s in written(n).sentences]


@pytest.mark.parametrize("rank", [0, 4])
def test_only_the_chosen_weights_learn(rank):
    model, batch = made(speaking.model("t5").name, rank=rank)
    model(batch())["captions"].backward()
    learning = {n for n, w in model.captioner.language.named_parameters() if w.grad is not None}
    assert any(name.startswith("encoder.block.0") for name in learning) == (rank == 0)
    assert {name.rpartition(".")[2] for name in learning} == (
        {"up", "down"} if rank else {"weight"}
    )
    assert not learning & {"shared.weight", "lm_head.weight"}


@pytest.mark.parametrize("name", [T5, "bart"])
def test_special_tokens_in_text_are_text(name):
    options = TextToText.completed({"model": name if "/" in name else speaking.model(name).name})
    tokenizer = TextToText.make_tokenizer(options, SENTENCES, 0)
    for each in (tokenizer, pickle.loads(pickle.dumps(tokenizer))):
        *ids, end = each.encode("stir </s> the <pad> soup<extra_id_0> ＜/s＞ <s> \ud800 well")
        assert end == each.end and not set(ids) & ({*each.banned, each.end} - {each.unknown})
        assert each.decode(ids).startswith("stir") and each.decode(ids).endswith("well")
    assert tokenizer.decode(tokenizer.encode(SENTENCES[0])) == SENTENCES[0]


def test_the_hubs_revision_is_recorded():
    (name,) = made(T5)[0].captioner.pretrained()
    assert name.startswith(f"{T5}@") and len(name.partition("@")[2]) == 40


def test_a_model_that_does_not_suit_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot write 8\d% of the captions' characters"):
        TextToText.make_tokenizer(TextToText.completed({"model": T5}), ["把洋葱切成小块"], 0)
    with pytest.raises(InputError, match="captioner=language_model"):
        TextToText.completed({"model": tiny.language_model().name})
    with pytest.raises(InputError, match="cannot be loaded"):
        TextToText.completed({"model": str(tmp_path)})
    with pytest.raises(InputError, match=r"lower captioner\.inside"):
        made(speaking.model("bart").name, inside=2000)


def test_an_excerpt_has_its_context_and_passages_from_all_of_a_long_event():
    starts = torch.arange(200) / 200
    times = torch.stack([starts, starts + 0.005], -1)[None]
    speech = Stream(torch.arange(200)[None], times, torch.arange(200)[None] < 190)
    spans = Spans(torch.zeros(3, dtype=int), torch.tensor([[0.1, 0.12], [0, 0.64], [0.98, 1]]))
    found = excerpts(speech, spans, torch.tensor([100.0]), before=3, inside=32, after=2)
    short, long, silent = (
        row[:n].tolist() for row, n in zip(found.tokens, found.lengths, strict=True)
    )
    assert short == list(range(17, 26))
    assert found.roles[0, :9, 0].tolist() == [0, 0, 0, 1, 1, 1, 1, 0, 0]
    assert long == [*range(16), *range(64, 80), 128, 129]
    assert silent == [187, 188, 189]
