"""Integers that meet floats. float32 holds them only up to 2**24, and 16-bit floats far fewer."""

import math
from typing import TypeAlias

import numpy as np

from autotile.base.dtypes import F32, I32, DType
from autotile.language.tensors import arithmetic
from autotile.language.tensors.graph import walk
from autotile.language.tensors.nodes import Apply, Const, Expr, Position, Read, Reduce, Size, Stage
from autotile.language.tensors.primitives import PRIMITIVES

Span: TypeAlias = tuple[float, float]
"""The least and the greatest value."""


def whole_comparison(op: str, number: float, span: Span) -> tuple[str, int]:
    """`x op number` as a comparison with a whole number in `span`, for any whole `x` in it."""
    least, greatest = span
    is_fraction = number % 1 != 0
    if least <= number <= greatest and not (is_fraction and op in ("eq", "ne")):
        return op, math.ceil(number) if op in ("lt", "ge") else math.floor(number)
    always = PRIMITIVES[op].meaning(greatest, number)
    return "le" if always else "gt", int(greatest)


def chosen_in_int32(root: Expr) -> Expr | None:
    """The cast to int32 of a float32 that only chooses among int32 values and constants, as
    `max(x[i], 0.5)` does. The cast keeps order, so it can come first, and then nothing rounds."""
    cast: dict[Expr, Expr] = {}
    for node in walk([root]):
        match node:
            case _ if node.dtype is not F32:
                pass
            case Const(value) if not math.isnan(value):
                cast[node] = Const(arithmetic.convert(np.asarray(value), I32).item(), I32)
            case Apply("cast", (source,)) if source.dtype is I32:
                cast[node] = source
            case Apply("max" | "min" as op, (left, right)) if left in cast and right in cast:
                cast[node] = Apply(op, (cast[left], cast[right]), I32)
            case Apply("select", (test, left, right)) if left in cast and right in cast:
                cast[node] = Apply("select", (test, cast[left], cast[right]), I32)
            case Reduce("max" | "min", over, body) if body in cast:
                cast[node] = node.rebuilt(over, cast[body])
            case Read(Stage(name, shape, _, axes, body), subscripts) if body in cast:
                cast[node] = Read(Stage(name, shape, I32, axes, cast[body]), subscripts)
    return None if isinstance(root, Apply) and root.op == "cast" else cast.get(root)


def exact_span(dtype: DType) -> Span:
    """Where `dtype` has every whole number."""
    if not dtype.is_float:
        return dtype.limits
    greatest = 2**dtype.precision
    return -greatest, greatest


def span_of(root: Expr) -> Span | None:
    """Bounds on a value that is an integer, or is chosen among integers; None for any other."""
    root = chosen_in_int32(root) or root
    spans: dict[Expr, Span] = {}
    for node in walk([root]):
        if not node.dtype.is_float:
            (low, high), (least, greatest) = _span(node, spans), node.dtype.limits
            spans[node] = (low, high) if least <= low and high <= greatest else (least, greatest)
    return spans.get(root)


def _span(node: Expr, spans: dict[Expr, Span]) -> Span:
    ends: list[float]
    match node:
        case Const(value):
            ends = [value]
        case Size(extent):
            ends = [1, int(extent)]
        case Position(index):
            ends = [*index.limits]
        case Read(Stage(body=source)) | Apply("cast", (source,)) if source in spans:
            ends = [*spans[source]]
        case Reduce("argmax" | "argmin", (axis,)):
            ends = [0, int(axis.extent) - 1]
        case Reduce(op, over, body):
            count = math.prod(int(axis.extent) for axis in over) if op == "sum" else 1
            ends = [count * end for end in spans[body]]
        case Apply("select", (_, *branches)):
            # The ends of int32 stand for "none", as in a maximum over no positions.
            found = [x for x in branches if not (isinstance(x, Const) and x.value in I32.limits)]
            ends = [end for branch in found or branches for end in spans[branch]]
        case Apply("add" | "sub" | "mul" | "max" | "min" as op, (left, right)):
            pairs = np.array(spans[left], object)[:, None], np.array(spans[right], object)
            ends = [*PRIMITIVES[op].meaning(*pairs).flat]
        case Apply("bit_and", (_, Const(mask)) | (Const(mask), _)) if mask >= 0:
            ends = [0, mask]
        case Apply("shift_right", (inner, Const(bits))) if bits >= 0:
            ends = [int(end) >> int(bits) for end in spans[inner]]
        case Apply("neg" | "abs" as op, (inner,)):
            ends = [0, *PRIMITIVES[op].meaning(np.array(spans[inner], object))]
        case _:
            ends = [*node.dtype.limits]
    return min(ends), max(ends)
