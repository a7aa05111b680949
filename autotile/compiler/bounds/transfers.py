"""The least that copies and the cube's operations take."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autotile.base.dtypes import BLOCK
from autotile.base.integers import ceil_div, round_up
from autotile.compiler.bounds.boxes import Spans, joined_spans
from autotile.compiler.bounds.cases import Cases, Ints
from autotile.compiler.bounds.least import Least
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.stores import copies_bytes
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.copies import copy_cost
from autotile.machine.isa.description import Cost
from autotile.machine.isa.fractals import FRACTAL, ROWS
from autotile.machine.isa.instructions import limit, signature
from autotile.machine.isa.mad import mad_cost
from autotile.machine.isa.program import BT, UB, Buffer, Pipe
from autotile.machine.isa.readout import fixpipe_cost, readout_cost
from autotile.machine.isa.staging import conversion_cost, feed_cost
from autotile.machine.isa.transfers import Transfer
from autotile.machine.simulator.timer.tree import Flow, Stream
from autotile.machine.targets import Target


class TransferCosts:
    def __init__(self, target: Target, tensors: Mapping[Tensor, Buffer]) -> None:
        self._target, self._tensors = target, tensors

    def copy(self, op: ops.Copy, sizes: Ints, cases: Cases) -> Least:
        target, dtype, is_load = self._target, op.dst.dtype, isinstance(op.src.base, Tensor)
        if _memory(op.dst) == BT:
            return self._feed(op.dst, sizes[0] * dtype.size, 1)
        tensor, local = (op.src, op.dst) if is_load else (op.dst, op.src)
        strides = [cases.table(view.strides[:-1]) * dtype.size for view in (op.dst, op.src)]
        spans, length = joined_spans(sizes[:-1], strides), sizes[-1] * dtype.size
        runs_on = (spans.strides[0] == length).all(axis=0)
        length, spans = (
            np.where(runs_on, length * spans.times[0], length),
            spans.without_first(runs_on),
        )
        is_exact = copies_bytes(target) and _memory(local) == UB
        length = length if is_exact else round_up(length, BLOCK)
        start = cases.bits_of(tensor.offset) * dtype.size
        calls, requests = self._bursts(spans, int(is_load), length, start, 1 if is_exact else BLOCK)
        flow, way = Flow(spans.volume * length, requests), "load" if is_load else "store"
        pipe = Pipe.MTE2 if is_load else Pipe.MTE3
        return self._moving(pipe, tensor, flow, calls, lambda n: copy_cost(way, n, target))

    def fractalize(self, op: ops.NdToNz, sizes: Ints, cases: Cases) -> Least:
        (matrices, rows, columns), size = sizes, op.src.dtype.size
        pitch = cases.value(op.src.strides[1]) * size
        transfer = Transfer(matrices * rows, columns * size, pitch)
        flow = Flow(transfer.size, transfer.requests(cases.bits_of(op.src.offset) * size))
        return self._moving(
            Pipe.MTE2,
            op.src,
            flow,
            1,
            lambda n: conversion_cost(flow.size, n, op.src.dtype, self._target),
        )

    def drain(self, op: ops.Drain, sizes: Ints, cases: Cases) -> Least:
        (m, n), size, target = sizes, op.dst.dtype.size, self._target
        if not isinstance(op.dst.base, Tensor):
            return Least(Pipe.V, *readout_cost(ceil_div(n, ROWS), ceil_div(m, ROWS), target))
        pitch, strip = op.dst.strides
        if strip == ROWS:
            transfer = Transfer(m, n * size, cases.value(pitch) * size)
        else:
            transfer = Transfer(ceil_div(n, ROWS), m * ROWS * size, cases.value(strip) * size)
        flow = Flow(transfer.size, transfer.requests(cases.bits_of(op.dst.offset) * size))
        return self._moving(Pipe.FIX, op.dst, flow, 1, lambda n: fixpipe_cost(n, target))

    def feed(self, op: ops.Feed, sizes: Ints, cases: Cases) -> Least:
        spans = joined_spans(sizes, [cases.table(view.strides) for view in (op.dst, op.src)])
        is_dense = spans.strides[:, 0] * op.dst.dtype.size == FRACTAL
        can_skip = op.apart != 0 or "dst_gap" in signature(_FEED, self._target)
        longest = np.where(is_dense | can_skip, spans.times, 1).max(axis=0)
        calls = spans.volume // longest * ceil_div(longest, limit(_FEED, "repeat", self._target))
        return self._feed(op.dst, spans.volume * FRACTAL * (1 + (op.apart != 0)), calls)

    def load_windows(self, op: ops.LoadWindows, sizes: Ints) -> Least:
        groups, taps = ceil_div(sizes[0], ROWS), sizes[1] // op.dst.dtype.lanes
        calls = 1 if self._target.has("img2colv2_cbuf_to_ca") else groups
        least = self._feed(op.dst, groups * taps * FRACTAL, calls)
        return least._replace(statements=least.statements + 2)

    def patches(self, op: ops.Patches, sizes: Ints) -> Least:
        return self._feed(op.dst, ceil_div(sizes[0], ROWS) * FRACTAL, 1)

    def mad(self, op: ops.Mad, sizes: Ints) -> Least:
        m, k, n = sizes
        return Least(Pipe.M, *mad_cost(m, k, n, op.a.dtype, self._target))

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

    def _feed(self, dst: ops.View, size: Any, calls: Any) -> Least:
        busy, latency = feed_cost(size / calls, _memory(dst), self._target)
        return Least(Pipe.MTE1, busy * calls, latency, _statements(calls))

    def _moving(
        self, pipe: Pipe, view: ops.View, flow: Flow, calls: Any, cost: Callable[[Any], Cost]
    ) -> Least:
        assert isinstance(view.base, Tensor)
        stream = Stream(self._tensors[view.base], is_store=pipe is not Pipe.MTE2)
        busy, latency = cost(flow.requests / calls)
        return Least(pipe, busy * calls, latency, calls, {stream: flow})


_COPY, _FEED = "copy_gm_to_ubuf", "load_cbuf_to_ca"


def _memory(view: ops.View) -> str:
    return view.base.memory if isinstance(view.base, ops.Local) else "GM"


def _statements(calls: Any) -> Any:
    """More than a few calls are in a loop, whose every trip is a statement too."""
    return 2 * calls - np.minimum(calls, 2)
