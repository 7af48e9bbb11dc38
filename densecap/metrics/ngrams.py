"""BLEU, CIDEr-D and ROUGE-L, equal to pycocoevalcap's, for many corpora in one pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from densecap.metrics.compiled import compiled
from densecap.metrics.ragged import Ragged, encode, rows_of

ORDERS = 4
ROUGE_BETA = 1.2
CIDER_SIGMA = 6.0


class Items(NamedTuple):
    """Hypotheses, each with one or more references. Sentences are named by number."""

    hypotheses: np.ndarray
    references: Ragged


class Grams(NamedTuple):
    """Each sentence's distinct n-grams with their counts, and the order (0 to 3) of each n-gram."""

    offsets: np.ndarray
    numbers: np.ndarray
    counts: np.ndarray
    orders: np.ndarray
    lengths: np.ndarray


class Overlap:
    """Word overlap between any of a list of prepared sentences."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._words, _ = encode(sentence.split() for sentence in sentences)
        self.grams = _count_grams(self._words, *_number_grams(self._words))
        if not all(sentences) or any("\xa0" in sentence for sentence in sentences):
            # ROUGE splits at plain spaces only, so to it an empty sentence is one empty word.
            self._words, _ = encode(sentence.split(" ") for sentence in sentences)

    def bleu_statistics(self, items: Items) -> np.ndarray:
        """For each item: matches by order, n-grams by order, its length and the reference's."""
        return _bleu_statistics(self.grams, items)

    def cider(self, items: Items, corpora: np.ndarray) -> np.ndarray:
        """Each item's score. `corpora` cuts the items into corpora, each with its frequencies."""
        return _cider(self.grams, items, corpora)

    def rouge_l(self, items: Items) -> np.ndarray:
        return _rouge_l(self._words, items)


def bleu(statistics: np.ndarray, order: int) -> np.ndarray:
    """BLEU from a corpus's summed statistics (..., 10). The tiny constants are the original's."""
    matches, grams = statistics[..., :order], statistics[..., ORDERS : ORDERS + order]
    precision = np.prod((matches + 1e-15) / (grams + 1e-9), axis=-1) ** (1 / order)
    length = (statistics[..., -2] + 1e-15) / (statistics[..., -1] + 1e-9)
    return precision * np.exp(np.minimum(0, 1 - 1 / length))


def _number_grams(words: Ragged) -> tuple[np.ndarray, np.ndarray]:
    """The n-gram of each order that starts at each word (or -1), and each n-gram's order."""
    tokens = words.values
    room = words.offsets[1:][rows_of(words.offsets)] - np.arange(len(tokens))
    grams = np.full((ORDERS, len(tokens)), -1)
    grams[0] = tokens
    sizes = [int(tokens.max(initial=0)) + 1]
    for order in range(1, ORDERS):
        starts = np.flatnonzero(room > order)
        extended = grams[order - 1, starts] * sizes[0] + tokens[starts + order]
        distinct, numbers = np.unique(extended, return_inverse=True)
        grams[order, starts] = sum(sizes) + numbers
        sizes.append(len(distinct))
    return grams, np.repeat(np.arange(ORDERS, dtype=np.int8), sizes)


@compiled
def _count_grams(words: Ragged, grams: np.ndarray, orders: np.ndarray) -> Grams:
    offsets = np.zeros(len(words.offsets), np.int64)
    lengths = np.zeros(len(words.offsets) - 1, np.int64)
    numbers, counts = np.empty(grams.size, np.int32), np.zeros(grams.size, np.int32)
    slot_after = np.zeros(len(orders), np.int64)  # Where an n-gram was last written, plus one.
    size = 0
    for sentence in range(len(lengths)):
        lengths[sentence] = words.offsets[sentence + 1] - words.offsets[sentence]
        for order in range(ORDERS):
            for position in range(words.offsets[sentence], words.offsets[sentence + 1] - order):
                gram = grams[order, position]
                if slot_after[gram] <= offsets[sentence]:
                    numbers[size] = gram
                    size += 1
                    slot_after[gram] = size
                counts[slot_after[gram] - 1] += 1
        offsets[sentence + 1] = size
    return Grams(offsets, numbers, counts, orders, lengths)


@compiled
def _bleu_statistics(grams: Grams, items: Items) -> np.ndarray:
    offsets, numbers, counts, orders, lengths = grams
    hypotheses, (references, first) = items
    statistics = np.zeros((len(hypotheses), 2 * ORDERS + 2), np.int32)
    allowed = np.zeros(len(orders), np.int32)
    for item, hyp in enumerate(hypotheses):
        length, nearest = lengths[hyp], lengths[references[first[item]]]
        for ref in references[first[item] : first[item + 1]]:
            gap, best_gap = abs(lengths[ref] - length), abs(nearest - length)
            if gap < best_gap or (gap == best_gap and lengths[ref] < nearest):
                nearest = lengths[ref]
            for k in range(offsets[ref], offsets[ref + 1]):
                allowed[numbers[k]] = max(allowed[numbers[k]], counts[k])
        for k in range(offsets[hyp], offsets[hyp + 1]):
            statistics[item, orders[numbers[k]]] += min(counts[k], allowed[numbers[k]])
            statistics[item, ORDERS + orders[numbers[k]]] += counts[k]
        statistics[item, 2 * ORDERS], statistics[item, 2 * ORDERS + 1] = length, nearest
        for ref in references[first[item] : first[item + 1]]:
            for k in range(offsets[ref], offsets[ref + 1]):
                allowed[numbers[k]] = 0
    return statistics


@compiled
def _cider(grams: Grams, items: Items, corpora: np.ndarray) -> np.ndarray:
    offsets, numbers, counts, orders, lengths = grams
    hypotheses, (references, first) = items
    scores = np.zeros(len(hypotheses))
    logs = np.zeros(len(hypotheses) + 1)
    for n in range(1, len(logs)):
        logs[n] = np.log(n)
    frequency = np.zeros(len(orders), np.int32)
    counted_after = np.zeros(len(orders), np.int32)  # The last item to count an n-gram, plus one.
    in_hypothesis = np.zeros(len(orders), np.int32)
    hyp_norm, ref_norm, shared = np.zeros(ORDERS), np.zeros(ORDERS), np.zeros(ORDERS)
    for corpus in range(len(corpora) - 1):
        start, stop = corpora[corpus], corpora[corpus + 1]
        for item in range(start, stop):
            for ref in references[first[item] : first[item + 1]]:
                for k in range(offsets[ref], offsets[ref + 1]):
                    if counted_after[numbers[k]] <= item:
                        counted_after[numbers[k]] = item + 1
                        frequency[numbers[k]] += 1
        for item in range(start, stop):
            hyp = hypotheses[item]
            hyp_norm[:] = 0
            for k in range(offsets[hyp], offsets[hyp + 1]):
                rarity = logs[stop - start] - logs[frequency[numbers[k]]]
                hyp_norm[orders[numbers[k]]] += (counts[k] * rarity) ** 2
                in_hypothesis[numbers[k]] = counts[k]
            for ref in references[first[item] : first[item + 1]]:
                ref_norm[:] = 0
                shared[:] = 0
                for k in range(offsets[ref], offsets[ref + 1]):
                    gram = numbers[k]
                    rarity = logs[stop - start] - logs[frequency[gram]]
                    weight = counts[k] * rarity
                    ref_norm[orders[gram]] += weight**2
                    shared[orders[gram]] += min(in_hypothesis[gram], counts[k]) * rarity * weight
                # The original's length is a count of bigrams.
                gap = max(lengths[hyp] - 1, 0) - max(lengths[ref] - 1, 0)
                penalty = np.exp(-(gap**2) / (2 * CIDER_SIGMA**2))
                for order in range(ORDERS):
                    if shared[order]:
                        norms = np.sqrt(hyp_norm[order] * ref_norm[order])
                        scores[item] += shared[order] / norms * penalty
            scores[item] *= 10 / ORDERS / (first[item + 1] - first[item])
            for k in range(offsets[hyp], offsets[hyp + 1]):
                in_hypothesis[numbers[k]] = 0
        for ref in references[first[start] : first[stop]]:
            for k in range(offsets[ref], offsets[ref + 1]):
                frequency[numbers[k]] = 0
    return scores


@compiled
def _rouge_l(words: Ragged, items: Items) -> np.ndarray:
    tokens, offsets = words
    hypotheses, (references, first) = items
    scores = np.zeros(len(hypotheses))
    row = np.zeros(len(tokens) + 1, np.int32)
    for item, hyp in enumerate(hypotheses):
        start, length = offsets[hyp], offsets[hyp + 1] - offsets[hyp]
        precision = recall = 0.0
        for ref in references[first[item] : first[item + 1]]:
            row[: length + 1] = 0
            for j in range(offsets[ref], offsets[ref + 1]):
                diagonal = left = 0
                for i in range(length):
                    above = row[i + 1]
                    left = max(left, above, diagonal + (tokens[start + i] == tokens[j]))
                    row[i + 1], diagonal = left, above
            precision = max(precision, row[length] / length)
            recall = max(recall, row[length] / (offsets[ref + 1] - offsets[ref]))
        if precision:
            weight = ROUGE_BETA**2
            scores[item] = (1 + weight) * precision * recall / (recall + weight * precision)
    return scores
