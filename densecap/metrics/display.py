"""Scores as text for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from densecap.errors import printable, some

LABELS = {
    "meteor": "METEOR",
    "cider": "CIDEr",
    "bleu_1": "BLEU-1",
    "bleu_2": "BLEU-2",
    "bleu_3": "BLEU-3",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "bertscore": "BERTScore",
    "clipscore": "CLIPScore",
    "soda_c": "SODA_c",
    "soda_c_precision": "SODA_c precision",
    "soda_c_recall": "SODA_c recall",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "average_recall": "AR@100",
    "average_recall_auc": "AR AUC",
    "distinct_captions": "Distinct captions",
    "novel_captions": "Novel captions",
    "distinct_1": "Distinct words",
    "distinct_2": "Distinct bigrams",
    "self_bleu": "Self-BLEU",
    "repeated_captions": "Repeated captions",
    "repeated_4grams": "Repeated 4-grams",
}

EVENTS = {
    "predicted": "predicted",
    "true": "the true ones, given: this scores the captions alone",
    "given": "given, and not found by this model",
}
_SELECTIONS = {
    "last epoch": "the last epoch",
    "holdout": "chosen on held-out training videos",
    "validation": "chosen on the validation videos, which flatters its scores on them",
}


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of a table whose first column is set left and the others right."""
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]
    return [
        "  ".join(
            [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)]
        ).rstrip()
        for row in rows
    ]


def format_scores(scores: Mapping[str, Any]) -> str:
    """A table of what `evaluate` returned, ending with its origin, coverage and signature."""
    by_threshold = scores.get("per_threshold", {})
    columns = {"Score": scores}
    if seen := scores.get("with_features"):
        columns["With features"] = seen
    rows = [["", *columns, *(f"tIoU {tiou}" for tiou in by_threshold.get("tiou", []))]]
    for key, label in LABELS.items():
        if key in scores:
            values = [column.get(key, 0) for column in columns.values()]
            rows.append([label, *_numbers([*values, *by_threshold.get(key, [])])])
    lines = aligned(rows)
    if starts := scores.get("per_tolerance"):
        rows = [["Start within", *(f"{seconds} s" for seconds in starts["seconds"])]]
        rows += [[label, *_numbers(starts[key])] for key, label in LABELS.items() if key in starts]
        lines += ["", *aligned(rows)]
    about = [
        *format_origin(scores.get("origin", {})),
        ("Coverage", format_coverage(scores["coverage"])),
        ("Signature", scores["signature"]),
    ]
    width = max(len(label) for label, _ in about) + 2
    return "\n".join([*lines, "", *(f"{label}:".ljust(width) + printable(t) for label, t in about)])


def format_origin(origin: Mapping[str, Any]) -> list[tuple[str, str]]:
    """What is known of a result's `origin`, each fact beside its label."""
    selected_on = origin.get("selected_on")
    facts = {
        "Events": EVENTS.get(origin.get("events") or ""),
        "Checkpoint": selected_on and _SELECTIONS.get(selected_on, selected_on),
        "Pretrained": some(origin.get("pretrained") or ()),
    }
    return [(label, text) for label, text in facts.items() if text]


def format_coverage(coverage: Mapping[str, Any]) -> str:
    text = "{predicted:,} of {references:,} videos ({percent:.1f}%), {events:,} events"
    if coverage.get("without_features"):
        text += "; {without_features:,} more had no features"
    if coverage["empty"]:
        text += "; {empty:,} with an empty list"
    if coverage["ignored"]:
        text += "; {ignored:,} more are not in the references"
    return text.format_map(coverage)


def _numbers(values: Sequence[float]) -> list[str]:
    return [f"{value:.2f}" for value in values]
