"""Penn Treebank tokenisation that gives the tokens of Stanford's 3.4.1 tokeniser, lower-cased.

At each position the longest match wins, and the earlier rule on a tie. Where a rule has a group,
the group is the token and the rest is context, which counts towards the length all the same.
"""

import re
from collections.abc import Callable
from functools import cache

# Abbreviations that keep their dot. Those in the second list may also end a sentence.
_TITLES = (
    "adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr "
    "drs elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt "
    "natl pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs "
    "wm a\\.k\\.a m(?-i:[ft])g"
)
_ABBREVIATIONS = (
    "al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec "
    "esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn "
    "mo mon mont neb nev nov oct okla penn plc rd rt sep sept seq sq sr sys tel tenn thu tue tues "
    "univ va vt wed wis wisc wyo ph\\.d ed\\.d pp?t(?-i:[ey])s? "
    "(?-i:(?=[A-Z]))(?:ark|az|del|ill|la|mass|miss|ore|pa|tex|wash)"
)
_BEFORE_NUMBERS = "art ca fig figs no nos op pp prop"
# After an initial, these words show that its dot ended a sentence.
_SENTENCE_STARTS = (
    "a about according additionally after an as at but earlier he her here however if in it last "
    "many more mr\\. ms\\. now once one other our she since so some such that the their then there "
    "these they this we what when while yet you"
)
_FUSED = "cannot gonna gotta wanna lemme gimme"
_EXTENSIONS = (
    "bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php "
    "pl png ppt ps py sql tar txt wav x xml zip"
)
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_SYMBOLS = {
    **_BRACKETS,
    **{"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": "''", '"': "''", "…": "..."},
    **{"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"},
    **{"¢": "cents", "£": "#", "€": "$", "¤": "$", "₠": "$"},
}
_QUOTES = str.maketrans(
    {"‘": "`", "‛": "`", "‹": "`", "’": "'", "›": "'", "“": "``", "«": "``", "”": "''", "»": "''"}
)
_JOINED = str.maketrans({" ": "\xa0", "(": "-lrb-", ")": "-rrb-"})

_FUSED_WORDS = "|".join(_FUSED.split())
_PLAIN_WORDS = re.compile(rf"(?:(?!{_FUSED_WORDS})[a-z]++,? ++)*+", re.IGNORECASE | re.ASCII)
_LAST_WORD = re.compile(rf"(?!{_FUSED_WORDS})([a-z]{{2,}})\.? *\n", re.IGNORECASE | re.ASCII)
_MAY_KEEP_DOT = frozenset(re.findall("[a-z]+", f"{_TITLES} {_ABBREVIATIONS}")).union(
    ["mfg", "mtg"], (p + t for p in ("pt", "ppt") for t in ("e", "es", "y", "ys"))
)
# The original looks into the next line of its batch, which nearly always begins a sentence.
_NEXT_LINE = "\nA "


def tokenize(sentence: str) -> list[str]:
    """The tokens of a sentence that has no line breaks. A token may hold no-break spaces."""
    text, end = sentence + _NEXT_LINE, len(sentence)
    tokens: list[str] = []
    position = 0
    while position < end:
        if plain := _PLAIN_WORDS.match(text, position)[0]:  # type: ignore[index]
            tokens += plain.lower().replace(",", " ,").split()
            position += len(plain)
        last = _LAST_WORD.match(text, position)
        if last and (word := last[1].lower()) not in _MAY_KEEP_DOT:
            return [*tokens, word, "."] if "." in last[0] else [*tokens, word]
        token, length = ("", 1) if text[position] in " \n" else _longest(text, position)
        if token:
            tokens.append(token.lower())
        position += length
    return tokens


def _longest(text: str, position: int) -> tuple[str, int]:
    """The next token and how much text it takes. A character that no rule knows is dropped."""
    token, length, reach = "", 1, position
    for pattern, spell in _rules():
        match = pattern.match(text, position)
        if match and match.end() > reach:
            found = match[match.lastindex or 0]
            token, length, reach = spell(found), len(found), match.end()
    return token, length


def _any_of(words: str) -> str:
    return "(?i:" + "|".join(sorted(words.split(), key=len, reverse=True)) + ")"


def _word(token: str) -> str:
    return token.replace("\xad", "")


def _joined(token: str) -> str:
    return token.translate(_JOINED)


def _quotes(token: str) -> str:
    return token.replace("&apos;", "'").translate(_QUOTES)


def _symbol(token: str) -> str:
    return _SYMBOLS.get(token.lower(), token)


def _ampersands(token: str) -> str:
    return re.sub("(?i)&amp;", "&", token)


@cache
def _rules() -> list[tuple[re.Pattern[str], Callable[[str], str]]]:
    letter = r"[^\W\d_²³¹¼-¾\u2070-\u209f\u2150-\u2182\u2460-\u2793\U00010000-\U0010ffff]"
    alnum = rf"(?:{letter}|\d)"
    marked = rf"(?:{letter}|[\xad\u0300-\u036f]|&[aeiouAEIOU](?:acute|grave|uml);)"
    word = rf"{marked}(?:{marked}|\d)*(?:[.!?]{marked}(?:{marked}|\d)*)*"
    apostrophe = "(?:['’]|&(?i:apos);)"
    inner_quote = "(?:['’`‘‛]|&(?i:apos);)"
    clitic = f"{apostrophe}(?i:[msd]|re|ve|ll)"
    negation = f"[nN]{inner_quote}[tT]"
    part = rf"(?:[dDoOlL]{inner_quote}{alnum})?{alnum}+"
    thing = f"{part}(?:[-_‐‑]{part})*"
    initials = r"[A-Za-z](?:\.[A-Za-z])+"
    compound = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*(?:-(?:{initials}\.|[A-Za-z0-9\xad]+))+"
    company = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
    slashed = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
    name = r"[A-Za-z][A-Za-z0-9_:.\-]*"
    attribute = rf"""{name}(?: *= *(?:'[^'\n]*'|"[^"\n]*"))?"""
    tag = rf"<(?:[!?][A-Za-z-][^>\n]*|{name}(?: +{attribute})* */?|/{name}) *>"
    url_end = r'[^ \n"<>|.!?(){},-]'
    path = rf'(?:/[^ \n"<>|()]+{url_end})?'
    mailbox = r'[^ \n"<>|(){}.\xa0]+'
    eye = r"[\-^x=~<>']"
    space = r"[ \n\xa0\u2000-\u200a\u3000]"

    rules: list[tuple[str, Callable[[str], str]]] = [
        (r"(?i:c\+\+|[cf]#)", str),
        (f"(?={_any_of(_FUSED)})(...)(?i:not|..)", str),
        ("('[tT])(?i:is|was)", str),
        (tag, lambda token: token.replace(" ", "\xa0")),
        ("&(?i:md|mdash|ndash);|[–—―]", lambda _: "--"),
        ("&(?i:nbsp);", lambda _: ""),
        ("&(?:(?i:amp|lt|gt)|quot);", _symbol),
        ("&(?:(?i:ht|tl|ur|lr|qc|ql|qr|odq|cdq|quot)|#[0-9]+);", str),
        (f"({word}){clitic}", _word),
        (f"([A-Za-z\xad]*[A-MO-Za-mo-z]){negation}", _word),
        (word, _word),
        # Words with an apostrophe that is no clitic.
        (f"{apostrophe}(?i:n{apostrophe}|em|till?|cause|[2-9]0s)", str),
        (f"('[nN]){space}|((?:’|&(?i:apos);)[nN])", str),
        (f"(?i:[ldj]|dunkin|somethin|ol){apostrophe}", str),
        (f"[A-HJ-XZn]{inner_quote}{letter}{{2,}}", str),
        (f"{letter}+[aeiouyAEIOUY]{inner_quote}[aeiouA-Z]{letter}*", str),
        (r"(?i:cont'd\.|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l)", str),
        (f"[oO]{inner_quote}[oO]", str),
        (f"([yY]{apostrophe}){letter}", str),
        # Addresses.
        (rf'(?i:https?)://[^ \n"<>|(){{}}]+{url_end}', str),
        (rf'(?i:www)\.(?:[^ \n"<>|.!?(){{}},]+\.)+[a-zA-Z]{{2,4}}{path}', str),
        (rf"""(?:[^ \n"`'<>|.!?(){{}}$,-_]+\.)+(?i:com|net|org|edu){path}""", str),
        (rf'(?:<|&lt;)?[a-zA-Z0-9][^ \n"<>|(){{}}\xa0]*@(?:{mailbox}\.)*{mailbox}>?', str),
        (f"@[a-zA-Z_][a-zA-Z_0-9]*|#{marked}+", str),
        (f"({clitic})[^A-Za-z]", _quotes),
        (f"({negation})[^A-Za-z]", _quotes),
        # Numbers.
        (r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}", str),
        (r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)", str),
        ("[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)", str),
        (r"(?:\d{1,4}[- \xa0])?\d{1,4}(?:\\?/|⁄)\d{1,4}", _joined),
        (r"(?i:-(?:[lr][rcs]b)-|c\.d\.s|pro-|anti-|s(?:&|&amp;)(?:p-500|ls))", _ampersands),
        (f"(?i:cap{apostrophe}n|c{apostrophe}est)", str),
        (rf"{slashed}(?:\\?/{slashed}){{1,2}}", str),
        (r"[A-Z]*\$", str),
        # Dots that belong to the word before.
        (rf"([A-Za-z])\.{space}+(?:(?=[A-Z]){_any_of(_SENTENCE_STARTS)}|{tag}){space}", str),
        (rf"({_any_of(_BEFORE_NUMBERS)}\.){space}?\d", str),
        (rf"({_any_of(_ABBREVIATIONS)}\.)(?s:..)", str),
        (rf"(?:{initials}|{_any_of(_TITLES)}|[A-Za-z])\.", str),
        (rf"({apostrophe}[0-9][0-9]){space}", str),
        (rf"({alnum}+(?:\.{alnum}+)*\.{_any_of(_EXTENSIONS)})(?:{space}|[.?!,])", str),
        *((rf"({stem}\.)[,;:、]", _ampersands) for stem in (word, compound, thing, company)),
        # Telephone numbers.
        (
            r"(?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0])?[0-9]{2,4}[- \xa0])"
            r"[0-9]{3,4}[- \xa0]?[0-9]{3,5}",
            _joined,
        ),
        (r"(?:\+{0,2}[0-9]{2,4}\.)?[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5}", str),
        # Emoticons.
        (r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]", _joined),
        (rf"{eye}_{eye}|\({eye}[_.]?{eye}\)|\([\^x=~<>']-[\^x=~<>'`]\)", _joined),
        # Punctuation and compounds.
        ("-+", lambda token: "--" if 2 <= len(token) <= 4 else token),
        (r"\.{3,5}|(?:\.[ \xa0]){2,4}\.", lambda _: "..."),
        (r"@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>", str),
        (compound, _word),
        (thing, str),
        (company, _ampersands),
        ("(')[A-Za-z][^ \n\xa0]", _quotes),
        (f"{clitic}|{negation}", _quotes),
        ("''|[`‘-‟‹›«»]{1,2}|'|&(?i:apos);", _quotes),
        (
            r"[!-~¡-¬®-¿×÷‖‗†-‣…‰-‸※‾-⁂⁄⁺-⁾₊-₎₠₤€\u2100-\u214f⅓-⅞\u2190-\u2bff、。〒・！-／：-＠［-｀｛-･]",
            _symbol,
        ),
    ]
    return [(re.compile(pattern), spell) for pattern, spell in rules]
