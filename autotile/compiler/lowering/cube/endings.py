"""What the cube's own paths do to a product: a bias, and the fixpipe's ReLU, scale and cast."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from autotile.base.dtypes import F16, F32, I32, DType
from autotile.compiler.lowering.cube.contraction import drains_to
from autotile.compiler.lowering.graph.nodes import Write
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Apply, Const, Expr, Reduce
from autotile.machine.isa.program import GM, L0C, UB
from autotile.machine.targets import Target


class Ending(NamedTuple):
    """`max(sums + bias, 0) * scale`, of which any step may be missing."""

    bias: Expr | None = None
    relu: bool = False
    scale: float | None = None

    def applied(self, sums: Expr, bias: Expr | None, stored: DType) -> Expr:
        """With `bias` in place of its own."""
        value = Apply("add", (sums, bias), sums.dtype) if bias else sums
        if self.relu:
            value = Apply("max", (value, Const(0, sums.dtype)), sums.dtype)
        if self.scale:
            value = Apply("mul", (Apply("cast", (value,), F32), Const(self.scale, F32)), F32)
        return value if value.dtype is stored else Apply("cast", (value,), stored)


def as_ending(write: Write, sums: Reduce, rows: Sequence[Axis], target: Target) -> Ending | None:
    """None if `write` does more to `sums` than the cube can."""
    value, stored, relu, scale = write.value, write.access.tensor.dtype, False, None
    has_fixpipe = UB not in target.route(L0C, GM)
    if isinstance(value, Apply) and value.op == "cast":
        (value,) = value.args
    if has_fixpipe and (found := _with_constant(value, "max")) and found[1] == 0:
        value, relu = found[0], True
    # The fixpipe keeps as many bits of a scale as float16 has, so only such a result can take it.
    can_scale = target.has("set_quant_pre") and (sums.dtype, stored) == (I32, F16)
    if can_scale and (found := _with_constant(value, "mul")) and 2**-100 < found[1] < 2**100:
        scaled = found[0]
        if isinstance(scaled, Apply) and (scaled.op, scaled.dtype) == ("cast", F32):
            (value,), scale = scaled.args, found[1]
    if not (scale or drains_to(stored, sums.dtype)):
        return None
    match value:
        case Reduce() if value is sums:
            return Ending(None, relu, scale)
        case Apply("add", (left, right)) if (left is sums) != (right is sums):
            bias = right if left is sums else left
            is_plain = not any(isinstance(node, Reduce) for node in walk([bias]))
            return Ending(bias, relu, scale) if is_plain and bias.axes.isdisjoint(rows) else None
    return None


def _with_constant(value: Expr, op: str) -> tuple[Expr, float] | None:
    """The two operands of `op`, if one of them is a constant."""
    if isinstance(value, Apply) and value.op == op:
        for operand, other in value.args, value.args[::-1]:
            if isinstance(other, Const):
                return operand, float(other.value)
    return None
