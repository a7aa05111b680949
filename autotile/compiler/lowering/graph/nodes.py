"""The nodes that lowering adds to tensor expressions, and walks over them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

from autotile.base.ranges import limits_of
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index, Indirect, volume
from autotile.language.tensors.interning import Interned
from autotile.language.tensors.nodes import (
    Apply,
    Const,
    Expr,
    Lookup,
    Position,
    Read,
    Reduce,
    Tensor,
    lookups_in,
)


@dataclass(frozen=True)
class Guard:
    """A condition on an index: `low <= index <= high`."""

    index: Index
    low: int
    high: int

    def __neg__(self) -> Guard:
        return Guard(-self.index, -self.high, -self.low)

    def normalised(self) -> Guard:
        """The same condition, on an index with no constant, no common factor and a leading +."""
        if not self.index.terms:
            return self
        if self.index.terms[0][1] < 0:
            return (-self).normalised()
        shift = self.index.constant
        scale = math.gcd(*(factor for _, factor in self.index.terms))
        index = (self.index - shift) // scale
        low, high = -((shift - self.low) // scale), (self.high - shift) // scale
        wide, (first, last) = Guard(index, low, high), index.bounds
        return Guard(index, low if wide.cuts_start else first, high if wide.cuts_end else last)

    @property
    def cuts_start(self) -> bool:
        """At any run-time size."""
        return limits_of(self.low - self.index.bounds[0])[1] > 0

    @property
    def cuts_end(self) -> bool:
        return limits_of(self.index.bounds[1] - self.high)[1] > 0

    def __str__(self) -> str:
        return f"{self.low} <= {self.index} <= {self.high}"


@dataclass(frozen=True, eq=False)
class GlobalAccess(metaclass=Interned):
    """The element at a flat `address` of a tensor in global memory, where all guards hold."""

    tensor: Tensor
    address: Index
    guards: tuple[Guard, ...]

    @staticmethod
    def of(tensor: Tensor, address: Index, guards: Iterable[Guard] = ()) -> GlobalAccess:
        kept: dict[Index, Guard] = {}
        for guard in map(Guard.normalised, guards):
            if guard.cuts_start or guard.cuts_end:
                other = kept.get(guard.index, guard)
                low, high = max(guard.low, other.low), min(guard.high, other.high)
                kept[guard.index] = Guard(guard.index, low, high)
        return GlobalAccess(tensor, address, tuple(kept.values()))

    @staticmethod
    def at(tensor: Tensor, subscripts: Iterable[Index]) -> GlobalAccess:
        """With a guard for each subscript that can leave the tensor."""
        dims = list(zip(subscripts, tensor.strides, tensor.shape, strict=True))
        address = sum((subscript * stride for subscript, stride, _ in dims), Index.of(0))
        guards = (Guard(subscript, 0, extent - 1) for subscript, _, extent in dims)
        return GlobalAccess.of(tensor, address, guards)

    @property
    def indices(self) -> tuple[Index, ...]:
        return (self.address, *(guard.index for guard in self.guards))

    def read(self) -> Expr:
        """The element at the address, with no guard."""
        return Read(self.tensor, (self.address,))

    @property
    def volume(self) -> int:
        return volume(self.address.axes)

    @property
    def is_empty(self) -> bool:
        return any(
            max(guard.low, guard.index.bounds[0]) > min(guard.high, guard.index.bounds[1])
            for guard in self.guards
        )

    def map(self, change: Callable[[Index], Index]) -> GlobalAccess:
        guards = (replace(guard, index=change(guard.index)) for guard in self.guards)
        return GlobalAccess.of(self.tensor, change(self.address), guards)

    def __str__(self) -> str:
        return f"{self.tensor.name}[{self.address}]" + "".join(f" if {g}" for g in self.guards)


@dataclass(frozen=True, eq=False)
class Load(Expr):
    """An element of global memory, or `fill` where a guard fails."""

    access: GlobalAccess
    fill: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", self.access.tensor.dtype)

    @property
    def indices(self) -> tuple[Index, ...]:
        return self.access.indices

    def __str__(self) -> str:
        return f"({self.access} else {self.fill})" if self.access.guards else str(self.access)


@dataclass(frozen=True, eq=False)
class Partial(Reduce):
    """A reduction over only those tiles of the axis `split` that are dealt to `part`."""

    split: Axis
    part: Axis

    @cached_property
    def axes(self) -> frozenset[Axis]:
        return self.body.axes.difference(self.over) | {self.part}

    def rebuilt(
        self, over: tuple[Axis, ...], body: Expr, index: Callable[[Index], Index] = Index.of
    ) -> Reduce:
        return Partial(self.op, over, body, self.split, self.part)


@dataclass(frozen=True, eq=False)
class Scan(Reduce):
    """At each position of its one axis, the reduction of the terms so far."""

    is_backward: bool
    is_exclusive: bool
    """Whether a position's own term is left out."""

    @cached_property
    def axes(self) -> frozenset[Axis]:
        return self.body.axes.union(self.over)

    def rebuilt(
        self, over: tuple[Axis, ...], body: Expr, index: Callable[[Index], Index] = Index.of
    ) -> Reduce:
        return Scan(self.op, over, body, self.is_backward, self.is_exclusive)

    def __str__(self) -> str:
        kind = "exclusive " * self.is_exclusive + "backward " * self.is_backward
        return f"{kind}running {self.op}({self.body} along {self.over[0]})"


@dataclass(frozen=True, eq=False)
class Stacked(Expr):
    """The n-th of `parts` at position n of `axis`, which no tile cuts."""

    axis: Axis
    parts: tuple[Expr, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", self.parts[0].dtype)

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.parts

    @property
    def indices(self) -> tuple[Index, ...]:
        return (Index.of(self.axis),)

    def __str__(self) -> str:
        return f"stack({self.axis}: {', '.join(map(str, self.parts))})"


@dataclass(frozen=True)
class Write:
    """A store of `value` to global memory at every point of `axes`, which are outermost first."""

    access: GlobalAccess
    axes: tuple[Axis, ...]
    value: Expr

    @property
    def roots(self) -> tuple[Expr, ...]:
        """What it needs computed: a scatter's subscripts, and its value."""
        return (*(lookup.value for lookup in lookups_in(*self.access.indices)), self.value)


Writes = tuple[Write, ...]


def nodes_of(writes: Iterable[Write]) -> list[Expr]:
    return list(walk(root for write in writes for root in write.roots))


def rebuild(
    node: Expr, operand: Callable[[Expr], Expr], axis: Callable[[Axis], Index] = Index.of
) -> Expr:
    """`node` with `operand` applied to its children, and `axis` to the axes in its indices."""

    def leaf(old: Axis | Indirect) -> Index:
        if isinstance(old, Lookup):
            return as_index(operand(old.value))
        return axis(old) if isinstance(old, Axis) else Index.of(old)

    def index(old: Index) -> Index:
        return old.substitute(leaf)

    match node:
        case Position():
            return Position(index(node.index))
        case Read():
            return Read(node.tensor, tuple(map(index, node.subscripts)))
        case Load():
            return Load(node.access.map(index), node.fill)
        case Apply():
            return Apply(node.op, tuple(map(operand, node.args)), node.dtype)
        case Stacked():
            return Stacked(node.axis, tuple(map(operand, node.parts)))
        case Reduce():
            return node.rebuilt(node.over, operand(node.body), index)
    return node


def rebuild_access(
    access: GlobalAccess, operand: Callable[[Expr], Expr], axis: Callable[[Axis], Index] = Index.of
) -> GlobalAccess:
    return cast(Load, rebuild(Load(access, 0), operand, axis)).access


def substituted(root: Expr, values: Mapping[Axis, Index]) -> Expr:
    """With indices in place of free axes."""

    @cache
    def visit(node: Expr) -> Expr:
        if node.axes.isdisjoint(values):  # they may be bound again inside
            return node
        return rebuild(node, visit, lambda axis: values.get(axis, Index.of(axis)))

    return visit(root)


def as_index(value: Expr) -> Index:
    if isinstance(value, Const):
        return Index.of(int(value.value))
    return value.index if isinstance(value, Position) else Index.of(Lookup(value))


def rewrite(
    writes: Writes, rule: Callable[[Expr], Expr], axes: Mapping[Axis, Index] | None = None
) -> Writes:
    """Apply `rule` to every node, children first, after putting indices in place of `axes`."""

    def axis(old: Axis | Indirect) -> Index:
        return axes[old] if axes and isinstance(old, Axis) and old in axes else Index.of(old)

    @cache
    def visit(node: Expr) -> Expr:
        return rule(rebuild(node, visit, axis))

    return tuple(
        Write(rebuild_access(write.access, visit, axis), write.axes, visit(write.value))
        for write in writes
    )


def print_writes(writes: Writes) -> str:
    """One line for each operation, so that a shared one is printed once."""
    names: dict[Expr, Expr] = {}
    lines: list[str] = []
    for node in nodes_of(writes):
        names[node] = rebuild(node, names.__getitem__)
        if not isinstance(node, Const | Position):
            name = f"t{len(lines)}"
            lines.append(f"{name}: {node.dtype} = {names[node]}")
            subscripts = tuple(map(Index.of, sorted(node.axes, key=str)))
            names[node] = Read(Tensor(name, (), node.dtype), subscripts)
    for write in writes:
        loops = " ".join(f"for {axis} in range({axis.extent})" for axis in write.axes)
        lines.append(f"{write.access} = {names[write.value]} {loops}".rstrip())
    return "\n".join(lines)
