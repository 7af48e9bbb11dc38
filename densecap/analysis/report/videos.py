"""The data from which the page draws each video, in rows that cards.js names."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from densecap.analysis import tables
from densecap.analysis.matching import Matches
from densecap.analysis.systems import Analysis
from densecap.annotations.ids import match_ids
from densecap.errors import InputError, some
from densecap.files import PathLike
from densecap.subtitles.page import link

log = logging.getLogger(__name__)

MOST_PREDICTIONS = 100  # shown for one video
FAULTS = ("missed", "duplicate", "spurious")


def video_data(
    analyses: Sequence[Analysis], sources: Sequence[PathLike], folder: Path, speech: PathLike | None
) -> dict[str, Any]:
    """`sources` are where the video files are, and `folder` is where the page will be."""
    first = analyses[0]
    ids = list(first.task.videos)
    place_of = {video: place for place, video in enumerate(ids)}
    sentences: dict[str, int] = {}

    def rows(events: pd.DataFrame, *more: str) -> list[list[Any]]:
        numbers = [sentences.setdefault(text, len(sentences)) for text in events.sentence]
        columns = ["start", "end", "sentence", *more]
        return _by_video(events.assign(sentence=numbers), columns, ids)

    def places(events: pd.DataFrame, chosen: pd.Series) -> list[int]:
        return [place_of[video] for video in events.video[chosen].unique()]

    systems = []
    for analysis in analyses:
        scores = tables.videos(analysis).iloc[:, 2:] if analysis.scores else pd.DataFrame()
        predicted = _shown(analysis.matches)
        judged = analysis.matches if analysis.finds_events else ()
        systems.append(
            {
                "name": analysis.name,
                "scores": {label: _values(scores[label][ids]) for label in scores},
                "counts": list(map(len, analysis.task.predictions)),
                "unseen": [n for n, video in enumerate(ids) if video in analysis.without_features],
                "findsEvents": analysis.finds_events,
                "events": rows(predicted, "tiou", "outcome", "meteor", "match"),
                "truth": _by_video(analysis.matches.true, ["tiou", "outcome"], ids)
                if judged
                else None,
                "faults": {
                    fault: [
                        place for side in judged for place in places(side, side.outcome == fault)
                    ]
                    for fault in FAULTS
                },
                "repeated": [
                    places(analysis.matches.predicted, analysis.wordings == caption)
                    for caption in tables.repeated_captions(analysis).index
                ],
            }
        )
    return {
        "ids": ids,
        "durations": list(map(first.references.duration, ids)),
        "links": _links(ids, sources, folder),
        "speech": _speech(ids, speech),
        "timed": first.timed,
        "files": [Path(name).name for name in first.references.names],
        "truth": rows(first.matches.true, "file"),
        "systems": systems,
        "sentences": list(sentences),
    }


def _shown(matches: Matches) -> pd.DataFrame:
    """Each video's most confident predictions, with `match` counted within the video."""
    predicted, true = matches
    places = np.append(true.groupby("video").cumcount().to_numpy(), -1)
    predicted = predicted.assign(match=np.where(predicted.tiou > 0, places[predicted.match], -1))
    ranked = predicted.sort_values("score", ascending=False, kind="stable")
    return ranked.groupby("video").head(MOST_PREDICTIONS).sort_index()


def _by_video(events: pd.DataFrame, columns: list[str], ids: list[str]) -> list[list[Any]]:
    table = events.reindex(columns=columns)
    videos: dict[str, list[Any]] = {video: [] for video in ids}
    for video, *row in zip(events.video, *(_values(table[c]) for c in columns), strict=True):
        videos[video].append(row)
    return list(videos.values())


def _values(column: pd.Series) -> list[Any]:
    """Short numbers, and None for NaN, which JSON does not have."""
    if column.dtype.kind != "f":
        return column.tolist()
    return column.round(2).astype(object).where(column.notna(), None).tolist()


def _speech(ids: list[str], source: PathLike | None) -> list[list[Any]] | None:
    if source is None:
        return None
    from densecap.annotations.transcripts import match_transcripts, read_transcripts

    if not (found := match_transcripts(ids, read_transcripts(source))):
        raise InputError(f"{source} has no transcript of the report's videos ({some(ids, 3)})")
    lines = (found.get(video, ()) for video in ids)
    return [[[round(e.start, 2), round(e.end, 2), e.sentence] for e in each] for each in lines]


def _links(ids: list[str], sources: Sequence[PathLike], folder: Path) -> list[str | None]:
    if not sources:
        return [None] * len(ids)
    from densecap.extract.collection import find_videos

    files = find_videos(sources)
    if not (matches := match_ids(ids, files)):
        raise InputError(
            f"none of the video files ({some(files, 3)}) is named after a video of the report "
            f"({some(ids, 3)}): check --videos"
        )
    log.info(f"{len(matches):,} of {len(ids):,} videos have a file to play.")
    return [link(files[matches[name]], folder) if name in matches else None for name in ids]
