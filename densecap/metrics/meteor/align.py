"""METEOR 1.5's word alignment, compiled. It reproduces the original's search, accidents included.

Sentences are rows of word numbers. `Words` describes those numbers, and `Phrases` lists what each
sentence contains of the paraphrase table.
"""

from typing import NamedTuple

import numpy as np

from densecap.metrics.compiled import compiled
from densecap.metrics.meteor.index import Index
from densecap.metrics.ragged import Ragged

STATISTICS = 23
BEAM = 40
EXACT, STEM, SYNONYM, PARAPHRASE = range(4)
# The columns of a candidate match.
REF, REF_LENGTH, HYP, HYP_LENGTH, STAGE = range(5)


class Words(NamedTuple):
    forms: np.ndarray
    stems: np.ndarray
    is_function: np.ndarray
    synsets: Ragged


class Phrases(NamedTuple):
    """Occurrences of table phrases by sentence, start and length, and each phrase's paraphrases."""

    offsets: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    numbers: np.ndarray
    paraphrases: Ragged


@compiled
def find_phrases(sentences: Ragged, nodes: np.ndarray, index: Index) -> Phrases:
    """Walk the trie from every word, then keep only the table's entries between phrases found."""
    tokens = sentences.values
    word_count = len(index.synset_offsets) - 1
    offsets = np.zeros(len(sentences.offsets), np.int64)
    capacity = 7 * len(tokens)  # No phrase has more than seven words.
    starts = np.empty(capacity, np.int32)
    lengths = np.empty(capacity, np.int32)
    numbers = np.empty(capacity, np.int32)
    found_nodes = np.empty(capacity, np.int32)
    number_after = np.zeros(len(index.child_offsets), np.int32)  # A node's number plus one.
    occurrences = found = entries = 0
    for sentence in range(len(offsets) - 1):
        first, last = sentences.offsets[sentence], sentences.offsets[sentence + 1]
        for start in range(first, last):
            node, end = nodes[tokens[start]], start + 1
            while node >= 0:
                if number_after[node] == 0:
                    found_nodes[found] = node
                    found += 1
                    number_after[node] = found
                    entries += index.paraphrase_offsets[node + 1] - index.paraphrase_offsets[node]
                starts[occurrences] = start - first
                lengths[occurrences] = end - start
                numbers[occurrences] = number_after[node] - 1
                occurrences += 1
                if end == last:
                    break
                word = nodes[tokens[end]]
                low, high = index.child_offsets[node], index.child_offsets[node + 1]
                node = -1
                while low < high and node < 0:
                    middle = (low + high) // 2
                    if index.child_words[middle] < word:
                        low = middle + 1
                    elif index.child_words[middle] > word:
                        high = middle
                    else:
                        node = word_count + middle
                end += 1
        offsets[sentence + 1] = occurrences

    kept = np.empty(entries, np.int32)
    kept_offsets = np.zeros(found + 1, np.int64)
    entries = 0
    for number in range(found):
        node = found_nodes[number]
        for entry in range(index.paraphrase_offsets[node], index.paraphrase_offsets[node + 1]):
            if number_after[index.paraphrases[entry]]:
                kept[entries] = number_after[index.paraphrases[entry]] - 1
                entries += 1
        kept_offsets[number + 1] = entries
    return Phrases(offsets, starts, lengths, numbers, Ragged(kept, kept_offsets))


@compiled
def align(
    sentences: Ragged,
    words: Words,
    phrases: Phrases,
    synset_count: int,
    hypotheses: np.ndarray,
    references: np.ndarray,
) -> np.ndarray:
    """The statistics, (pairs, 23), of each pair of sentence numbers."""
    statistics = np.zeros((len(hypotheses), STATISTICS), np.int32)
    candidates = np.empty((256, 5), np.int64)
    synset_users = np.zeros(synset_count, np.int64)
    first_use = np.zeros(len(phrases.paraphrases.offsets), np.int32)
    for pair in range(len(hypotheses)):
        h, r = hypotheses[pair], references[pair]
        hyp = sentences.values[sentences.offsets[h] : sentences.offsets[h + 1]]
        ref = sentences.values[sentences.offsets[r] : sentences.offsets[r + 1]]
        identical = len(hyp) == len(ref)
        for i in range(len(hyp)):
            identical = identical and words.forms[hyp[i]] == words.forms[ref[i]]
        while True:
            count = _word_candidates(hyp, ref, words, identical, synset_users, candidates)
            if not identical:
                count = _phrase_candidates(h, r, phrases, first_use, candidates, count)
            if count <= len(candidates):
                break
            candidates = np.empty((2 * count, 5), np.int64)
        matches, chunks = _search(candidates[:count], len(hyp), len(ref))
        _count(hyp, ref, words.is_function, candidates, matches, chunks, statistics[pair])
    return statistics


@compiled
def _word_candidates(
    hyp: np.ndarray,
    ref: np.ndarray,
    words: Words,
    exact_only: bool,
    synset_users: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the one-word candidates to `out`. The count returned may exceed what fitted."""
    synsets, offsets = words.synsets
    # Bit i % 64 says that hypothesis word i is in a synset, which rules out most pairs at once.
    for i in range(len(hyp)):
        for k in range(offsets[hyp[i]], offsets[hyp[i] + 1]):
            synset_users[synsets[k]] |= 1 << (i & 63)
    count = 0
    for j in range(len(ref)):
        word = ref[j]
        users = 0
        for k in range(offsets[word], offsets[word + 1]):
            users |= synset_users[synsets[k]]
        form, stem = words.forms[word], words.stems[word]
        for stage in range(1 if exact_only else 3 if users else 2):
            for i in range(len(hyp)):
                other = hyp[i]
                if words.forms[other] == form:
                    matches = stage == EXACT
                elif stage != SYNONYM:
                    matches = stage == STEM and words.stems[other] == stem
                else:
                    matches = False
                    if users >> (i & 63) & 1:
                        a, b = offsets[word], offsets[other]
                        while a < offsets[word + 1] and b < offsets[other + 1] and not matches:
                            matches = synsets[a] == synsets[b]
                            if synsets[a] < synsets[b]:
                                a += 1
                            else:
                                b += 1
                if matches:
                    if count < len(out):
                        out[count, REF], out[count, REF_LENGTH] = j, 1
                        out[count, HYP], out[count, HYP_LENGTH] = i, 1
                        out[count, STAGE] = stage
                    count += 1
    for i in range(len(hyp)):
        for k in range(offsets[hyp[i]], offsets[hyp[i] + 1]):
            synset_users[synsets[k]] = 0
    return count


@compiled
def _phrase_candidates(
    h: int, r: int, phrases: Phrases, first_use: np.ndarray, out: np.ndarray, count: int
) -> int:
    """Add the paraphrases of the reference's phrases, then of the hypothesis's, to `out`."""
    offsets, starts, lengths, numbers, (paraphrases, entries) = phrases
    for backwards in range(2):
        keys, others = (h, r) if backwards else (r, h)
        for other in range(offsets[others + 1] - 1, offsets[others] - 1, -1):
            first_use[numbers[other]] = other + 1
        for key in range(offsets[keys], offsets[keys + 1]):
            for entry in range(entries[numbers[key]], entries[numbers[key] + 1]):
                wanted = paraphrases[entry]
                if first_use[wanted] == 0:
                    continue
                for other in range(first_use[wanted] - 1, offsets[others + 1]):
                    if numbers[other] != wanted:
                        continue
                    if count < len(out):
                        i, j = (key, other) if backwards else (other, key)
                        out[count, REF], out[count, REF_LENGTH] = starts[j], lengths[j]
                        out[count, HYP], out[count, HYP_LENGTH] = starts[i], lengths[i]
                        out[count, STAGE] = PARAPHRASE
                    count += 1
        for other in range(offsets[others], offsets[others + 1]):
            first_use[numbers[other]] = 0
    return count


@compiled
def _arrange(candidates: np.ndarray, hyp_length: int, ref_length: int) -> tuple[np.ndarray, ...]:
    """Link the candidates of each reference position, in order, and find the forced ones.

    Returns each position's first candidate, each candidate's next (-1 for none), and whether a
    position's candidate is forced: no other candidate covers any of its words.
    """
    first = np.empty(ref_length, np.int64)
    first[:] = -1
    following = np.empty(len(candidates), np.int64)
    covers = np.zeros(ref_length + hyp_length, np.int64)
    forced = np.zeros(ref_length, np.int64)
    for c in range(len(candidates) - 1, -1, -1):
        following[c] = first[candidates[c, REF]]
        first[candidates[c, REF]] = c
        for k in range(candidates[c, REF_LENGTH]):
            covers[candidates[c, REF] + k] += 1
        for k in range(candidates[c, HYP_LENGTH]):
            covers[ref_length + candidates[c, HYP] + k] += 1
    for j in range(ref_length):
        c = first[j]
        if c >= 0:
            alone = True
            for k in range(candidates[c, REF_LENGTH]):
                alone = alone and covers[j + k] == 1
            for k in range(candidates[c, HYP_LENGTH]):
                alone = alone and covers[ref_length + candidates[c, HYP] + k] == 1
            forced[j] = alone
    return first, following, forced


# The columns of a search state. The used hypothesis words follow as bits, 64 a column.
COST, CHUNK_END, REF_END, USED = range(4)
CLOSED = -1  # As a chunk's end: there is no open chunk.
SKIP = -1  # As a move: no match starts at this position.


@compiled
def _search(candidates: np.ndarray, hyp_length: int, ref_length: int) -> tuple[np.ndarray, int]:
    """Beam search along the reference. Returns each position's chosen candidate, and the chunks.

    A state's cost packs (less gain, more chunks, more distance) into one integer, in that order
    of importance.
    """
    first, following, forced = _arrange(candidates, hyp_length, ref_length)
    chunk_cost, coarse = len(candidates) * max(hyp_length, ref_length) + 1, 0
    # Texts of many thousands of words need coarser distances to fit; the original overflows.
    while chunk_cost > max(2, (1 << 62) // ((ref_length + 2) * (hyp_length + ref_length + 2))):
        chunk_cost, coarse = chunk_cost // 2 + 1, coarse + 1
    gain_cost = chunk_cost * (ref_length + 2)
    width = USED + (hyp_length + 63) // 64
    states = np.zeros((2, BEAM, width), np.int64)
    states[0, 0, CHUNK_END] = CLOSED
    costs = np.empty(BEAM + 1, np.int64)
    # For each position and surviving state: its move times 64, plus its parent.
    history = np.empty((ref_length, BEAM + 1), np.int64)
    size = 1
    for j in range(ref_length):
        now, children = j & 1, 0
        for parent in range(size):
            inherited, chunk_end = states[now, parent, COST], states[now, parent, CHUNK_END]
            inside = j < states[now, parent, REF_END]
            c = SKIP if inside else first[j]
            while True:
                free = True
                if c == SKIP:
                    cost = inherited + (chunk_cost if chunk_end != CLOSED and not inside else 0)
                else:
                    i, length = candidates[c, HYP], candidates[c, HYP_LENGTH]
                    for k in range(i, i + length):
                        free = free and not states[now, parent, USED + (k >> 6)] >> (k & 63) & 1
                    # The original truncates the gain, so a one-word inexact match gains nothing.
                    exact = candidates[c, STAGE] == EXACT
                    gain = 2 if exact else length // 2 + candidates[c, REF_LENGTH] // 2
                    cost = inherited - gain * gain_cost
                    if chunk_end != CLOSED and chunk_end != i:
                        cost += chunk_cost
                    # It also charges a match's distance to the later siblings instead.
                    if forced[j]:
                        cost += abs(j - i) >> coarse
                    elif free:
                        inherited += abs(j - i) >> coarse
                if free:
                    slot = children
                    while slot > 0 and costs[slot - 1] > cost:
                        costs[slot], history[j, slot] = costs[slot - 1], history[j, slot - 1]
                        slot -= 1
                    costs[slot], history[j, slot] = cost, c * 64 + parent
                    children = min(children + 1, BEAM)
                if c == SKIP or forced[j]:
                    break
                c = following[c]

        size, new = children, 1 - now
        for child in range(size):
            c, parent = history[j, child] >> 6, history[j, child] & 63
            for column in range(CHUNK_END, width):
                states[new, child, column] = states[now, parent, column]
            states[new, child, COST] = costs[child]
            if c != SKIP:
                end = candidates[c, HYP] + candidates[c, HYP_LENGTH]
                states[new, child, CHUNK_END] = end
                states[new, child, REF_END] = j + candidates[c, REF_LENGTH]
                for k in range(candidates[c, HYP], end):
                    states[new, child, USED + (k >> 6)] |= 1 << (k & 63)
            elif j >= states[new, child, REF_END]:
                states[new, child, CHUNK_END] = CLOSED

    best, last = 0, ref_length & 1
    for state in range(size):
        is_open = states[last, state, CHUNK_END] != CLOSED
        costs[state] = states[last, state, COST] + (chunk_cost if is_open else 0)
        if costs[state] < costs[best]:
            best = state
    chunks = costs[best] % gain_cost // chunk_cost
    matches = np.empty(ref_length, np.int64)
    for j in range(ref_length - 1, -1, -1):
        matches[j], best = history[j, best] >> 6, history[j, best] & 63
    return matches, chunks


@compiled
def _count(
    hyp: np.ndarray,
    ref: np.ndarray,
    is_function: np.ndarray,
    candidates: np.ndarray,
    matches: np.ndarray,
    chunks: int,
    out: np.ndarray,
) -> None:
    """Fill one row of statistics, in the order that `meteor.statistics` documents."""
    out[20] = chunks
    for side in range(2):
        sentence, start, length = (ref, REF, REF_LENGTH) if side else (hyp, HYP, HYP_LENGTH)
        out[side] = len(sentence)
        for word in sentence:
            out[2 + side] += is_function[word]
        for c in matches:
            if c != SKIP:
                out[21 + side] += candidates[c, length]
                for k in range(candidates[c, start], candidates[c, start] + candidates[c, length]):
                    out[4 + 4 * candidates[c, STAGE] + 2 * is_function[sentence[k]] + side] += 1
