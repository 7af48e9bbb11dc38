"""Small models and batches for tests."""

import numpy as np
import torch

from densecap.data.batches import Batches, Examples
from densecap.data.timeline import Clip
from densecap.data.tokenizer import Tokenizer
from densecap.events import Event
from densecap.models import DenseModel, Sizes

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
TOKENIZER = Tokenizer.build([event.sentence for events in CLIPS.values() for event in events], 100)
EXAMPLES = Examples.of(CLIPS, TOKENIZER)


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


def batch(clips=(0, 1, 2), **options):
    return Batches(EXAMPLES, FixedRows(), **options)[(0,), np.array(clips)]


def model(proposals="grid", captioner="transformer", blind=False):
    torch.manual_seed(0)
    lengths = EXAMPLES.lengths
    sizes = Sizes(ROWS, 32, 0.0, FEATURES, len(TOKENIZER.words), int(lengths.max()), 3, 2.0, 6)
    made = DenseModel(
        sizes,
        encoder={"name": "transformer", "layers": 1, "channel_dropout": 0},
        proposals={"name": proposals},
        captioner={"name": captioner},
        blind=blind,
    )
    if made.captioner is not None:
        made.captioner.rarity.copy_(EXAMPLES.rarity(TOKENIZER))
        made.captioner.prepare([batch()], TOKENIZER)
    return made
