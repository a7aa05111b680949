"""The map of time over two knobs, with the memories' limit drawn in."""

from collections.abc import Iterator

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from autotile.base.aliases import Array
from autotile.reports.landscape import Landscape
from autotile.reports.plots import style
from autotile.reports.plots.style import INK, MUTED, ORANGE, RED, Plot, styled

PALEST_AT = 4.0
"""Cells this many times as slow as the winner, or more, share one colour."""

_COLOURS = ListedColormap(mpl.colormaps["Blues_r"](np.linspace(0.05, 0.92, 64)))
_OVERFLOW = "#fbeceb"


@styled
def time_map(landscape: Landscape | None) -> Plot:
    """Each cell gives its time as a multiple of the winner's, or the memory that overflows."""
    if landscape is None:
        return style.blank("There is no winner that autotile's compiler can build, so no map.")
    kernel, grid = landscape.kernel, landscape.grid
    ratios = grid.pivot(index="y", columns="x", values="time_us") / kernel.time_us
    overflows = grid.pivot(index="y", columns="x", values="overflows")
    plot, axes = style.canvas(5.2, 3.7)
    _cells(axes, ratios, overflows)

    column, row = (
        list(values).index(kernel.dims[knob])
        for values, knob in ((ratios.columns, landscape.x), (ratios.index, landscape.y))
    )
    winner = Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, edgecolor=ORANGE, linewidth=2.2)
    winner.set(zorder=4, clip_on=False, label=f"winner, {style.microseconds(kernel.time_us)} µs")
    legend: list[Artist] = [axes.add_patch(winner)]
    if memories := sorted(set(grid["overflows"].dropna())):
        edges = list(_edges(overflows.notna().to_numpy()))
        axes.add_collection(
            LineCollection(edges, colors=RED, linewidths=2, capstyle="projecting", zorder=3)
        )
        sizes = (
            f"{name} {kernel.workload.target.memories[name] / 1024:,g} KiB" for name in memories
        )
        legend.append(Line2D([], [], color=RED, linewidth=2, label=f"limit: {', '.join(sizes)}"))
    else:
        legend.append(Line2D([], [], linewidth=0, label="all of these fit on chip"))

    axes.set_xticks(range(ratios.shape[1]), [f"{value:,}" for value in ratios.columns], fontsize=8)
    axes.set_yticks(range(ratios.shape[0]), [f"{value:,}" for value in ratios.index], fontsize=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set(xlabel=f"knob {style.label(landscape.x)}", ylabel=f"knob {style.label(landscape.y)}")
    size = "".join(f" at {style.label(name)}={value:,}" for name, value in landscape.size.items())
    axes.set_title(f"Modelled time{size}, as a multiple of the winner's")
    plot.legend(handles=legend, loc="outside lower center", ncols=2, fontsize=8)
    return plot


def _cells(axes: Axes, ratios: pd.DataFrame, overflows: pd.DataFrame) -> None:
    values, memories = ratios.to_numpy(float), overflows.to_numpy()
    scale = LogNorm(1, float(np.clip(np.nanmax(values), 1.2, PALEST_AT)), clip=True)
    across, up = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    colours = _COLOURS.with_extremes(bad=_OVERFLOW)
    axes.pcolormesh(across, up, values, cmap=colours, norm=scale, edgecolors="white", linewidth=0.6)
    for (row, column), ratio in np.ndenumerate(values):
        if not np.isnan(ratio):
            text = f"{ratio:.2f}" if ratio < 10 else f"{ratio:,.0f}"
            colour = "white" if scale(ratio) < 0.45 else INK
        elif pd.notna(memories[row, column]):
            text, colour = str(memories[row, column]), RED
        else:
            text, colour = "illegal", MUTED
        axes.text(column, row, text, color=colour, fontsize=7.5, ha="center", va="center")


def _edges(outside: Array) -> Iterator[list[tuple[float, float]]]:
    """The sides that a cell which fits shares with one which does not."""
    for row, column in np.argwhere(outside[:, 1:] != outside[:, :-1]):
        yield [(column + 0.5, row - 0.5), (column + 0.5, row + 0.5)]
    for row, column in np.argwhere(outside[1:] != outside[:-1]):
        yield [(column - 0.5, row + 0.5), (column + 0.5, row + 0.5)]
