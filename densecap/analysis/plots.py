"""Results as matplotlib figures, for notebooks, the report and W&B."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from densecap.analysis import tables
from densecap.analysis.figures import TRUTH, WIDTH, Chart, colour, panels, styled
from densecap.analysis.oracles import OUT_OF_REACH
from densecap.analysis.runs import Run
from densecap.analysis.systems import Analysis
from densecap.errors import require
from densecap.metrics.display import LABELS

MOST_ROWS = 40  # of one side of a timeline


@styled()
def curves(*runs: Run, keys: Sequence[str] = ()) -> Chart:
    """Logged values against the training step: the losses and two scores, or those of `keys`."""
    logged = list({key: None for run in runs for key in run.curves})
    if not keys:
        scores = tables.headlines(key[4:] for key in logged if key.startswith("val/"))
        losses = [key for key in logged if key.startswith("loss/") and key != "loss/total"]
        keys = [*losses, *(f"val/{key}" for key in scores if key != "cider")]
    require(bool(keys), "these runs have logged nothing yet")
    titles = [LABELS.get(key.removeprefix("val/"), key) for key in keys]
    chart, axes = panels(titles, [run.name for run in runs])
    for plot, key in zip(axes, keys, strict=True):
        require(key in logged, f"no run has logged {key!r}: choose from {', '.join(logged)}")
        for number, run in enumerate(runs):
            if key in run.curves:
                values = run.curves[key].dropna()
                plot.plot(values, color=colour(number), marker="o" * (len(values) < 20), ms=3.5)
        plot.locator_params(axis="x", nbins=3)
        plot.set_xlabel("step")
    return chart


@styled()
def thresholds(*systems: Analysis | Run) -> Chart:
    """Scores against the tIoU threshold: a steep fall means loose boundaries."""
    parts = list(map(tables.by_threshold, systems))
    titles = _columns(parts, "METEOR", "CIDEr", "Precision", "Recall")
    require(bool(titles), "these systems have no scores by tIoU threshold")
    chart, axes = panels(titles, [system.name for system in systems])
    for plot, title in zip(axes, titles, strict=True):
        for number, part in enumerate(parts):
            if title in part:
                plot.plot(part[title], color=colour(number), marker="o", ms=3.5, clip_on=False)
                plot.set_xticks(part.index)
        plot.set(xlabel="tIoU threshold", ylim=(0, None))
    return chart


@styled()
def oracles(*analyses: Analysis) -> Chart:
    """The scores with true times or sentences. No system can reach those of the pale bars."""
    parts = [analysis.oracles for analysis in analyses]
    names = [analysis.name for analysis in analyses]
    chart, axes = panels(list(parts[0]), names, height=1.5 + 0.5 * len(parts), left=1.45)
    for plot, metric in zip(axes, parts[0], strict=True):
        for number, part in enumerate(parts):
            places, width = _side_by_side(len(part), number, len(parts))
            bars = plot.barh(places, part[metric].fillna(0), width, color=colour(number))
            plot.bar_label(bars, fmt="%.1f", padding=3)
            for bar, case in zip(bars, part.index, strict=True):
                bar.set_alpha(0.3 if case in OUT_OF_REACH else 1)
        plot.set(xticks=[], ylim=(len(parts[0]) - 0.5, -0.5), xmargin=0.3)
        plot.set_yticks(range(len(parts[0])), parts[0].index)
        plot.tick_params(labelleft=plot is axes[0])
        plot.grid(False)
        plot.spines["bottom"].set_visible(False)
    chart.subplots_adjust(bottom=0.03, wspace=0.08)
    return chart


def by_length(*analyses: Analysis) -> Chart:
    """How well short and long events are found and described."""
    titles = {
        "found (%)": "True events found (%)",
        "best tIoU": "tIoU of the best prediction",
        "METEOR of the best": "METEOR of the best prediction",
    }
    return _grouped(analyses, tables.by_length, titles, "length of the event (s)")


def by_count(*analyses: Analysis) -> Chart:
    """How videos of few and of many events fare."""
    titles = {"predicted": "Predictions a video", "F1": "F1", "SODA_c": "SODA_c"}
    return _grouped(analyses, tables.by_count, titles, "true events in the video")


def timeline(analysis: Analysis, video: str, *others: Analysis) -> Chart:
    """One video's true events, and under them each system's."""
    tables.require_video(analysis, video)
    sides = [("True", analysis.matches.true)]
    sides += [(each.name, each.matches.predicted) for each in (analysis, *others)]
    chosen = [(name, events[events.video == video]) for name, events in sides]
    return events_chart(video, chosen, analysis.references.duration(video))


@styled()
def events_chart(
    title: str, sides: Sequence[tuple[str, pd.DataFrame]], duration: float | None = None
) -> Chart:
    """A bar and a sentence an event. Each side is a name and its events; the first is the truth."""
    rows = sum(min(len(events), MOST_ROWS) + 1 for _, events in sides if len(events))
    chart, (plot,) = panels([title], height=0.9 + 0.2 * rows, left=0.15)
    chart.subplots_adjust(right=4.4 / WIDTH)
    beside, row = plot.get_yaxis_transform(), 0
    for number, (name, events) in enumerate(sides):
        if events.empty:
            continue
        shade, shown = colour(number - 1) if number else TRUTH, events.head(MOST_ROWS)
        shown = shown.sort_values(["start", "end"])
        cut = f" (the first {len(shown)} of {len(events)})" if len(shown) < len(events) else ""
        plot.text(1.02, row, name + cut, transform=beside, color=shade, weight="bold", va="center")
        places = range(row + 1, row + 1 + len(shown))
        plot.hlines(places, shown.start, shown.end, shade, linewidth=9)
        for place, event in zip(places, shown.to_dict("records"), strict=True):
            overlap = f"{event['tiou']:.2f}  " if number and event.get("match", -1) >= 0 else ""
            words = overlap + shortened(event["sentence"])
            plot.text(1.02, place, words, transform=beside, va="center", size=8.5)
        row += len(shown) + 1
    end = max([duration or 1.0, *(events.end.max() for _, events in sides if len(events))])
    plot.set(xlim=(0, end), ylim=(rows - 0.3, -0.5), yticks=[], xlabel="seconds")
    plot.grid(axis="x")
    return chart


@styled()
def _grouped(
    analyses: Sequence[Analysis],
    table: Callable[[Analysis], pd.DataFrame],
    titles: dict[str, str],
    label: str,
) -> Chart:
    parts = list(map(table, analyses))
    columns = _columns(parts, *titles)
    chart, axes = panels([titles[c] for c in columns], [analysis.name for analysis in analyses])
    for plot, column in zip(axes, columns, strict=True):
        for number, part in enumerate(parts):
            if column in part:
                places, width = _side_by_side(len(part), number, len(parts))
                plot.bar(places, part[column].fillna(0), width, color=colour(number))
        plot.set_xticks(range(len(parts[0])), parts[0].index, size=7.5)
        plot.set(xlabel=label, ylim=(0, None))
        if column == "predicted":
            _mark_truth(plot, parts[0]["true"].to_numpy())
    return chart


def _mark_truth(plot: Axes, values: np.ndarray) -> None:
    places = np.arange(len(values))
    plot.hlines(values, places - 0.45, places + 0.45, "#0f172a", label="true")
    plot.set_ylim(0, max(plot.get_ylim()[1], 1.1 * values.max()))
    plot.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)


def _side_by_side(groups: int, number: int, systems: int) -> tuple[np.ndarray, float]:
    """The places and width of one system's bars."""
    width = 0.72 / systems
    return np.arange(groups) + (number - (systems - 1) / 2) * width, width


def _columns(parts: Sequence[pd.DataFrame], *wanted: str) -> list[str]:
    return [column for column in wanted if any(column in part for part in parts)]


def shortened(sentence: str, length: int = 96) -> str:
    line = " ".join(sentence.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
