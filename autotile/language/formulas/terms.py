"""Tensors as formulas over other tensors.

    Term("sum", (8,), F32, same, (x[i, k],), reduction="sum", over=(k,))

A term's indices are placeholders, one for each axis. They get their names when it is written.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import truediv
from typing import TypeAlias

from autotile.base.dtypes import BOOL, F32, I32, DType
from autotile.errors import InputError
from autotile.language.formulas.syntax import Formula, Syntax, unary
from autotile.language.tensors.broadcasting import broadcast_shape
from autotile.language.tensors.index import Axis, Index

Shape: TypeAlias = tuple[int, ...]
Argument: TypeAlias = "Subscripted | Index"

_SERIALS = itertools.count()


def same(x: Syntax) -> Syntax:
    return x


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    """A suggestion, in case it gets a line of its own."""
    shape: Shape
    dtype: DType
    formula: Formula = same
    """Takes the syntax of each argument. An input has no use for it."""
    args: tuple[Argument, ...] = ()
    reduction: str = ""
    over: tuple[Axis, ...] = ()
    value: float | None = None
    """What every element is, if that is known."""
    serial: int = field(default_factory=_SERIALS.__next__, init=False)
    """It grows from operands to their users."""

    def __getitem__(self, subscripts: Sequence[Argument]) -> Subscripted:
        return Subscripted(self, tuple(subscripts))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_view(self) -> bool:
        return self.formula is same and bool(self.args) and not self.over

    @property
    def elements(self) -> list[Subscripted]:
        return list(_elements(self.args))


@dataclass(frozen=True)
class Subscripted:
    term: Term
    subscripts: tuple[Argument, ...]


def _elements(args: Sequence[Argument]) -> Iterator[Subscripted]:
    for arg in args:
        if isinstance(arg, Subscripted):
            yield arg
            yield from _elements(arg.subscripts)


def placeholders(shape: Sequence[int]) -> list[Axis]:
    return [Axis(f"#{n}", extent) for n, extent in enumerate(shape)]


def indices(shape: Sequence[int]) -> list[Index]:
    return list(map(_index, placeholders(shape)))


def _index(axis: Axis) -> Index:
    return Index.of(axis if axis.extent > 1 else 0)


def constant(value: float, dtype: DType, shape: Shape = ()) -> Term:
    if not dtype.is_float:
        if not math.isfinite(value):
            raise InputError(f"{value} is no value of {dtype}")
        value = bool(value) if dtype is BOOL else int(value)
    number = float(value) if dtype.is_float else value
    return Term("constant", shape, dtype, lambda: number, value=value)


def common_shape(*shapes: Shape) -> Shape:
    if (common := broadcast_shape(*shapes)) is None:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise InputError(f"the shapes {listed} do not broadcast")
    return common


def stretched(shape: Shape, place: Sequence[Index]) -> list[Index]:
    """The subscripts with which a tensor of this shape is broadcast to `place`."""
    aligned = zip(place[len(place) - len(shape) :], shape, strict=True)
    return [index if extent > 1 else Index.of(0) for index, extent in aligned]


def apply(name: str, formula: Formula, *operands: Term, dtype: DType | None = None) -> Term:
    """Element by element. The default type is the first operand's."""
    shape = common_shape(*(operand.shape for operand in operands))
    args = tuple(x[stretched(x.shape, indices(shape))] for x in operands)
    return Term(name, shape, dtype or operands[0].dtype, formula, args)


def cast(x: Term, dtype: DType) -> Term:
    return x if x.dtype is dtype else apply(f"as_{dtype}", partial(unary, dtype), x, dtype=dtype)


def power(base: Term, exponent: Term) -> Term:
    if exponent.value is None:
        raise InputError("the exponent is not a constant")
    return apply("power", pow, base, exponent)


def axis_of(x: Term, axis: int) -> int:
    if not -len(x.shape) <= axis < len(x.shape):
        raise InputError(f"the shape {list(x.shape)} has no axis {axis}")
    return axis % len(x.shape)


def reduce(op: str, x: Term, axes: Collection[int], keep: bool = True) -> Term:
    """A mean, or a reduction of `compute`, along `axes`. With `keep` they stay, of extent 1."""
    over = {n: Axis(f"#over{n}", x.shape[n]) for n in sorted(axis_of(x, n) for n in axes)}
    if op == "mean":
        count = constant(math.prod(axis.extent for axis in over.values()), F32)
        return apply("mean", truediv, reduce("sum", x, axes, keep), count)
    kept = [n for n in range(len(x.shape)) if keep or n not in over]
    shape = tuple(1 if n in over else x.shape[n] for n in kept)
    place = dict(zip(kept, indices(shape), strict=True)) | {n: _index(a) for n, a in over.items()}
    element = x[[place[n] for n in range(len(x.shape))]]
    wide = tuple(axis for axis in over.values() if axis.extent > 1)
    if op in ("argmax", "argmin"):
        return (
            Term("place", shape, I32, same, (element,), op, wide)
            if wide
            else constant(0, I32, shape)
        )
    name = {"sum": "total", "max": "top", "min": "bottom"}[op]
    return Term(name, shape, x.dtype, same, (element,), op if wide else "", wide)


def matmul(a: Term, b: Term) -> Term:
    """Over the last two axes, with sums in 32 bits."""
    if min(len(a.shape), len(b.shape)) < 2 or a.shape[-1] != b.shape[-2]:
        raise InputError(f"cannot multiply {list(a.shape)} by {list(b.shape)}")
    shape = (*common_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    *batch, row, column = indices(shape)
    k, wide = Axis("#depth", a.shape[-1]), F32 if a.dtype.is_float else I32
    left = a[[*stretched(a.shape[:-2], batch), row, Index.of(k)]]
    right = b[[*stretched(b.shape[:-2], batch), Index.of(k), column]]
    return Term(
        "product",
        shape,
        wide,
        lambda x, y: unary(wide, x) * unary(wide, y),
        (left, right),
        "sum",
        (k,),
    )
