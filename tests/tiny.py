"""Small models and batches for tests."""

import string
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import torch

from densecap.data.batches import Batches, Examples
from densecap.data.timeline import Clip
from densecap.data.tokenizer import Tokenizer, Words
from densecap.data.training_set import TrainingSet
from densecap.events import Event
from densecap.features.store import FeatureSpec
from densecap.inference.checkpoint import Checkpoint
from densecap.models import Sizes
from densecap.models.model import build_model
from densecap.registry import PARTS
from densecap.sources.feed import SourceFeed
from densecap.sources.fusion import Fusion
from densecap.sources.sources import Sources

ROWS, FEATURES = 20, 12
CLIPS = {
    Clip("a", 40, 0, 40): [Event(4, 20, "A man rides a horse.")],
    Clip("b", 20, 0, 20): [
        Event(0, 5, "A woman slices an onion."),
        Event(6, 12, "A woman fries the onion in a very hot pan."),
        Event(14, 20, "The child eats some soup."),
    ],
    Clip("c", 60, 0, 60): [
        Event(0, 24, "A dog runs to a tree."),
        Event(30, 54, "The dog catches a ball."),
    ],
}
TOKENIZER = Words.build([event.sentence for events in CLIPS.values() for event in events], 100)
EXAMPLES = Examples.of(CLIPS, TOKENIZER)


class Reversed(Tokenizer):
    """The same words under other ids. As in T5, sentences start with the padding."""

    size = TOKENIZER.size
    pad = start = size - 1 - TOKENIZER.pad
    end = size - 1 - TOKENIZER.end

    def encode(self, sentence):
        return [self.size - 1 - token for token in TOKENIZER.encode(sentence)]

    def decode(self, ids):
        return TOKENIZER.decode(self.size - 1 - token for token in ids)

    def spellings(self):
        return TOKENIZER.spellings()[::-1]

    def state(self):
        return {"name": "reversed"}


class FixedRows:
    """Each event's rows share a random vector."""

    def __init__(self):
        generator = torch.Generator().manual_seed(0)
        self.values = 0.3 * torch.randn(len(CLIPS), ROWS, FEATURES, generator=generator)
        for number, (clip, events) in enumerate(CLIPS.items()):
            for event in events:
                start, end = (round(ROWS * fraction) for fraction in clip.fractions(event))
                self.values[number, start:end] += torch.randn(FEATURES, generator=generator)

    def take(self, clips, rng):
        return self.values[clips]


FEED = SourceFeed(list(CLIPS), FixedRows(), {})


def batch(clips=(0, 1, 2), tokenizer=TOKENIZER, **options):
    return Batches(Examples.of(CLIPS, tokenizer), FEED, **options)[(0,), np.array(clips)]


@cache
def language_model():
    """The folder of a tiny, untrained GPT-2 whose pieces are letters."""
    from tokenizers import Tokenizer, models
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    folder = TemporaryDirectory()
    pieces = {piece: number for number, piece in enumerate(["<end>", *string.printable])}
    letters = Tokenizer(models.BPE(pieces, []))
    PreTrainedTokenizerFast(tokenizer_object=letters, eos_token="<end>").save_pretrained(
        folder.name
    )
    sizes = {"vocab_size": len(pieces), "n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 64}
    steady = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0, "initializer_range": 0.1}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = GPT2Config(**sizes, **steady, bos_token_id=0, eos_token_id=0)
        GPT2LMHeadModel(config).save_pretrained(folder.name)
    return folder


def captioner_options(name):
    if name != "language_model":
        return {"name": name}
    return PARTS["captioner"][name].completed({"name": name, "model": language_model().name})


def model(proposals="grid", captioner="transformer", tokenizer=TOKENIZER):
    torch.manual_seed(0)
    sizes = Sizes(ROWS, 32, 0.0, FEATURES, int(EXAMPLES.lengths.max()), 3, 2.0, 6, tokenizer)
    recipe = {
        "model": {"name": "two_stage"},
        "encoder": {"name": "transformer", "layers": 1, "scene_noise": 0, "channel_dropout": 0},
        "proposals": {"name": proposals},
        "captioner": captioner_options(captioner),
        "objective": {"name": "supervised"},
    }
    made = build_model(recipe, sizes)
    made.prepare_all(TrainingSet({}, Examples.of(CLIPS, tokenizer), FEED, 3, 0))
    return made


def checkpoint(model, blind=False, window=60.0):
    sources, zeros = Sources({"name": "i3d"}, [], blind), torch.zeros(FEATURES)
    sources.features.fusion = Fusion([FeatureSpec(FEATURES)], ROWS, zeros, zeros + 1)
    return Checkpoint(model.eval(), sources, {"name": "greedy"}, window, {})
