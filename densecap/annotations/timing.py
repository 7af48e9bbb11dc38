"""Every check of times: against the video's duration, the references and the features' length."""

import logging
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import median

from densecap.annotations.ids import match_ids
from densecap.annotations.unit_guessing import Guess, Timed, guess_unit, last_end
from densecap.annotations.units import SECONDS, Unit, parse_unit
from densecap.errors import InputError, located, some
from densecap.events import Annotations, Event, Predictions, Video

log = logging.getLogger(__name__)

MANY = 0.25  # the share of videos past which a disagreement is no odd case
_SAMPLE = 300  # videos that a unit is guessed from
_USUAL = (5, 400)  # seconds that most captioned videos last
_FOR_REFERENCES = "--reference-time-unit"


def check_times(videos: Annotations, option: str | None = None) -> None:
    """Refuse annotations whose events do not fit their own durations.

    `option` is the one that converts them, where there is one.
    """
    timed = _beside_durations(videos)
    if guess := guess_unit(list(timed.values())):
        cure = _cure(guess.unit, option)
        raise InputError(
            f"its times seem to be {guess.unit.meaning}, not seconds ({_example(timed)}): {cure}"
        )
    late = {name: video for name, video in timed.items() if _mostly_late(video)}
    if len(late) > max(1, MANY * len(timed)):
        cure = f", or name their unit with {option}" if option else ""
        raise InputError(
            f"in {len(late) / len(timed):.0%} of the videos the events run far past the end "
            f"({_example(late)}): give times and durations in seconds{cure}"
        )


def references_in_seconds(videos: Annotations, unit: str | None) -> Annotations:
    """References, converted from `unit` and checked. "s" vouches for them as they are."""
    if unit is not None:
        if (stated := parse_unit(unit)) == SECONDS:
            return videos
        videos = _converted(videos, stated)
        with located(f"read as {unit}"):
            check_times(videos)
    else:
        check_times(videos, _FOR_REFERENCES)
    return videos


def predictions_in_seconds(
    predictions: Predictions,
    references: Sequence[Annotations],
    unit: str | None = None,
    reference_unit: str | None = None,
    names: tuple[str, Sequence[str]] = ("the predictions", ("the references",)),
) -> tuple[Predictions, list[str]]:
    """Predictions under the references' ids, converted from `unit` and checked, with warnings.

    A side whose unit is given as "s" is vouched for, and never refused.
    """
    stated = None if unit is None else parse_unit(unit)
    converted = predictions
    if stated and stated != SECONDS:
        converted = {}
        for name, events in predictions.items():
            with located(f"{names[0]}: video {name}"):
                duration = _reference(references, name).duration
                converted[name] = stated.convert(events, duration) if events else []
    ours = _beside_references(converted, references)
    guess = guess_unit(list(ours.values())) if stated != SECONDS else None
    theirs = _usable({name: Timed(v.others, None, v.events) for name, v in ours.items()})
    other = _guess_for_references(theirs, ours) if reference_unit is None else None
    if other and not (guess and guess.fit > other.fit + 0.1):
        needs = " and the videos' durations" if other.unit.relative else ""
        raise InputError(
            f"{some(names[1])}: the references' times seem to be {other.unit.meaning}, not seconds "
            f"({_example(theirs, 'predictions')}): {_cure(other.unit, _FOR_REFERENCES)}{needs}, or "
            f"{_FOR_REFERENCES} s if they are seconds"
        )
    if guess:
        given = _beside_references(predictions, references)
        if not (guess := guess_unit(list(given.values()))):
            raise InputError(f"{names[0]}: its times fit as seconds, not {unit}: drop --time-unit")
        if not (stated and _alike(stated, guess.unit)):
            raise InputError(
                f"{names[0]}: the predictions' times seem to be {guess.unit.meaning}, not "
                f"{unit or 'seconds'} ({_example(given, 'references')}): "
                f"{_cure(guess.unit, '--time-unit')}, or --time-unit s if they are seconds"
            )
    return converted, _doubts(ours)


def given_events(
    listed: Mapping[str, Sequence[Event]], videos: Annotations, name: object = "the given events"
) -> dict[str, Sequence[Event]]:
    """The events to caption, under the ids of `videos`, whose durations they must fit.

    Public annotations hold a few impossible events, and every given event gets a caption, so
    those are counted, and refused only when they are more than a few.
    """
    with located(name):
        if not (matches := match_ids(videos, listed)):
            raise InputError(
                f"its events ({some(listed, 3)}) are for none of the videos ({some(videos, 3)})"
            )
        given = {video: listed[match] for video, match in matches.items()}
        timed = {key: Video(videos[key].duration, tuple(events)) for key, events in given.items()}
        check_times(timed)
        odd = [
            f"{key} [{event.start:g}, {event.end:g}]"
            for key, video in timed.items()
            for event in video.events
            if event.start > event.end or is_outside(event, video.duration)
        ]
        total = sum(map(len, given.values()))
        fault = f"{len(odd):,} of {total:,} events are reversed or outside the video ({some(odd)})"
        if len(odd) > total / 50:
            raise InputError(f"{fault}: correct or remove them")
    if odd:
        log.warning(f"{name}: {fault}. Their captions mean nothing.")
    used = set(matches.values())
    if unknown := [key for key in listed if key not in used]:
        log.warning(
            f"{name}: {len(unknown):,} of its {len(listed):,} videos are not among those to "
            f"predict, and are left out: {some(unknown)}"
        )
    if bare := [key for key in videos if not given.get(key)]:
        log.warning(f"{name}: {len(bare):,} of {len(videos):,} videos have no event: {some(bare)}")
    return given


def is_outside(event: Event, duration: float | None) -> bool:
    return event.start >= (duration or math.inf) or event.start < event.end <= 0 or event.end < 0


def durations_differ(annotated: float, recorded: float, step: float | None) -> bool:
    """Durations differ a little between a video file, its last whole row and its annotation."""
    return abs(annotated - recorded) > max(2.0, 2 * (step or 0), 0.05 * annotated)


def _spaced(names: Collection[str]) -> list[str]:
    return list(names)[:: len(names) // _SAMPLE + 1]


def _usable(videos: dict[str, Timed]) -> dict[str, Timed]:
    return {n: v for n, v in videos.items() if 1e-12 < v.last < 1e15 and 1e-12 < v.extent < 1e15}


def _beside_durations(videos: Annotations) -> dict[str, Timed]:
    return _usable({n: Timed(videos[n].events, videos[n].duration) for n in _spaced(videos)})


def _beside_references(
    predictions: Predictions, references: Sequence[Annotations]
) -> dict[str, Timed]:
    truth = {name: _reference(references, name) for name in _spaced(predictions)}
    return _usable({n: Timed(predictions[n], v.duration, v.events) for n, v in truth.items()})


def _reference(references: Sequence[Annotations], name: str) -> Video:
    """The video as the first file gives it that has its duration, or else as the first has it."""
    listed = [file[name] for file in references if name in file] or [Video(None)]
    return next((video for video in listed if video.duration), listed[0])


def _guess_for_references(theirs: dict[str, Timed], ours: dict[str, Timed]) -> Guess | None:
    """The references' unit, going by the predictions, unless the references look the sounder."""
    # Durations that agree with the events vouch for them, unless they could be in that unit too.
    durations = [video.duration for video in ours.values() if video.duration]
    if not theirs or (durations and _USUAL[0] < median(durations) < _USUAL[1]):
        return None
    guess = guess_unit(list(theirs.values()))
    if guess is None or guess.unit.relative:
        return None if durations and median(durations) > 1 else guess
    last = median(video.last for video in theirs.values())
    predicted = median(video.extent for video in theirs.values())
    middle = math.sqrt(_USUAL[0] * _USUAL[1])
    stranger = abs(math.log(last / middle)) > abs(math.log(predicted / middle))
    return guess if stranger and (guess.close or not _USUAL[0] < last < _USUAL[1]) else None


def _doubts(predicted: dict[str, Timed]) -> list[str]:
    """What a poor model and a wrong unit could both explain."""
    late = {name: video for name, video in predicted.items() if _mostly_late(video)}
    far = {name: v for name, v in predicted.items() if not 1 / 15 < v.last / v.extent < 15}
    if len(late) > len(predicted) / 20:
        odd, fault = late, "run far past the end"
    elif len(far) > len(predicted) / 2:
        odd, fault = far, "are on another scale than the references"
    else:
        return []
    return [
        f"In {len(odd) / len(predicted):.0%} of the videos the predictions {fault} "
        f"({_example(odd, 'references')}). Name a unit other than seconds with --time-unit or "
        f"{_FOR_REFERENCES}."
    ]


def _converted(videos: Annotations, unit: Unit) -> Annotations:
    """The durations are converted too, if they seem to be in the events' unit."""
    timed = _beside_durations(videos).values()
    scale = 1.0
    if timed and not unit.relative:
        reach = math.log(median(video.last / video.extent for video in timed))
        if abs(reach) < abs(reach - math.log(unit.count)):
            scale = 1 / unit.count
    converted = {}
    for name, video in videos.items():
        with located(f"video {name}"):
            events = tuple(unit.convert(video.events, video.duration)) if video.events else ()
        converted[name] = replace(
            video, duration=video.duration and video.duration * scale, events=events
        )
    return converted


def _alike(stated: Unit, guessed: Unit) -> bool:
    return stated.relative == guessed.relative and 2 / 3 < stated.count / guessed.count < 3 / 2


def _mostly_late(video: Timed) -> bool:
    if not video.duration:
        return False
    limit = 1.25 * video.duration + 1
    return 3 * sum(event.end > limit for event in video.events) >= len(video.events)


def _cure(unit: Unit, option: str | None) -> str:
    is_frames = unit.name.startswith("frames")
    if option:
        return f"add {option} {unit.name}" + (" (with the true rate)" if is_frames else "")
    return "write them in seconds" + (
        ", or give each video its 'fps' and 'num_frames'" if is_frames else ""
    )


def _example(videos: Mapping[str, Timed], others: str = "") -> str:
    """A video whose times are as far off as most."""
    ranked = sorted(videos.items(), key=lambda item: item[1].last / item[1].extent)
    name, video = ranked[len(ranked) // 2]
    if video.duration:
        return f"video {name} lasts {video.duration:g} s, and its events end at {video.last:g}"
    theirs = last_end(video.others)
    return f"in video {name} they end at {video.last:g}, and the {others} at {theirs:g}"
