"""Captions to token ids and back: the interface, and the vocabulary of words in any script."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import regex

from densecap.errors import require
from densecap.registry import register

PAD, START, END, UNKNOWN = range(4)  # of `Words`; another tokenizer has its own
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


class Tokenizer(ABC):
    """Ids run from 0 to under `size`. `pad` may be `start`, but is never in an encoded sentence.

    A checkpoint rebuilds a registered tokenizer from its `state`.
    """

    pad: int
    start: int
    end: int

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def encode(self, sentence: str) -> list[int]:
        """The sentence's ids, closed by `end`."""

    @abstractmethod
    def decode(self, ids: Iterable[int]) -> str:
        """The text, without special tokens."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Its registered `name`, and its keyword arguments as plain values."""

    @property
    def banned(self) -> list[int]:
        """The ids that are never written."""
        return sorted({self.pad, self.start} - {self.end})

    def plain(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's ids as they stand in running text, so that texts can be joined."""
        return [self.encode(text)[:-1] for text in texts]

    def unknown_share(self, texts: Sequence[str]) -> float:
        """The share of the characters that it has no means to spell."""
        return 0.0

    def pieces(self, sentence: str) -> list[str]:
        """The text of each of the sentence's tokens, to show to people."""
        return [self.decode([token]) for token in self.encode(sentence)[:-1]]

    def spellings(self) -> list[str]:
        """Each id's text as it stands inside a sentence; empty for a special token."""
        return [self.decode([token]) for token in range(self.size)]

    def is_word(self) -> list[bool]:
        """For each id, whether it is a word, as opposed to punctuation or a special token.

        `end` counts as one, so that a sentence that breaks off agrees less with a whole one.
        """
        spelt = enumerate(self.spellings())
        return [token == self.end or any(map(str.isalnum, text)) for token, text in spelt]

    def following(self, known: Tokenizer) -> Self:
        """The tokenizer for fine-tuning a model that was trained with `known`."""
        return self


@register("tokenizer", "words")
@dataclass(frozen=True, kw_only=True)
class Words(Tokenizer):
    """A vocabulary that ignores letter case when reading and restores it when writing.

    `words` holds each token in its usual spelling; `capitals` says that sentences start with one.
    """

    words: list[str]
    capitals: bool
    pad, start, end = PAD, START, END

    def __post_init__(self) -> None:
        require(all(isinstance(word, str) for word in self.words), "its vocabulary is not words")

    @classmethod
    def build(cls, sentences: Sequence[str], size: int) -> Self:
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
        return cls(words=[*SPECIAL, *words], capitals=2 * capitalised > len(sentences))

    @property
    def size(self) -> int:
        return len(self.words)

    @property
    def banned(self) -> list[int]:
        return [PAD, START, UNKNOWN]

    @cached_property
    def ids(self) -> dict[str, int]:
        """Lower-case token to id."""
        return {word.lower(): index for index, word in enumerate(self.words)}

    def encode(self, sentence: str) -> list[int]:
        return [*(self.ids.get(token.lower(), UNKNOWN) for token in split(sentence)), END]

    def decode(self, ids: Iterable[int]) -> str:
        text = "".join(self.words[index] for index in ids if index >= len(SPECIAL)).strip()
        return _SENTENCE_START.sub(lambda m: m[0].upper(), text) if self.capitals else text

    def state(self) -> dict[str, Any]:
        return {"name": "words", **asdict(self)}

    def pieces(self, sentence: str) -> list[str]:
        return [token.strip() for token in split(sentence)]

    def spellings(self) -> list[str]:
        return [""] * len(SPECIAL) + self.words[len(SPECIAL) :]

    def following(self, known: Tokenizer) -> Self:
        """Known words keep their ids, and new ones follow."""
        if not isinstance(known, Words):
            return self
        added = [word for word in self.words if word.lower() not in known.ids]
        return replace(self, words=[*known.words, *added])
