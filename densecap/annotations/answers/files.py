"""From a file of answers to predictions in seconds."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from densecap.annotations import fields
from densecap.annotations.answers.prose import read_prose
from densecap.annotations.answers.records import read_records
from densecap.annotations.answers.times import Mention, Reading
from densecap.annotations.documents import Table, read_document
from densecap.annotations.ids import canonical_id, match_ids
from densecap.annotations.unit_guessing import Timed, guess_unit, last_end
from densecap.annotations.units import SECONDS, Unit, parse_unit
from densecap.errors import InputError, located, require, some
from densecap.events import Annotations, Event, Predictions
from densecap.files import PathLike

MAX_CHARACTERS = 200_000
_BINS = 100  # of Vid2Seq's time tokens, and of VTimeLLM's frames
_ANSWER = "answer", "response", "output", "prediction", "pred", "generatedcap", "generatedtext"
_REASONING = re.compile(r"(?is)\A.*(?:</think(?:ing)?>|<answer>|^[#* ]*final answer[*:]*)", re.M)


@dataclass(frozen=True)
class Parsed:
    """Every answered video is in `predictions`. `unread` has the text that gave no event."""

    predictions: Predictions
    unread: dict[str, list[str]]


def parse_answer(answer: str, duration: float | None = None, unit: str | None = None) -> Parsed:
    """One answer, as the video "". `unit` is that of the times that do not state their own."""
    return _parsed({"": (answer, duration)}, unit)


def parse_answers(
    path: PathLike, videos: Annotations | None = None, unit: str | None = None
) -> Parsed:
    """Rows of `video_id`, `answer` and, unless `videos` gives it, `duration`."""
    answers: dict[str, tuple[str, float | None]] = {}
    seen: dict[str, str] = {}
    with located(path):
        for place, row in _rows(read_document(path, extra=True)):
            others = {fields.plain(key): value for key, value in row["extra"].items()}
            if others.get("task") == "grounding":  # VTimeLLM logs both of its tasks in one file
                continue
            with located(place):
                name = fields.video_id(row.get("id"))
                if (first := seen.setdefault(canonical_id(name), place)) != place:
                    raise InputError(f"video {name} was answered in {first} too: keep one answer")
                answers[name] = _answer(others), fields.duration(row.get("duration"))
        require(bool(answers), "it has no answers")
        matches = match_ids(answers, videos := videos or {})
        if videos and not matches:
            raise InputError(f"none of its videos ({some(answers, 3)}) is among {some(videos, 3)}")
        for name, known in matches.items():
            answers[name] = answers[name][0], answers[name][1] or videos[known].duration
        return _parsed(answers, unit)


def _rows(document: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(document, Table):
        yield from document.rows
        return
    if isinstance(document, Mapping) and isinstance(document.get("results"), Mapping | list):
        document = document["results"]
    if isinstance(document, Mapping) and "id" not in fields.find_fields(tuple(document)):
        document = [{"video_id": name, "answer": answer} for name, answer in document.items()]
    for number, row in enumerate(document if isinstance(document, list) else [document], 1):
        with located(f"item {number}"):
            named = fields.named(row, extra=True)
        yield f"item {number}", named


def _answer(others: Mapping[str, Any]) -> str:
    keys = [key for key in _ANSWER if key in others]
    require(bool(keys), 'it has no "answer": give the model\'s text under that name')
    require(
        len(keys) == 1,
        f"it has both {' and '.join(keys)}, and one may be the reference: keep the model's",
    )
    answer = others[keys[0]] or ""  # a failed call is often logged as null
    text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def _parsed(answers: Mapping[str, tuple[str, float | None]], unit: str | None) -> Parsed:
    stated = None if unit is None else parse_unit(unit)
    readings = {name: _read(name, text) for name, (text, _) in answers.items()}
    if stated is None:
        _refuse_doubtful_units(readings, {name: each[1] for name, each in answers.items()})
    parsed = Parsed({}, {})
    for name, reading in readings.items():
        with located(f"video {name}"):
            events = _in_seconds(reading.mentions, answers[name][1], stated or SECONDS)
            fields.check_event_count(len(events))
        parsed.predictions[name] = [event for event in events if event.start <= event.end]
        reversed_ones = [
            f"{e.start:g} to {e.end:g} s ends before it starts: {e.sentence}"
            for e in events
            if e.start > e.end
        ]
        if unread := reading.unread + reversed_ones:
            parsed.unread[name] = unread
    return parsed


def _read(name: str, answer: str) -> Reading:
    require(
        len(answer) <= MAX_CHARACTERS,
        f"video {name}: its answer is over the limit of {MAX_CHARACTERS:,} characters",
    )
    plain = re.sub(r"[^\S\n]", " ", re.sub(r"\r|\x1b\[[\d;]*m", "", answer))
    text = _REASONING.sub("", plain).partition("</answer>")[0]
    if "<think" in text:
        return Reading([], ["reasoning that was cut off before any answer"])
    named = read_records(text)
    return named if named.mentions else read_prose(text)


def _refuse_doubtful_units(
    readings: Mapping[str, Reading], durations: Mapping[str, float | None]
) -> None:
    def of(*kinds: str) -> dict[str, list[Event]]:
        found = {
            name: [Event(m.start, m.end or m.start) for m in each.mentions if m.kind in kinds]
            for name, each in readings.items()
        }
        return {name: events for name, events in found.items() if events}

    cure = "add --time-unit bins:100 for VTimeLLM's, frames:FPS for a video's own, or s for seconds"
    if framed := of("frame"):
        raise InputError(f"the times of {some(framed, 3)} are frame numbers: {cure}")
    if (ranged := of("from")) and all(_are_bins(each, _BINS) for each in ranged.values()):
        raise InputError(
            f"the times of {some(ranged, 3)} are whole numbers up to {_BINS} with no unit, so they "
            f"may be frame indices: {cure}"
        )
    bare = of("bare", "from")
    timed = [Timed(bare[n], durations[n]) for n in bare if durations[n] and last_end(bare[n])]
    if guess := guess_unit(timed):
        raise InputError(
            f"the times of {some(bare, 3)} seem to be {guess.unit.meaning}: add --time-unit "
            f"{guess.unit.name}, or --time-unit s if they are seconds"
        )


def _are_bins(events: Sequence[Event], count: float) -> bool:
    return all(time % 1 == 0 and time <= count for e in events for time in (e.start, e.end))


def _in_seconds(mentions: Sequence[Mention], duration: float | None, unit: Unit) -> list[Event]:
    plain = [Event(m.start, m.end or 0) for m in mentions if m.kind != "seconds"]
    tokens = Unit("tokens", "time tokens", (unit.count if unit.indexed else _BINS) - 1, True)
    if unit.indexed and any(time % 1 for e in plain for time in (e.start, e.end)):
        unit = SECONDS  # no index has decimals
    units = {"seconds": SECONDS, "token": tokens}
    events = [
        units.get(m.kind, unit).convert([Event(m.start, m.end or 0, m.sentence)], duration)[0]
        for m in mentions
    ]
    for place, each in enumerate(mentions):
        if each.end is None:
            end = events[place + 1].start if place + 1 < len(events) else duration
            if end is None:
                raise InputError("its last chapter ends with the video: give the video's duration")
            events[place] = Event(events[place].start, end, each.sentence)
    return events
