"""Results as pandas tables, for notebooks, the report and W&B. Scores are times 100."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from densecap.analysis.compare import untestable
from densecap.analysis.matching import PREDICTED_OUTCOMES, TRUE_OUTCOMES, UNCOUNTED, Matches
from densecap.analysis.runs import Run
from densecap.analysis.systems import Analysis
from densecap.annotations.predictions import origin_of
from densecap.errors import InputError, require, some
from densecap.events import Origin
from densecap.metrics.display import LABELS, format_coverage, format_origin
from densecap.metrics.measures import interval

_GROUPS = 5
_NOT_SETTINGS = ("output_dir", "resume", "group", "logger")


def headlines(metrics: Iterable[str]) -> list[str]:
    """The few of these metrics that papers on the task put first."""
    known = set(metrics)
    choices = (
        ["meteor", "cider", "soda_c", "f1"],
        ["meteor", "cider", "bleu_4", "rouge_l"],
        ["f1", "precision", "recall", "average_recall"],
        ["meteor", "cider", "soda_c"],
    )
    return next((names for names in choices if known.issuperset(names)), sorted(known)[:4])


def headlines_of(analysis: Analysis) -> list[str]:
    """Its `headlines`. F1 says nothing of captions that were written for the true events."""
    given = analysis.on_true_events and analysis.captioned
    return headlines(key for key in analysis.scored.measures if not (given and key == "f1"))


def about(*analyses: Analysis) -> pd.DataFrame:
    """A column a system: where its events and checkpoint came from, and what was scored."""
    columns = {
        each.name: {
            **dict(format_origin(each.scored.origin)),
            "Coverage": format_coverage(each.scored.coverage),
            "Signature": each.scored.signature,
        }
        for each in analyses
    }
    return pd.DataFrame(columns).fillna("")


def scores(analysis: Analysis, baseline: Analysis | None = None) -> pd.DataFrame:
    """Each metric with its 95% bootstrap interval over videos.

    With a `baseline` that was analysed together with it, the differences, paired by video.
    Where some videos had no features, another column has the scores without them.
    """
    values = {name: measure.value for name, measure in analysis.scored.measures.items()}
    samples = analysis.bootstrap
    if baseline is not None:
        require(
            baseline.scored.videos == analysis.scored.videos,
            f"{analysis.name} and {baseline.name} are on different videos: use analyse_together",
        )
        if reason := untestable(baseline.scored, analysis.scored):
            raise InputError(f"{baseline.name} and {analysis.name} cannot be compared. {reason}")
        theirs = baseline.scored.measures
        values = {name: values[name] - theirs[name].value for name in values if name in theirs}
        samples = {name: samples[name] - baseline.bootstrap[name] for name in values}
    rows = {LABELS[key]: (values[key], *interval(samples[key])) for key in LABELS if key in values}
    columns = ["score" if baseline is None else "difference", "low", "high"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    if baseline is None and (seen := analysis.scored.details.get("with_features")):
        table["with features"] = pd.Series(
            {LABELS[key]: seen[key] for key in LABELS if key in seen}
        )
    return table


def by_threshold(system: Analysis | Run) -> pd.DataFrame:
    """A row a tIoU threshold; empty under a protocol that has none."""
    details = system.scored.details if isinstance(system, Analysis) else system.metrics
    table = pd.DataFrame(details.get("per_threshold", {"tiou": []})).set_index("tiou")
    return _labelled(table).rename_axis("tIoU")


def videos(analysis: Analysis) -> pd.DataFrame:
    """A row a video, from worst to best: those with no predictions, then by the first score."""
    task = analysis.task
    true = analysis.matches.counted.video.value_counts().reindex(task.videos, fill_value=0)
    table = pd.DataFrame(
        {"true events": true.to_numpy(), "predicted": list(map(len, task.predictions))},
        pd.Index(task.videos, name="video"),
    )
    measures = analysis.scored.measures
    # SODA_c comes first, because it alone judges both the times and the words of a whole video.
    for key in sorted(headlines_of(analysis), key=lambda key: key != "soda_c"):
        table[LABELS[key]] = measures[key].per_video
    unanswered = (table.predicted == 0) & (table["true events"] > 0)
    return table.iloc[np.argsort(table.iloc[:, 2].mask(unanswered, -1).to_numpy(), kind="stable")]


def events(analysis: Analysis, video: str) -> pd.DataFrame:
    """One video's predictions, each beside the true event that it overlaps most."""
    require_video(analysis, video)
    return side_by_side(analysis.matches, [video]).drop(columns="video")


def side_by_side(matches: Matches, videos: Sequence[str]) -> pd.DataFrame:
    """Each prediction with its true event, and then the events that no prediction is beside."""
    predicted, true = (side[side.video.isin(videos)] for side in matches)
    beside = predicted.match.where(predicted.tiou > 0)
    columns = ["start", "end", "sentence"]
    truth = true[columns].add_prefix("true ")
    alone = ~true.index.isin(beside) & (true.outcome != UNCOUNTED)
    rows = pd.concat(
        [
            predicted.join(truth.reindex(beside).set_axis(predicted.index)),
            true.loc[alone, ["video", "tiou", "outcome"]].join(truth),
        ],
        ignore_index=True,
    )
    shown = ["video", *columns, *truth.columns, "tiou", "meteor", "outcome"]
    return rows.filter(shown).rename(columns={"tiou": "tIoU", "meteor": "METEOR"})


def outcomes(analysis: Analysis) -> pd.DataFrame:
    """How many true events were found or missed, and how many predictions were of use."""
    matches = _localised(analysis)
    parts = {}
    for side, table, kinds in (
        ("True events", matches.counted, TRUE_OUTCOMES),
        ("Predictions", matches.predicted, PREDICTED_OUTCOMES),
    ):
        counts = table.outcome.value_counts().reindex(kinds, fill_value=0)
        parts[side] = pd.DataFrame({"count": counts, "percent": 100 * counts / max(len(table), 1)})
    return pd.concat(parts)


def by_length(analysis: Analysis) -> pd.DataFrame:
    """True events in groups by their seconds: how well they were found, and then described."""
    every, true = _localised(analysis).true, analysis.matches.counted
    true = true.assign(found=100 * (true.outcome == "found"))
    # The ranges come from all files, so that they are the same for every system.
    ranges = _groups((every.end - every.start).clip(lower=0), whole=False)
    groups = true.groupby(ranges[true.index], observed=False)
    table = pd.DataFrame(
        {"events": groups.size(), "found (%)": groups.found.mean(), "best tIoU": groups.tiou.mean()}
    )
    if analysis.captioned:
        table["METEOR of the best"] = groups.meteor.mean()
    return table.rename_axis("seconds")


def by_count(analysis: Analysis) -> pd.DataFrame:
    """Videos in groups by their number of true events, in the first file that has any."""
    _localised(analysis)
    counts = pd.DataFrame(
        {"true": _true_counts(analysis), "predicted": list(map(len, analysis.task.predictions))}
    )
    rows = {}
    for label, group in counts.groupby(_groups(counts.true, whole=True)):
        values = analysis.scores_of(group.index.to_numpy())
        headline = {LABELS[key]: values[key] for key in headlines(values)}
        rows[label] = {"videos": len(group), **group.mean(), **headline}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("true events")


def repeated_captions(analysis: Analysis, limit: int = 10) -> pd.DataFrame:
    """The commonest captions, ignoring case and punctuation. `attrs["distinct"]` is a percent."""
    predicted = analysis.matches.predicted
    groups = predicted.groupby(analysis.wordings, sort=False)
    table = pd.DataFrame(
        {
            "caption": groups.sentence.first(),
            "times": groups.size(),
            "percent": 100 * groups.size() / len(predicted),
            "videos": groups.video.nunique(),
        }
    )
    table = table[table.times > 1].nlargest(limit, "times").set_index("caption")
    table.attrs["distinct"] = 100 * groups.ngroups / max(len(predicted), 1)
    return table


def leaderboard(runs: Sequence[Run]) -> pd.DataFrame:
    """A row a run, best first: its scores, what they rest on, and the settings that differ.

    Runs with different signatures or events were scored differently, and are ranked apart.
    """
    require(bool(runs), "there are no runs to compare")
    keys = headlines(key for run in runs for key in run.metrics if key in LABELS)
    values = _labelled(pd.DataFrame([run.metrics for run in runs]).reindex(columns=keys))
    differing = pd.DataFrame([settings(run.config) for run in runs])
    differing["signature"] = [run.metrics.get("signature") for run in runs]
    differing = differing.loc[:, differing.astype(str).nunique(dropna=False) > 1]
    facts = pd.DataFrame(list(map(_facts, runs))).dropna(axis="columns", how="all")
    table = pd.concat([values, facts, differing], axis="columns")
    table.index = pd.Index([run.name for run in runs], name="run")
    order = [*table.filter(["signature", "events"]).columns, *values.columns[:1]]
    return table.sort_values(order, ascending=False, kind="stable")


def _facts(run: Run) -> dict[str, Any]:
    """What a run's scores rest on; None for what is unknown or needs no remark."""
    origin = run.metrics.get("origin", {})
    unseen = run.metrics.get("coverage", {}).get("without_features")
    if (
        not origin and run.folder and (run.folder / "predictions.json").is_file()
    ):  # a run of format 1
        stated = origin_of(run.predictions()) or Origin()
        origin, unseen = asdict(stated), len(stated.without_features)
    flags = {"unfinished": not run.finished, "references changed": run.references_changed}
    return {
        "events": origin.get("events"),
        "checkpoint chosen on": origin.get("selected_on"),
        "videos without features": unseen or None,
        "caveats": ", ".join(flag for flag, holds in flags.items() if holds) or None,
    }


def settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config under the names that the command line uses, less those that change no result."""
    flat = pd.json_normalize(dict(config)).iloc[0].to_dict()
    return {key: value for key, value in flat.items() if key not in _NOT_SETTINGS}


def require_video(analysis: Analysis, video: str) -> None:
    if video not in analysis.task.videos:
        raise InputError(
            f"{analysis.name} has no video {video!r}; it has {some(analysis.task.videos, 3)}"
        )


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=LABELS)


def _localised(analysis: Analysis) -> Matches:
    require(analysis.localised, f"{analysis.name}: this table needs references with times")
    return analysis.matches


def _true_counts(analysis: Analysis) -> list[int]:
    """Each video's number of events in the first reference file that has any."""
    videos = zip(*analysis.task.references, strict=True)
    return [len(next(filter(None, files), ())) for files in videos]


def _groups(values: pd.Series, whole: bool) -> pd.Series:
    """Label the values by ranges that hold about as many each, and begin at round numbers."""
    starts = np.quantile(values, np.arange(1, _GROUPS) / _GROUPS, method="nearest")
    least = float(values.min()) if whole else 0.0
    edges = sorted({least, *(float(start if whole else f"{start:.2g}") for start in starts)})
    lasts = [edge - whole for edge in edges[1:]]
    ranges = zip(edges, lasts, strict=False)
    labels = [f"{low:g}" if low == high else f"{low:g}–{high:g}" for low, high in ranges]
    groups = pd.cut(values, [*edges, np.inf], right=False, labels=[*labels, f"{edges[-1]:g}+"])
    return groups.cat.remove_unused_categories()
