"""One HTML file about a system, which works offline."""

import logging
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from densecap.analysis import plots, tables
from densecap.analysis.compare import untestable
from densecap.analysis.figures import Chart
from densecap.analysis.findings import findings
from densecap.analysis.matching import FOUND, NEAR
from densecap.analysis.report.videos import video_data
from densecap.analysis.runs import Run, read_run
from densecap.analysis.systems import Analysis
from densecap.errors import InputError, require
from densecap.files import PathLike, remember, write_text
from densecap.metrics.display import LABELS

log = logging.getLogger(__name__)


def write_report(
    output: PathLike,
    system: Analysis | Run,
    other: Analysis | None = None,
    videos: Sequence[PathLike] = (),
    transcripts: PathLike | None = None,
) -> Path:
    """Write the report on `system`, beside an `other` that was analysed together with it.

    A `Run` alone gives its curves and settings. `videos` are files or folders for the player.
    `transcripts` default to the run's, if they are still there.
    """
    path = page_path(output)
    analyses = [each for each in (system, other) if isinstance(each, Analysis)]
    require(other is None or len(analyses) == 2, "only an analysis can be set beside another")
    runs = [system] if isinstance(system, Run) else [each.run for each in analyses if each.run]
    known = (run.config["data"].get("transcripts") for run in runs)
    transcripts = transcripts or next(
        (each for each in known if each and Path(each).exists()), None
    )
    scored = [each for each in analyses if each.scores]
    located = bool(analyses) and all(each.finds_events for each in analyses)
    environment = Environment(
        loader=PackageLoader(__name__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"pictures": _pictures, "number": _number}
    page = environment.get_template("page.html").render(
        name=system.name,
        analyses=analyses,
        scored=scored,
        caveats=[caveat for each in analyses or runs for caveat in each.caveats],
        scores=_scores(scored) if scored else None,
        findings=[findings(each) for each in analyses],
        charts=_charts(analyses if located else [], runs),
        outcomes=list(map(tables.outcomes, analyses)) if located else [],
        repeated=[tables.repeated_captions(each) if each.captioned else None for each in analyses],
        settings=pd.DataFrame({n: tables.settings(run.config) for n, run in enumerate(runs)}),
        runs=runs,
        data=video_data(analyses, videos, path.parent, transcripts) if analyses else None,
        found=FOUND,
        near=NEAR,
    )
    write_text(path, page)
    remember(path)
    return path


def write_run_report(folder: Path, analysis: Analysis | None) -> None:
    """A finished run's own report.html, from the analysis that gave its scores, if it has any."""
    try:
        run = read_run(folder)
        path = write_report(folder / "report.html", analysis.of_run(run) if analysis else run)
        log.info(f"Report: {path}")
    except Exception as error:  # the checkpoints and scores are worth more than the page
        log.warning(f"The run is complete, but its report could not be written: {error!r}")


def page_path(output: PathLike) -> Path:
    """Refuse a name that a page should not have, so that no other kind of file is overwritten."""
    path = Path(output).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the report is one web page: give a name that ends in .html")
    return path


def _scores(analyses: list[Analysis]) -> dict[str, Any]:
    first, *others = analyses
    untested = untestable(first.scored, others[0].scored) if others else None
    alone = not others and first.finds_events
    return {
        "about": [tables.about(each)[each.name] for each in analyses],
        "untested": untested,
        "headlines": [LABELS[key] for key in tables.headlines_of(first)],
        "systems": list(map(tables.scores, analyses)),
        "difference": tables.scores(others[0], first) if others and not untested else None,
        "by_threshold": tables.by_threshold(first) if alone else pd.DataFrame(),
    }


def _charts(analyses: list[Analysis], runs: list[Run]) -> dict[str, Chart]:
    charts = {}
    if analyses:
        if all(each.captioned and each.oracles.attrs["videos"] for each in analyses):
            charts["oracles"] = plots.oracles(*analyses)
        charts["thresholds"] = plots.thresholds(*analyses)
        charts["length"] = plots.by_length(*analyses)
        charts["count"] = plots.by_count(*analyses)
    if any(len(run.curves) for run in runs):
        charts["curves"] = plots.curves(*runs)
    return charts


def _pictures(chart: Chart) -> list[tuple[str, str]]:
    prefix = "data:image/svg+xml;base64,"
    return [(title, prefix + b64encode(svg).decode()) for title, svg in chart.split()]


def _number(value: float, format: str = ".2f") -> str:
    return "–" if pd.isna(value) else f"{value:{format}}".replace("-", "−")
