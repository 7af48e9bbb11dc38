from itertools import product
from types import SimpleNamespace

import pytest
import tiny
import torch

from densecap.data.batch import Spans
from densecap.data.tokenizer import END, PAD, START, UNKNOWN
from densecap.models.decoding.agreement import Grams, agreement, shared
from densecap.models.decoding.consensus import Consensus, PseudoReferences
from densecap.models.decoding.search import Beam, Greedy, forbid
from densecap.models.layers import Dropout

ONE_SPAN = Spans(torch.zeros(1, dtype=torch.long), torch.tensor([[0.0, 1.0]]))
IDF = tiny.EXAMPLES.idf()
WRITER = SimpleNamespace(idf=IDF, sizes=SimpleNamespace(tokenizer=tiny.TOKENIZER))


def chain(table, max_tokens):
    """A captioner whose next word depends on its last one alone."""
    state = SimpleNamespace(step=lambda tokens: table[tokens].clone(), select=lambda index: None)
    return SimpleNamespace(
        start=lambda *_: state,
        sizes=SimpleNamespace(max_tokens=max_tokens, tokenizer=tiny.TOKENIZER),
        idf=torch.arange(len(table)).sign().float(),
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_finds_the_likeliest_sentence(seed):
    table = 2 * torch.randn(7, 7, generator=torch.Generator().manual_seed(seed))

    def likelihood(words):
        tokens = torch.tensor([START, *words, END])
        return sum(
            forbid(table[tokens[n, None]], tokens[None, 1 : n + 1], 0, tiny.TOKENIZER).log_softmax(
                -1
            )[0, word]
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
    grams = Grams.of(keys, keys.float())
    number, weight = shared(grams, grams)
    assert number.tolist() == [[[4, 2], [2, 3]]]
    assert weight.tolist() == [[[29, 14], [14, 23]]]


def sentences(*texts):
    tokens = [torch.tensor(tiny.TOKENIZER.encode(text)) for text in texts]
    return torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True)[None]


def test_agreement_wants_the_words_in_order_and_no_others():
    scores = agreement(
        sentences(
            "a man rides a horse.",
            "a man rides a horse",
            "a man rides a horse in a very hot pan",
            "horse a rides man a",
            "the dog runs",
        ),
        sentences("a man rides a horse"),
        IDF,
    )[0, :, 0].tolist()
    assert scores[0] == scores[1] > scores[2] > scores[4]
    assert scores[1] > scores[3] > scores[4]


def test_references_support_the_central_sentence_that_ends():
    table = sentences(
        "a dog runs", "a man rides a horse", "a man rides a dog", "a child rides a horse"
    )
    references = PseudoReferences(table.clone(), torch.full((1, 4), 0.25))
    assert references.support(table, WRITER).argmax() == 1
    assert (
        references._replace(votes=torch.tensor([[0.7, 0.1, 0.1, 0.1]]))
        .support(table, WRITER)
        .argmax()
        == 0
    )
    table[0, 1, -1] = tiny.TOKENIZER.ids[" in"]
    assert references.support(table, WRITER).argmin() == 1


@pytest.mark.parametrize(
    ("second_choice", "penalty", "expected"),
    [(0.49, 0.1, [4, 5, 4]), (0.49, 0, [4, 4, 4]), (0.2, 0.1, [4, 4, 4])],
)
def test_a_video_repeats_a_sentence_only_if_it_is_clearly_best(second_choice, penalty, expected):
    table = torch.full((7, 7), -50.0)
    table[START, 4], table[START, 5], table[4:, END] = 0, 0, 0
    votes = torch.tensor([[1 - second_choice, second_choice]]).expand(3, 2)
    references = PseudoReferences(torch.tensor([[[4, END], [5, END]]]).expand(3, 2, 2), votes)
    spans = Spans(torch.tensor([0, 0, 1]), ONE_SPAN.bounds.expand(3, 2))
    found = Consensus(lambda *_: references, repeat_penalty=penalty)(chain(table, 5), None, spans)
    assert found[:, 0].tolist() == expected


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(301, 333))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
