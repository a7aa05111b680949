"""A launch's tile operations, as a tree of what each takes at least."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autotile.compiler.bounds.cases import Cases, Ints, Mask
from autotile.compiler.bounds.least import Least
from autotile.compiler.bounds.loops import Classes, Loops
from autotile.compiler.bounds.step_counts import StepCounts
from autotile.compiler.bounds.transfers import TransferCosts
from autotile.compiler.bounds.vector import VectorCosts
from autotile.compiler.lowering.plan import LaunchPlan, TilingBatch
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.memory import Slot, rooms_of
from autotile.compiler.lowering.tiles.operands import BufferStream, Local, Scalar, View
from autotile.compiler.lowering.tiles.rings import Ring
from autotile.language.tensors.groups import RowGroups
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.program import BT, L1, SUB_BLOCK_IDX, Buffer, Pipe
from autotile.machine.targets import Target


class CostedStep(NamedTuple):
    """An operation, in the cases where it is `present`."""

    least: Least
    present: Mask
    reads: tuple[Slot, ...]
    writes: tuple[Slot, ...]


class PipeBarrier(NamedTuple):
    pipe: Pipe
    present: Mask


class BufferedBody(NamedTuple):
    stream: BufferStream
    copies: Any
    body: Sequence[Node]


class CaseLoop(NamedTuple):
    classes: Classes
    body: Sequence[Node]
    is_ordered: bool = True
    """Whether anything within it waits for anything else."""


Node: TypeAlias = CostedStep | PipeBarrier | BufferedBody | CaseLoop


class LaunchOutline:
    """One launch of many tilings: what each block does first, and then for each of its tiles."""

    def __init__(
        self,
        batch: TilingBatch,
        launch: LaunchPlan,
        tensors: Mapping[Tensor, Buffer],
        target: Target,
        contents: Mapping[Tensor, Ints],
        body: ops.Ops,
        sub_block: int = 0,
    ) -> None:
        """`body` is that of one core of a block."""
        plan, count, sizes = batch.plan, len(batch.blocks), batch.sizes | {SUB_BLOCK_IDX: sub_block}
        self._batch, self._contents = batch, contents
        self.order: tuple[Ints, Ints] | None = None
        """The classes of tile as they are dealt, and how many of each, if not one after another."""
        self.counts: StepCounts | None = None
        self.most_tiles: Ints | None = None
        """If that depends on data. As many blocks start, and each loads what stays on chip."""
        self._target, self._loops = target, Loops(plan, plan.tiles(batch.tiles))
        self._homes = {local: slot for slot in launch.slots for local in slot.members}
        self._vector = VectorCosts(target, self._homes, rooms_of(launch.slots, sizes, target))
        self._transfers = TransferCosts(target, tensors)
        self.is_alone = np.zeros(count, bool)
        """Whether one block must take all tiles."""
        stored = (op.dst.base for op in ops.flattened(body) if isinstance(op, ops.Copy))
        self.only_follows = not any(isinstance(base, Ring) for base in stored)
        """Whether it computes nothing for the cube."""
        self.cases = Cases(np.arange(count), sizes)
        self.body = list(self._nodes(body, self.cases, np.ones(count, bool)))
        self.dealt = next((node for node in self.body if isinstance(node, Dealt)), None)

    def _nodes(self, body: ops.Ops, cases: Cases, present: Mask) -> Iterator[Node]:
        if present.any():
            for op in body:
                yield from self._node(op, cases, present)

    def _node(self, op: ops.Op, cases: Cases, present: Mask) -> Iterator[Node]:
        match op:
            case ops.Tiles(_, body, _, RowGroups() as groups):
                self.most_tiles = self._loops.most_grouped(op, groups)
                if (sizes := groups.sizes(self._contents[groups.ends])).any():
                    among = np.flatnonzero(present)
                    classes, order, counts = self._loops.grouped(op, sizes[sizes > 0], cases, among)
                    self.order = order, counts
                    yield Dealt(classes, self._within(classes, body))
            case ops.Tiles(axes, body):
                classes = self._loops.tiles(axes, cases, np.flatnonzero(present))
                yield Dealt(classes, self._within(classes, body))
            case ops.SoftwarePipeline():
                plan = self._batch.plan
                self.counts = StepCounts(
                    op, plan, plan.tiles(self._batch.tiles), len(cases), self._contents
                )
                classes = Classes(*self.counts.cases(cases))
                stages = (stage.body for stage in op.body if isinstance(stage, ops.Lagged))
                yield from (Pipelined(classes, self._within(classes, body)) for body in stages)
            case ops.Chunks() | ops.Slices() | ops.Halves() | ops.Each():
                classes, is_each = self._classes(op, cases, present), isinstance(op, ops.Each)
                if len(classes.cases):
                    is_ordered = not (is_each and op.independent)  # type: ignore[union-attr]
                    loop = CaseLoop(classes, self._within(classes, op.body), is_ordered)
                    yield from () if is_ordered else _waits(loop, len(cases))
                    yield loop
            case ops.DoubleBuffered(stream, body):
                yield BufferedBody(
                    stream, cases.value(stream.copies), [*self._nodes(body, cases, present)]
                )
            case ops.When(condition, body):
                holds = (cases.value(condition) != 0) | cases.varies(condition)
                yield from self._nodes(body, cases, present & holds)
            case ops.LoadPages(dst, src, sizes):  # at best one load, and none where it is cut
                dst, src = (
                    replace(dst, strides=(0, *dst.strides)),
                    replace(src, strides=(*src.strides, 1)),
                )
                whole = ops.NdToNz(dst, src, (1, *sizes))
                yield from self._nodes((whole,), cases, present & (cases.value(op.is_cut) == 0))
            case ops.SingleBlock(body):
                self.is_alone[cases.rows[present]] = True
                yield from self._nodes(body, cases, present)
            case ops.Barrier(pipe):
                yield PipeBarrier(pipe, present)
            case ops.ScalarLoad(_, source):
                yield CostedStep(self._scalar(1), present, self._slots(source), ())
            case ops.ScalarStore(dst, source):
                least = self._scalar(1 + isinstance(source, View))
                yield CostedStep(least, present, self._slots(source), self._slots(dst))
            case ops.Note() | ops.SignalPeer() | ops.AwaitPeer() | ops.SetRegister():
                pass
            case ops.OnUnit() | ops.Lagged():
                raise AssertionError("it is part of a launch, or of a pipeline")
            case _:
                sizes = cases.table(op.sizes)
                if (present := present & (sizes > 0).all(axis=0)).any():
                    yield from self._steps(op, np.maximum(sizes, 1), cases, present)

    def _steps(
        self, op: ops.Work, sizes: Ints, cases: Cases, present: Mask
    ) -> Iterator[CostedStep]:
        """Those after the first work in place, when the sources may already be refilled."""
        reads = self._slots(*(view for view in ops.views(op) if view is not op.dst))
        for n, least in enumerate(self._parts(op, sizes, cases)):
            if (where := present & (least.statements > 0)).any():
                yield CostedStep(least, where, () if n else reads, self._slots(op.dst))

    def _classes(
        self, op: ops.Chunks | ops.Slices | ops.Halves | ops.Each, cases: Cases, present: Mask
    ) -> Classes:
        match op:
            case ops.Chunks():
                return self._loops.chunks(op, cases, present)
            case ops.Slices():
                return self._loops.slices(op, cases, present)
            case ops.Halves():
                return self._loops.halves(op, cases, present)
        return self._loops.each(op, cases, present)

    def _within(self, classes: Classes, body: ops.Ops) -> list[Node]:
        return list(self._nodes(body, classes.cases, np.ones(len(classes.cases), bool)))

    def _parts(self, op: ops.Work, sizes: Ints, cases: Cases) -> list[Least]:
        vector, transfers = self._vector, self._transfers
        match op:
            case ops.Copy() if op.dst.memory != BT:
                return [transfers.copy(op, sizes, cases)]
            case ops.Feed():
                return [transfers.feed(op, sizes, cases)]
            case ops.Patches():
                return [(transfers if op.src.memory == L1 else vector).patches(op, sizes)]
            case ops.Map():
                return [vector.map(op, sizes, cases)]
            case ops.Fold():
                return vector.fold(op, sizes, cases)
            case ops.Transpose():
                return vector.transpose(op, sizes, cases)
            case ops.Ramp():
                return [vector.ramp(sizes)]
            case ops.ReduceLanes():
                return [vector.reduce_lanes(op, sizes)]
            case ops.Sort():
                return vector.sort(op, sizes)
            case ops.MergeLists():
                return [vector.merge(sizes[:-1].prod(axis=0), sizes[-1] + op.keep)]
            case ops.VectorGather():
                return [vector.pick(op, sizes)]
            case ops.Extract():
                return [vector.extract(op, sizes)]
        return [transfers.as_emitted(op, cases)]

    def _scalar(self, accesses: int) -> Least:
        return Least(Pipe.S, accesses * self._target["scalar_access_cycles"], 0, 0)

    def _slots(self, *operands: View | Scalar) -> tuple[Slot, ...]:
        bases = (operand.base for operand in operands if isinstance(operand, View))
        return tuple({self._homes[base]: None for base in bases if isinstance(base, Local)})


class Dealt(CaseLoop):
    """The loop over all tiles, of which each block takes a share."""


class Pipelined(CaseLoop):
    """One stage of a software pipeline, over the steps of all blocks."""


def _waits(loop: CaseLoop, size: int) -> Iterator[CostedStep]:
    """A loop without flags inside has them all in front."""
    for step in (node for node in loop.body if isinstance(node, CostedStep)):
        present = np.bincount(loop.classes.cases.parents, step.present, size) > 0
        yield step._replace(least=Least(step.least.pipe, 0, 0, 0), present=present)


def steps_in(body: Sequence[Node]) -> Iterator[CostedStep]:
    for node in body:
        if isinstance(node, CostedStep):
            yield node
        elif not isinstance(node, PipeBarrier):
            yield from steps_in(node.body)
