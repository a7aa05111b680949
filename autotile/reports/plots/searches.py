"""Plots of how searches went."""

from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from autotile.reports.plots import style
from autotile.reports.plots.style import BLUE, MOST_ROWS, MUTED, ORANGE, RED, Plot, styled
from autotile.reports.results import Results

MOST_LINES = 10


@styled
def convergence(search: pd.DataFrame) -> Plot:
    """Every trial of one study, and the best so far. `search` is from `Results.search`."""
    if search.empty:
        return style.blank("There are no trials.")
    plot, axes = style.canvas(4.6, 3.7)
    accepted, rejected = search[search["rejection"].isna()], search[search["rejection"].notna()]
    if len(accepted):
        times = accepted["time_us"]
        size = 16 if len(search) < 100 else 6
        axes.scatter(times.index, times, size, MUTED, alpha=0.6, linewidths=0, label="trial")
        axes.step(search.index, search["best_us"], where="post", color=BLUE, label="best so far")
        best = f"best, {style.microseconds(times.min())} µs"
        axes.plot(times.nsmallest(1), "*", color=ORANGE, markersize=11, label=best)
        style.log_scale(axes, "y")
    else:
        axes.set_yticks([])
    if len(rejected):
        above: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(
            rejected.index,
            [1] * len(rejected),
            "x",
            color=RED,
            markersize=4,
            label="rejected",
            **above,
        )
    margin = max(0.5, 0.03 * len(search))
    axes.set_xlim(1 - margin, len(search) + margin)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    time = "mean over the range" if "dims.pieces" in search else "time"
    axes.set(xlabel="trial", ylabel=f"{style.timed(search['timing'])} {time} (µs)")
    axes.set_title("The search")
    plot.legend(
        loc="outside lower center",
        ncols=4,
        columnspacing=0.8,
        handletextpad=0.3,
        handlelength=1.4,
        fontsize=8,
    )
    return plot


@styled
def progress(results: Results) -> Plot:
    """How quickly the heaviest workloads' searches came down to their winners."""
    top = results.winners[results.winners["preferred"]].nlargest(MOST_LINES, "total_us")
    if top.empty:
        return style.blank("There are no winners.")
    plot, axes = style.canvas(style.WIDE, 3.4)
    lines = []
    for study, time_us in zip(top.index, top["time_us"], strict=True):
        above = 100 * (results.search(study)["best_us"] / time_us - 1)
        lines += axes.step(
            above.index, above, where="post", marker="o", markersize=4, markevery=[-1]
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.log_scale(axes, "x")
    axes.grid(axis="y")
    axes.set_xlabel("trials; a dot marks a search's last")
    axes.set_ylabel(f"best {style.timed(top['timing'])} time\nabove the winner's (%)")
    axes.set_title("How quickly the searches found their winners")
    plot.legend(
        lines,
        [style.label(title, 60) for title in style.titles(top, results.winners)],
        loc="outside right center",
    )
    return plot


@styled
def rejections(counted: pd.DataFrame) -> Plot:
    """`counted` is from `Results.rejections`."""
    if counted.empty:
        return style.blank("No trial was rejected.")
    top = counted.head(MOST_ROWS)
    plot, axes = style.rows(top.index)
    axes.bar_label(axes.barh(range(len(top)), top["trials"], 0.65, color=RED), padding=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("trials")
    axes.set_title("Why trials were rejected")
    return plot
