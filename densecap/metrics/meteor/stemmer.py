"""The Snowball English (Porter2) stemmer as it stood when METEOR 1.5 was released.

Snowball 3 changed the algorithm ("added", "evening", "paste"), so a stemming library would tie
the scores to whichever version happens to be installed.
"""

import re

_VOWEL = re.compile("[aeiouy]")
_CONSONANT_Y = re.compile("(^|[aeiouy])y")
_REGION = re.compile("[aeiouy][^aeiouy]")
_SPECIAL_PREFIX = re.compile("gener|commun|arsen")
_SHORT_ENDING = re.compile("(?:[^aeiouy][aeiouy][^aeiouywxY]|^[aeiouy][^aeiouy])$")
_DOUBLES = ("bb", "dd", "ff", "gg", "mm", "nn", "pp", "rr", "tt")

# fmt: off
_IRREGULAR = {
    "skis": "ski", "skies": "sky", "dying": "die", "lying": "lie", "tying": "tie", "idly": "idl",
    "gently": "gentl", "ugly": "ugli", "early": "earli", "only": "onli", "singly": "singl",
    "sky": "sky", "news": "news", "howe": "howe", "atlas": "atlas", "cosmos": "cosmos",
    "bias": "bias", "andes": "andes",
}
_NOT_INFLECTED = {
    "inning", "outing", "canning", "herring", "earring", "proceed", "exceed", "succeed",
}
_STEP_2 = {
    "tional": "tion", "enci": "ence", "anci": "ance", "abli": "able", "entli": "ent",
    "izer": "ize", "ization": "ize", "ational": "ate", "ation": "ate", "ator": "ate",
    "alism": "al", "aliti": "al", "alli": "al", "fulness": "ful", "ousli": "ous",
    "ousness": "ous", "iveness": "ive", "iviti": "ive", "biliti": "ble", "bli": "ble",
    "ogi": "og", "fulli": "ful", "lessli": "less", "li": "",
}
_STEP_3 = {
    "tional": "tion", "ational": "ate", "alize": "al", "icate": "ic", "iciti": "ic", "ical": "ic",
    "ful": "", "ness": "", "ative": "",
}
_STEP_4 = dict.fromkeys([
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ism", "ate",
    "iti", "ous", "ive", "ize", "ion",
], "")
# fmt: on
_MUST_FOLLOW = {"ogi": "l", "li": "cdeghkmnrt", "ion": "st"}
_DERIVATIONS = [(step, tuple(sorted(step, key=len)[::-1])) for step in (_STEP_2, _STEP_3, _STEP_4)]


def stem(word: str) -> str:
    """The stem of a lower-case word."""
    if word in _IRREGULAR or len(word) < 3:
        return _IRREGULAR.get(word, word)
    word = word.removeprefix("'")
    if "y" in word:
        word = _CONSONANT_Y.sub(r"\1Y", word)
    r1 = _end(_SPECIAL_PREFIX.match(word) or _REGION.search(word), word)
    r2 = _end(_REGION.search(word, r1), word)
    word = _without_plural(word)
    if word not in _NOT_INFLECTED:
        word = _without_tense(word, r1)
        if len(word) > 2 and word[-1] in "yY" and word[-2] not in "aeiouy":
            word = word[:-1] + "i"
        word = _without_last_letter(_without_derivation(word, r1, r2), r1, r2)
    return word.replace("Y", "y")


def _end(match: re.Match[str] | None, word: str) -> int:
    return match.end() if match else len(word)


def _split(word: str, suffixes: tuple[str, ...]) -> tuple[str, str]:
    """Cut off the first of the suffixes that the word ends in, if any."""
    if word.endswith(suffixes):
        for suffix in suffixes:
            if word.endswith(suffix):
                return word[: -len(suffix)], suffix
    return word, ""


def _without_plural(word: str) -> str:
    word, _ = _split(word, ("'s'", "'s", "'"))
    rest, suffix = _split(word, ("sses", "ied", "ies", "us", "ss", "s"))
    if suffix == "sses":
        return rest + "ss"
    if suffix in ("ied", "ies"):
        return rest + ("i" if len(rest) > 1 else "ie")
    return rest if suffix == "s" and _VOWEL.search(rest[:-1]) else word


def _without_tense(word: str, r1: int) -> str:
    rest, suffix = _split(word, ("eedly", "ingly", "edly", "eed", "ing", "ed"))
    if suffix in ("eed", "eedly"):
        return rest + "ee" if len(rest) >= r1 else word
    if not suffix or not _VOWEL.search(rest):
        return word
    if rest.endswith(_DOUBLES):
        return rest[:-1]
    if rest.endswith(("at", "bl", "iz")) or (len(rest) == r1 and _SHORT_ENDING.search(rest)):
        return rest + "e"
    return rest


def _without_derivation(word: str, r1: int, r2: int) -> str:
    for replacements, suffixes in _DERIVATIONS:
        rest, suffix = _split(word, suffixes)
        region = r2 if replacements is _STEP_4 or suffix == "ative" else r1
        if suffix and len(rest) >= region and rest[-1] in _MUST_FOLLOW.get(suffix, rest[-1]):
            word = rest + replacements[suffix]
    return word


def _without_last_letter(word: str, r1: int, r2: int) -> str:
    rest = word[:-1]
    if word.endswith("e") and len(rest) >= r1 and not _SHORT_ENDING.search(rest):
        return rest
    return rest if word.endswith(("e", "ll")) and len(rest) >= r2 else word
