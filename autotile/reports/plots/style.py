"""The style of all plots, and their care with names."""

import io
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, Literal, ParamSpec

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

INK, MUTED, FAINT = "#1f2933", "#66727f", "#d5dbe1"
BLUE, ORANGE, RED = "#2166ac", "#e08214", "#c0262d"

WIDE = 10
MOST_ROWS = 20
LONGEST_LABEL = 36

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a name may hold dollar signs
    "text.usetex": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "grid.color": "#eceff2",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "svg.fonttype": "none",  # so the browser finds the glyphs of any script
    "svg.hashsalt": "autotile",
}

P = ParamSpec("P")


class Plot(Figure):
    """A figure that a notebook shows as it is, and that stays sharp."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with mpl.rc_context(_SETTINGS):
            super().savefig(*arguments, **keywords)

    def svg(self) -> str:
        text = io.StringIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
        return text.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg()


def styled(draw: Callable[P, Plot]) -> Callable[P, Plot]:
    @wraps(draw)
    def draw_in_style(*args: P.args, **kwargs: P.kwargs) -> Plot:
        with mpl.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return draw_in_style


def canvas(width: float, height: float) -> tuple[Plot, Axes]:
    plot = Plot(figsize=(width, height), layout="constrained")
    return plot, plot.add_subplot()


def rows(names: Iterable[str]) -> tuple[Plot, Axes]:
    """A canvas with a row for each name, from the top down."""
    labels = [label(name, 2 * LONGEST_LABEL) for name in names]
    plot, axes = canvas(WIDE, 1.05 + 0.24 * len(labels))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return plot, axes


def log_scale(axes: Axes, which: Literal["x", "y"]) -> None:
    """With plain numbers for ticks, however narrow or wide the data is."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_data_interval()
    if high > 10 * low:
        axes.set(**{f"{which}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axis.set_minor_formatter(NullFormatter())
    axis.set_major_formatter("{x:,.12g}")


def blank(message: str) -> Plot:
    plot = Plot(figsize=(6, 0.5))
    plot.text(0.01, 0.5, message, color=MUTED, verticalalignment="center")
    return plot


def label(name: str, most: int = LONGEST_LABEL) -> str:
    """On one line, and cut in the middle, since a model's layers differ at both ends."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def titles(shown: pd.DataFrame, among: pd.DataFrame) -> list[str]:
    """Each winner's name and operator, and whatever else tells it from the others."""
    alike = among.groupby("name")["inputs"].nunique()
    telling = [
        column
        for column in ("target", "backend")
        if column in among and among[column].nunique() > 1
    ]

    def title(row: Mapping[Any, Any]) -> str:
        parts = [row["name"]] if row["op"] in row["name"] else [row["name"], row["op"]]
        parts += [row[column] for column in telling if row[column] != "native"]
        parts += [row["inputs"]] * int(alike[row["name"]] > 1)
        return " · ".join(map(label, parts)) + (" (stale)" if row["stale"] else "")

    return [title(row) for row in shown.to_dict("records")]


def timed(*timings: Iterable[str]) -> str:
    """Whether times are modelled, measured, or some of each."""
    return " and ".join(sorted({timing for some in timings for timing in some}, reverse=True))


def microseconds(time: float) -> str:
    return f"{time:,.0f}" if time >= 1000 else f"{time:.1f}" if time >= 100 else f"{time:.2f}"
