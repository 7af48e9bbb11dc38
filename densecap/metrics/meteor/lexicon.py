"""What METEOR knows about an English word: its stem, its synonym sets, whether it has content."""

from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

from densecap.metrics.meteor.index import load_index, word_list
from densecap.metrics.meteor.stemmer import stem

# WordNet's rules for finding a base form. The first that gives a dictionary word wins.
# fmt: off
_REWRITES = (
    ("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"),
    ("men", "man"), ("ies", "y"), ("es", "e"), ("es", ""), ("ed", "e"), ("ed", ""),
    ("ing", "e"), ("ing", ""), ("er", ""), ("est", ""), ("er", "e"), ("est", "e"),
)
# fmt: on
_INFLECTIONS = tuple(suffix for suffix, _ in _REWRITES)


class Word(NamedTuple):
    """METEOR compares words and stems by their hashes. `node` is -1 outside the index."""

    form: int
    stem: int
    is_function: bool
    node: int
    synsets: tuple[int, ...]


class _Lexicon:
    def __init__(self) -> None:
        index = load_index()
        words = index.words.tobytes().decode().split("\n")
        self.nodes = dict(zip(words, range(len(words)), strict=True))
        self.offsets, self.all_synsets = index.synset_offsets.tolist(), index.synsets
        self.function_words = frozenset(word_list("function/english.words"))
        self.irregular: defaultdict[str, list[str]] = defaultdict(list)
        lines = word_list("synonym/english.exceptions")
        for base, forms in zip(lines[::2], lines[1::2], strict=True):
            for form in forms.split():
                self.irregular[form].append(base)

    def synsets(self, word: str) -> list[int]:
        if (node := self.nodes.get(word)) is None:
            return []
        return self.all_synsets[self.offsets[node] : self.offsets[node + 1]].tolist()

    def base_synsets(self, word: str) -> list[int]:
        if word in self.irregular:
            return [synset for base in self.irregular[word] for synset in self.synsets(base)]
        if len(word) > 2 and word.endswith(_INFLECTIONS) and not word.endswith("ss"):
            for suffix, ending in _REWRITES:
                if word.endswith(suffix) and (found := self.synsets(word[: -len(suffix)] + ending)):
                    return found
        return []


_lexicon = cache(_Lexicon)


@lru_cache(maxsize=1 << 16)
def look_up(word: str) -> Word:
    lexicon = _lexicon()
    form, root = _java_hash(word), stem(word)
    return Word(
        form=form,
        stem=form if root == word else _java_hash(root),
        is_function=word in lexicon.function_words,
        node=lexicon.nodes.get(word, -1),
        synsets=tuple(sorted({*lexicon.synsets(word), *lexicon.base_synsets(word)})),
    )


def _java_hash(word: str) -> int:
    value = 0
    for unit in memoryview(word.encode("utf-16", "surrogatepass")).cast("H")[1:]:
        value = (31 * value + unit) & 0xFFFFFFFF
    return value
