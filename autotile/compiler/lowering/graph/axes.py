"""Choose the loop axes: share those that scan the same data, split those that are divided, and
merge those that behave alike."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, permutations

from autotile.base.integers import ceil_div
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.conditions import not_negative, within
from autotile.compiler.lowering.graph.nodes import (
    GlobalAccess,
    Guard,
    Write,
    Writes,
    nodes_of,
    rewrite,
)
from autotile.language.tensors.index import Axis, Index, Quotient, Remainder
from autotile.language.tensors.nodes import COMBINING, Apply, Expr, Position, Read, Reduce, identity

OTHER_KNOBS = ("blocks", "buffers", "split_k")

# The inner axis of a split that leaves a remainder is never tiled, so it must fit UB.
LONGEST_UNTILED = 256


@dataclass(frozen=True)
class WriteGraph:
    """Writes, with what a user needs to know about the axes that they no longer have."""

    writes: Writes
    aliases: Mapping[str, str | None] = field(default_factory=dict)
    """Other names for an axis. That of an axis with one element stands for None."""
    merged: Mapping[str, str] = field(default_factory=dict)
    """For each axis that was merged, the one that took it in."""
    steps: Mapping[str, int] = field(default_factory=dict)
    """How many of the user's elements one step of an axis covers, where that is not 1."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The results' axes, outermost first, then the reduced ones."""
        reduced = (a for n in nodes_of(self.writes) if isinstance(n, Reduce) for a in n.over)
        return tuple(dict.fromkeys((*(a for write in self.writes for a in write.axes), *reduced)))

    @property
    def ordered(self) -> set[Axis]:
        """The axes that a reduction follows in order, or gives an index of. They stay whole."""
        reductions = (node for node in nodes_of(self.writes) if isinstance(node, Reduce))
        plain = {node: node.op in COMBINING and type(node) is Reduce for node in reductions}
        return {axis for node, is_plain in plain.items() if not is_plain for axis in node.over}

    def indices(self) -> Iterator[Index]:
        """Every index, and every dividend inside one."""
        roots = [index for write in self.writes for index in write.access.indices]
        for index in roots + [index for node in nodes_of(self.writes) for index in node.indices]:
            yield index
            yield from (a.dividend for a in index.atoms() if isinstance(a, Quotient | Remainder))

    def unused_name(self, stem: str) -> str:
        taken = {*map(str, self.axes), *self.aliases, *self.merged, *OTHER_KNOBS}
        names = (stem if n == 1 else f"{stem}_{n}" for n in count(1))
        return next(name for name in names if name not in taken)

    def change_axes(
        self, values: Mapping[Axis, Index], loops: Mapping[Axis, tuple[Axis, ...]]
    ) -> WriteGraph:
        """Put `values` in place of axes in every index, and `loops` wherever they are bound."""

        def rebound(axes: tuple[Axis, ...]) -> tuple[Axis, ...]:
            return tuple(new for axis in axes for new in loops.get(axis, (axis,)))

        # A split may add points outside the old axis: they are not reduced, and not written.
        def rebind(node: Expr) -> Expr:
            if not isinstance(node, Reduce):
                return node
            body = node.body
            for axis in node.over:
                if (
                    axis in values
                    and values[axis].bounds[1] - values[axis].bounds[0] >= axis.extent
                ):
                    choices = within(values[axis], axis.extent), body, identity(node.op, node.dtype)
                    body = Apply("select", choices, node.dtype)
            return node.rebuilt(rebound(node.over), body)

        def guarded(write: Write) -> Write:
            old = write.access
            guards = (Guard(values[a], 0, a.extent - 1) for a in write.axes if a in overrun)
            access = GlobalAccess.of(old.tensor, old.address, (*old.guards, *guards))
            return Write(access, rebound(write.axes), write.value)

        overrun = {
            a for a, value in values.items() if value.bounds[1] - value.bounds[0] >= a.extent
        }
        return replace(self, writes=tuple(map(guarded, rewrite(self.writes, rebind, values))))

    def rename(self, old: Axis, new: Axis) -> WriteGraph:
        return self.change_axes({old: Index.of(new)}, {old: (new,)})

    def alias(self, gone: Axis, kept: Axis | None) -> WriteGraph:
        return replace(self, aliases={**self.aliases, gone.name: kept.name if kept else None})


def name_axes(graph: WriteGraph) -> WriteGraph:
    """Give each axis a name of its own, since that name is its knob."""
    taken = set(OTHER_KNOBS)
    for axis in graph.axes:
        if axis.name in taken:
            graph = graph.rename(axis, Axis(graph.unused_name(axis.name), axis.extent))
        taken.add(axis.name)
    return graph


def share_axes(graph: WriteGraph) -> WriteGraph:
    """`x[i, j] - max(x[i, k] for k ...)` reads `x` once if `k` is called `j`."""
    while pair := next(_twins(graph), None):
        kept, gone = pair
        graph = graph.rename(gone, kept)
        if graph.steps.get(gone.name) == graph.steps.get(kept.name):
            graph = graph.alias(gone, kept)
        else:  # their tiles count in different units
            graph = replace(graph, merged={**graph.merged, gone.name: kept.name})
    return graph


def _twins(graph: WriteGraph) -> Iterator[tuple[Axis, Axis]]:
    nodes, order = nodes_of(graph.writes), graph.axes
    scopes = [node.axes.union(node.over) for node in nodes if isinstance(node, Reduce)]
    scopes += [frozenset(write.axes) for write in graph.writes]
    places: dict[Axis, set[object]] = {axis: set() for axis in order}
    for read in nodes:
        if isinstance(read, Read):
            for position, subscript in enumerate(read.subscripts):
                for axis in subscript.axes:
                    if subscript is Index.of(axis):
                        places[axis].add((read.tensor, position))
    for n, kept in enumerate(order):
        for gone in order[n + 1 :]:
            alike = kept.extent == gone.extent and places[kept] & places[gone]
            if alike and not any({kept, gone} <= scope for scope in scopes):
                yield kept, gone


def split_axes(graph: WriteGraph) -> WriteGraph:
    """`x[i // 2]` is affine in `i` and `i_inner`, where the old `i` is `2 * i + i_inner`."""
    while split := next(_splits(graph), None):
        axis, outer, inner, value = split
        steps = {**graph.steps, axis.name: graph.steps.get(axis.name, 1) * inner.extent}
        graph = replace(graph.change_axes({axis: value}, {axis: (outer, inner)}), steps=steps)
    return replace(graph, writes=rewrite(graph.writes, _unwrapped))


def _unwrapped(node: Expr) -> Expr:
    """`x[(i + 3) % n]`, which wraps only once, is `x[i + 3 - n] if i + 3 >= n else x[i + 3]`."""
    if not isinstance(node, Read | Position):
        return node
    for atom, _ in (term for index in node.indices for term in index.terms):
        if isinstance(atom, Quotient | Remainder) and _wraps_once(atom):
            high = atom.dividend.limits[1] // atom.divisor
            sides = (_unwrapped(_with_quotient(node, atom, q)) for q in (high, high - 1))
            is_high = not_negative(atom.dividend - high * atom.divisor)
            return Apply("select", (is_high, *sides), node.dtype)
    return node


def _wraps_once(division: Quotient | Remainder) -> bool:
    low, high = (bound // division.divisor for bound in division.dividend.limits)
    return division.dividend.is_affine and high == low + 1


def _with_quotient(node: Read | Position, division: Quotient | Remainder, quotient: int) -> Expr:
    is_quotient = isinstance(division, Quotient)
    value = Index.of(quotient) if is_quotient else division.dividend - quotient * division.divisor
    change = value - Index.of(division)
    indices = tuple(index + change * dict(index.terms).get(division, 0) for index in node.indices)
    return Read(node.tensor, indices) if isinstance(node, Read) else Position(*indices)


def _splits(graph: WriteGraph) -> Iterator[tuple[Axis, Axis, Axis, Index]]:
    guarded = {a for write in graph.writes for g in write.access.guards for a in g.index.axes}
    divisions = (
        a for i in graph.indices() for a, _ in i.terms if isinstance(a, Quotient | Remainder)
    )
    for division in divisions:
        dividend, divisor = division.dividend, division.divisor
        for axis, factor in dividend.terms:
            if not (isinstance(axis, Axis) and dividend.is_affine) or axis in graph.ordered:
                continue
            if isinstance(axis.extent, Varying):  # its pieces would not be whole at every size
                continue
            period = divisor // math.gcd(factor, divisor)
            inner = Axis(graph.unused_name(f"{axis.name}_inner"), period)
            for shift in (0, dividend.constant % period, ~dividend.constant % period):
                outer = Axis(axis.name, ceil_div(axis.extent + shift, period))
                value = Index.sum([(outer, period), (inner, 1)], -shift)
                overruns = outer.extent * period > axis.extent
                if overruns and axis in guarded:
                    continue  # under two guards, the result would be no box
                if overruns and _wraps_once(division):
                    continue
                exact = not overruns and axis not in guarded
                changed = dividend + (value - Index.of(axis)) * factor
                if (changed // divisor).is_affine and (exact or period <= LONGEST_UNTILED):
                    yield axis, outer, inner, value


def merge_axes(graph: WriteGraph) -> WriteGraph:
    """Two axes that every index and every reduction treats as one become one, and axes with a
    single element go."""
    while pair := next(_neighbours(graph), None):
        outer, inner = pair
        merged = Axis(outer.name, outer.extent * inner.extent)
        # Every index holds them as `outer * inner.extent + inner`, so `inner` can stand for both.
        # Both change at once: in between, guards would be judged by the wrong extent.
        values = {outer: Index.of(0), inner: Index.of(merged)}
        graph = replace(graph, writes=rewrite(graph.writes, lambda node: node, values))
        graph = graph.change_axes({}, {outer: (), inner: (merged,)})
        steps = {name: step for name, step in graph.steps.items() if name != outer.name}
        graph = replace(graph, steps=steps, merged={**graph.merged, inner.name: outer.name})
    for axis in graph.axes:
        if axis.extent == 1:
            graph = graph.change_axes({axis: Index.of(0)}, {axis: ()}).alias(axis, None)
    return graph


def _neighbours(graph: WriteGraph) -> Iterator[tuple[Axis, Axis]]:
    indices, order = set(graph.indices()), graph.axes
    loops = [node.over for node in nodes_of(graph.writes) if isinstance(node, Reduce)]
    loops += [write.axes for write in graph.writes]
    for outer, inner in permutations(order, 2):
        together = all((outer in loop) == (inner in loop) for loop in loops)
        nested = all(index.factor(outer) == index.factor(inner) * inner.extent for index in indices)
        # Any order suits an axis with one element, and the outer one gives its name.
        in_order = order.index(outer) < order.index(inner) or 1 not in (outer.extent, inner.extent)
        if together and nested and in_order and not _slides_by_size(outer, inner, indices):
            yield outer, inner


def _slides_by_size(outer: Axis, inner: Axis, indices: Iterable[Index]) -> bool:
    """Whether a window would slide along their merged axis in steps that vary at run time."""
    return isinstance(inner.extent, Varying) and any(
        atom is not outer and 0 <= abs(factor) - step < step * (outer.extent - 1)
        for index in indices
        for step in [abs(index.factor(outer))]
        for atom, factor in index.terms
    )
