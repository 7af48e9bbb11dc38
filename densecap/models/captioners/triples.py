"""A rough subject, verb and object for English captions, with no parser."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

Phrase = tuple[str, ...]
Triple = tuple[Phrase, Phrase, Phrase]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DETERMINERS = _words("a an the some two three several another his her their its")
_AUXILIARIES = _words("is are was were")
_PREPOSITIONS = _words(
    "about across along around at away back behind by down from in inside into of off on onto "
    "out over through to toward towards under up with"
)
_OTHERS = _words("also and as but continues seen shown that then when which while who")
_FUNCTION_WORDS = _DETERMINERS | _AUXILIARIES | _PREPOSITIONS | _OTHERS
_NOT_ACTIONS = frozenset(["wearing", "dressed"])


def triples(captions: Sequence[Phrase]) -> list[Triple]:
    """Each lower-case caption's ("a", "man"), ("is", "riding") and ("on", "a", "horse").

    A verb is a word that these captions often put before an article or a preposition, and seldom
    after an article. A role that is not found is empty, as is the subject of an imperative.
    """
    before, after = Counter[str](), Counter[str]()
    uses = Counter(word for caption in captions for word in caption)
    for caption in captions:
        for first, second in pairwise(caption):
            before[first] += second in _DETERMINERS or second in _PREPOSITIONS
            after[second] += first in _DETERMINERS
    verbs = {
        word
        for word, count in uses.items()
        if word.isalpha()
        and (before[word] > 0.4 * count or re.search(r"..(ing|ed)$", word))
        and after[word] < 0.1 * count
    }
    verbs -= _FUNCTION_WORDS | _NOT_ACTIONS
    return [_triple(caption, verbs) for caption in captions]


def _triple(caption: Phrase, verbs: set[str]) -> Triple:
    places = [n for n, word in enumerate(caption) if word in verbs]
    places = [n for n in places if n == 0 or caption[n - 1] not in _DETERMINERS | _PREPOSITIONS]
    if not places:
        return _noun_phrase(caption), (), ()
    verb = places[0]
    opening = verb - (verb > 0 and caption[verb - 1] in _AUXILIARIES)
    subject = _noun_phrase(caption[:opening])
    return subject, caption[opening : verb + 1], _noun_phrase(caption[verb + 1 :])


def _noun_phrase(words: Phrase) -> Phrase:
    """The opening prepositions and article, and the last of the content words that follow."""
    lead: list[str] = []
    head: list[str] = []
    for word in words:
        if word.isalpha() and word not in _FUNCTION_WORDS | _NOT_ACTIONS:
            head = [word]
        elif head or word not in _DETERMINERS | _PREPOSITIONS:
            break
        else:
            lead.append(word)
    return (*lead, *head) if head else ()
