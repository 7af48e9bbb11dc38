"""A few videos' predictions beside their true events, for logging while a model trains."""

from collections.abc import Sequence

import pandas as pd

from densecap.analysis.matching import match_events
from densecap.analysis.plots import events_chart
from densecap.analysis.tables import side_by_side
from densecap.annotations.ids import match_ids
from densecap.events import Annotations, Event, Predictions
from densecap.metrics.inputs import Task

PICTURED, LISTED = 4, 50  # videos


def sample_tables(
    found: Predictions, references: Sequence[Annotations]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row a video, with its `timeline` figure, and a row an event.

    The videos depend on the references alone, so all epochs and runs show the same ones.
    """
    annotated = references[0]
    ids = match_ids(_spread(sorted(annotated), LISTED), found)
    predictions = {video: found[name] for video, name in ids.items()}
    truth = [annotated[video].events for video in ids]
    matches = match_events(Task(list(ids), list(predictions.values()), [truth]))
    rows = []
    for video in _spread(list(ids), PICTURED):
        predicted, true = (side[side.video == video] for side in matches)
        chart = events_chart(
            video, [("True", true), ("Predicted", predicted)], annotated[video].duration
        )
        rows.append([video, chart, _listed(annotated[video].events), _listed(predictions[video])])
    videos = pd.DataFrame(rows, columns=["video", "timeline", "true", "predicted"])
    return videos, side_by_side(matches, list(ids))


def _spread(videos: list[str], count: int) -> list[str]:
    return videos[:: max(1, len(videos) // count)][:count]


def _listed(events: Sequence[Event]) -> str:
    return "\n".join(f"{event.start:.1f}–{event.end:.1f} s  {event.sentence}" for event in events)
