"""A body over its distinct cases only. Most tilings share their inner loops with many others."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autotile.compiler.bounds.cases import Cases, Ints
from autotile.compiler.bounds.least import Least
from autotile.compiler.bounds.steps import BufferedBody, CaseLoop, CostedStep, Node, PipeBarrier
from autotile.machine.simulator.timer.tree import Stream

Hashes: TypeAlias = NDArray[np.uint64]

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class MergedLoop(NamedTuple):
    """In order: `counts` trips of each of these `cases` of its body, for each of `parents`."""

    cases: Ints
    parents: Ints
    counts: Ints
    body: Sequence[Any]
    size: int
    """How many cases its body has."""
    is_ordered: bool


class Merged(NamedTuple):
    body: Sequence[Any]
    """Its loops are MergedLoops, and its steps' traffic is in their `busy`."""
    size: int
    numbers: Ints
    """Which of its cases each of the original ones is."""


def merged(body: Sequence[Node], cases: Cases, cycles_per_byte: Mapping[Stream, Any]) -> Merged:
    """Cases are told apart by a 64-bit hash of all that their time depends on."""
    whole = [_resolved(node, cases, cycles_per_byte) for node in body]
    hashes = np.zeros(len(cases), np.uint64)
    for column in _columns(whole, len(cases)):
        if np.ndim(column):
            _mix(hashes, column)
    _, firsts, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    firsts, numbers = np.sort(firsts), np.argsort(np.argsort(firsts))[numbers]
    return Merged([_only(node, firsts, len(cases)) for node in whole], len(firsts), numbers)


def _resolved(node: Node, cases: Cases, cycles_per_byte: Mapping[Stream, Any]) -> Any:
    match node:
        case CostedStep(Least(busy=busy, traffic=traffic) as least):
            for stream, flow in traffic.items():
                busy = np.maximum(busy, flow.room * cycles_per_byte[stream][cases.rows])
            return node._replace(least=least._replace(busy=busy, traffic={}))
        case BufferedBody(body=body):
            return node._replace(body=[_resolved(one, cases, cycles_per_byte) for one in body])
        case CaseLoop((inner, counts), body, is_ordered):
            own = merged(body, inner, cycles_per_byte)
            return MergedLoop(own.numbers, inner.parents, counts, own.body, own.size, is_ordered)
    return node


def _columns(body: Sequence[Any], size: int) -> Iterator[Any]:
    for node in body:
        match node:
            case CostedStep(least, present):
                yield from (least.busy, least.latency, least.statements, present)
            case PipeBarrier(_, present):
                yield present
            case BufferedBody(_, copies, inner):
                yield from (copies, *_columns(inner, size))
            case MergedLoop(cases, parents, counts):
                each, sums = np.zeros(len(cases), np.uint64), np.zeros(size, np.uint64)
                places = np.arange(len(cases)) - np.searchsorted(parents, parents)
                for column in (cases + 1, counts, places):
                    _mix(each, column)
                np.add.at(sums, parents, each)
                yield sums


def _mix(hashes: Hashes, column: Any) -> None:
    hashes ^= (column if column.itemsize == 8 else column.astype(float)).view(np.uint64)
    hashes ^= hashes >> _HALF
    hashes *= _ODD
    hashes ^= hashes >> _HALF


def _only(node: Any, kept: Ints, size: int) -> Any:
    """`kept` ascend, so that a loop's trips stay in the order of their parents."""

    def at(column: Any) -> Any:
        return column[kept] if np.ndim(column) else column

    match node:
        case CostedStep(Least(pipe, busy, latency, statements), present):
            least = Least(pipe, at(busy), at(latency), at(statements))
            return node._replace(least=least, present=at(present))
        case PipeBarrier(pipe, present):
            return PipeBarrier(pipe, at(present))
        case BufferedBody(stream, copies, body):
            return BufferedBody(stream, at(copies), [_only(one, kept, size) for one in body])
    places = np.full(size, -1)
    places[kept] = np.arange(len(kept))
    (trips,) = np.nonzero((parents := places[node.parents]) >= 0)
    return node._replace(cases=node.cases[trips], parents=parents[trips], counts=node.counts[trips])
