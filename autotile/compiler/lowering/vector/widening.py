"""Given dims for work that the first release did in less room."""

import warnings
from collections.abc import Mapping

from autotile.base.integers import ceil_div, round_up
from autotile.compiler.lowering.graph.nodes import nodes_of
from autotile.compiler.lowering.tiles.tables import is_table
from autotile.compiler.lowering.vector.knobs import Knobs
from autotile.errors import AutotileWarning
from autotile.language.tensors.graph import walk
from autotile.language.tensors.nodes import Apply, Expr, Reduce


def with_room(knobs: Knobs, given: Mapping[str, int]) -> Mapping[str, int]:
    """`given`; or, with a warning, one tile halved, if that makes such work fit."""
    if not (all(knob.name in given for knob in knobs.tiles) and (reason := _reason(knobs))):
        return given
    dims = {"buffers": 1, "split_k": 1, **given}
    if knobs.fits(dims):
        return given
    for knob in sorted(knobs.tiles, key=lambda knob: knob.axis not in knobs.lowering.main.serial):
        half = {knob.name: round_up(ceil_div(given[knob.name], 2), knob.step * knob.grain)}
        if knobs.fits(dims | half):
            warnings.warn(
                f"{knob.name}={given[knob.name]} overflows UB, since {reason}; "
                f"taking {knob.name}={half[knob.name]}",
                AutotileWarning,
                stacklevel=1,
            )
            return {**given, **half}
    return given


def _reason(knobs: Knobs) -> str | None:
    nests = knobs.lowering.nests(None)
    if any(is_table(load, nest, knobs.target) for nest in nests for load in nest.loads):
        return "a small table is gathered there"
    return "8-bit products are summed in 32 bits" if _sums_8_bit_products(knobs) else None


def _sums_8_bit_products(knobs: Knobs) -> bool:
    nodes = nodes_of(knobs.lowering.graphs["inline"].writes)
    terms = walk(node.body for node in nodes if isinstance(node, Reduce) and node.op == "sum")
    products = (node for node in terms if isinstance(node, Apply) and node.op == "mul")
    return any(all(map(_is_widened, product.args)) for product in products)


def _is_widened(node: Expr) -> bool:
    return isinstance(node, Apply) and node.op == "cast" and node.args[0].dtype.size == 1
