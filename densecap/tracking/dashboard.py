"""A W&B workspace for the values that runs log."""

from typing import Any

from densecap.analysis.account import client, logged_in
from densecap.analysis.runs import FINAL, SAMPLES
from densecap.metrics.display import LABELS

_HEADLINES = ("meteor", "cider", "soda_c", "f1")


def save_dashboard(project: str, entity: str | None = None, name: str = "densecap") -> str:
    """Add the dashboard to a project as a saved view, and return its address."""
    with logged_in(f"save a dashboard in {project}") as wandb:
        return dashboard(project, entity or wandb.Api().default_entity, name).save().url


def dashboard(project: str, entity: str, name: str = "densecap") -> Any:
    """The `wandb_workspaces` workspace, not yet saved."""
    client()  # before anything else imports wandb
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as views

    final = {f"{FINAL}/{key}": LABELS[key] for key in _HEADLINES}
    curves = ("loss/total", "loss/proposals", "loss/captions", "lr", "videos_per_second")
    sections: dict[str, list[Any]] = {
        "Leaderboard": [
            panels.BarPlot(title=label, metrics=[key], max_runs_to_show=20)
            for key, label in final.items()
        ],
        "Validation": [panels.LinePlot(title=LABELS[key], y=[f"val/{key}"]) for key in _HEADLINES],
        "Training": [panels.LinePlot(title=key, y=[key]) for key in curves],
        "Score against tIoU": [
            panels.CustomChart(
                query={"summaryTable": {"tableKey": f"{FINAL}_by_tiou"}},
                chart_name="wandb/line/v0",
                chart_fields={"x": "tIoU", "y": LABELS[key]},
                chart_strings={"title": LABELS[key]},
            )
            for key in ("meteor", "cider", "precision", "recall")
        ],
        "Samples": [panels.WeavePanelSummaryTable(table_name=table) for table in SAMPLES],
    }
    return views.Workspace(
        entity=entity,
        project=project,
        name=name,
        sections=[
            views.Section(
                name=title,
                panels=members,
                is_open=True,
                layout_settings=views.SectionLayoutSettings(
                    columns=1 if title == "Samples" else len(members),
                    rows=len(members) if title == "Samples" else 1,
                ),
            )
            for title, members in sections.items()
        ],
        runset_settings=views.RunsetSettings(
            order=[views.Ordering(views.Summary(f"{FINAL}/soda_c"), ascending=False)],
            pinned_columns=[f"summary:{key}" for key in final],
        ),
    )
