"""Whether features and annotations describe the same videos on the same clock."""

from collections.abc import Mapping, Sequence
from statistics import median

from densecap.annotations.timing import MANY, durations_differ
from densecap.errors import InputError, some
from densecap.events import Annotations

_NEARLY_ALL = 0.9
_SHORTEST_WITH_EVENTS = 5.0  # seconds; a shorter video may well have one row


def check_coverage(missing: Sequence[str], videos: int) -> None:
    """Public feature sets lack up to a seventh of their videos. Far more is a mistake."""
    if len(missing) > max(1, MANY * videos):
        raise InputError(
            f"{len(missing):,} of {videos:,} training videos have no features ({some(missing)}): "
            "make the rest or, to train without them, list them in a file for data.exclude. "
            "`densecap features info FEATURES --annotations FILE --json` names them all"
        )


def other_durations(
    videos: Annotations, recorded: Mapping[str, float], step: float | None
) -> dict[str, str]:
    """The videos whose features last another time than the annotation says, each described."""
    return {
        name: f"{name} ({annotated:g} s, features {duration:g} s)"
        for name, duration in recorded.items()
        if (annotated := videos[name].duration) and durations_differ(annotated, duration, step)
    }


def check_durations(videos: Annotations, recorded: Mapping[str, float], step: float | None) -> None:
    """Refuse when many of the features' `recorded` durations are not the videos'."""
    ratios = {
        name: known / own for name, own in recorded.items() if (known := videos[name].duration)
    }
    different = other_durations(videos, recorded, step)
    if not different or len(ratios) > len(different) <= max(1, MANY * len(ratios)):
        return
    ratio = median(ratios[name] for name in different)
    cure = "check that the files belong together, and that the durations are in seconds"
    if sum(abs(ratios[name] / ratio - 1) < 0.2 for name in different) > 0.7 * len(different):
        again = f"import the features again with --step {step * ratio:.3g}" if step else ""
        cure = (
            f"the annotated ones are about {ratio:.3g} times the features'. If they are right, "
            f"{again or 'make the features again'}; if not, give them and the times in seconds"
        )
    raise InputError(
        f"{len(different):,} of {len(ratios):,} videos have another duration than their features, "
        f"as {some(different.values(), 3)}: {cure}"
    )


def short_events(videos: Annotations, rows: Mapping[str, int]) -> tuple[int, int]:
    """How many events last less than one of their video's stored rows, and how many there are."""
    lengths = [
        (event.end - event.start) * rows[name] / video.duration
        for name, video in videos.items()
        if video.duration
        for event in video.events
    ]
    return sum(length < 0.95 for length in lengths), len(lengths)


def check_rows(videos: Annotations, rows: Mapping[str, int], training: bool) -> None:
    """Refuse features that are too coarse to tell a video's events apart.

    Only in `training` must the events fit the rows: elsewhere they may be placeholders.
    """
    short, events = short_events(videos, rows)
    long = [name for name, v in videos.items() if (v.duration or 0) >= _SHORTEST_WITH_EVENTS]
    pooled = sum(rows[name] == 1 for name in long) > _NEARLY_ALL * len(long)
    if pooled and (not events or 2 * short > events):
        name, fault = long[0], "the features have one row a video, so they show no event"
    elif training and short > _NEARLY_ALL * events:
        name = next(name for name, video in videos.items() if video.duration and video.events)
        fault = f"{short:,} of {events:,} events are shorter than one row of the features"
    else:
        return
    raise InputError(
        f"{fault} (video {name} has {rows[name]:,} for {videos[name].duration:g} s): give features "
        "with a row every second or few, and times and durations in seconds, or caption whole "
        "clips with proposals=whole"
    )
