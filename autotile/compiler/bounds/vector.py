"""The least that the vector unit's operations take."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from autotile.base.dtypes import BLOCK, F32, U16, DType
from autotile.base.integers import ceil_div, round_up
from autotile.compiler.bounds.boxes import Spans, joined_spans
from autotile.compiler.bounds.cases import Cases, Ints, Mask
from autotile.compiler.bounds.least import Least
from autotile.compiler.emission.elementwise import instruction_for
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.memory import Room, Slot
from autotile.compiler.lowering.tiles.operands import Local, Scalar, View
from autotile.language.tensors.nodes import LOCATING
from autotile.machine.isa.banks import GROUPS, STRIPE, BlockWalk, mean_busiest
from autotile.machine.isa.fractals import ROWS
from autotile.machine.isa.instructions import INSTRUCTIONS, limit
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.shuffles import RECORDS_PER_REPEAT
from autotile.machine.isa.sorting import GROUP, WAYS
from autotile.machine.isa.vector import VectorOperation
from autotile.machine.targets import Target


class VectorOperand(NamedTuple):
    dtype: DType
    strides: Ints


class BankDistance(NamedTuple):
    """Two sources, and how many blocks the second starts after the first, where that is known."""

    distance: Ints
    is_known: Mask


class VectorCosts:
    def __init__(
        self, target: Target, homes: Mapping[Local, Slot], rooms: Mapping[Slot, Room]
    ) -> None:
        """`rooms` has an element for each tiling."""
        self._target, self._homes, self._rooms = target, homes, rooms

    def map(self, op: ops.Map, sizes: Ints, cases: Cases) -> Least:
        sources = [source for source in op.sources if isinstance(source, View)]
        operands = [
            VectorOperand(view.dtype, cases.table(view.strides)) for view in (op.dst, *sources)
        ]
        if op.op.startswith("select_"):
            return self._select(operands, sizes)
        has_scalar = isinstance(op.sources[-1], Scalar)
        name = instruction_for(op.op, op.dst.dtype, operands[-1].dtype, has_scalar=has_scalar)
        apart = self._bank_distance(*sources, cases=cases) if len(sources) == 2 else None
        return self._covered(name, operands, sizes, op.exact, apart)

    def fold(self, op: ops.Fold, sizes: Ints, cases: Cases) -> list[Least]:
        dst, src = (
            VectorOperand(view.dtype, cases.table(view.strides)) for view in (op.dst, op.src)
        )
        name, width = instruction_for(op.op, dst.dtype, dst.dtype), op.width

        def combined(front: VectorOperand, back: VectorOperand, start: Any, count: Any) -> Least:
            cut = np.concatenate([sizes[: op.along], [np.maximum(count, 1)], sizes[op.along + 1 :]])
            distance = start * back.strides[op.along] // dst.dtype.lanes
            apart = BankDistance(distance, np.full(len(cases), front is back))
            return self._covered(name, [dst, front, back], cut, op.along == len(sizes) - 1, apart)

        total, left = Least(Pipe.V, 0, 0, 0), sizes[op.along]
        if not op.bisect:
            links, link = np.maximum(left // width - 1, 0), combined(dst, src, 0, 0 * left + width)
            chain = link._replace(busy=links * (link.busy + link.latency) - link.latency)
            return [total.then(chain, links > 0)]
        steps = []
        while (left > width).any():
            half = np.minimum(round_up(ceil_div(left, 2), width), left)
            steps.append((combined(src, src, half, left - half), left > half))
            src, left = dst, half
        rest = total
        for step in steps[1:]:
            rest = rest.then(*step)
        return [total.then(*step) for step in steps[:1]] + [rest]

    def reduce_lanes(self, op: ops.ReduceLanes, sizes: Ints) -> Least:
        name = f"vc{LOCATING.get(op.op, op.op)}"
        return self._repeated(name, op.src.dtype, sizes[:-1].prod(axis=0), 1)

    def sort(self, op: ops.Sort, sizes: Ints) -> list[Least]:
        """The groups, and then the merges of whole sets of full lists."""
        rows, count = sizes[:-1].prod(axis=0), sizes[-1]
        groups = self._repeated("vbitsort", F32, rows * ceil_div(count, GROUP), 1)
        merges, pitch = Least(Pipe.V, 0, 0, 0), GROUP
        while (sets := rows * (count // (pitch * WAYS))).any():
            records = WAYS * min(pitch, op.keep)
            merges, pitch = (
                merges.then(self.merge(np.maximum(sets, 1), records), sets > 0),
                pitch * WAYS,
            )
        return [groups, merges]

    def merge(self, calls: Ints, records: Any) -> Least:
        return self._repeated("vmrgsort4", F32, calls * records / GROUP, calls)

    def transpose(self, op: ops.Transpose, sizes: Ints, cases: Cases) -> list[Least]:
        dtype, outer, (rows, columns) = op.dst.dtype, sizes[:-2].prod(axis=0), sizes[-2:]
        row_pitch, column_pitch, spare = cases.table(
            [op.src.strides[-2], op.dst.strides[-1], op.spare]
        )
        across, down = (
            ceil_div(columns, np.where(spare, dtype.lanes, 16)),
            ceil_div(rows, dtype.lanes),
        )
        repeats = outer * across * down
        calls = repeats // np.maximum(np.maximum(across, down), outer)
        squares = self._repeated("scatter_vnchwconv_b16", dtype, repeats, calls)
        squares = squares._replace(statements=5 * calls)  # each sets four address registers
        if spare.any():
            low = VectorOperand(dtype, cases.table([*op.dst.strides[:-2], op.dst.strides[-1], 1]))
            whole = np.concatenate([sizes[:-2], [columns, round_up(rows, dtype.lanes)]])
            merge = self._covered("vor", [low, low], whole, False, None)
            return [squares, merge._replace(statements=(spare > 0) * merge.statements)]
        if not self._target.has("vbrcb"):
            return [squares]
        broadcast = self._repeated("vbrcb", dtype, ceil_div(outer * columns, BLOCKS_PER_REPEAT), 1)
        is_broadcast = (row_pitch == 0) & (column_pitch == dtype.lanes)
        choices = zip(broadcast[1:4], squares[1:4], strict=True)
        return [Least(Pipe.V, *(np.where(is_broadcast, *choice) for choice in choices))]

    def ramp(self, sizes: Ints) -> Least:
        """A fill, and then an addition for each bit of the largest position."""
        fill, add = (self._repeated(name, F32, 1, 1) for name in ("vector_dup", "vadds"))
        bits = np.ceil(np.log2(sizes[0]))
        return fill.then(add._replace(busy=bits * (add.busy + add.latency) - add.latency), bits > 0)

    def pick(self, op: ops.VectorGather, sizes: Ints) -> Least:
        rows, dtype = sizes[:-1].prod(axis=0), op.dst.dtype
        repeats = rows * ceil_div(sizes[-1], BLOCKS_PER_REPEAT * dtype.lanes)
        return self._repeated("vgather", dtype, repeats, rows)

    def extract(self, op: ops.Extract, sizes: Ints) -> Least:
        return self._repeated("vextract", op.dst.dtype, ceil_div(sizes[0], RECORDS_PER_REPEAT), 1)

    def patches(self, op: ops.Patches, sizes: Ints) -> Least:
        repeats = round_up(sizes[0], ROWS) / op.src.dtype.lanes
        return self._repeated("col2img", op.src.dtype, repeats, 1)

    def _select(self, operands: Sequence[VectorOperand], sizes: Ints) -> Least:
        """A repeat at a time, with a barrier after each comparison and each choice."""
        dtype = operands[1].dtype
        repeats = ceil_div(sizes.prod(axis=0), BLOCKS_PER_REPEAT * dtype.lanes)
        compare, choose = (self._repeated(name, dtype, 1, 1) for name in ("vcmp_eq", "vsel"))
        each = compare.then(choose)
        return Least(Pipe.V, repeats * (each.busy + each.latency), 0, 4 * repeats)

    def _covered(
        self,
        name: str,
        operands: list[VectorOperand],
        sizes: Ints,
        exact: bool,
        apart: BankDistance | None,
    ) -> Least:
        """The cheaper of the emitter's two ways: each repeat from one row, or from eight."""
        widths = np.array([operand.dtype.size for operand in operands])[:, None]
        lane = np.stack([operand.strides[-1] for operand in operands])
        spans = joined_spans(sizes[:-1], [operand.strides[:-1] for operand in operands])
        dtype, count = operands[0].dtype, sizes[-1]
        slack = 1 if exact else BLOCK * U16.size / dtype.size if name in _BITWISE else BLOCK
        for _ in spans.times:
            pitch = spans.strides[0, 0]
            runs_on = (spans.strides[0] == lane * pitch).all(axis=0) & (spans.times[0] > 1)
            runs_on &= (pitch >= count) & (pitch < count + slack)
            count = count + runs_on * (spans.times[0] - 1) * pitch
            spans = spans.without_first(runs_on)
        spans = Spans(spans.times, spans.strides * widths // BLOCK)

        along = self._along_rows(name, dtype, spans, lane, count, widths, apart)
        widest = limit(name, "dst_block", self._target)
        usable = (spans.times > 1) & ((spans.strides >= 0) & (spans.strides <= widest)).all(axis=1)
        is_short = (count * dtype.size < BLOCKS_PER_REPEAT * BLOCK) & usable.any(axis=0)
        if len({*widths.flat}) > 1 or not is_short.any():
            return along
        conflicts = np.maximum(np.gcd(np.maximum(spans.strides, 1), GROUPS).max(axis=1) // 2, 1)
        groups = ceil_div(spans.times, BLOCKS_PER_REPEAT) * (spans.volume // spans.times)
        slope = _operation(name).slope(dtype, self._target)
        each = np.where(usable, groups * np.maximum(conflicts, slope), np.inf).min(axis=0)
        cycles = np.maximum(
            each * ceil_div(count, dtype.lanes), self._target["vector.least_cycles"]
        )
        return along._replace(
            busy=np.where(is_short, np.minimum(along.busy, cycles), along.busy),
            statements=np.where(is_short, 1, along.statements),
        )

    def _along_rows(
        self,
        name: str,
        dtype: DType,
        spans: Spans,
        lane: Ints,
        count: Ints,
        widths: Ints,
        apart: BankDistance | None,
    ) -> Least:
        """One instruction for the whole repeats of the rows, and one for their ragged tails."""
        target, unit = self._target, BLOCKS_PER_REPEAT * BLOCK // int(widths.max())
        widest, most = (limit(name, field, target) for field in ("dst_repeat", "repeat"))
        fits = ((spans.strides >= 0) & (spans.strides <= widest)).all(axis=1)
        usable = np.where(fits, spans.times, 1)
        longest, rows = usable.max(axis=0), spans.volume
        down = np.take_along_axis(spans.strides, usable.argmax(axis=0)[None, None], 0)[0]
        onward, full = lane * unit * widths // BLOCK, count // unit

        def issued(times: Any, skipped: Any) -> Least:
            repeat, banks = np.maximum(longest, times), np.ones(1)
            if apart:
                steps = np.where(longest > times, down, onward)
                distance = apart.distance + skipped * (onward[2] - onward[1])
                conflicts = _conflicts(lane[1:], distance, steps[2] - steps[1])
                banks = np.where(apart.is_known, conflicts, 1.0)
            calls = rows * times // repeat * ceil_div(repeat, most)
            return self._repeated(name, dtype, rows * times, calls, banks)

        whole, has_tail = issued(np.maximum(full, 1), 0), (full > 0) & (count % unit > 0)
        if not has_tail.any():
            return whole
        return whole.then(issued(1, full), has_tail, waits=target.mask_write_is_barrier)

    def _repeated(self, name: str, dtype: DType, repeats: Any, calls: Any, banks: Any = 1) -> Least:
        operation = _operation(name)
        busy, latency = operation.cost_of_repeats(repeats / calls, dtype, banks, self._target)
        return Least(Pipe.V, busy * calls, latency, calls)

    def _bank_distance(self, left: View, right: View, *, cases: Cases) -> BankDistance | None:
        slots = [self._homes[cast(Local, view.base)] for view in (left, right)]
        if slots[0] is slots[1]:
            return None
        blocks, turns = [], []
        for view, slot in zip((left, right), slots, strict=True):
            address, pitch = (x[cases.rows] if np.ndim(x) else x for x in self._rooms[slot])
            before, copies, offset = cases.table([slot.before, slot.copies, view.offset])
            blocks.append((address + before + offset * view.dtype.size) // BLOCK)
            turns.append((copies > 1) * pitch % STRIPE)
        in_step = (turns[0] == turns[1]) & ((turns[0] == 0) | (slots[0].stream == slots[1].stream))
        moves = cases.varies(left.offset) | cases.varies(right.offset)
        return BankDistance(blocks[1] - blocks[0], in_step & ~moves)


_BITWISE = ("vand", "vor")
"""These work on 16-bit lanes, whatever the type."""


def _operation(name: str) -> VectorOperation:
    return cast(VectorOperation, INSTRUCTIONS[name])


def _conflicts(block_strides: Ints, distance: Ints, drift: Ints) -> Any:
    """Cycles a repeat for two sources, of which the second gains `drift` blocks in each."""
    shape = (2, 2, GROUPS, GROUPS)
    keys = np.ravel_multi_index((*np.minimum(block_strides, 1), distance, drift), shape, "wrap")
    cycles = np.zeros(np.prod(shape))
    for key in np.flatnonzero(np.bincount(keys)):
        first, second, apart, gain = map(int, np.unravel_index(key, shape))
        cycles[key] = mean_busiest(BlockWalk(0, first, 0), BlockWalk(apart, second, gain))
    return cycles[keys]
