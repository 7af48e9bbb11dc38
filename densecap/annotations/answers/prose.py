"""Answers in running text and lists: times before each sentence, after it, or as tokens."""

import re
from itertools import pairwise

from densecap.annotations.answers.times import CLOCK, RANGE, Mention, Reading, mention, ranged

_LABEL = r"(?:event|step|scene|segment|clip|chapter|time(?:stamps?| range)?) ?\d*"
# What may stand between the start of a line or sentence and its times.
_OPENING = re.compile(
    rf"(?:^|\n|(?<=[.!?;。])(?=\s|[\[(<])|(?<=:) )[ \t*#>•|+-]*(?:\d{{1,3}}[.)|] )?[ *]*"
    rf"(?:{_LABEL}[ *:.-]*|(?:then|next|finally|first),? |at |in |during )?[ *`\[(<]*\Z",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"[ *`]*(?:[,:：，|\])>\n]|[-–—] )")
_CLOSING = re.compile(r"[ *`]*(?:[\])]|[.;|]?[ *]*(?:\n|\Z)|[.;] )")
_DURATION = re.compile(r"\b(?:for|about|every|another|takes?|after|within) *\Z", re.IGNORECASE)
_BULLET = re.compile(rf"^[\s*#>•|+-]*(?:\d{{1,3}}[.)|] |{_LABEL}[*]*:)?", re.IGNORECASE)
_CUT_TIME = re.compile(
    r"(?<=[.!?。])\s+[*\[(]*(?:from )?\d[\d.:]*(?: *(?:-|–|to) *[\d.:]*)?\s*\Z", re.I
)
_CHAPTER = re.compile(rf"[\s*#•-]*(?:\d{{1,3}}[.)] )?(?:at )?[*\[(]*({CLOCK})[*\])]*(.*)", re.I)
_TOKENS = re.compile(r"<time[=_ ]?(\d{1,9})>\s*<time[=_ ]?(\d{1,9})>((?:(?!<time)[\s\S])*)")
_HAS_TIME = re.compile(rf"{CLOCK}|\d *(?:seconds?|secs?|s)\b|<time|\bfrom \d", re.IGNORECASE)
_NEAR = 60  # characters before a time that tell what it is


def read_prose(text: str) -> Reading:
    """In whichever style gives the most events."""
    styles = _times_first, _times_last, _tokens, _chapters
    best = max((style(text) for style in styles), key=lambda each: len(each.mentions))
    return best if best.mentions else Reading([], with_times(text))


def with_times(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if _HAS_TIME.search(line)]


def tidy(sentence: str) -> str:
    """Without Markdown's emphasis, a field's name, or the marks that joined it to its times."""
    text = " ".join(re.sub(r"\*\*|__|`|</?s>|<\|\w+\|>", "", sentence).split())
    text = re.sub(r"^[\s*,:：，|\])>•–—-]+|[\s*,;:|\[(<–—-]+$", "", text)
    return re.sub(r"(?i)^(?:description|caption|event|action): *", "", text).replace(" | ", ": ")


def _times_first(text: str) -> Reading:
    heads: list[tuple[int, re.Match[str], Mention]] = []
    reading = Reading()
    for match in RANGE.finditer(text):
        opening = _OPENING.search(text, max(0, match.start() - _NEAR), match.start())
        found = ranged(match, "")
        # "2 - 3 eggs go in" opens a sentence too, and so does "Cook: 2 - 3 minutes".
        if opening and found and (found.kind != "bare" or _SEPARATOR.match(text, match.end())):
            in_line = heads and "\n" not in text[heads[-1][1].end() : match.start()]
            if not (in_line and text[opening.start() - 1] == ":"):
                heads.append((opening.start(), match, found))
    ends = [start for start, *_ in heads] + [len(text)]
    reading.unread += with_times(text[: ends[0]])
    for (_, match, found), end in zip(heads, ends[1:], strict=True):
        sentence, rest = _paragraph(text[match.end() : end])
        if end == len(text) and (cut := _CUT_TIME.search(sentence)):
            sentence = sentence[: cut.start()]
            reading.unread.append(cut[0].strip())
        _add(reading, found, sentence, match[0])
        reading.unread += with_times(rest)
    return reading


def _paragraph(text: str) -> tuple[str, str]:
    """A sentence, which may wrap or go on in indented lines, and the remarks after it."""
    lines = text.splitlines()
    kept: list[str] = []
    for place, line in enumerate(lines):
        said = tidy(" ".join(kept))
        is_whole = said.endswith((".", "!", "?", "。")) and not line[:1].isspace()
        if said and (not line.strip() or is_whole or _CHAPTER.match(line)):
            return " ".join(kept), "\n".join(lines[place:])
        kept.append(line.lstrip(" *•-") if place else line)
    return " ".join(kept), ""


def _times_last(text: str) -> Reading:
    reading = Reading()
    for line in text.splitlines():
        first = 0
        for match in RANGE.finditer(line):
            before, closing = line[first : match.start()], _CLOSING.match(line, match.end())
            is_set_off = match["from"] or re.search(r"(?:[\[(,:|–—-]|\bat)[ *]*\Z", before[-9:])
            found = ranged(match, "")
            if found and closing and is_set_off and not _DURATION.search(before[-_NEAR:]):
                sentence = re.sub(r"(?i)(?:\bat|\btime(?:stamps?)?:)[ *]*\Z", "", before)
                _add(reading, found, _BULLET.sub("", sentence.lstrip(".,; ")), match[0])
                first = closing.end()
        reading.unread += with_times(line[first:])
    return reading


def _tokens(text: str) -> Reading:
    reading = Reading([], with_times(_TOKENS.sub("\n", text)))
    for start, end, sentence in _TOKENS.findall(text):
        _add(reading, Mention(int(start), int(end), "token", ""), sentence, f"<time={start}>")
    return reading


def _chapters(text: str) -> Reading:
    reading = Reading()
    for line in text.splitlines():
        match = _CHAPTER.fullmatch(line)
        if (
            match
            and not RANGE.match(line, match.start(1))
            and (found := mention(match[1], None, ""))
        ):
            _add(reading, found, match[2], line)
        else:
            reading.unread += with_times(line)
    in_order = all(one.start <= other.start for one, other in pairwise(reading.mentions))
    return reading if in_order else Reading()


def _add(reading: Reading, found: Mention, sentence: str, times: str) -> None:
    if re.search(r"[^\W\d_]", said := tidy(sentence)):
        reading.mentions.append(found._replace(sentence=said))
    else:
        reading.unread.append(times.strip())
