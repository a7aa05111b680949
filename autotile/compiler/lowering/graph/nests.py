"""Divide the writes among launches."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from autotile.base.dtypes import DType
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.extrema import index_if_best
from autotile.compiler.lowering.graph.legalize import legalized
from autotile.compiler.lowering.graph.nodes import (
    GlobalAccess,
    Guard,
    Load,
    Partial,
    Scan,
    Write,
    Writes,
    nodes_of,
    rewrite,
)
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import LOCATING, Expr, Ranked, Reduce, Tensor


@dataclass(frozen=True, eq=False)
class Workspace(Tensor):
    """Global memory that one launch leaves for a later one. A block of slack follows each row."""


@dataclass(frozen=True)
class Nest:
    """The work of one launch. Tiles of the parallel axes are dealt to blocks; a block steps through
    the tiles of the serial axes, which are those that something reduces over, and those that only
    one part of a result has."""

    writes: Writes

    @cached_property
    def nodes(self) -> list[Expr]:
        return nodes_of(self.writes)

    @cached_property
    def serial(self) -> tuple[Axis, ...]:
        pairs = ((a, b) for a in self.writes for b in self.writes if _are_parts(a, b))
        own = (axis for one, other in pairs for axis in one.axes if axis not in other.axes)
        return tuple(dict.fromkeys((*self.reduced, *own)))

    @cached_property
    def reduced(self) -> tuple[Axis, ...]:
        reductions = (node for node in self.nodes if isinstance(node, Reduce))
        return tuple(dict.fromkeys(axis for node in reductions for axis in node.over))

    @cached_property
    def scans(self) -> list[Scan]:
        return [node for node in self.nodes if isinstance(node, Scan)]

    def is_backward(self, axis: Axis) -> bool:
        """Whether its tiles are taken from the last to the first."""
        return any(scan.is_backward for scan in self.scans if scan.over == (axis,))

    @cached_property
    def unsplittable(self) -> set[Axis]:
        """The serial axes whose tiles one block must take, in order."""
        return {n.over[0] for n in self.nodes if isinstance(n, Scan | Ranked)}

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
    stages = _set_scans_apart(writes)
    if split:
        stages = [part for n, s in enumerate(stages) for part in _split_reductions(s, split, n)]
    return _overwrite_safely([nest for stage in stages for nest in _fuse(stage)], overwritten)


def _are_parts(one: Write, other: Write) -> bool:
    return one.access.tensor is other.access.tensor


def _fuse(writes: Writes) -> list[Nest]:
    """Writes share a launch unless that would cost it all but the parallel axes of one of them."""
    nests: list[Nest] = []
    for write in writes:
        for n, nest in enumerate(nests):
            fused = Nest((*nest.writes, write))
            parallel = {frozenset(fused.parallel_in(member)) for member in fused.writes}
            apart = {frozenset(nest.parallel), frozenset(Nest((write,)).parallel)}
            if _are_parts(nest.writes[-1], write) or (len(parallel) == 1 and parallel <= apart):
                nests[n] = fused
                break
        else:
            nests.append(Nest((write,)))
    return nests


def _set_scans_apart(writes: Writes) -> list[Writes]:
    """A scan carries one total for each row of a tile, from one tile of its axis to the next. If
    its rows are stepped through too, or another scan goes the opposite way, it gets a launch."""

    def clashes(scan: Scan, nest: Nest) -> bool:
        ways = {other.is_backward for other in nest.scans if other.over == scan.over}
        return len(ways) > 1 or any(a in nest.serial for a in scan.axes.difference(scan.over))

    stages: list[Writes] = []
    nest = Nest(writes)
    while scan := next((scan for scan in nest.scans if clashes(scan, nest)), None):
        axes = tuple(_in_memory_order(scan))
        access = _workspace(f"running_{scan.op}{len(stages)}", axes, scan.dtype)
        stages.append((Write(access, axes, scan),))
        nest = Nest(_replace(nest.writes, {scan: Load(access, 0)}))
    return [*stages, nest.writes]


def _split_reductions(writes: Writes, split: Split, number: int) -> list[Writes]:
    """A stage of partial results for each level of reduction over the split axis, then the rest."""

    def is_split(node: Expr) -> bool:
        return isinstance(node, Reduce) and split.axis in node.over

    def set_aside(op: str, node: Reduce) -> Load:
        """The partial results, as the next launch finds them."""
        value = Partial(op, node.over, node.body, split.axis, split.part)
        name = f"partial_{op}{sum(map(len, stages)) + len(partials)}{'_' * number}"
        axes = (split.part, *_in_memory_order(node))
        access = _workspace(name, axes, value.dtype)
        access = partials.setdefault(value, Write(access, axes, value)).access
        shift = (Index.of(split.combine) - Index.of(split.part)) * access.address.factor(split.part)
        return Load(GlobalAccess.of(access.tensor, access.address + shift), 0)

    def combined(node: Reduce) -> Expr:
        over, parts = (split.combine,), set_aside(node.op, node)
        if not (op := LOCATING.get(node.op)):
            return Reduce(node.op, over, parts)
        values = set_aside(op, node)
        marked = index_if_best(op, values, Reduce(op, over, values), parts)
        return legalized(Reduce("min", over, marked))

    stages: list[Writes] = []
    partials: dict[Expr, Write] = {}
    while ready := [
        node
        for node in nodes_of(writes)
        if isinstance(node, Reduce) and is_split(node) and not any(map(is_split, walk([node.body])))
    ]:
        partials.clear()
        writes = _replace(writes, {node: combined(node) for node in ready})
        stages.append(tuple(partials.values()))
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
    shape[-1] = (math.ceil(int(shape[-1]) / dtype.lanes) + 1) * dtype.lanes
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


def axes_by_contiguity(nest: Nest) -> list[Axis]:
    """Innermost first, as the largest access has them; a tile's first axis here runs along lanes.

    An axis shorter than a block would leave most lanes idle, so a longer one takes its place.
    """

    def inner_first(address: Index) -> list[Axis]:
        return sorted(
            address.axes, key=lambda a: (abs(address.factor(a)) or math.inf, -a.extent, a.name)
        )

    accesses = sorted(nest.accesses, key=lambda access: access.volume, reverse=True)
    found = (axis for access in accesses for axis in inner_first(access.address))
    order = list(dict.fromkeys((*found, *nest.serial)))
    if all(isinstance(node, Load) for node in nest.nodes):
        return order  # nothing is computed
    lanes = min(accesses[0].tensor.dtype.lanes, 16)
    long_enough = [axis for axis in order if axis.extent >= lanes][:1]
    return list(dict.fromkeys(long_enough + order))
