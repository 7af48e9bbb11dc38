"""What is in a dataset's annotations, as tables and figures."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from densecap.analysis.figures import Chart, colour, panels, styled
from densecap.analysis.matching import events_table
from densecap.analysis.plots import events_chart
from densecap.analysis.runs import read_run
from densecap.annotations.readers import USUAL_SPLIT, read_annotations
from densecap.data.tokenizer import split
from densecap.errors import require
from densecap.files import PathLike
from densecap.metrics.temporal import Timelines


def files_of(run: PathLike) -> list[str]:
    """A run's training file, then its validation files."""
    data = read_run(run).config["data"]
    return [data["train"], *data["val"]]


def read_dataset(train: PathLike, *val: PathLike) -> pd.DataFrame:
    """A row an event: `split`, `video`, `duration`, `start`, `end`, `sentence` and `words`."""
    files = [("training", train), *(("validation", path) for path in val)]
    parts = []
    for role, path in files:
        videos = read_annotations(path, role if role == "training" else USUAL_SPLIT)
        events = events_table(Timelines.of([v.events for v in videos.values()]), list(videos))
        events.insert(0, "split", role if role == "training" or len(val) < 2 else Path(path).stem)
        durations = {name: video.duration for name, video in videos.items()}
        events.insert(2, "duration", events.video.map(durations).astype(float))
        parts.append(events.assign(words=events.sentence.map(_words)))
    return pd.concat(parts, ignore_index=True)


def summary(dataset: pd.DataFrame) -> pd.DataFrame:
    """A column a split."""
    known = set(dataset.words[dataset.split == "training"].explode())
    columns = {}
    for name, events in dataset.groupby("split", sort=False):
        durations, words = events.groupby("video").duration.first(), events.words.explode().dropna()
        ordered = events.sort_values(["video", "start"])
        reached = ordered.groupby("video").end.cummax().groupby(ordered.video).shift()
        impossible = (events.end <= events.start) | (events.end > events.duration + 0.01)
        columns[name] = {
            "videos": len(durations),
            "hours": durations.sum(min_count=1) / 3600,
            "events": len(events),
            "events a video": len(events) / len(durations),
            "median seconds an event": (events.end - events.start).median(),
            "events that overlap an earlier one (%)": 100 * (ordered.start < reached).mean(),
            "empty, reversed or overrunning events": impossible.sum(),
            "words a caption": len(words) / len(events),
            "distinct words": words.nunique(),
            "words unseen in training (%)": 100 * (~words.isin(known)).mean(),
            "distinct captions (%)": 100 * events.words.map(tuple).nunique() / len(events),
        }
    return pd.DataFrame(columns)


def common_words(dataset: pd.DataFrame, limit: int = 20) -> pd.DataFrame:
    """The percent of each split's captions that have each of the commonest words."""
    shares = {
        name: pd.Series(Counter(word for words in captions for word in set(words))) / len(captions)
        for name, captions in dataset.groupby("split", sort=False).words
    }
    table = 100 * pd.DataFrame(shares).sort_index().fillna(0)
    return table.nlargest(limit, table.columns[0])


@styled()
def plot_distributions(dataset: pd.DataFrame) -> Chart:
    """The lengths of videos, events and captions, as percents of each split."""
    splits = {str(name): _lengths(events) for name, events in dataset.groupby("split", sort=False)}
    titles = list(splits["training"])
    chart, axes = panels(titles, list(splits))
    for plot, title in zip(axes, titles, strict=True):
        values = [lengths[title].dropna() for lengths in splits.values()]
        # The last bar also holds the longest 1%, which would squeeze all the others.
        top = np.nan_to_num(pd.concat(values).quantile(0.99), nan=1)
        edges = np.arange(-0.5, top + 1.5, max(1, top // 20))
        for number, lengths in enumerate(values):
            counts, _ = np.histogram(lengths.clip(edges[0], edges[-1]), edges)
            plot.stairs(100 * counts / max(len(lengths), 1), edges, color=colour(number), lw=1.5)
    axes[0].set_ylabel("percent")
    return chart


@styled()
def plot_positions(dataset: pd.DataFrame) -> Chart:
    """Where events start and end. A model can score by learning these peaks, without looking."""
    splits = {str(name): events for name, events in dataset.groupby("split", sort=False)}
    chart, axes = panels(["Starts", "Ends"], list(splits))
    for plot, column in zip(axes, ("start", "end"), strict=True):
        for number, events in enumerate(splits.values()):
            places = (100 * events[column] / events.duration).dropna().clip(0, 100)
            counts, edges = np.histogram(places, 25, (0, 100))
            plot.stairs(100 * counts / max(len(places), 1), edges, color=colour(number), lw=1.5)
        plot.set_xlabel("percent of the video")
    axes[0].set_ylabel("percent of events")
    return chart


def plot_video(dataset: pd.DataFrame, video: str) -> Chart:
    """One video's events, from each file that has it."""
    events = dataset[dataset.video == video]
    require(len(events) > 0, f"the dataset has no video {video!r}")
    sides = [(str(name), side) for name, side in events.groupby("split", sort=False)]
    return events_chart(video, sides, events.duration.fillna(0).max())


def _lengths(events: pd.DataFrame) -> Mapping[str, pd.Series]:
    videos = events.groupby("video")
    return {
        "Seconds a video": videos.duration.first(),
        "Events a video": videos.size(),
        "Seconds an event": events.end - events.start,
        "Words a caption": events.words.map(len),
    }


def _words(sentence: str) -> list[str]:
    return [token.strip().lower() for token in split(sentence) if any(map(str.isalnum, token))]
