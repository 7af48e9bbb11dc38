"""How each protocol turns a sentence into words separated by single spaces."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from densecap.metrics import ptb

# The original also lists brackets, but in upper case, so they are never dropped.
_PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
# To the Java tokeniser most of these end a line, which shifts every later sentence of a batch.
_BREAKS = re.compile("[\t\n\v\f\r\x85\u2028\u2029]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ASCII_WORD = re.compile("[A-Za-z]+")


def composed(text: str) -> str:
    """One spelling for each accented letter, whichever system saved the file."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


@lru_cache(maxsize=1 << 16)
def prepare_coco(sentence: str) -> str:
    """Treebank tokens without punctuation, as pycocoevalcap makes them."""
    sentence = composed(sentence)
    tokens = ptb.tokenize(sentence if sentence.isprintable() else _BREAKS.sub(" ", sentence))
    return " ".join([token for token in tokens if token not in _PUNCTUATION])


def prepare_ascii(sentence: str) -> str:
    """The ActivityNet scripts' way: like `prepare_coco`, once all that is not ASCII is blanked."""
    if not sentence.isascii():
        sentence = _NOT_ASCII.sub(" ", composed(sentence))
    return prepare_coco(sentence)


def prepare_letters(paragraph: str) -> str:
    """The paragraph protocol's way: only the letters a to z are kept."""
    return " ".join(_ASCII_WORD.findall(composed(paragraph))).lower()


def prepare_unicode(sentence: str) -> str:
    """Words and emoji of any script. Where a script has no spaces, each character is a word."""
    ignorable, word = _unicode_patterns()
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", sentence).casefold())
    return " ".join(word.findall(ignorable.sub("", folded)))


@cache
def _unicode_patterns() -> tuple[Any, Any]:
    import regex

    scripts = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar")
    unspaced = "".join(rf"\p{{{script}}}" for script in scripts) + "ー"
    word = rf"[[{unspaced}]--\p{{P}}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{unspaced}]]+|\p{{So}}"
    # Joiners, soft hyphens and variation selectors; a zero-width space does separate words.
    ignorable = r"[\p{Default_Ignorable_Code_Point}--\u200b]"
    return regex.compile(ignorable, regex.V1), regex.compile(word, regex.V1)


def needs_unicode(sentences: Sequence[str]) -> str | None:
    """A sentence that shows the text is not English, or None if the English protocols will do.

    They will not if they would erase over 1% of the sentences, or if a fifth (and at least ten)
    have a non-ASCII letter. English with the odd "sauté" or "piñata" passes.
    """
    if len(lost := erased(sentences)) > len(sentences) / 100:
        return lost[0]
    touched = [sentence for sentence in sentences if _foreign_share(sentence)]
    return touched[0] if len(touched) >= max(10, len(sentences) / 5) else None


def erased(sentences: Sequence[str]) -> list[str]:
    """Those that would lose over a quarter of their letters to the English protocols."""
    return [sentence for sentence in sentences if _foreign_share(sentence) > 1 / 4]


def _foreign_share(sentence: str) -> float:
    if sentence.isascii():
        return 0
    letters = [c for c in composed(sentence) if c.isalpha()]
    return sum(not letter.isascii() for letter in letters) / max(len(letters), 1)
