"""The plain NumPy meaning of tensor expressions, against which kernels are verified.

Values are worked out in float64 or int64, a small box of positions at a time, so memory depends
neither on the size of a reduction nor on the number of operations.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import F16, F32
from autotile.language.tensors import arithmetic
from autotile.language.tensors.contractions import contract, factors
from autotile.language.tensors.graph import nodes, walk
from autotile.language.tensors.index import Axis, Index, Quotient, Remainder
from autotile.language.tensors.nodes import (
    LOCATING,
    Apply,
    Computation,
    Const,
    Expr,
    Lookup,
    Position,
    Ranked,
    Read,
    Reduce,
    Result,
    Stage,
    Tensor,
    identity,
)
from autotile.language.tensors.prefixes import Prefix, as_prefix

Fetch: TypeAlias = Callable[[Tensor, Array], Array]
Box: TypeAlias = tuple[tuple[Axis, range], ...]
"""For each dimension of an array, its axis and a stretch of that axis's domain."""

BOX_SIZE = 2**15
_MATRIX_SIZE = 2**22
_LARGEST_STORED_STAGE = 2**23
_REMEMBERED_BOXES = 256
_LARGEST_TABLE, _REMEMBERED_TABLES = 2**25, 4
COMBINE = {"sum": np.add, "max": np.maximum, "min": np.minimum}
_LOCATE: Mapping[str, Callable[..., Array]] = {"argmax": np.argmax, "argmin": np.argmin}


def evaluate(computation: Computation, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Every result by name, in its tensor's shape and dtype."""
    flat = {tensor: np.ravel(arrays[tensor.name]) for tensor in computation.inputs}
    evaluator = Evaluator(lambda t, at: flat[t].take(at), {})
    schedule = _schedule(computation)
    last_reader = {read: stage for stage in schedule for read in _stored_reads(stage)}
    finished: dict[Stage, Array] = {}
    for stage in schedule:
        dtype = arithmetic.wide_type(stage.dtype) if stage in last_reader else stage.dtype.numpy
        values = evaluator.tabulate(stage.body, evaluator.whole(stage.axes), np.dtype(dtype))
        if stage in last_reader:
            evaluator.stored[stage] = values
        if any(result.stage is stage for result in computation.results):
            with np.errstate(all="ignore"):
                finished[stage] = values.astype(stage.dtype.numpy, copy=False)
        evaluator.stored = {
            read: kept for read, kept in evaluator.stored.items() if last_reader[read] is not stage
        }

    def placed(result: Result) -> Array:
        if not result.place:
            return finished[result.stage].reshape(result.tensor.shape)
        whole, values = flat[result.place.tensor].copy(), finished[result.stage].ravel()
        for indices, places in destinations(result, evaluator.fetch):
            whole[places] = values[indices]
        return whole.reshape(result.tensor.shape)

    return {result.tensor.name: placed(result) for result in computation.results}


def destinations(result: Result, fetch: Fetch) -> Iterator[tuple[Array, Array]]:
    """In order, a box at a time: the flat indices of the stage's elements that are stored, and
    those of their places."""
    evaluator, stage, start = Evaluator(fetch, {}), result.stage, 0
    for box in pieces(evaluator.whole(stage.axes), _MATRIX_SIZE):
        indices = start + np.arange(math.prod(shape_of(box)))
        start += len(indices)
        if not result.place:
            yield indices, indices
            continue
        frame, tensor = BoxValues(evaluator, box), result.place.tensor
        places, inside = np.zeros(shape_of(box), np.int64), np.ones(shape_of(box), bool)
        for index, extent, stride in zip(
            result.place.subscripts, tensor.shape, tensor.strides, strict=True
        ):
            with np.errstate(all="ignore"):
                positions = frame.value(Position(index))
            places += positions * stride
            inside &= (positions >= 0) & (positions < extent)
        yield indices[inside.ravel()], places[inside]


def evaluate_at(
    expr: Expr,
    axes: Sequence[Axis],
    fetch: Fetch,
    domains: Mapping[Axis, Array],
    dtype: np.dtype[np.generic] | None = None,
) -> Array:
    """`expr`, in its own dtype by default, over the outer product of `axes`.

    An axis in `domains` takes only those positions, whether it is free or reduced. `expr` reads
    inputs only, and `fetch` gives their elements from a vector of flat indices, all in range.
    """
    evaluator = Evaluator(fetch, domains)
    return evaluator.tabulate(
        expr, evaluator.whole(axes), expr.dtype.numpy if dtype is None else dtype
    )


def _stages_read(found: Iterable[Expr]) -> list[Stage]:
    return [n.tensor for n in found if isinstance(n, Read) and isinstance(n.tensor, Stage)]


def _schedule(computation: Computation) -> list[Stage]:
    """The stages to work out whole, each after those that it reads."""
    stored = [s for s in _stages_read(nodes(computation)) if s.size <= _LARGEST_STORED_STAGE]
    return list(dict.fromkeys([*stored, *(result.stage for result in computation.results)]))


def _stored_reads(stage: Stage) -> set[Stage]:
    """The stored stages that `stage` reads, itself or through stages too large to store."""
    found, pending = set(), [stage]
    while pending:
        for read in _stages_read(walk([pending.pop().body], through_stages=False)):
            if read not in found and read.size > _LARGEST_STORED_STAGE:
                pending.append(read)
            found.add(read)
    return {read for read in found if read.size <= _LARGEST_STORED_STAGE}


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(len(span) for _, span in box)


def within(box: Box, node: Expr) -> Box:
    return tuple(entry for entry in box if entry[0] in node.axes)


def place_in(piece: Box, box: Box) -> tuple[slice, ...]:
    return tuple(
        slice(part.start - span.start, part.stop - span.start)
        for (_, part), (_, span) in zip(piece, box, strict=True)
    )


def pieces(box: Box, size: int) -> Iterator[Box]:
    """Cut a box into pieces of at most `size` points, keeping inner axes whole if they fit."""
    cuts = []
    for axis, span in reversed(box):
        step = max(1, min(size, len(span)))
        size //= step
        cuts.append([(axis, span[start : start + step]) for start in range(0, len(span), step)])
    return itertools.product(*reversed(cuts))


def picked(table: Array, rows: Box, box: Box, columns: Array) -> Array:
    """For each point of `box`, one column of its row of a table."""
    grid = dict(zip(dict(box), np.ix_(*(span for _, span in box)), strict=True))
    found = table[(*(grid[axis] - span.start for axis, span in rows), columns)]
    return np.broadcast_to(found, shape_of(box))


class Evaluator:
    """The reference's state, which lasts from one box to the next."""

    def __init__(self, fetch: Fetch, domains: Mapping[Axis, Array]) -> None:
        self.fetch, self.domains = fetch, domains
        self.stored: dict[Stage, Array] = {}
        # A row's total is wanted again by every box along the row.
        self.remembered = functools.lru_cache(_REMEMBERED_BOXES)(self._work_out)
        self._tables = functools.lru_cache(_REMEMBERED_TABLES)(self._table)

    def positions(self, axis: Axis) -> Array:
        return np.asarray(self.domains[axis]) if axis in self.domains else np.arange(axis.extent)

    def rows_for(self, term: Expr, axis: Axis, box: Box) -> Box:
        """The rows along `axis` to work out together for `box`: all, unless they are too many."""
        every = self.whole([other for other, _ in within(box, term) if other is not axis])
        size = math.prod(shape_of(every + self.whole([axis])))
        return every if size <= _LARGEST_TABLE else tuple(e for e in box if e[0] in dict(every))

    def running(self, prefix: Prefix, terms: Array) -> Array:
        """The totals of none, one and more of the terms, which lie along the last dimension."""
        nothing = identity(prefix.op, prefix.term.dtype).value
        ordered = np.insert(terms[..., :: -1 if prefix.is_suffix else 1], 0, nothing, axis=-1)
        return arithmetic.confine(COMBINE[prefix.op].accumulate(ordered, -1), prefix.term.dtype)

    def lengths(self, prefix: Prefix, box: Box) -> Array:
        """How many terms each point's prefix has."""
        positions, edge = self.positions(prefix.axis), BoxValues(self, box).index(prefix.edge)
        if prefix.is_suffix:
            return np.asarray(len(positions) - positions.searchsorted(edge))
        return np.asarray(positions.searchsorted(edge, "right"))

    def whole(self, axes: Sequence[Axis]) -> Box:
        sizes = (len(self.domains[axis]) if axis in self.domains else axis.extent for axis in axes)
        return tuple(zip(axes, map(range, sizes), strict=True))

    def tabulate(self, expr: Expr, box: Box, dtype: np.dtype[np.generic]) -> Array:
        table = np.empty(shape_of(box), dtype)
        found = (node for node in walk([expr], through_stages=False) if isinstance(node, Reduce))
        products = [node for node in found if factors(node) and node.axes <= dict(box).keys()]
        with np.errstate(all="ignore"):
            # Matrices are multiplied in larger boxes, since each box reads its operands anew.
            for slab in pieces(box, _MATRIX_SIZE // len(products) if products else BOX_SIZE):
                known = {
                    node: BoxValues(self, slab).reduced(node, self._work_out) for node in products
                }
                for piece in pieces(slab, BOX_SIZE):
                    frame = BoxValues(self, piece)
                    for node, values in known.items():
                        whole = np.broadcast_to(values, shape_of(slab))
                        frame.values[node] = whole[place_in(piece, slab)]
                    values = frame.value(expr)
                    if dtype == F16.numpy:  # a result saturates as it is stored
                        values = arithmetic.convert(np.asarray(values), F16)
                    table[place_in(piece, box)] = values
        return table

    def _work_out(self, node: Reduce | Stage, box: Box) -> Array:
        if isinstance(node, Stage):
            return self.tabulate(node.body, box, np.dtype(arithmetic.wide_type(node.dtype)))
        if isinstance(node, Ranked):
            rows = self.rows_for(node.body, node.over[0], box)
            return picked(
                self._tables(node, rows), rows, box, BoxValues(self, box).index(node.rank)
            )
        if prefix := as_prefix(node):
            rows = self.rows_for(prefix.term, prefix.axis, box)
            return picked(self._tables(prefix, rows), rows, box, self.lengths(prefix, box))
        if node.op in LOCATING:
            return self._located(node, box)
        pair = factors(node)
        parts = self._products(node, pair, box) if pair else self._partial_results(node, box)
        total = functools.reduce(COMBINE[node.op], parts)
        return arithmetic.confine(np.asarray(total), node.dtype)

    def _table(self, of: Prefix | Ranked, rows: Box) -> Array:
        """For each row, the result for every length of prefix, or for every rank."""
        term, axis = (of.term, of.axis) if isinstance(of, Prefix) else (of.body, of.over[0])
        wide = np.dtype(arithmetic.wide_type(term.dtype))
        terms = self.tabulate(term, rows + self.whole([axis]), wide)
        if isinstance(of, Prefix):
            return self.running(of, terms)
        order = np.argsort(-terms, kind="stable")
        is_index = of.op in LOCATING
        return self.positions(axis)[order] if is_index else np.take_along_axis(terms, order, -1)

    def _located(self, node: Reduce, box: Box) -> Array:
        wide = np.dtype(arithmetic.wide_type(node.body.dtype))
        along, places = self.whole(node.over), np.empty(shape_of(box), np.int64)
        for rows in pieces(box, _MATRIX_SIZE // shape_of(along)[0]):
            terms = self.tabulate(node.body, rows + along, wide)
            places[place_in(rows, box)] = _LOCATE[node.op](terms, axis=-1)
        return np.asarray(self.positions(node.over[0])[places])

    def _partial_results(self, node: Reduce, box: Box) -> Iterator[Array]:
        for piece in pieces(self.whole(node.over), BOX_SIZE // math.prod(shape_of(box))):
            terms = np.broadcast_to(
                BoxValues(self, piece + box).value(node.body), shape_of(piece + box)
            )
            yield COMBINE[node.op].reduce(terms, axis=tuple(range(len(piece))))

    def _products(self, node: Reduce, pair: Sequence[Expr], box: Box) -> Iterator[Array]:
        widest = max(math.prod(shape_of(within(box, factor))) for factor in pair)
        wide = np.dtype(arithmetic.wide_type(node.dtype))
        for piece in pieces(self.whole(node.over), _MATRIX_SIZE // widest):
            boxes = [within(box + piece, factor) for factor in pair]
            left, right = (
                (self.tabulate(factor, own, wide), list(dict(own)))
                for factor, own in zip(pair, boxes, strict=True)
            )
            yield contract(left, right, list(dict(box)))


class BoxValues:
    """The values of nodes over one box. Each broadcasts to the box's shape."""

    def __init__(self, evaluator: Evaluator, box: Box) -> None:
        self.evaluator, self.box = evaluator, box
        self.values: dict[Expr, Array] = {}
        self.positions: dict[Axis, Array] = {}
        for inner, (axis, span) in enumerate(reversed(box)):
            positions = np.arange(span.start, span.stop)
            if axis in evaluator.domains:
                positions = np.asarray(evaluator.domains[axis], np.int64)[positions]
            self.positions[axis] = positions.reshape(-1, *[1] * inner)

    def value(self, node: Expr) -> Array:
        if node in self.values:
            return self.values[node]
        match node:
            case Const(number):
                values = arithmetic.widen(number, node.dtype)
            case Position(index):
                values = self.index(index)
            case Read():
                values = self._read(node)
            case Apply():
                args = list(map(self.value, node.args))
                widens = node.op == "cast" and node.args[0].dtype.is_float and node.dtype is F32
                values = args[0] if widens else arithmetic.apply(node.op, args, node.dtype)
            case Reduce():
                values = self.reduced(node, self.evaluator.remembered)
        self.values[node] = values
        return values

    def reduced(self, node: Reduce, work_out: Callable[[Reduce, Box], Array]) -> Array:
        shape = [len(span) if axis in node.axes else 1 for axis, span in self.box]
        return work_out(node, within(self.box, node)).reshape(shape)

    def index(self, index: Index) -> Array:
        total = np.asarray(index.constant, np.int64)
        for atom, factor in index.terms:
            match atom:
                case Axis():
                    term = self.positions[atom]
                case Quotient(dividend, divisor):
                    term = self.index(dividend) // divisor
                case Remainder(dividend, divisor):
                    term = self.index(dividend) % divisor
                case Lookup(value):
                    term = self.value(value)
            total = total + term * factor
        return np.asarray(total)

    def _read(self, read: Read) -> Array:
        inside = np.asarray(True)
        subscripts = []
        for index, extent in zip(read.subscripts, read.tensor.shape, strict=True):
            positions = self.index(index)
            if index.bounds[0] < 0 or index.bounds[1] >= extent:
                inside = inside & (positions >= 0) & (positions < extent)
                positions = positions.clip(0, extent - 1)
            subscripts.append(positions)
        values = arithmetic.widen(self._elements(read.tensor, subscripts), read.dtype)
        return values if inside.all() else np.where(inside, values, values.dtype.type(0))

    def _elements(self, tensor: Tensor, subscripts: list[Array]) -> Array:
        if isinstance(tensor, Stage) and tensor not in self.evaluator.stored:
            spans = [range(int(at.min()), int(at.max()) + 1) for at in subscripts]
            table = self.evaluator.remembered(tensor, tuple(zip(tensor.axes, spans, strict=True)))
            return np.asarray(table[tuple(at - at.min() for at in subscripts)])
        offsets = (at * stride for at, stride in zip(subscripts, tensor.strides, strict=True))
        flat = np.asarray(sum(offsets), np.int64)
        if isinstance(tensor, Stage):
            return np.asarray(self.evaluator.stored[tensor].take(flat))
        return self.evaluator.fetch(tensor, flat.ravel()).reshape(flat.shape)
