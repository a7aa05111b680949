"""Sums of products, which the reference works out as matrix multiplications."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import F32
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Apply, Expr, Reduce
from autotile.language.tensors.prefixes import as_prefix

Table: TypeAlias = tuple[Array, Sequence[Axis]]
"""A factor's values, and the axis of each dimension."""


def factors(node: Reduce) -> tuple[Expr, Expr] | None:
    """The two sides of a sum of products, if each has every summed axis, and one of its own."""
    body = node.body
    if isinstance(body, Apply) and body.op == "cast" and body.dtype is F32:
        body = body.args[0] if body.args[0].dtype.is_float else body
    if not (node.op == "sum" and isinstance(body, Apply) and body.op == "mul") or as_prefix(node):
        return None
    left, right = body.args
    shared = left.axes & right.axes
    return (left, right) if left.axes > shared < right.axes and shared >= set(node.over) else None


def contract(left: Table, right: Table, kept: Sequence[Axis]) -> Array:
    """Sum the products over every axis but `kept`. Integers are exact, modulo 2**64."""
    (a, a_axes), (b, b_axes) = left, right
    summed = [axis for axis in a_axes if axis not in kept]
    batch = [axis for axis in kept if axis in a_axes and axis in b_axes]
    rows, columns = ([x for x in kept if x not in other] for other in (b_axes, a_axes))
    sizes = dict(zip((*a_axes, *b_axes), (*a.shape, *b.shape), strict=True))

    def matrices(values: Array, axes: Sequence[Axis], *groups: list[Axis]) -> Array:
        ordered = values.transpose([axes.index(axis) for group in groups for axis in group])
        return ordered.reshape([math.prod(sizes[x] for x in group) for group in groups])

    a, b = matrices(a, a_axes, batch, rows, summed), matrices(b, b_axes, batch, summed, columns)
    order = [*batch, *rows, *columns]
    product = _multiply(a, b).reshape([sizes[axis] for axis in order])
    return product.transpose([order.index(axis) for axis in kept])


def _multiply(a: Array, b: Array) -> Array:
    # Only floats have a fast matrix product, and they hold integers exactly up to 2**53.
    if a.dtype.kind == "i" and float(np.abs(a).max()) * float(np.abs(b).max()) * a.shape[2] < 2**53:
        return np.asarray(a.astype(np.float64) @ b.astype(np.float64), np.int64)
    return np.asarray(a @ b)
