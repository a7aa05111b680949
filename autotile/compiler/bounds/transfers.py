"""The least that copies and the cube's operations take."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from autotile.base.dtypes import BLOCK
from autotile.base.integers import Int, ceil_div, maximum, minimum, round_up
from autotile.compiler.bounds.boxes import Spans, joined_spans
from autotile.compiler.bounds.cases import Cases, Ints
from autotile.compiler.bounds.least import Least
from autotile.compiler.emission.copies import copy_instruction
from autotile.compiler.emission.cube import cube_step, feed_instruction, fill_bias_table
from autotile.compiler.emission.frames import Frame
from autotile.compiler.emission.steps import Tile
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.operands import View
from autotile.compiler.lowering.tiles.rings import Ring
from autotile.compiler.lowering.tiles.stores import copies_bytes
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.description import Arguments, Operation
from autotile.machine.isa.fractals import FRACTAL_BYTES, ROWS
from autotile.machine.isa.instructions import INSTRUCTIONS, limit, signature
from autotile.machine.isa.program import GM, UB, Buffer, Call, For, Operand, Pipe, Pointer
from autotile.machine.isa.staging import feed_cost
from autotile.machine.isa.transfers import Transfer
from autotile.machine.isa.words import Packed
from autotile.machine.simulator.timer.tree import Flow, Stream
from autotile.machine.targets import Target


class TransferCosts:
    def __init__(self, target: Target, tensors: Mapping[Tensor, Buffer]) -> None:
        self._target, self._tensors = target, tensors

    def as_emitted(self, op: ops.Copy | ops.CubeWork, cases: Cases) -> Least:
        """For an operation that is one instruction, perhaps in loops, whatever its sizes: the
        emitter writes it once, with expressions for operands, and it is costed in each case."""
        target, dst = self._target, _tile(op.dst)
        sizes = tuple(maximum(size, 1) for size in op.sizes)
        if isinstance(op, ops.Copy):
            step = fill_bias_table(target, dst, _tile(op.src), sizes[0])
        else:
            step = cube_step(target, op, dst, sizes, Frame({}), _tile)
        (*registers, statement), calls = step.body, 1
        while isinstance(statement, For):
            calls, (statement,) = calls * cases.value(statement.stop), statement.body
        assert isinstance(statement, Call)
        operation = _operation(statement.name)
        arguments = {
            name: _value(operand, cases)
            for name, operand in zip(signature(operation.name, target), statement.args, strict=True)
            if name in operation.cost_operands
        }
        if tensor := next((view for view in ops.views(op) if view.memory == GM), None):
            transfer = operation.transfer(arguments)
            requests = transfer.requests(cases.bits_of(tensor.offset) * tensor.dtype.size)
            flow = Flow(calls * transfer.size, calls * requests)
            least = self._moving(operation, arguments, calls, tensor, flow)
        else:
            least = self._called(operation, arguments, calls)
        return least._replace(statements=least.statements + len(registers))

    def copy(self, op: ops.Copy, sizes: Ints, cases: Cases) -> Least:
        target, dtype, is_load = self._target, op.dst.dtype, op.src.memory == GM
        tensor, local = (op.src, op.dst) if is_load else (op.dst, op.src)
        strides = [cases.table(view.strides[:-1]) * dtype.size for view in (op.dst, op.src)]
        spans, length = joined_spans(sizes[:-1], strides), sizes[-1] * dtype.size
        runs_on = (spans.strides[0] == length).all(axis=0)
        length, spans = (
            np.where(runs_on, length * spans.times[0], length),
            spans.without_first(runs_on),
        )
        is_exact = copies_bytes(target) and local.memory == UB
        length = length if is_exact else round_up(length, BLOCK)
        start = cases.bits_of(tensor.offset) * dtype.size
        calls, requests = self._bursts(spans, int(is_load), length, start, 1 if is_exact else BLOCK)
        operation = _operation(copy_instruction(op.src.memory, op.dst.memory))
        return self._moving(operation, {}, calls, tensor, Flow(spans.volume * length, requests))

    def feed(self, op: ops.Feed, sizes: Ints, cases: Cases) -> Least:
        name = feed_instruction(op.dst.memory, op.apart)
        spans = joined_spans(sizes, [cases.table(view.strides) for view in (op.dst, op.src)])
        is_dense = spans.strides[:, 0] * op.dst.dtype.size == FRACTAL_BYTES
        can_skip = "dst_gap" in signature(name, self._target)
        longest = np.where(is_dense | can_skip, spans.times, 1).max(axis=0)
        calls = spans.volume // longest * ceil_div(longest, limit(name, "repeat", self._target))
        arguments = {"src": op.src.dtype, "repeat": spans.volume / calls}
        return self._called(_operation(name), arguments, calls)

    def patches(self, op: ops.Patches, sizes: Ints) -> Least:
        size = ceil_div(sizes[0], ROWS) * FRACTAL_BYTES
        return Least(Pipe.MTE1, *feed_cost(size, op.dst.memory, self._target))

    def _bursts(
        self, spans: Spans, in_gm: int, length: Ints, start: Ints, unit: int
    ) -> tuple[Any, Any]:
        """Calls and requests, with bursts along the direction that needs the fewest calls. Gaps
        count `unit` bytes, so rows at any other pitch go as several interleaved sets."""
        times, pitches = spans.times, spans.strides[:, in_gm]
        most, widest = (limit(_COPY, field, self._target) for field in ("bursts", "src_gap"))
        overlapping = ceil_div(length, np.maximum(spans.strides.min(axis=1), 1))
        sets = np.minimum(round_up(overlapping, unit // np.gcd(pitches, unit)), times)
        is_too_far = (pitches * sets - length > widest * BLOCK) & (unit > 1)
        sets = np.where(is_too_far, times, sets)
        calls = spans.volume // times * sets * ceil_div(ceil_div(times, sets), most)

        moving = pitches * (times > 1)
        loops = np.stack([np.bitwise_or.reduce(np.delete(moving, n, 0)) for n in range(len(times))])
        rows, longer = np.divmod(times, sets)
        requests = np.zeros(times.shape)
        for first, count, bursts in (0, longer, rows + 1), (longer, sets - longer, rows):
            if count.any():
                alignment = start | loops | first * pitches | (count > 1) * pitches
                counted = bursts - (bursts > most)  # one left over may be better aligned
                requests += count * Transfer(counted, length, pitches * sets).requests(alignment)
        fewest = calls.min(axis=0)
        is_chosen = calls == fewest
        if unit > 1:  # the first of equals; a chip with two kinds of copy may take any
            is_chosen &= is_chosen.cumsum(axis=0) == 1
        requests = np.where(is_chosen, requests * (spans.volume // times), np.inf)
        return fewest, requests.min(axis=0)

    def _called(self, operation: Operation, mean: Arguments, calls: Any) -> Least:
        """More than a few calls are in a loop, whose every trip is a statement too."""
        busy, latency = operation.cost(mean, self._target)
        return Least(operation.pipe, busy * calls, latency, 2 * calls - np.minimum(calls, 2))

    def _moving(
        self, operation: Operation, arguments: Arguments, calls: Any, view: View, flow: Flow
    ) -> Least:
        assert isinstance(view.base, Tensor)
        stream = Stream(self._tensors[view.base], is_store=operation.pipe is not Pipe.MTE2)
        least = self._called(operation, {**arguments, "requests": flow.requests / calls}, calls)
        return least._replace(statements=calls, traffic={stream: flow})


_COPY = copy_instruction(GM, UB)
_WIDEST_PITCH = 2**15


def _operation(name: str) -> Operation:
    return cast(Operation, INSTRUCTIONS[name])


def _value(operand: Operand, cases: Cases) -> Any:
    if isinstance(operand, Pointer):
        return operand.dtype
    return cases.value(operand.as_sum() if isinstance(operand, Packed) else cast(Int, operand))


def _tile(view: View) -> Tile:
    """On chip its strides are 0, which fit any field and change no cost. A ring's depend on the
    knobs, and are taken to fit."""
    strides = view.strides if view.memory == GM else (0,) * len(view.strides)
    if isinstance(view.base, Ring):
        strides = tuple(minimum(stride, _WIDEST_PITCH) for stride in strides)
    pointer = Pointer(Buffer("", view.memory, view.dtype, 0), view.dtype)
    return Tile(pointer, 0, cast(tuple[int, ...], strides), 0)
