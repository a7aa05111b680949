"""One HTML page that needs no network and runs no script."""

import base64
import math
from dataclasses import dataclass
from importlib import resources
from importlib.metadata import version
from typing import Any

import jinja2
import pandas as pd

from autotile.base.aliases import ReadOnlyDocument
from autotile.language.pieces import assigned, labelled_tilings
from autotile.reports import plots
from autotile.reports.landscape import landscape
from autotile.reports.plots import style
from autotile.reports.results import Results

_LAST = (
    *("m1", "n1", "k1", "m0", "n0", "k0", "l1_buffers", "l0_buffers", "l0c_buffers"),
    *("buffers", "swizzle", "split_k", "blocks"),
)
"""The store sorts knobs by name. These read better in this order, after the axes' tiles."""

_MOST_EXPLAINED = 200
"""Of a table's rows, those whose kernels are compiled to tell their limits and pipes."""


@dataclass(frozen=True)
class _Model:
    """The winners of one backend on one target, in one phase."""

    target: str
    backend: str
    phase: str
    winners: pd.DataFrame

    @property
    def where(self) -> str:
        return (
            self.target
            + ", by AKG" * (self.backend == "akg")
            + f": {self.phase}" * bool(self.phase)
        )

    @property
    def total_us(self) -> float:
        return float(self.winners["total_us"].sum())

    @property
    def gain(self) -> float:
        """Over the winners whose heuristic has a time."""
        known = self.winners.dropna(subset="baseline_total_us")
        return (
            known["baseline_total_us"].sum() / known["total_us"].sum() if len(known) else math.nan
        )


def page(results: Results, plotted: int = 12) -> str:
    """Every study has a section under its name; those of the `plotted` heaviest have plots."""
    figures = results.winners.drop(columns=results.workloads.columns, errors="ignore")
    studies = results.workloads.join(figures).sort_values(
        ["preferred", "total_us"], ascending=False, kind="stable"
    )
    groups = results.winners.value_counts(["target", "backend"]).reset_index()
    models = [
        _Model(target, backend, phase, winners)
        for target, backend in zip(groups["target"], groups["backend"], strict=True)
        for phase, winners in results.phases(target, backend).items()
    ]
    return _template().render(
        results=results,
        models=models,
        studies=_records(studies),
        plotted=plotted,
        explained=_MOST_EXPLAINED,
        timing=style.timed(results.workloads["timing"]),
        version=version("autotile"),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {
        "plots": plots,
        "landscape": landscape,
        "timed": style.timed,
    }
    environment.tests["known"] = pd.notna
    environment.filters |= {
        "image": _data_url,
        "records": _records,
        "dims": _dims,
        "us": style.microseconds,
        "number": "{:,}".format,
    }
    return environment.from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )


def _records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return frame.reset_index().to_dict("records")


def _data_url(plot: style.Plot) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plot.svg().encode()).decode()


def _dims(dims: ReadOnlyDocument) -> str:
    return "\n".join(label + _tiling(own) for label, own in labelled_tilings(dims))


def _tiling(dims: ReadOnlyDocument) -> str:
    knobs = [*(knob for knob in dims if knob not in _LAST), *(k for k in _LAST if k in dims)]
    return assigned({knob: dims[knob] for knob in knobs}) or "the compiler's own choice"
