"""Choose the instructions for one tile operation, in one class of tile."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autotile.base.integers import Int, less
from autotile.compiler.emission import comments
from autotile.compiler.emission.copies import copy
from autotile.compiler.emission.cube import clear_l1, cube_step, fill_bias_table
from autotile.compiler.emission.elementwise import elementwise, literal, select
from autotile.compiler.emission.frames import Frame
from autotile.compiler.emission.placement import Placement
from autotile.compiler.emission.reductions import DynamicFolder, Folder, ramp, reduce_lanes
from autotile.compiler.emission.sorting import merge, sort
from autotile.compiler.emission.steps import (
    Item,
    Items,
    Step,
    Tile,
    Use,
    step,
    unordered,
)
from autotile.compiler.emission.tile_loops import (
    all_of,
    only_if,
)
from autotile.compiler.emission.transposes import extract, pick, transpose
from autotile.compiler.emission.windows import patches
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.operands import Scalar, View
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.folding import least, most
from autotile.machine.isa.program import (
    BT,
    L1,
    Assign,
    Buffer,
    Comment,
    Element,
    ElementStore,
    Pipe,
    Pointer,
)
from autotile.machine.targets import Target


@dataclass(frozen=True)
class OperationSelector:
    target: Target
    placement: Placement
    tensors: Mapping[Tensor, Buffer]
    comments: int

    def items(
        self, op: ops.Note | ops.ScalarLoad | ops.ScalarStore | ops.Work, frame: Frame
    ) -> Items:
        match op:
            case ops.Note(text):
                return self._comment(1, text)
            case ops.ScalarLoad(register, source):
                tile = self._tile(source, frame)
                return [Step([Assign(register, Element(tile.at(0)))], (Use(Pipe.S, tile.slot, 0),))]
            case ops.ScalarStore(view, source):
                return [self._put(self._tile(view, frame), source, frame)]
        sizes = frame.values(op.sizes)
        has_work = all_of([less(0, size) for size in sizes if least(size) < 1])
        return only_if(has_work, self._commented(op, sizes, frame)) if has_work != 0 else []

    def _commented(self, op: ops.Work, sizes: tuple[int, ...], frame: Frame) -> Items:
        items = list(self._work(op, sizes, frame))
        if self.comments < 2:
            return items
        text = comments.describe(op, sizes, unordered(items), self.comments)
        return [*self._comment(2, text), *items]

    def _work(self, op: ops.Work, sizes: tuple[int, ...], frame: Frame) -> Iterator[Item]:
        target, dst = self.target, self._tile(op.dst, frame)
        match op:
            case ops.Copy() if dst.pointer.buffer.memory == BT:
                yield fill_bias_table(target, dst, self._tile(op.src, frame), sizes[0])
            case ops.Copy():
                yield copy(target, dst, self._tile(op.src, frame), sizes)
            case ops.Map() if op.dst.memory == L1:
                yield clear_l1(target, dst, sizes[0])
            case ops.Map():
                yield self._map(op, dst, sizes, frame)
            case ops.Transpose():
                yield from transpose(
                    target, dst, self._tile(op.src, frame), frame.value(op.spare), sizes
                )
            case ops.Fold():
                kind = Folder if isinstance(sizes[op.along], int) else DynamicFolder
                folder = kind(target, op.op, dst, sizes, op.along, op.width)
                if op.bisect and most(sizes[op.along]) > op.width:
                    yield from self._comment(1, "bisection")
                yield from (folder.bisect if op.bisect else folder.chain)(self._tile(op.src, frame))
            case ops.ReduceLanes():
                yield reduce_lanes(target, op, dst, self._tile(op.src, frame), sizes)
            case ops.Sort():
                yield from sort(
                    target, [self._tile(v, frame) for v in ops.views(op)], sizes, op.keep
                )
            case ops.MergeLists():
                lists = self._tile(op.first, frame), self._tile(op.second, frame)
                yield merge(dst, *lists, sizes, op.keep)
            case ops.VectorGather():
                table, addresses = self._tile(op.table, frame), self._tile(op.addresses, frame)
                yield pick(target, dst, table, addresses, sizes)
            case ops.Ramp():
                yield from ramp(target, dst, sizes[0])
            case ops.Extract():
                yield extract(target, dst, self._tile(op.src, frame), sizes[0], op.field)
            case ops.Patches():
                yield patches(target, op, dst, self._tile(op.src, frame), sizes[0], frame)
            case _:
                yield cube_step(target, op, dst, sizes, frame, lambda view: self._tile(view, frame))

    def _map(self, op: ops.Map, dst: Tile, sizes: tuple[int, ...], frame: Frame) -> Step:
        sources = [self._tile(view, frame) for view in op.sources if isinstance(view, View)]
        if op.op.startswith("select_"):
            return select(self.target, op.op.removeprefix("select_"), dst, sources, sizes)
        last = op.sources[-1]
        scalar = literal(frame.value(last.value), dst.dtype) if isinstance(last, Scalar) else None
        return elementwise(self.target, op.op, dst, sources, sizes, scalar, exact=op.exact)

    def _put(self, dst: Tile, source: View | Scalar, frame: Frame) -> Step:
        if isinstance(source, Scalar):
            return step(Pipe.S, [ElementStore(dst.at(0), frame.value(source.value))], dst)
        src = self._tile(source, frame)
        return step(Pipe.S, [ElementStore(dst.at(0), Element(src.at(0)))], dst, src)

    def _tile(self, view: View, frame: Frame) -> Tile:
        offset, strides = frame.value(view.offset), frame.values(view.strides)
        if isinstance(view.base, Tensor):
            return Tile(Pointer(self.tensors[view.base], view.dtype), offset, strides, 0)
        place, resized = self.placement.places[view.base], view.dtype is not view.base.dtype
        start: Int = place.first
        if view.base.stream:
            start += frame.current_copies[view.base.stream] * place.pitch
        start = start * view.base.dtype.size // view.dtype.size if resized else start
        return Tile(Pointer(place.buffer, view.dtype, start), offset, strides, place.slot)

    def _comment(self, level: int, text: str) -> Items:
        return [Step([Comment(text)])] if self.comments >= level else []
