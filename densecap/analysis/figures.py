"""How all figures look, and how they get into a notebook, a page or a picture."""

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

# The first two are also the systems' colours in the report.
COLOURS = ("#2563eb", "#d97706", "#059669", "#db2777", "#7c3aed", "#0891b2", "#65a30d", "#78350f")
TRUTH = "#475569"
WIDTH, PANEL_WIDTH = 11.0, 3.4  # inches
_TITLE = 0.35  # inches above a plot

_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#cbd5e1",
    "axes.labelcolor": "#475569",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.02,  # or it is measured, which is slow
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "densecap",
    "text.color": "#0f172a",
    "text.parse_math": False,  # a caption may have dollar signs
}


def styled() -> Any:
    """A decorator for functions that draw. It leaves the user's own settings alone."""
    return matplotlib.rc_context(_STYLE)


class Chart(Figure):
    """A matplotlib figure that a notebook shows by itself, and that pyplot does not hold on to."""

    def png(self, dpi: int = 100) -> bytes:
        return self._saved("png", dpi=dpi)

    def split(self) -> Iterator[tuple[str, bytes]]:
        """Take it apart into each plot's title and SVG, narrow enough for a phone; no legend."""
        margins, plots, height = self.subplotpars, self.axes, self.get_figheight()
        left, bottom = margins.left * WIDTH / PANEL_WIDTH, margins.bottom * height
        inner = margins.top * height - bottom
        self.set_size_inches(PANEL_WIDTH, height := bottom + inner + _TITLE)
        self.legends.clear()
        for shown in plots:
            for plot in plots:
                plot.set_visible(plot is shown)
            shown.set_position((left, bottom / height, 0.96 - left, inner / height))
            shown.tick_params(labelleft=True)
            yield shown.get_title("left"), self._saved("svg", metadata={"Date": None})

    def _repr_png_(self) -> bytes:
        return self.png()

    @styled()
    def _saved(self, format: str, **options: Any) -> bytes:
        file = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.savefig(file, format=format, **options)
        return file.getvalue()


def panels(
    titles: Sequence[str], names: Sequence[str] = (), height: float = 2.5, left: float = 0.55
) -> tuple[Chart, list[Axes]]:
    """A row of plots, under a legend if there are several `names`. Lengths are in inches.

    Margins are fixed, because a layout engine would double the time that a report takes.
    """
    legend = 0.22 * -(-len(names) // 3) if len(names) > 1 else 0
    chart = Chart(figsize=(WIDTH, height + legend))
    top, bottom = 1 - (legend + _TITLE) / (height + legend), 0.5 / (height + legend)
    chart.subplots_adjust(left / WIDTH, bottom, 0.99, top, wspace=0.07 * len(titles))
    axes = list(chart.subplots(1, len(titles), squeeze=False)[0])
    for plot, title in zip(axes, titles, strict=True):
        plot.set_title(title)
        plot.tick_params(length=0, labelsize=8.5, labelcolor=TRUTH, grid_color="#e2e8f0")
        plot.grid(axis="y")
        plot.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        plot.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if legend:
        keys = [Line2D([], [], color=colour(number), linewidth=4) for number in range(len(names))]
        chart.legend(keys, names, loc="upper left", ncols=3, borderaxespad=0.1)
    return chart, axes


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]
