"""A kernel with `ranges`, over its sizes."""

from autotile.compiler.kernels import Kernel, RangedKernel
from autotile.explanation.ranged import over_range
from autotile.reports.plots import style
from autotile.reports.plots.style import Plot, styled


@styled
def pieces(kernel: Kernel | None) -> Plot:
    """A line for each piece. A step between two shows what changing the tiling there is worth."""
    if not isinstance(kernel, RangedKernel):
        return style.blank("This winner has no ranges.")
    whole = over_range(kernel)
    plot, axes = style.canvas(style.WIDE, 3)
    for piece in whole.pieces:
        times, label = piece.times_us, f"up to {piece.up_to:,}"
        if other := piece.second:
            label += f", at {style.label(other.name)} = {other.most:,}"
        axes.plot(list(times), list(times.values()), "o-", markersize=3, label=label)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    style.log_scale(axes, "y")
    axes.grid(axis="y")
    axes.set(xlabel=style.label(kernel.workload.ranges[0].name), ylabel="modelled time (µs)")
    axes.set_title("The winner over its range")
    plot.legend(loc="outside right center")
    return plot
