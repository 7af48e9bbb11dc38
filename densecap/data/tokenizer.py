"""Captions to word ids and back, in any script."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import regex

PAD, START, END, UNKNOWN = range(4)
SPECIAL = ("<pad>", "<start>", "<end>", "<unknown>")

# A token is a word, or one character of anything else, with the space before it if there is
# one, so joining tokens restores the text. Scripts written without spaces go by the character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf" ?(?:[\w--[{_UNSPACED}]]+|\X)", regex.VERSION1)
_SENTENCE_START = regex.compile(r"(?:^|[.!?] )\p{Ll}")


def split(sentence: str) -> list[str]:
    """Cut a sentence into tokens, keeping their letter case."""
    text = " ".join(unicodedata.normalize("NFC", sentence).split())
    return _TOKEN.findall(f" {text}") if text else []


@dataclass(frozen=True)
class Tokenizer:
    """A vocabulary that ignores letter case when reading and restores it when writing.

    `words` holds each token in its usual spelling; `capitals` says that sentences start with one.
    """

    words: list[str]
    capitals: bool

    @classmethod
    def build(cls, sentences: Sequence[str], size: int) -> Tokenizer:
        """Keep the `size` commonest tokens of the training captions."""
        counts: Counter[str] = Counter()
        opening: Counter[str] = Counter()
        for tokens in map(split, sentences):
            counts.update(tokens)
            opening.update(
                token
                for before, token in zip([".", *tokens], tokens, strict=False)
                if before in (".", "!", "?")
            )
        spellings = defaultdict(list)
        for token in counts:
            spellings[token.lower()].append(token)
        commonest = sorted(spellings.values(), key=lambda forms: -sum(counts[f] for f in forms))
        # A capital at the start of a sentence says nothing about how the word is spelt.
        words = [
            max(forms, key=lambda form: (counts[form] - opening[form], counts[form]))
            for forms in commonest[:size]
        ]
        capitalised = sum(sentence.lstrip()[:1].isupper() for sentence in sentences)
        return cls([*SPECIAL, *words], capitals=2 * capitalised > len(sentences))

    @cached_property
    def ids(self) -> dict[str, int]:
        """Lower-case token to id."""
        return {word.lower(): index for index, word in enumerate(self.words)}

    def encode(self, sentence: str) -> list[int]:
        """The sentence's ids, closed by END."""
        return [*(self.ids.get(token.lower(), UNKNOWN) for token in split(sentence)), END]

    def decode(self, ids: Iterable[int]) -> str:
        text = "".join(self.words[index] for index in ids if index >= len(SPECIAL)).strip()
        return _SENTENCE_START.sub(lambda m: m[0].upper(), text) if self.capitals else text

    def is_word(self) -> list[bool]:
        """For each id, whether it is a word, as opposed to punctuation or a special token.

        END counts as one, so that a sentence that breaks off agrees less with a whole one.
        """
        words = self.words[len(SPECIAL) :]
        return [n == END for n in range(len(SPECIAL))] + [any(map(str.isalnum, w)) for w in words]
