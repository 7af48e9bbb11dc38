"""What every registered component must do. A new one is tested here by being registered."""

from functools import cache

import pytest
import tiny
import torch

from densecap.data.batch import Spans
from densecap.data.packing import Shape
from densecap.data.tokenizer import PAD
from densecap.inference.checkpoint import Checkpoint
from densecap.inference.predictor import Predictor
from densecap.models import SequenceCaptioner
from densecap.models.spans import tiou
from densecap.registry import PARTS, build

# text_to_text works only with its model's tokenizer: test_text_to_text.py holds it to the same.
CAPTIONERS = [name for name in PARTS["captioner"] if name not in ("none", "text_to_text")]
UNTRAINED = ("given", "whole", "changes")
MODELS = [
    ("grid", "transformer"),
    *((name, "none") for name in PARTS["proposals"] if name not in UNTRAINED),
    *(("given", name) for name in CAPTIONERS),
    ("whole", "transformer"),
]
DECODINGS = list(PARTS["decoding"])
CLIPS = list(tiny.CLIPS)
GIVEN = {clip.video: events for clip, events in tiny.CLIPS.items()}


@cache
def fitted(parts, tokenizer=None):
    tokenizer = tokenizer or tiny.TOKENIZER
    model, batch = tiny.model(*parts, tokenizer), tiny.batch(tokenizer=tokenizer)
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, total_iters=150)
    for _ in range(150):
        optimizer.zero_grad()
        sum(model(batch).values()).backward()
        optimizer.step()
        schedule.step()
    return tiny.checkpoint(model)


def predict(checkpoint, numbers=(0, 1, 2), decoding="greedy", given=None):
    given = GIVEN if checkpoint.model.task.events == "given" else given
    predictor = Predictor(checkpoint, build("decoding", {"name": decoding}), given)
    return predictor(tiny.batch(numbers).inputs, [CLIPS[number] for number in numbers])


@pytest.fixture(params=MODELS, ids="+".join)
def parts(request):
    return request.param


def test_padding_changes_neither_loss_nor_gradient(parts):
    padded = tiny.batch(shape=Shape(events=24, tokens=256, length=12, sequences=20))
    assert len(padded.captions.inputs) > len(tiny.batch().captions.inputs)
    junk = torch.rand_like(padded.truth.bounds).sort().values
    bounds = torch.where(padded.truth.mask[..., None], padded.truth.bounds, junk)
    outcomes = []
    for batch in (tiny.batch(), padded._replace(truth=padded.truth._replace(bounds=bounds))):
        model = tiny.model(*parts)
        losses = model(batch)
        sum(losses.values()).backward()
        outcomes.append((losses, [w.grad for w in model.parameters() if w.grad is not None]))
    torch.testing.assert_close(*outcomes, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("decoding", DECODINGS)
def test_batched_equals_single(parts, decoding):
    together = predict(fitted(parts), decoding=decoding)
    for number, clip in enumerate(CLIPS):
        alone = predict(fitted(parts), [number], decoding)[clip]
        assert [e.sentence for e in alone] == [e.sentence for e in together[clip]]
        times = [
            [time for e in events for time in (e.start, e.end)]
            for events in (alone, together[clip])
        ]
        assert times[0] == pytest.approx(times[1], abs=2e-3)


@pytest.mark.parametrize("name", CAPTIONERS)
@torch.no_grad()
def test_cached_decoding_equals_uncached(name):
    model, batch = tiny.model("given", name).eval(), tiny.batch()
    if not isinstance(model.captioner, SequenceCaptioner):
        pytest.skip("it does not write a word at a time")
    video, by_event = model.encode(batch.inputs), batch.captions.by_event
    expected = by_event.spread(model.captioner.logits(video, batch.spans, batch.captions))
    inputs = by_event.spread(batch.captions.inputs)
    state = model.captioner.start(video, Spans(*(part[:6] for part in batch.spans)))
    events = torch.arange(6)
    # Sequences are repeated, then dropped, whole videos with them.
    changes = {1: [0, 1, 2, 2, 3, 4, 5, 5], 3: [1, 2, 3, 6], 5: [1, 2]}
    for position in range(inputs.shape[1]):
        if position in changes:
            state.select(torch.tensor(changes[position]))
            events = events[changes[position]]
        real = inputs[events, position] != PAD
        logits = state.step(inputs[events, position])
        assert real.any()
        torch.testing.assert_close(
            logits[real], expected[events, position][real], atol=1e-4, rtol=0
        )


def test_it_overfits_a_few_videos(parts):
    proposals, captioner = parts
    if proposals not in ("given", "whole"):
        for clip, found in predict(fitted(parts)).items():
            spans = [
                torch.tensor([[e.start, e.end] for e in es]) for es in (found, tiny.CLIPS[clip])
            ]
            assert len(found) == len(tiny.CLIPS[clip])
            assert tiou(*spans).diagonal().min() > 0.7
    if captioner != "none" and proposals != "whole":  # whose captioner is tested on given events
        assert_true_captions(fitted(parts), captioner)


@pytest.mark.parametrize("name", CAPTIONERS)
def test_no_token_id_is_assumed(name):
    tokenizer = tiny.Reversed()
    model = tiny.model("given", name, tokenizer)
    shape = Shape(events=24, tokens=256, length=12, sequences=20)
    plain, padded = tiny.batch(tokenizer=tokenizer), tiny.batch(tokenizer=tokenizer, shape=shape)
    torch.testing.assert_close(model(plain), model(padded), atol=1e-5, rtol=1e-4)
    assert_true_captions(fitted(("given", name), tokenizer), name)


def assert_true_captions(checkpoint, captioner):
    for decoding in DECODINGS:
        for clip, found in predict(checkpoint, decoding=decoding, given=GIVEN).items():
            for ours, true in zip(found, tiny.CLIPS[clip], strict=True):
                if captioner == "svo":  # a template says less
                    assert len(ours.sentence.split()) >= 2
                    assert true.sentence.startswith(ours.sentence)
                else:
                    assert ours.sentence == true.sentence


def test_it_reloads(parts, tmp_path):
    fitted(parts).save(tmp_path / "model.ckpt")
    assert predict(Checkpoint.read(tmp_path / "model.ckpt")) == predict(fitted(parts))


def test_a_blind_model_ignores_its_features(parts):
    def outcome(blind, features):
        checkpoint = tiny.checkpoint(fitted(parts).model, blind)
        given = GIVEN if checkpoint.model.task.events == "given" else None
        return Predictor(checkpoint, build("decoding", {"name": "greedy"}), given)(
            tiny.batch().inputs._replace(features=features), CLIPS
        )

    features = tiny.batch().features
    assert outcome(True, features) == outcome(True, features.roll(1, 0))
    assert outcome(False, features) != outcome(False, features.roll(1, 0))


def test_it_trains_in_bfloat16(parts):
    model, batch = tiny.model(*parts), tiny.batch(crop=0.3, jitter=0.1)
    exact = sum(model(batch).values())
    with torch.autocast("cpu", torch.bfloat16):
        loss = sum(model(batch).values())
    loss.backward()
    assert loss.item() == pytest.approx(exact.item(), rel=0.03)
