"""The builder of tile programs: it appends operations, and declares their buffers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod

from autotile.base.dtypes import F16, DType
from autotile.base.integers import Int, Var, largest, round_up
from autotile.compiler.lowering.tiles.layout import Region, TileValue
from autotile.compiler.lowering.tiles.operands import (
    BufferStream,
    Dim,
    Local,
    Scalar,
    room_for,
    storage,
)
from autotile.compiler.lowering.tiles.ops import DoubleBuffered, Each, Map, Op, Ops, When
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Apply, Const
from autotile.machine.isa.program import UB
from autotile.machine.targets import Target

BUFFERS = Var("buffers")
VECTOR_TILE = Var("vector_tile")
"""About how many elements of a mixed launch's tile a vector core works on at a time."""


@dataclass
class Scope:
    """The body of the kernel, or of one loop over tiles."""

    axes: frozenset[Axis]
    stream: BufferStream | None = None
    loads: list[Op] = field(default_factory=list)
    """These go first, so that one flag covers them all."""
    body: list[Op] = field(default_factory=list)
    values: dict[Hashable, TileValue] = field(default_factory=dict)

    @property
    def ops(self) -> Ops:
        return (*self.loads, *self.body)


class Builder:
    def __init__(self, target: Target, row_multiple: int) -> None:
        self.target = target
        self.row_multiple = row_multiple
        """Rows of every type are padded alike, so that a cast can treat a tile as one long row."""
        self.scopes = [Scope(frozenset())]
        self._needed: Int = 1
        self._names: dict[str, int] = {}

    def emit(self, *ops: Op) -> None:
        self.scopes[-1].body.extend(ops)

    def map(
        self,
        op: str,
        dst: TileValue,
        sources: Sequence[TileValue | Scalar],
        dims: Sequence[Dim],
        *,
        exact: bool = False,
    ) -> TileValue:
        operands = (s.view(dims) if isinstance(s, TileValue) else s for s in sources)
        self.emit(Map(op, dst.view(dims), tuple(operands), sizes(dims), exact))
        return dst

    def filled(self, name: str, dtype: DType, scalar: Scalar) -> TileValue:
        """One block, which stands for a tile of equal elements."""
        dtype = F16 if dtype.size == 1 else dtype
        block = [Dim("block", dtype.lanes, dtype.lanes)]
        return TileValue(
            self.map("fill", self.regular(name, dtype, block), [scalar], block).buffer, {}, {}
        )

    def scalar_for(self, node: Apply, position: int) -> Scalar | None:
        """An operand as the scalar of an instruction, if there is one that takes it so."""
        operand, is_last = node.args[position], position == len(node.args) - 1
        takes_one = node.op == "shr" or self.target.has(f"v{node.op}s", node.dtype)
        if is_last and isinstance(operand, Const) and takes_one:
            return Scalar(operand.value)
        return None

    def buffer(self, name: str, dtype: DType, elements: Int, memory: str = UB) -> Local:
        count = self._names[name] = self._names.get(name, 0) + 1
        name = name if count == 1 else f"{name}_{count}"
        return Local(
            name, storage(dtype), elements, memory, self._needed, scope=self.scopes[-1].stream
        )

    def allocate(
        self,
        name: str,
        dtype: DType,
        region: Region,
        room: Mapping[Dim, Int] | None = None,
        slack: int = 0,
    ) -> TileValue:
        """A buffer for `region`, with `room` for some dims' sizes, and `slack` in each row."""
        run = {dim: step * leg.stride for leg in region.run for dim, step in leg.steps.items()}
        offset = sum(leg.home * leg.stride for leg in region.run)
        pitch = round_up(room_for(region.run_length(room)) + slack, self.row_multiple)
        rows: dict[Dim, Int] = {}
        for leg in reversed(region.rows):
            rows = {dim: step * pitch for dim, step in leg.steps.items()} | rows
            offset += leg.home * pitch
            pitch *= room_for(leg.length(room))
        buffer = self.buffer(name, dtype, pitch)
        buffer.padding = pitch - prod(
            (leg.length() for leg in region.rows), start=region.run_length()
        )
        return TileValue(buffer, rows, run, offset)

    def regular(self, name: str, dtype: DType, dims: Sequence[Dim]) -> TileValue:
        return self.allocate(name, dtype, Region.over(dims))

    def reserve(self, value: TileValue, before: Int, after: Int) -> None:
        """Keep room on either side of a buffer, as for reads that are rounded up past its ends."""
        buffer, lanes = value.buffer, value.dtype.lanes
        buffer.before = largest(buffer.before, round_up(before, lanes) * self._needed)
        buffer.after = largest(buffer.after, round_up(after, lanes) * self._needed)

    def stream(self, value: TileValue, direction: str) -> None:
        value.buffer.role = value.buffer.role or direction

    def once(
        self, key: Hashable, axes: frozenset[Axis], build: Callable[[], TileValue]
    ) -> TileValue:
        """The value of `build()`, made once, in the outermost scope that has all of `axes`."""
        with self.at_depth(self.depth_of(axes)):
            values = self.scopes[-1].values
            if key not in values:
                values[key] = build()
            return values[key]

    def depth_of(self, axes: frozenset[Axis]) -> int:
        return max((n for n, scope in enumerate(self.scopes) if scope.axes & axes), default=0)

    @contextmanager
    def at_depth(self, depth: int) -> Iterator[None]:
        """Operations go in front of the loops that are open below this depth."""
        scopes, self.scopes = self.scopes, self.scopes[: depth + 1]
        yield
        self.scopes = scopes

    @contextmanager
    def loop(self, axes: frozenset[Axis], wrap: Callable[[Ops], Op]) -> Iterator[None]:
        """A loop over tiles, in which the buffers that copies move are double buffered."""
        with self.double_buffered(BufferStream(len(self.scopes), BUFFERS), axes):
            yield
        self.emit(wrap((self.scopes[-1].body.pop(),)))

    @contextmanager
    def double_buffered(
        self, stream: BufferStream, axes: frozenset[Axis] = frozenset()
    ) -> Iterator[None]:
        self.scopes.append(Scope(axes, stream))
        yield
        scope = self.scopes.pop()
        self.emit(DoubleBuffered(stream, scope.ops))

    @contextmanager
    def inside(self, wrap: Callable[[Ops], Op]) -> Iterator[None]:
        """It may be skipped, so what is made `once` in there serves nothing after it."""
        scope = self.scopes[-1]
        outer, scope.body, made = scope.body, [], len(scope.values)
        yield
        inner, scope.body = scope.body, outer
        while len(scope.values) > made:
            scope.values.popitem()
        self.emit(wrap(tuple(inner)))

    @contextmanager
    def when(self, condition: Int, ever: Int = 1) -> Iterator[None]:
        """`ever` is 0 for those knobs under which no tile meets `condition`."""
        needed, self._needed = self._needed, self._needed * ever
        with self.inside(lambda body: When(condition, body)):
            yield
        self._needed = needed

    @contextmanager
    def each(self, dims: Sequence[Dim], *, independent: bool = True) -> Iterator[dict[Dim, Var]]:
        """Scalar loops over every position of `dims`."""
        positions = {dim: Var(dim.name) for dim in dims}

        def wrap(body: Ops) -> Op:
            for dim in reversed(dims[1:]):
                body = (Each(positions[dim], dim.size, body, independent),)
            var, count = (positions[dims[0]], dims[0].size) if dims else (Var("once"), 1)
            return Each(var, count, body, independent)

        with self.inside(wrap):
            yield positions


def sizes(dims: Sequence[Dim]) -> tuple[Int, ...]:
    return tuple(dim.size for dim in dims)


def position(value: TileValue, positions: Mapping[Dim, Int]) -> Int:
    return sum(value.stride(dim) * at for dim, at in positions.items())
