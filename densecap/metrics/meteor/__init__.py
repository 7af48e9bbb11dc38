"""METEOR 1.5 for English, equal to the Java original with `-norm` and its default parameters."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from densecap.metrics.meteor.align import Phrases, Words, align, find_phrases
from densecap.metrics.meteor.index import load_index
from densecap.metrics.meteor.lexicon import look_up
from densecap.metrics.meteor.normalise import normalise
from densecap.metrics.ragged import Ragged, encode, numbering, ratio, rows_of
from densecap.metrics.text import prepare_ascii

__all__ = ["Aligner", "poolable", "score", "sentence_scores"]

STAGE_WEIGHTS = (1.0, 0.6, 0.8, 0.6)
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
CHUNKS = 20


def sentence_scores(hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """METEOR, from 0 to 1, of each raw sentence against the reference at the same position.

    The text is prepared as in the ActivityNet protocols. SODA_c swaps the two roles.
    """
    if isinstance(hypotheses, str) or len(hypotheses) != len(references):
        raise ValueError("Give two lists of sentences, with one reference for each hypothesis.")
    numbers: defaultdict[str, int] = numbering()
    pairs = Ragged.of(map(numbers.__getitem__, side) for side in (hypotheses, references))
    aligner = Aligner([prepare_ascii(sentence) for sentence in numbers])
    return score(aligner.statistics(*pairs.values.reshape(2, -1)))


class Aligner:
    """Aligns any two of a list of prepared sentences, which are named by their positions.

    Without `english`, words are split at spaces, match only exactly, and all count as content.
    """

    def __init__(self, sentences: Sequence[str], english: bool = True) -> None:
        self._sentences, vocabulary = encode(map(normalise if english else str.split, sentences))
        describe = _english if english else _any_language
        self._words, self._phrases = describe(self._sentences, vocabulary)
        self._synset_count = int(self._words.synsets.values.max(initial=0)) + 1

    def statistics(self, hypotheses: np.ndarray, references: np.ndarray) -> np.ndarray:
        """METEOR's 23 integers for each pair, the hypothesis's before the reference's throughout.

        They are: lengths; function words; matched content and function words for each of the
        exact, stem, synonym and paraphrase stages; chunks; matched words.
        """
        count = len(self._sentences.offsets)
        pairs, position = np.unique(hypotheses * count + references, return_inverse=True)
        described = self._sentences, self._words, self._phrases, self._synset_count
        return align(*described, *np.divmod(pairs, count))[position]

    def best_statistics(self, hypotheses: np.ndarray, references: Ragged) -> np.ndarray:
        """Each hypothesis's statistics against its best reference, the first on a tie."""
        items = rows_of(references.offsets)
        statistics = self.statistics(hypotheses[items], references.values)
        if len(items) == len(hypotheses):
            return statistics
        return statistics[np.lexsort((-score(statistics), items))[references.offsets[:-1]]]


def score(statistics: np.ndarray) -> np.ndarray:
    """METEOR from statistics (..., 23): one pair's, or the sum of a corpus's `poolable` ones."""
    precision, recall = _matched_share(statistics, 0), _matched_share(statistics, 1)
    mean = ratio(1, ratio(1 - ALPHA, precision, np.inf) + ratio(ALPHA, recall, np.inf))
    chunks = np.where(_is_whole(statistics), 0, statistics[..., CHUNKS])
    fragmentation = ratio(chunks, (statistics[..., 21] + statistics[..., 22]) / 2)
    return mean * (1 - GAMMA * fragmentation**BETA)


def poolable(statistics: np.ndarray) -> np.ndarray:
    """Statistics ready to be summed over a corpus, to which a perfect match adds no chunk."""
    pooled = statistics.copy()
    pooled[_is_whole(statistics), CHUNKS] = 0
    return pooled


def _is_whole(statistics: np.ndarray) -> np.ndarray:
    all_matched = (statistics[..., 21:23] == statistics[..., 0:2]).all(-1)
    return all_matched & (statistics[..., CHUNKS] == 1)


def _matched_share(statistics: np.ndarray, side: int) -> np.ndarray:
    matched = np.zeros(statistics.shape[:-1])
    for first, word_weight in ((4, DELTA), (6, 1 - DELTA)):
        for stage, stage_weight in enumerate(STAGE_WEIGHTS):
            matched += statistics[..., first + 4 * stage + side] * stage_weight * word_weight
    length, function_words = statistics[..., side], statistics[..., 2 + side]
    return ratio(matched, DELTA * (length - function_words) + (1 - DELTA) * function_words)


def _english(sentences: Ragged, vocabulary: list[str]) -> tuple[Words, Phrases]:
    entries = [look_up(word) for word in vocabulary]
    columns = np.array([entry[:4] for entry in entries], np.int64).reshape(-1, 4)
    forms, stems, is_function, nodes = columns.T.copy()
    synsets = Ragged.of(entry.synsets for entry in entries)
    _, renumbered = np.unique(synsets.values, return_inverse=True)
    words = Words(forms, stems, is_function, Ragged(renumbered, synsets.offsets))
    return words, find_phrases(sentences, nodes, load_index())


def _any_language(sentences: Ragged, vocabulary: list[str]) -> tuple[Words, Phrases]:
    forms, nothing = np.arange(len(vocabulary)), np.zeros(0, np.int32)
    words = Words(forms, forms, np.zeros_like(forms), Ragged.of(() for _ in vocabulary))
    no_paraphrases = Ragged(nothing, np.zeros(1, np.int64))
    offsets = np.zeros_like(sentences.offsets)
    return words, Phrases(offsets, nothing, nothing, nothing, no_paraphrases)
