from itertools import product
from types import SimpleNamespace

import pytest
import tiny
import torch

from densecap.data.batch import Spans
from densecap.data.tokenizer import END, PAD, START, UNKNOWN
from densecap.models.decoding.agreement import shared_grams
from densecap.models.decoding.consensus import Consensus, most_agreed
from densecap.models.decoding.search import Beam, Greedy, forbid
from densecap.models.layers import Dropout

ONE_SPAN = Spans(torch.zeros(1, dtype=torch.long), torch.tensor([[0.0, 1.0]]))


def chain(table, max_tokens):
    """A captioner whose next word depends on its last one alone."""
    state = SimpleNamespace(step=lambda tokens: table[tokens].clone(), select=lambda index: None)
    return SimpleNamespace(
        start=lambda *_: state,
        sizes=SimpleNamespace(max_tokens=max_tokens),
        rarity=torch.ones(len(table)),
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_finds_the_likeliest_sentence(seed):
    table = 2 * torch.randn(7, 7, generator=torch.Generator().manual_seed(seed))

    def likelihood(words):
        tokens = torch.tensor([START, *words, END])
        return sum(
            forbid(table[tokens[n, None]], tokens[None, 1 : n + 1], 0).log_softmax(-1)[0, word]
            for n, word in enumerate(tokens[1:])
        )

    sentences = [words for n in (1, 2, 3) for words in product((4, 5, 6), repeat=n)]
    found = Beam(beams=50, length_penalty=0, no_repeat=0)(chain(table, 4), None, ONE_SPAN)[0]
    assert found[found != PAD].tolist() == [*max(sentences, key=likelihood), END]


@pytest.mark.parametrize("decoding", [Greedy(), Beam(), Consensus()])
def test_no_special_token_empty_sentence_or_loop(decoding):
    table = torch.zeros(7, 7)
    table[:, [PAD, START, UNKNOWN]], table[:, 4], table[:, END] = 50, 30, 20
    table[START, END] = 40
    found = decoding(chain(table, 30), None, ONE_SPAN)[0].tolist()
    assert set(found[: found.index(END)]) == {4}
    assert found.index(END) <= 4


def test_shared_grams_are_clipped():
    keys = torch.tensor([[[7, 7, 7, 8], [7, 7, 9, 0]]])
    assert shared_grams(keys, (keys > 0).float()).tolist() == [[[4, 2], [2, 3]]]


def test_consensus_picks_the_central_sentence_that_ends():
    sentences = ["a dog runs", "a man rides a horse", "a man rides a dog", "a child rides a horse"]
    tokens = [torch.tensor(tiny.TOKENIZER.encode(sentence)) for sentence in sentences]
    table = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True)[None]
    rarity = tiny.EXAMPLES.rarity(tiny.TOKENIZER)
    assert torch.equal(most_agreed(table, rarity), table[:, 1])
    table[0, 1, -1] = tiny.TOKENIZER.ids[" in"]
    assert END in most_agreed(table, rarity)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(301, 333))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
