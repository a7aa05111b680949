"""Divide the writes among launches."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from autotile.base.dtypes import DType
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.nodes import (
    GlobalAccess,
    Guard,
    Load,
    Partial,
    Write,
    Writes,
    nodes_of,
    rewrite,
)
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Expr, Reduce, Tensor


@dataclass(frozen=True, eq=False)
class Workspace(Tensor):
    """Global memory that one launch leaves for a later one. A block of slack follows each row."""


@dataclass(frozen=True)
class Nest:
    """The work of one launch. Tiles of the parallel axes are dealt to blocks; a block steps through
    the tiles of the serial axes, which are those that something reduces over."""

    writes: Writes

    @cached_property
    def nodes(self) -> list[Expr]:
        return nodes_of(self.writes)

    @cached_property
    def serial(self) -> tuple[Axis, ...]:
        reductions = (node for node in self.nodes if isinstance(node, Reduce))
        return tuple(dict.fromkeys(axis for node in reductions for axis in node.over))

    @cached_property
    def parallel(self) -> tuple[Axis, ...]:
        return self.parallel_in(self.writes[0])

    def parallel_in(self, write: Write) -> tuple[Axis, ...]:
        return tuple(axis for axis in write.axes if axis not in self.serial)

    @cached_property
    def loads(self) -> list[Load]:
        return [node for node in self.nodes if isinstance(node, Load)]

    @cached_property
    def accesses(self) -> list[GlobalAccess]:
        return [write.access for write in self.writes] + [load.access for load in self.loads]

    @cached_property
    def traffic(self) -> int:
        """Bytes moved, if nothing is moved twice."""
        return sum(access.volume * access.tensor.dtype.size for access in self.accesses)


@dataclass(frozen=True)
class Split:
    """The tiles of the reduced `axis` are dealt to `part.extent` blocks, whose partial results the
    next launch reduces over `combine`."""

    axis: Axis
    part: Axis
    combine: Axis

    @staticmethod
    def of(axis: Axis, parts: int) -> Split:
        parts = int(parts)  # a constant, even if it is as many as a varying axis can have
        # No index of a user's has a space in its name.
        return Split(axis, Axis(f"{axis} part", parts), Axis(f"{axis} partial", parts))


def form_nests(
    writes: Writes, split: Split | None, overwritten: Mapping[Tensor, Tensor]
) -> tuple[Nest, ...]:
    """`overwritten` maps each result that replaces an input to that input."""
    places = {_in_place(write, overwritten) for write in writes}
    loads = (load.access for load in Nest(writes).loads)
    if any(load.tensor in overwritten.values() and load not in places for load in loads):
        # The other results read the old values first.
        writes = tuple(sorted(writes, key=lambda write: write.access.tensor in overwritten))
    stages = _split_reductions(writes, split) if split else [writes]
    return _overwrite_safely([nest for stage in stages for nest in _fuse(stage)], overwritten)


def _fuse(writes: Writes) -> list[Nest]:
    """Writes share a launch unless that would cost it all but the parallel axes of one of them."""
    nests: list[Nest] = []
    for write in writes:
        for n, nest in enumerate(nests):
            fused = Nest((*nest.writes, write))
            parallel = {frozenset(fused.parallel_in(member)) for member in fused.writes}
            apart = {frozenset(nest.parallel), frozenset(Nest((write,)).parallel)}
            if len(parallel) == 1 and parallel <= apart:
                nests[n] = fused
                break
        else:
            nests.append(Nest((write,)))
    return nests


def _split_reductions(writes: Writes, split: Split) -> list[Writes]:
    """A stage of partial results for each level of reduction over the split axis, then the rest."""

    def is_split(node: Expr) -> bool:
        return isinstance(node, Reduce) and split.axis in node.over

    stages: list[Writes] = []
    while ready := [
        node
        for node in nodes_of(writes)
        if isinstance(node, Reduce) and is_split(node) and not any(map(is_split, walk([node.body])))
    ]:
        partials, combined = list[Write](), dict[Expr, Expr]()
        for node in ready:
            name = f"partial_{node.op}{sum(map(len, stages)) + len(partials)}"
            axes = (split.part, *_in_memory_order(node))
            access = _workspace(name, axes, node.dtype)
            value = Partial(node.op, node.over, node.body, split.axis, split.part)
            partials.append(Write(access, axes, value))
            shift = (Index.of(split.combine) - Index.of(split.part)) * access.address.factor(
                split.part
            )
            parts = Load(GlobalAccess.of(access.tensor, access.address + shift), 0)
            combined[node] = Reduce(node.op, (split.combine,), parts)
        stages.append(tuple(partials))
        writes = _replace(writes, combined)
    return [*stages, writes]


def _replace(writes: Writes, nodes: Mapping[Expr, Expr]) -> Writes:
    return rewrite(writes, lambda node: nodes.get(node, node))


def _in_memory_order(node: Expr) -> list[Axis]:
    addresses = [load.access.address for load in walk([node]) if isinstance(load, Load)]

    def stride(axis: Axis) -> int:
        return max((abs(address.factor(axis)) for address in addresses), default=0)

    return sorted(node.axes, key=lambda axis: (-stride(axis), axis.name))


def _workspace(name: str, axes: tuple[Axis, ...], dtype: DType) -> GlobalAccess:
    shape = [axis.extent for axis in axes] + [1] * (len(axes) < 2)
    shape[-1] = (math.ceil(shape[-1] / dtype.lanes) + 1) * dtype.lanes
    tensor = Workspace(name, tuple(shape), dtype)
    return GlobalAccess.of(tensor, Index.sum(zip(axes, tensor.strides, strict=False)))


def _in_place(write: Write, overwritten: Mapping[Tensor, Tensor]) -> GlobalAccess:
    old = write.access
    return GlobalAccess(overwritten.get(old.tensor, old.tensor), old.address, old.guards)


def _reads_before_writing(nest: Nest, write: Write, final: GlobalAccess) -> bool:
    """Whether each tile reads only the part of `final` that it writes, and before it writes."""
    own = Load(final, 0)
    others = {load for load in nest.loads if load.access.tensor is final.tensor} - {own}
    so_far = nodes_of(nest.writes[: nest.writes.index(write) + 1])
    return (
        len(nest.serial) <= 1
        and not final.address.is_indirect
        and own in walk([write.value])
        and all(load in so_far and _is_in_row(load, final, nest.serial) for load in others)
    )


def _is_in_row(load: Load, final: GlobalAccess, serial: tuple[Axis, ...]) -> bool:
    """Whether `load` is one element of the row that `final` sweeps along the serial axis, as
    `x[i, label[i]]` is. That is loaded once, ahead of the loop along the row."""
    if not serial or final.guards:
        return False
    (along,), read = serial, load.access
    stride = final.address.factor(along)
    if stride < 1 or along in load.axes or isinstance(along.extent, Varying):
        return False
    offset = read.address - final.address + Index.of(along) * stride
    inside = Guard(offset // stride, 0, along.extent - 1)
    is_implied = GlobalAccess.of(read.tensor, read.address, (*read.guards, inside)) is read
    return inside.index * stride is offset and is_implied


def _overwrite_safely(nests: list[Nest], overwritten: Mapping[Tensor, Tensor]) -> tuple[Nest, ...]:
    """A result goes straight onto its input if nothing can read that element afterwards. Otherwise
    it waits in a workspace, and a last launch copies it."""
    copies = []

    def place(write: Write, nest: Nest, later: list[Nest]) -> Write:
        old = write.access
        if old.tensor not in overwritten:
            return write
        final = _in_place(write, overwritten)
        readers = [n for n in (nest, *later) if any(a.tensor is final.tensor for a in n.accesses)]
        if not readers or (readers == [nest] and _reads_before_writing(nest, write, final)):
            return Write(final, write.axes, write.value)
        waiting = Tensor(f"new_{final.tensor.name}", old.tensor.shape, old.tensor.dtype)
        access = GlobalAccess(waiting, old.address, old.guards)
        if old.address.is_indirect:  # only what is scattered waits
            waiting = Tensor(waiting.name, tuple(a.extent for a in write.axes), waiting.dtype)
            access = GlobalAccess.at(waiting, map(Index.of, write.axes))
        copies.append(Write(final, write.axes, Load(access, 0)))
        return Write(access, write.axes, write.value)

    placed = [
        Nest(tuple(place(write, nest, nests[n + 1 :]) for write in nest.writes))
        for n, nest in enumerate(nests)
    ]
    return (*placed, *_fuse(tuple(copies)))
