"""METEOR's own tokenisation (its `-norm` option), which it applies to text already tokenised."""

import re
from functools import cache

from densecap.metrics.meteor.index import word_list

_LETTERS = "A-Za-zÀ-ÖØ-öø-ž\u0400-\u0527\ua640-\ua66e\ua67e-\ua697\u1d00-\u1d7f"
_PLAIN = re.compile("[a-z0-9 ]*")
_LETTER = re.compile(f"[{_LETTERS}]")
_DOTS = re.compile(r"\.{2,}")


@cache
def _passes() -> list[tuple[re.Pattern[str], str]]:
    """Substitutions, in order. Each consumes its neighbours, so `a-b-c` gives `a b-c`."""
    passes = [
        (rf"([^0-9{_LETTERS}\s.,\-'`‘’])", r" \1 "),
        (r"(\.{2,})", r" \1 "),
        ("([^0-9]),([^0-9])", r"\1 , \2"),
        ("([0-9]),([^0-9])", r"\1 , \2"),
        ("([^0-9]),([0-9])", r"\1 , \2"),
        ("[`‘’]", "'"),
        ("''|[“”]", ' " '),
        ("–", "-"),
        ("--", "-"),
        (f"([0-9{_LETTERS}.])-([0-9{_LETTERS}])", r"\1 \2"),
        (f"([^{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        (f"([^0-9{_LETTERS}])'([{_LETTERS}])", r"\1 ' \2"),
        (f"([{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        (f"([{_LETTERS}])'([{_LETTERS}])", r"\1 '\2"),
        ("([0-9])'(s)", r"\1 '\2"),
    ]
    return [(re.compile(pattern, re.ASCII), replacement) for pattern, replacement in passes]


@cache
def _prefixes() -> dict[str, bool]:
    """Abbreviations that keep their dot, and whether they do so only before a number."""
    lines = [line for line in word_list("nonbreaking/english.prefixes") if line[:1].isalpha()]
    return {line.split()[0]: "#NUMERIC_ONLY#" in line for line in lines}


def normalise(text: str) -> list[str]:
    if _PLAIN.fullmatch(text):
        return text.split()
    text = f" {text} "
    for pattern, replacement in _passes():
        text = pattern.sub(replacement, text)
    if "." in text:
        words = [word for word in text.split(" ") if word]
        text = " ".join(map(_place_dot, words, [*words[1:], ""], strict=False))
    return text.lower().split()


def _place_dot(word: str, following: str) -> str:
    if not word.endswith(".") or word == "." or _DOTS.fullmatch(word):
        return word
    rest = word[:-1]
    if "." in rest and _LETTER.search(rest):
        return word.replace(".", "")
    if "a" <= following[:1] <= "z":
        return word
    if rest in _prefixes() and (not _prefixes()[rest] or "0" <= following[:1] <= "9"):
        return word
    return f"{rest} ."
