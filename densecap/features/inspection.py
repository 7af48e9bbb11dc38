"""What a feature file holds, and how it covers an annotation file."""

from collections.abc import Callable
from dataclasses import asdict, replace
from statistics import median
from typing import Any

from densecap.annotations.ids import match_ids
from densecap.annotations.timing import check_times
from densecap.errors import InputError
from densecap.events import Annotations
from densecap.features import agreement
from densecap.features.store import FeatureStore
from densecap.features.survey import survey
from densecap.progress import progress


def inspect(store: FeatureStore, annotations: dict[str, Annotations]) -> dict[str, Any]:
    """Read every video and return a JSON-able summary, with the coverage of each named file.

    Each list of `faults` holds what training would refuse.
    """
    rows: dict[str, int] = {}
    durations: dict[str, float] = {}
    unusable: dict[str, str] = {}
    types: set[str] = set()
    faults, padding, padded = [], None, 0
    try:
        padding = survey(store)
    except InputError as error:
        faults.append(str(error))
    for video_id in progress(store.ids, "Reading", "videos"):
        try:
            track = store.read(video_id)
        except InputError as error:
            unusable[video_id] = str(error)
            continue
        stored = len(track.values)
        track = padding.trim_track(track) if padding else track
        rows[video_id] = len(track.values)
        padded += rows[video_id] < stored
        types.add(track.values.dtype.name)
        if track.duration is not None:
            durations[video_id] = track.duration
    counts = list(rows.values()) or [0]
    return {
        **asdict(store.spec),
        "files": [str(file) for file in store.files],
        "bytes": sum(file.stat().st_size for file in store.files),
        "videos": len(store.ids),
        "first_ids": store.ids[:3],
        "types": sorted(types),
        "rows": {"fewest": min(counts), "median": median(counts), "most": max(counts)},
        "videos_with_duration": len(durations),
        "seconds": sum(durations.values()),
        "padded": padded,
        "faults": faults,
        "unusable": unusable,
        "coverage": {
            name: _coverage(videos, store, rows, durations) for name, videos in annotations.items()
        },
    }


def _coverage(
    videos: Annotations, store: FeatureStore, rows: dict[str, int], durations: dict[str, float]
) -> dict[str, Any]:
    matches, step = match_ids(videos, store.ids), store.spec.step
    counts = {name: rows[key] for name, key in matches.items() if key in rows}
    recorded = {name: durations[key] for name, key in matches.items() if key in durations}
    found = {n: replace(videos[n], duration=videos[n].duration or recorded.get(n)) for n in counts}
    timed = any(video.events for video in found.values())
    steps = [known / count for name, count in counts.items() if (known := videos[name].duration)]
    return {
        "videos": len(videos),
        "with_features": len(matches),
        "missing": [name for name in videos if name not in matches],
        "median_step": median(steps) if steps else None,
        "other_duration": list(agreement.other_durations(videos, recorded, step)),
        "no_duration": [name for name, video in found.items() if video.duration is None],
        "faults": [
            *_fault(agreement.check_durations, videos, recorded, step),
            *_fault(check_times, found),
            *(_fault(agreement.check_rows, found, counts, True) if timed else []),
        ],
    }


def _fault[**P](check: Callable[P, None], *args: P.args, **options: P.kwargs) -> list[str]:
    try:
        check(*args, **options)
    except InputError as error:
        return [str(error)]
    return []
