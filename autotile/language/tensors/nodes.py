"""The grammar of tensor expressions.

    expr := Const | Size | Position(index) | Read(tensor, index...) | Apply(op, expr...)
          | Reduce(op, axes, expr) | Ranked(op, axis, expr, rank)

Every node has a dtype, and nothing converts implicitly: the operands of an `Apply` share one
dtype, apart from the condition of a `select`. `build` inserts the casts.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from autotile.base.dtypes import I32, DType
from autotile.language.tensors.index import Axis, Index, Indirect
from autotile.language.tensors.interning import Interned

COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})

COMBINING = {"sum": "add", "max": "max", "min": "min"}
"""The reductions that only combine their terms, and the operation that does it."""
LOCATING = {"argmax": "max", "argmin": "min"}
"""Those that give the first index at which another finds its value."""


class Expr(metaclass=Interned):
    dtype: DType

    @cached_property
    def axes(self) -> frozenset[Axis]:
        """The axes that the value depends on."""
        parts: tuple[Expr | Index, ...] = (*self.operands, *self.indices)
        return frozenset().union(*(part.axes for part in parts))

    @property
    def operands(self) -> tuple[Expr, ...]:
        return ()

    @property
    def indices(self) -> tuple[Index, ...]:
        return ()


@dataclass(frozen=True, eq=False)
class Const(Expr):
    """A constant. `value` may hold more precision than `dtype`; it is an `int` unless the dtype is
    a float."""

    value: float
    dtype: DType

    def __str__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, eq=False)
class Size(Expr):
    """An extent that is known only at run time, used as a value."""

    extent: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", I32)

    def __str__(self) -> str:
        return str(self.extent)


@dataclass(frozen=True, eq=False)
class Position(Expr):
    """An index, used as a value."""

    index: Index

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", I32)

    @property
    def indices(self) -> tuple[Index, ...]:
        return (self.index,)

    def __str__(self) -> str:
        return f"({self.index})"


@dataclass(frozen=True, eq=False)
class Lookup(Indirect):
    """An int32 element used as a subscript."""

    value: Expr

    @property
    def axes(self) -> frozenset[Axis]:
        return self.value.axes

    def __str__(self) -> str:
        return str(self.value)


def lookups_in(*indices: Index) -> list[Lookup]:
    return [atom for index in indices for atom in index.leaves if isinstance(atom, Lookup)]


@dataclass(frozen=True, eq=False)
class Read(Expr):
    """An element. It is 0 where a subscript that holds a `Lookup` leaves the tensor."""

    tensor: Tensor
    subscripts: tuple[Index, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", self.tensor.dtype)

    @property
    def indices(self) -> tuple[Index, ...]:
        return self.subscripts

    def __str__(self) -> str:
        return f"{self.tensor.name}[{', '.join(map(str, self.subscripts)) or '()'}]"


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    """One elementwise operation: a row of `primitives.PRIMITIVES`, or a cast.

    select(condition, a, b)         the branch not taken is never read
    cast                            to `dtype`: saturating, toward zero for integers, != 0 for bool
    """

    op: str
    args: tuple[Expr, ...]
    dtype: DType

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.args

    def __str__(self) -> str:
        return f"{self.dtype if self.op == 'cast' else self.op}({', '.join(map(str, self.args))})"


@dataclass(frozen=True, eq=False)
class Reduce(Expr):
    """A reduction. `op` is in `COMBINING`, or in `LOCATING` if it is over one axis. The body of a
    sum is float32 or int32.

    `over` shadows any enclosing axis that is the same.
    """

    op: str
    over: tuple[Axis, ...]
    body: Expr

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", I32 if self.op in LOCATING else self.body.dtype)

    def rebuilt(
        self, over: tuple[Axis, ...], body: Expr, index: Callable[[Index], Index] = Index.of
    ) -> Reduce:
        """The same kind of reduction, with `index` applied to any indices of its own."""
        return Reduce(self.op, over, body)

    @cached_property
    def axes(self) -> frozenset[Axis]:
        return self.body.axes.difference(self.over)

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (self.body,)

    def __str__(self) -> str:
        loops = " ".join(f"for {axis} in range({axis.extent})" for axis in self.over)
        return f"{self.op}({self.body} {loops})"


@dataclass(frozen=True, eq=False)
class Ranked(Reduce):
    """The `max` or `argmax` of what is left without the `rank` greatest terms. Of equal terms,
    the first counts as the greater."""

    rank: Index

    def rebuilt(
        self, over: tuple[Axis, ...], body: Expr, index: Callable[[Index], Index] = Index.of
    ) -> Reduce:
        return Ranked(self.op, over, body, index(self.rank))

    @cached_property
    def axes(self) -> frozenset[Axis]:
        return self.body.axes.difference(self.over) | self.rank.axes

    @property
    def indices(self) -> tuple[Index, ...]:
        return (self.rank,)

    def __str__(self) -> str:
        return f"{super().__str__()}[{self.rank}]"


def identity(op: str, dtype: DType) -> Const:
    """The value that leaves a reduction unchanged."""
    low, high = (-math.inf, math.inf) if dtype.is_float else dtype.limits
    return Const({"sum": 0, "max": low, "min": high}[op], dtype)


@dataclass(frozen=True, eq=False)
class Tensor(metaclass=Interned):
    """A row-major array in global memory."""

    name: str
    shape: tuple[int, ...]
    dtype: DType

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[n + 1 :]) for n in range(len(self.shape)))


@dataclass(frozen=True, eq=False)
class Stage(Tensor):
    """A tensor defined element by element; `shape` is the extents of `axes`."""

    axes: tuple[Axis, ...]
    body: Expr

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(map(str, self.axes)) or '()'}] = {self.body}"


@dataclass(frozen=True)
class Result:
    """A stage's elements, in order, as the output `tensor`: same dtype and size, any shape.

    A scatter instead sends each to its `place` in the input that it overwrites, if that exists.
    """

    tensor: Tensor
    stage: Stage
    overwrites: Tensor | None = None
    place: Read | None = None


@dataclass(frozen=True)
class Computation:
    inputs: tuple[Tensor, ...]
    results: tuple[Result, ...]
    on_chip: bool = False
    """Whether the inputs and results must lie in UB whole, as one tile."""
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """What its author may not have meant."""
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)
    """The number of the line that defines each tensor, if it was parsed."""
