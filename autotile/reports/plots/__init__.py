"""The plots of the notebooks and of the page. Each is a Matplotlib figure, made without pyplot."""

from autotile.reports.plots.models import compared, gains, operators, shares
from autotile.reports.plots.pieces import pieces
from autotile.reports.plots.searches import convergence, progress, rejections
from autotile.reports.plots.time_map import time_map

__all__ = [
    "compared",
    "convergence",
    "gains",
    "operators",
    "pieces",
    "progress",
    "rejections",
    "shares",
    "time_map",
]
