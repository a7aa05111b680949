"""Turn one nest into tile operations.

Each node is computed once, over the tile of its own axes, in the outermost loop that has them all:
a row's maximum once for the row, a weight that no tile changes once for the block. A reduction
over a tiled axis opens a loop of its own, so a row that exceeds UB is read once for each pass.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

from autotile.base.dtypes import I32, DType
from autotile.base.integers import Int, Var
from autotile.compiler.lowering.graph.nests import Nest, Workspace, axes_by_contiguity
from autotile.compiler.lowering.graph.nodes import Load, Partial, Scan, Stacked, Write
from autotile.compiler.lowering.tiles import relayout, sorting, tables
from autotile.compiler.lowering.tiles.builder import Builder
from autotile.compiler.lowering.tiles.extrema import Locator
from autotile.compiler.lowering.tiles.layout import UNIT, Leg, Region, TileValue, region_of
from autotile.compiler.lowering.tiles.loads import Subscripts, contiguous_axes, gather, load_region
from autotile.compiler.lowering.tiles.operands import Dim, Scalar, whole_dim
from autotile.compiler.lowering.tiles.ops import Chunks, Ops, Tiles
from autotile.compiler.lowering.tiles.overlaps import Overlaps
from autotile.compiler.lowering.tiles.patches import load_patches
from autotile.compiler.lowering.tiles.positions import positions
from autotile.compiler.lowering.tiles.records import RecordField, extract, find_fields
from autotile.compiler.lowering.tiles.reductions import reduce_tile
from autotile.compiler.lowering.tiles.scans import Scanner
from autotile.compiler.lowering.tiles.stores import Cover, lay_out, store_region
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import (
    COMBINING,
    LOCATING,
    Apply,
    Const,
    Expr,
    Position,
    Ranked,
    Reduce,
    Size,
    identity,
    lookups_in,
)
from autotile.language.workloads import Switches
from autotile.machine.targets import Target


@dataclass(frozen=True)
class Schedule:
    ops: Ops
    covers: tuple[Cover, ...]
    regions: tuple[Region, ...]
    by_element: tuple[Expr | Write, ...] = ()
    """What the scalar unit loads, works out or stores, one element at a time."""


@dataclass(frozen=True, eq=False)
class ResidentTile(Expr):
    """A tile that is in UB already, as an operand of further expressions."""

    place: object
    dtype: DType
    along: frozenset[Axis]

    @cached_property
    def axes(self) -> frozenset[Axis]:
        return self.along


def schedule_nest(
    nest: Nest, dims: Mapping[Axis, Dim], target: Target, switches: Switches
) -> Schedule:
    """An axis is tiled if its dim has an origin."""
    builder = Builder(target, max(node.dtype.lanes for node in nest.nodes))
    scheduler = VectorScheduler(nest, dims, builder, switches, axes_by_contiguity(nest)[::-1])
    ops = scheduler.run()
    return Schedule(ops, (*scheduler.covers,), (*scheduler.regions,), (*scheduler.by_element,))


class VectorScheduler:
    def __init__(
        self,
        nest: Nest,
        dims: Mapping[Axis, Dim],
        builder: Builder,
        switches: Switches,
        order: Sequence[Axis],
    ) -> None:
        """`order` is that of the axes in UB, outermost first."""
        self.nest, self.switches, self.fields = nest, switches, find_fields(nest.loads)
        in_records = {a: whole_dim(a) for field in self.fields.values() for a in field.numbers}
        self.dims = {**dims, **in_records}
        self.order, self.builder = [*order, *in_records], builder
        self.covers: list[Cover] = []
        self.regions: list[Region] = []
        self.by_element: list[Expr | Write] = []

    def run(self) -> Ops:
        by_loops: dict[tuple[Axis, ...], list[Write]] = {}
        for write in self.nest.writes:
            loops = self.tiled(axis for axis in write.axes if axis in self.nest.serial)
            by_loops.setdefault(loops, []).append(write)
        with ExitStack() as stack:
            if dealt := self.tiled(self.nest.parallel):
                stack.enter_context(self.builder.loop(frozenset(dealt), partial(Tiles, dealt)))
            for loops in sorted(by_loops, key=len):
                with self.chunks(loops):
                    for write in by_loops[loops]:
                        self.store(write)
        return self.builder.scopes[0].ops

    def tiled(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        return tuple(axis for axis in axes if self.dims[axis].origin != 0)

    def add_axis(self, beside: Axis, role: str, dim: Dim) -> Axis:
        """An axis within a tile of `beside`, which is never tiled itself."""
        axis = Axis(f"{beside} {role}", dim.most)
        if axis not in self.dims:
            self.dims[axis] = dim
            self.order.insert(self.order.index(beside), axis)
        return axis

    def tile_of(self, axis: Axis) -> Axis:
        """An axis of one element. What has it is computed anew for each tile of `axis`."""
        return self.add_axis(axis, "tile", Dim("tile", 1, 1))

    def dims_of(self, axes: Iterable[Axis]) -> list[Dim]:
        """Outermost first."""
        return [self.dims[a] for a in sorted(axes, key=self.order.index) if self.dims[a].size != 1]

    @contextmanager
    def chunks(self, axes: Sequence[Axis], share: Partial | None = None) -> Iterator[None]:
        with ExitStack() as stack:
            for axis in axes:
                part = share.part if share and axis is share.split else None
                carries = any(scan.over == (axis,) for scan in self.nest.scans)
                is_backward = self.nest.is_backward(axis)
                wrap = partial(Chunks, axis, part, carries=carries, is_backward=is_backward)
                stack.enter_context(self.builder.loop(frozenset([axis, self.tile_of(axis)]), wrap))
            yield

    def store(self, write: Write) -> None:
        region = region_of(write.access, self.dims, whole_runs=True)
        if not region:
            self.scatter(write)
            return
        self.regions.append(region)
        lanes = next(iter(region.run[0].steps))
        if region.is_regular:
            value = self.patches(write.value, lanes) or self.operand(write.value, lanes)
        else:
            value = self.value(write.value)
        value = lay_out(self.builder, self.outgoing(value), region)
        tensor = write.access.tensor
        is_partial = write.access.volume < tensor.size and not isinstance(tensor, Workspace)
        lean = self.switches.cover_protect and not is_partial
        if cover := store_region(self.builder, value, region, tensor, only_where_needed=lean):
            self.covers.append(cover)

    def scatter(self, write: Write) -> None:
        """A copy for each row, or failing that each element, under a scalar test."""
        access, builder = write.access, self.builder
        lanes = next(iter(self.dims_of(contiguous_axes(access))), UNIT)
        self.by_element += [] if contiguous_axes(access) else [write]
        rows = (Leg({dim: 1}, 0) for dim in self.dims_of(write.axes) if dim is not lanes)
        region, subscripts = (
            Region(tuple(rows), (Leg({lanes: 1}),)),
            self.subscripts(access.indices),
        )

        def locate(at: Mapping[Dim, Var]) -> tuple[Int, Int]:
            scalar = subscripts(at)
            return scalar.hold(access), scalar.value(access.address)

        value = lay_out(builder, self.outgoing(self.operand(write.value, lanes)), region)
        cover = store_region(
            builder, value, region, access.tensor, only_where_needed=False, locate=locate
        )
        self.covers += [cover] if cover else []

    def outgoing(self, value: TileValue) -> TileValue:
        """`value`, in a buffer that a store may hold on to."""
        return value

    def value(self, node: Expr) -> TileValue:
        """The tile of `node`, in whatever layout it arrives in."""
        return self.builder.once(node, node.axes, lambda: self.compute(node))

    def as_node(self, value: TileValue, axes: frozenset[Axis]) -> Expr:
        node = ResidentTile((value.buffer, value.offset), value.dtype, axes)
        self.builder.once(node, axes, lambda: value)
        return node

    def operand(self, node: Expr, lanes: Dim) -> TileValue:
        """The tile of `node`, fit for an instruction whose lanes run along `lanes`."""
        own, builder = self.dims_of(node.axes), self.builder

        def arrange() -> TileValue:
            value = self.value(node)
            if lanes in own or lanes is UNIT:
                return relayout.along(builder, value, [*(d for d in own if d is not lanes), lanes])
            regular = value if value.lanes else relayout.along(builder, value, own)
            return relayout.splat(builder, regular)

        return builder.once(
            (node, lanes if lanes in own or lanes is UNIT else None), node.axes, arrange
        )

    def compute(self, node: Expr) -> TileValue:
        match node:
            case Const():
                return self.builder.filled("constant", node.dtype, Scalar(node.value))
            case Size():
                return self.builder.filled("size", I32, Scalar(node.extent))
            case Load():
                return self.load(node)
            case Position():
                return positions(self, node.index)
            case Scan():
                return self.scan(node)
            case Ranked():
                return sorting.ranked(self, node)
            case Reduce() if node.op in LOCATING:
                return self.locate(node)
            case Reduce():
                return self.reduce(node)
            case Apply():
                return self.apply(node)
            case Stacked():
                return self.stack(node)
        raise AssertionError(f"{node} was not legalized")

    def patches(self, node: Expr, lanes: Dim) -> TileValue | None:
        """Windows that are stored as they are. Those that are computed on can stay in place."""
        if not (isinstance(node, Load) and (region := region_of(node.access, self.dims))):
            return None
        value = load_patches(self.builder, node, region) if lanes in region.run[0].steps else None
        self.regions += [region] if value else []
        return value

    def field(self, field: RecordField, lanes: Dim) -> TileValue:
        numbers = {self.dims[axis]: number for axis, number in field.numbers.items()}
        *outer, along = numbers
        if not outer and (
            value := extract(self.builder, self.value(field.record), lanes, along, numbers[along])
        ):
            return value
        records = self.operand(field.record, lanes)
        rows = {dim: stride for dim, stride in records.rows.items() if dim not in numbers}
        skipped = sum(number * records.rows[dim] for dim, number in numbers.items())
        return replace(records, rows=rows, offset=records.offset + skipped)

    def load(self, node: Load) -> TileValue:
        is_table = tables.is_table(node, self.nest, self.builder.target)
        if is_table and tables.can_vgather(node, self.builder.target):
            return tables.vgather(self, node)
        if node in self.fields:
            return self.field(self.fields[node], (self.dims_of(node.axes) or [UNIT])[-1])
        if region := region_of(node.access, self.dims):
            self.regions.append(region)
            return load_region(self.builder, node, region)
        if is_table and not self.tiled(contiguous_axes(node.access)):
            return tables.copy_rows(self, node)
        self.by_element += [] if contiguous_axes(node.access) else [node]
        subscripts = self.subscripts(node.indices)
        return gather(self.builder, node, self.dims, self.dims_of(node.axes), subscripts)

    def subscripts(self, indices: Iterable[Index]) -> Callable[[Mapping[Dim, Var]], Subscripts]:
        lookups = {lookup: self.value(lookup.value) for lookup in lookups_in(*indices)}
        return lambda at: Subscripts(self.builder, self.dims, at, lookups)

    def apply(self, node: Apply) -> TileValue:
        dims = self.dims_of(node.axes) or [UNIT]
        op, sources = self.instruction(node, dims[-1])
        if op == "copy":
            return cast(TileValue, sources[0])
        return self.builder.map(op, self.result_of(node, sources, dims), sources, dims)

    def instruction(self, node: Apply, lanes: Dim) -> tuple[str, list[TileValue | Scalar]]:
        """The operation that gives `node`, and its sources."""
        *firsts, last = node.args
        sources: list[TileValue | Scalar] = [self.operand(arg, lanes) for arg in firsts]
        source = self.builder.scalar_for(node, len(firsts)) or self.operand(last, lanes)
        # It may have been widened already, to be rearranged.
        is_done = node.op == "cast" and cast(TileValue, source).dtype is node.dtype
        return "copy" if is_done else node.op, [*sources, source]

    def stack(self, node: Stacked) -> TileValue:
        """Each part's last operation writes straight into its place."""
        stacked = {self.dims[one.axis] for one in walk([node]) if isinstance(one, Stacked)}
        own = self.dims_of(node.axes)
        lanes = next((dim for dim in reversed(own) if dim not in stacked), UNIT)

        def fill(part: Expr, place: TileValue) -> None:
            dims = [*place.rows, lanes]
            if isinstance(part, Stacked):
                rows = dict(place.rows)
                pitch = rows.pop(self.dims[part.axis])
                for n, inner in enumerate(part.parts):
                    fill(inner, replace(place, rows=rows, offset=place.offset + n * pitch))
                return
            is_direct = isinstance(part, Apply) and not part.op.startswith("select_")
            if is_direct and self.dims_of(part.axes) == dims:
                op, sources = self.instruction(cast(Apply, part), lanes)
            else:
                op, sources = "copy", [self.operand(part, lanes)]
            self.builder.map(op, place, sources, dims, exact=True)

        dims = [*(dim for dim in own if dim is not lanes), lanes]
        fill(node, result := self.builder.regular("stack", node.dtype, dims))
        return result

    def result_of(
        self, node: Apply, sources: Sequence[TileValue | Scalar], dims: Sequence[Dim]
    ) -> TileValue:
        return self.builder.regular(node.op, node.dtype, dims)

    def reduce(self, node: Reduce) -> TileValue:
        if overlaps := Overlaps.find(node, self.dims):
            self.regions.append(overlaps.region)
            return overlaps.summed(self.builder)
        builder, dims = self.builder, self.dims_of(node.body.axes)
        over = [self.dims[axis] for axis in node.over]

        def one_tile() -> TileValue:
            body = self.operand(node.body, dims[-1])
            return reduce_tile(builder, node.op, body, dims, over, self.switches.bisect)

        loops = self.tiled(sorted(node.over, key=self.order.index))
        if not loops:
            return one_tile()
        kept = self.dims_of(node.axes) or [UNIT]
        total = builder.regular(f"{node.op}_total", node.dtype, kept)
        builder.map("fill", total, [Scalar(identity(node.op, node.dtype).value)], kept)
        with self.chunks(loops, node if isinstance(node, Partial) else None):
            builder.map(COMBINING[node.op], total, [total, one_tile()], kept)
        return total

    def locate(self, node: Reduce) -> TileValue:
        """The best value comes with its index, and needs no pass of its own."""
        value, index = Locator(self, node).winners()
        best = Reduce(LOCATING[node.op], node.over, node.body)
        if isinstance(node, Partial):
            best = Partial(best.op, node.over, node.body, node.split, node.part)
        self.builder.once(best, best.axes, lambda: value)
        return index

    def scan(self, node: Scan) -> TileValue:
        builder, dims, dim = self.builder, self.dims_of(node.axes), self.dims[node.over[0]]
        carry: TileValue | Scalar = Scalar(identity(node.op, node.dtype).value)
        if self.tiled(node.over):
            kept = [other for other in dims if other is not dim] or [UNIT]
            with builder.at_depth(builder.depth_of(frozenset(node.over)) - 1):
                carry = builder.map(
                    "fill", builder.regular("carry", node.dtype, kept), [carry], kept
                )
        return Scanner(builder, node, carry).tile(self.operand(node.body, dims[-1]), dims, dim)
