"""Choosing among sentences by their words, in any script."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex

WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+(?:['’-]\w+)*")
_ARTICLES = {"a", "an", "the"}
_TRUST = 25  # in CLIP: a cosine that is higher by 0.03 doubles a vote


def consensus(candidates: Sequence[str], fit: np.ndarray) -> str:
    """The one that agrees most with all. Those that `fit` the pictures better have more votes."""
    if not candidates:
        return ""
    grams, votes = [_grams(sentence) for sentence in candidates], np.exp(_TRUST * fit)
    support = np.array([[_agreement(ours, theirs) for theirs in grams] for ours in grams]) @ votes
    return candidates[support.argmax()]


def say_the_same(first: str, second: str) -> bool:
    """Whether one only adds to the other, as "... in a kitchen" does."""
    short, long = sorted((_words(first), _words(second)), key=len)
    return short == long or (len(short) > 3 and short == long[: len(short)])


def _words(sentence: str) -> list[str]:
    return [word for word in WORD.findall(sentence.lower()) if word not in _ARTICLES]


def _grams(sentence: str) -> set[object]:
    words = WORD.findall(sentence.lower())
    return {*_words(sentence), *pairwise(words)}


def _agreement(ours: set[object], theirs: set[object]) -> float:
    return 2 * len(ours & theirs) / max(1, len(ours) + len(theirs))
