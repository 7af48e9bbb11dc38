"""What a feature file holds, and how it covers an annotation file."""

from dataclasses import asdict
from statistics import median
from typing import Any

from tqdm import tqdm

from densecap.annotations.ids import match_ids
from densecap.errors import InputError
from densecap.events import Annotations
from densecap.features.store import FeatureStore

# Durations differ a little between a video file, its last whole row and its annotation.
_SLACK_SECONDS = 5.0
_SLACK_SHARE = 0.1


def inspect(store: FeatureStore, annotations: dict[str, Annotations]) -> dict[str, Any]:
    """Read every video and return a JSON-able summary, with the coverage of each named file."""
    rows: dict[str, int] = {}
    durations: dict[str, float] = {}
    unusable: dict[str, str] = {}
    types: set[str] = set()
    for video_id in tqdm(store.ids, "Reading", unit="video", delay=2, disable=None):
        try:
            track = store.read(video_id)
        except InputError as error:
            unusable[video_id] = str(error)
            continue
        rows[video_id] = len(track.values)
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
        "unusable": unusable,
        "coverage": {
            name: _coverage(videos, store.ids, rows, durations)
            for name, videos in annotations.items()
        },
    }


def _coverage(
    videos: Annotations, ids: list[str], rows: dict[str, int], durations: dict[str, float]
) -> dict[str, Any]:
    matches = match_ids(videos, ids)
    steps, different, no_duration = [], [], []
    for name, stored in matches.items():
        annotated = videos[name].duration
        if annotated is None:
            if stored in rows and stored not in durations:
                no_duration.append(name)
        elif stored in rows:
            steps.append(annotated / rows[stored])
            slack = max(_SLACK_SECONDS, _SLACK_SHARE * annotated)
            if abs(durations.get(stored, annotated) - annotated) > slack:
                different.append(name)
    return {
        "videos": len(videos),
        "with_features": len(matches),
        "missing": [name for name in videos if name not in matches],
        "median_step": median(steps) if steps else None,
        "other_duration": different,
        "no_duration": no_duration,
    }
