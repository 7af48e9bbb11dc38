"""A comparison as a terminal table, Markdown, LaTeX or CSV."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, fields

from densecap.analysis.compare import Comparison, Estimate, System
from densecap.errors import InputError
from densecap.metrics.display import LABELS, aligned

# Left out of the tables unless they are asked for.
_MINOR = ("bleu_1", "bleu_2", "bleu_3", "soda_c_precision", "soda_c_recall")
_LOWER_IS_BETTER = ("self_bleu", "repeated_captions", "repeated_4grams")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # Or they would be options of \\.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


def format_comparison(
    comparison: Comparison, format: str = "table", metrics: Sequence[str] | None = None
) -> str:
    """`format` is table, markdown, latex or csv. `metrics` picks and orders the columns."""
    if format not in _FORMATS:
        raise InputError(f"there is no format {format!r}: choose from {', '.join(_FORMATS)}")
    known = [metric for metric in LABELS if metric in comparison.metrics]
    if unknown := [metric for metric in metrics or () if metric not in known]:
        raise InputError(f"this comparison has no {unknown[0]!r}: choose from {', '.join(known)}")
    usual = [metric for metric in known if format == "csv" or metric not in _MINOR]
    return _FORMATS[format](comparison, metrics or usual)


def _terminal(comparison: Comparison, metrics: Sequence[str]) -> str:
    rows = [["", *(LABELS[metric] for metric in metrics)]]
    for system in comparison.systems:
        estimates = [system.estimates[metric] for metric in metrics]
        rows.append([_title(system, comparison), *(f"{e.value:.2f}" for e in estimates)])
        label = f"  {100 * comparison.confidence:g}% interval"
        rows.append([label, *(f"{e.low:.2f}-{e.high:.2f}" for e in estimates)])
        if system.runs > 1:
            rows.append(["  sd over seeds", *(f"{e.seed_sd:.2f}" for e in estimates)])
        if system is not comparison.systems[0] and not system.untested:
            rows.append(["  difference", *(f"{e.difference:+.2f}" for e in estimates)])
            rows.append(["  p", *(_mark(e, comparison) + f"{e.p_value:.3f}" for e in estimates)])
    return "\n".join([*aligned(rows), "", *_notes(comparison)])


def _markdown(comparison: Comparison, metrics: Sequence[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)

    header, *rows = _cells(comparison, metrics, escape, "**{}**")
    rule = [":--", *["--:"] * len(metrics)]
    table = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([*table, "", *map(escape, _notes(comparison, sd=True))])


def _latex(comparison: Comparison, metrics: Sequence[str]) -> str:
    cells = _cells(comparison, metrics, lambda text: text.translate(_LATEX), r"\textbf{{{}}}")
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    notes = [
        f"% {note}" for note in (r"Needs \usepackage{booktabs}.", *_notes(comparison, sd=True))
    ]
    begin = rf"\begin{{tabular}}{{l{'r' * len(metrics)}}}"
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*notes, begin, *body, r"\end{tabular}"])


def _csv(comparison: Comparison, metrics: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [field.name for field in fields(Estimate)]
    columns = ["runs", "predicted", "videos", "signature", "events", "selected_on", "flags"]
    writer.writerow(["system", "metric", *names, *columns])
    for system in comparison.systems:
        name = _cell(system.name)
        about = [
            *(system.runs, system.predicted, comparison.videos, system.signature, system.events),
            *(_cell(system.selected_on or ""), "; ".join(system.flags)),
        ]
        writer.writerows([name, m, *astuple(system.estimates[m]), *about] for m in metrics)
    return text.getvalue().rstrip("\n")


def _cell(text: str) -> str:
    """A spreadsheet would run some texts as formulas."""
    text = _one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


_FORMATS = {"table": _terminal, "markdown": _markdown, "latex": _latex, "csv": _csv}


def _cells(
    comparison: Comparison, metrics: Sequence[str], escape: Callable[[str], str], bold: str
) -> list[list[str]]:
    """A header and one row a system, with the best of those like the first in bold."""
    systems = comparison.systems
    rivals = [system for system in systems if not system.untested]
    columns = [["System", *(escape(_title(system, comparison)) for system in systems)]]
    for metric in metrics:
        values = [round(system.estimates[metric].value, 2) for system in rivals]
        best = (min if metric in _LOWER_IS_BETTER else max)(values)
        column = [escape(LABELS[metric])]
        for system in systems:
            e = system.estimates[metric]
            value = f"{e.value:.2f}"
            if round(e.value, 2) == best and len(rivals) > 1 and not system.untested:
                value = bold.format(value)
            spread = "" if e.seed_sd is None else f" ± {e.seed_sd:.2f}"
            rest = f"{spread} ({e.low:.2f}, {e.high:.2f}){_mark(e, comparison)}"
            column.append(value + escape(rest))
        columns.append(column)
    return [list(row) for row in zip(*columns, strict=True)]


def _one_line(name: str) -> str:
    return "".join(c if c.isprintable() else " " for c in name).strip()


def _title(system: System, comparison: Comparison) -> str:
    notes = [f"{system.runs} seeds"] if system.runs > 1 else []
    if system.predicted < comparison.videos:
        notes.append(f"{system.predicted:,} of {comparison.videos:,} videos")
    if system.events in ("true", "given"):
        notes.append(f"{system.events} events")
    if system.selected_on == "validation":
        notes.append("chosen on validation")
    notes += system.flags
    return _one_line(system.name) + (f" ({', '.join(notes)})" if notes else "")


def _mark(estimate: Estimate, comparison: Comparison) -> str:
    return "*" if (estimate.p_value or 1) < 1 - comparison.confidence else ""


def _notes(comparison: Comparison, sd: bool = False) -> list[str]:
    seeds = any(system.runs > 1 for system in comparison.systems)
    notes = [
        f"{100 * comparison.confidence:g}% intervals from {comparison.resamples:,} bootstrap "
        f"samples of the {comparison.videos:,} videos{' and of the seeds' if seeds else ''}."
    ]
    if seeds and sd:
        notes.append("± is the standard deviation over seeds.")
    first, *others = comparison.systems
    if not all(system.untested for system in others):
        notes.append(
            f"* p < {1 - comparison.confidence:.3g} against {first.name}, paired by video."
        )
    notes += [
        f"{s.name} is not tested against {first.name}. {s.untested}" for s in others if s.untested
    ]
    if any(system.selected_on == "validation" for system in comparison.systems):
        notes.append(
            "A checkpoint that was chosen on the validation videos scores too well on them."
        )
    return list(map(_one_line, [*notes, *comparison.caveats, f"Signature: {comparison.signature}"]))
