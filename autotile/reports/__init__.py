"""A database as pandas tables, as plots, and as one HTML page."""

from autotile.reports import plots
from autotile.reports.landscape import Landscape, landscape
from autotile.reports.page import page
from autotile.reports.reading import read
from autotile.reports.results import Results

__all__ = ["Landscape", "Results", "landscape", "page", "plots", "read"]
