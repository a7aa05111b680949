"""Plots of many winners."""

from typing import Any

import pandas as pd

from autotile.reports.plots import style
from autotile.reports.plots.style import BLUE, FAINT, MOST_ROWS, MUTED, ORANGE, Plot, styled

_ABOVE: dict[str, Any] = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "ncols": 2,
    "borderaxespad": 0,
}


@styled
def gains(winners: pd.DataFrame) -> Plot:
    """The winners that gain most over the heuristic."""
    known = winners[winners["preferred"]].dropna(subset="gain")
    if known.empty:
        return style.blank("There is no winner to compare with its heuristic.")
    top = known.nlargest(MOST_ROWS, "gain")
    plot, axes = style.rows(style.titles(top, known))
    bars = axes.barh(range(len(top)), top["gain"] - 1, 0.65, left=1, color=BLUE)
    axes.bar_label(bars, [f"{gain:.2f}x" for gain in top["gain"]], padding=3)
    axes.set_xlim(min(1, top["gain"].min()), 1 + max(0.1, 1.1 * (top["gain"].max() - 1)))
    axes.set_xlabel(f"the heuristic's time over the winner's, {style.timed(top['timing'])}")
    axes.set_title("Gain from tuning" + _first(top, known, "largest"))
    return plot


@styled
def shares(model: pd.DataFrame, phase: str = "") -> Plot:
    """Where a model's time goes, by workload. `model` is from `Results.model` or `.phases`."""
    if model.empty:
        return style.blank("There are no winners.")
    top = model.head(MOST_ROWS)
    times = [f" ({count:,} runs)" if count > 1 else "" for count in top["count"]]
    names = [name + often for name, often in zip(style.titles(top, model), times, strict=True)]
    return _totals(top, names, model, _titled("workload", phase) + _first(top, model, "heaviest"))


@styled
def operators(model: pd.DataFrame, phase: str = "") -> Plot:
    """The same, by operator."""
    if model.empty:
        return style.blank("There are no winners.")
    known = model.fillna({"baseline_total_us": model["total_us"]})
    totals = known.groupby("op")[["total_us", "baseline_total_us", "share"]].sum()
    top = totals.nlargest(MOST_ROWS, "total_us")
    return _totals(
        top, list(top.index), model, _titled("operator", phase) + _first(top, totals, "heaviest")
    )


@styled
def compared(pairs: pd.DataFrame) -> Plot:
    """Each workload's time on two targets. `pairs` is from `Results.compare`."""
    if pairs.empty:
        return style.blank("No workload has winners on two targets.")
    top = pairs.head(MOST_ROWS)
    stale = top["stale_first"] | top["stale_second"]
    plot, axes = style.rows(style.titles(top.assign(stale=stale), pairs))
    first, second, places = top["time_us_first"], top["time_us_second"], range(len(top))
    axes.hlines(places, first, second, color=FAINT, linewidth=2.5, zorder=1)
    dots = [
        axes.scatter(first, places, color=BLUE, marker="o"),
        axes.scatter(second, places, color=ORANGE, marker="D", s=24),
    ]
    names = [style.label(top[f"target_{side}"].iloc[0], 30) for side in ("first", "second")]
    axes.legend(dots, names, **_ABOVE)
    style.log_scale(axes, "x")
    ratios = axes.secondary_yaxis("right")
    ratios.set_yticks(places, [f"{speedup:.2f}x" for speedup in top["speedup"]])
    ratios.tick_params(length=0)
    ratios.spines["right"].set_visible(False)
    timing = style.timed(top["timing_first"], top["timing_second"])
    axes.set_xlabel(
        f"{timing} time of one run (µs); on the right, how many times as fast {names[1]} is"
    )
    axes.set_title("Time by target" + _first(top, pairs, "heaviest"))
    return plot


def _totals(top: pd.DataFrame, names: list[str], model: pd.DataFrame, title: str) -> Plot:
    plot, axes = style.rows(names)
    places, tuned, untuned = range(len(top)), top["total_us"], top["baseline_total_us"]
    axes.barh(places, untuned, 0.65, color=FAINT, label="heuristic")
    axes.barh(places, tuned, 0.65, color=BLUE, label="tuned")
    ends = pd.concat([tuned, untuned], axis=1).max(axis=1)
    for place, end, share in zip(places, ends, top["share"], strict=True):
        axes.annotate(
            f"{share:.1%}",
            (end, place),
            (3, 0),
            textcoords="offset points",
            va="center",
            color=MUTED,
        )
    axes.set_xlim(0, 1.1 * ends.max())
    axes.xaxis.set_major_formatter("{x:,.12g}")
    axes.legend(reverse=True, **_ABOVE)
    target, timing = style.label(model["target"].iloc[0]), style.timed(model["timing"])
    axes.set_xlabel(f"{timing} time of all runs on {target} (µs), and its share of the tuned total")
    axes.set_title(title)
    return plot


def _titled(by: str, phase: str) -> str:
    return f"Time of {phase} by {by}" if phase else f"Time by {by}"


def _first(shown: pd.DataFrame, among: pd.DataFrame, which: str) -> str:
    return f": the {len(shown)} {which} of {len(among):,}" if len(shown) < len(among) else ""
