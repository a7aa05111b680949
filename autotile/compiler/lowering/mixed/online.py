"""Turn a softmax between two products into one pass over the keys, as FlashAttention does.

Each step of keys yields a tuple for every row: its maximum score (`top`), the `total` of its
weights `exp(score - top)`, and their products with the values. Such tuples combine in any order,
once they are scaled to a common top. So the steps are a reduction that carries a tuple, and the
parts of a split are that same reduction.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from autotile.base.dtypes import BOOL, F32, FRACTAL, DType
from autotile.base.ranges import Varying
from autotile.compiler.lowering.cube.contraction import Contraction, Side
from autotile.compiler.lowering.cube.operands import Letter, Matrix, as_access, as_matrix, without
from autotile.compiler.lowering.graph.conditions import flatten_reads, simplify
from autotile.compiler.lowering.graph.factors import Factor, cast
from autotile.compiler.lowering.graph.functions import apply
from autotile.compiler.lowering.graph.legalize import legalize
from autotile.compiler.lowering.graph.nests import Nest, Split
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Write, Writes, nodes_of, rebuild
from autotile.compiler.lowering.mixed.masks import applied, as_band, as_length, leave_a_key
from autotile.compiler.lowering.mixed.pages import as_paged_matrix
from autotile.compiler.lowering.mixed.softmax import SoftmaxProduct, scaled
from autotile.compiler.lowering.tiles.ops import Length
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Const, Expr, Lookup, Read, Reduce, Tensor

FULL_TILE = 128
"""The queries that fill a tile of the cube."""
MOST_STACKED = 16
"""The heads that may share a tile, if they share their keys (GQA) and none would fill it."""

_Sides = Mapping[Letter, tuple[Axis, ...]]


class Partials(NamedTuple):
    """The state of an online softmax: FlashAttention's m, l and unnormalised O."""

    top: Expr
    total: Expr
    products: Expr


def combined(one: Partials, other: Partials) -> Partials:
    top = apply("max", one.top, other.top)
    first, second = (_rescaled(partials, top) for partials in (one, other))
    total = apply("add", first.total, second.total)
    return Partials(top, total, apply("add", first.products, second.products))


def reduced(partials: Partials, over: Axis) -> Partials:
    top, total, products = _rescaled(partials, Reduce("max", (over,), partials.top))
    return Partials(top, Reduce("sum", (over,), total), Reduce("sum", (over,), products))


def _rescaled(partials: Partials, top: Expr) -> Partials:
    scale = apply("exp", apply("sub", partials.top, top))
    return Partials(top, *(apply("mul", value, scale) for value in partials[1:]))


@dataclass(frozen=True, eq=False)
class AttentionPart:
    """The work of one fused attention launch, as legalized writes. Those tensors of theirs that are
    named here stay in rings or on chip, and hold one tile."""

    batch: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    """The queries that share a tile. Tiles cut the first of these axes."""
    keys: Axis
    width: Axis
    """The head dimension of the values."""
    first: Contraction
    second: Contraction
    products: Writes
    """What those two compute. These are not legalized."""
    bands: tuple[Index, ...]
    """A score is hidden where one of these is negative."""
    length: Length | None
    softmax: Writes
    masked_softmax: Writes
    """From the first product's result to the second's operand, a top and a total."""
    start: Writes
    update: Writes
    """The running tuple after a first step, and after any other."""
    finish: Writes
    split: Split | None
    finish_empty: Writes = ()
    """In place of `finish`, for a part that a run-time size leaves without keys of its own."""

    @property
    def work(self) -> int:
        return self.first.work + self.second.work

    @property
    def writes(self) -> Writes:
        return (*self.products, *self.masked_softmax, *self.update, *self.finish)


class AttentionCut(NamedTuple):
    """A computation cut in three: what attention needs first, attention, and what is left."""

    before: Writes
    part: AttentionPart
    rest: Writes


def cut_attention(
    found: SoftmaxProduct, writes: Writes, in_place: Collection[Tensor], parts: int, label: int
) -> AttentionCut | None:
    """Cut `found` out of `writes`, into workspaces whose names end in `label`. None if the products
    are no matrices, or if something else needs all the scores."""
    first, keys = found.first, found.keys
    query, key = sorted(first.factors, key=lambda factor: keys in factor.axes)
    scores = found.weights.top.body.axes
    rows = _longest_first(query.axes - key.axes - found.values.axes)
    rows.sort(key=lambda axis: not isinstance(axis.extent, Varying))
    widths, depths = _longest_first(found.values.axes - scores), _longest_first(first.node.over)
    if not (rows and widths) or keys in query.axes or any(a.extent > 1 for a in depths[1:]):
        return None
    if min(keys.extent, widths[0].extent, depths[0].extent) == 1:
        return None
    if any(isinstance(axis.extent, Varying) for axis in (widths[0], depths[0])):
        return None
    stacks = len(rows) > 1 and 1 < rows[1].extent <= MOST_STACKED and rows[0].extent < FULL_TILE
    stacks = stacks and not isinstance(rows[1].extent, Varying)
    cutter = _Cutter(found, (*rows[: 1 + stacks],), widths[0], label)
    return cutter.cut(query, key, depths[0], writes, in_place, parts)


def _longest_first(axes: Collection[Axis]) -> list[Axis]:
    return sorted(axes, key=lambda axis: (-axis.extent, axis.name))


class _Cutter:
    def __init__(self, found: SoftmaxProduct, rows: tuple[Axis, ...], width: Axis, label: int):
        self.found, self.rows, self.keys, self.width = found, rows, found.keys, width
        self.label, self.before, self.products = label, list[Write](), list[Write]()
        others = [axis for axis in found.node.axes - {*rows, width} if axis.extent > 1]
        # Queries that share their keys come last, so that neighbouring blocks share them in L2.
        self.batch = tuple(sorted(others, key=lambda a: (a not in found.values.axes, a.name)))
        conditions = found.weights.conditions
        self.bands = {one: band for one in conditions if (band := as_band(one))}
        lengths = {one: as_length(one, self.keys, self.batch) for one in conditions}
        self.ending = next(filter(lengths.get, conditions), None)
        """The condition that `length` stands for."""
        self.length = lengths[self.ending] if self.ending else None

    def cut(
        self,
        query: Expr,
        key: Expr,
        depth: Axis,
        writes: Writes,
        in_place: Collection[Tensor],
        parts: int,
    ) -> AttentionCut | None:
        found, rows, keys = self.found, self.rows, self.keys
        split = Split.of(keys, parts) if parts > 1 else None
        running = self._partials("running", ())
        finished = self._in_terms_of(_reads(running), writes)
        if found.first.node in nodes_of(finished):
            return None
        tensors, empty = {access.tensor for access in running}, Writes()
        finish = tuple(write for write in finished if _reads_any(write, tensors))
        if not split and all(self._can_finish(write, in_place) for write in finish):
            rest = tuple(write for write in finished if write not in finish)
        else:
            outer = (split.part, *self.batch) if split else self.batch
            stored = self._partials("partial", outer)
            finish = self._assigned(stored, _reads(running))
            partials = _reads(stored)
            if split and isinstance(keys.extent, Varying):
                nothing = Const(0, F32)
                empty = self._assigned(stored, Partials(_reads(running).top, nothing, nothing))
            if split:
                partials = reduced(
                    _reads(self._partials("partial", (split.combine, *self.batch))), split.combine
                )
            rest = self._in_terms_of(partials, writes)

        scores = self._workspace("scores", (*rows, keys), F32)
        weights = self._workspace("weights", (*rows, keys), found.dtype)
        step = self._partials("step", ())
        first = self._product({"m": rows, "n": (keys,), "k": (depth,)}, query, key, scores)
        sides: _Sides = {"m": rows, "n": (self.width,), "k": (keys,)}
        second = self._product(sides, weights.read(), found.values, step[2])
        ends = [Index.of(self.length.axis) - 1 - Index.of(keys)] if self.length else []
        bands = (*self.bands.values(), *ends)
        plain, masked = (
            _legal(self._softmax(value, weights, step)) for value in self._scores(scores.read())
        )
        start = _legal(self._assigned(running, _reads(step)))
        update = _legal(self._assigned(running, combined(_reads(running), _reads(step))))
        part = AttentionPart(
            *(self.batch, rows, keys, self.width, first, second, (*self.products,), bands),
            self.length,
            *(plain, masked, start, update, _legal(finish), split, _legal(empty)),
        )
        return AttentionCut(tuple(self.before), part, rest)

    def _in_terms_of(self, partials: Partials, writes: Writes) -> Writes:
        found, weights = self.found, self.found.weights
        is_seen = Apply("gt", (partials.total, Const(0.0, F32)), BOOL)
        may_be_empty = not leave_a_key(weights.conditions, self.keys)

        def if_seen(value: Expr, otherwise: float) -> Expr:
            choices = is_seen, cast(value, F32), Const(otherwise, F32)
            return Apply("select", choices, F32) if may_be_empty else value

        def factor(scale: Factor) -> Factor:
            """A mask may have kept it from the zeros of an empty row, where it is no number."""
            value, is_of_scores = visit(scale.value), found.first.node in walk([scale.value])
            return scale._replace(value=if_seen(value, 1) if is_of_scores else value)

        @cache
        def visit(node: Expr) -> Expr:
            if node is weights.top:
                top = apply("div", partials.top, weights.inverse_temperature)
                return cast(if_seen(top, -math.inf), node.dtype)
            if node is found.node:
                value, scales = partials.products, found.scales
            elif (own := found.total_scales(node)) is not None:
                value, scales = partials.total, own
            else:
                return rebuild(node, visit)
            return scaled(value, tuple(map(factor, scales)))

        return tuple(replace(write, value=visit(write.value)) for write in writes)

    def _can_finish(self, write: Write, in_place: Collection[Tensor]) -> bool:
        axes = {axis for axis in write.axes if axis.extent > 1 or axis in self.rows}
        indices = (write.access.address, *(i for node in nodes_of([write]) for i in node.indices))
        return (
            axes - {self.width} == {*self.batch, *self.rows}
            and not (write.access.guards or write.access.tensor in in_place)
            and not Nest((write,)).serial
            and all(index.is_affine for index in indices)
        )

    def _scores(self, sums: Expr) -> tuple[Expr, Expr]:
        weights, nodes = self.found.weights, dict[Expr, Expr]({self.found.first.node: sums})
        scores, *conditions = (_replaced(x, nodes) for x in (weights.scores, *weights.conditions))
        bands = dict(self.bands)
        if self.ending and (length := self.length):
            (read,) = (Lookup(node) for node in walk([self.ending]) if isinstance(node, Read))
            bands[self.ending] = Index.of(read) + (length.extra - 1) - Index.of(self.keys)
        return applied(cast(scores, F32), conditions, bands, sums, self.keys)

    def _softmax(self, scores: Expr, weights: GlobalAccess, step: Sequence[GlobalAccess]) -> Writes:
        """A row that is hidden throughout gets weights of 0, under the lowest top there is."""
        top = apply("max", Reduce("max", (self.keys,), scores), F32.limits[0])
        weight = apply("exp", apply("sub", scores, top))
        return (
            Write(step[0], self.rows, top),
            Write(weights, (*self.rows, self.keys), cast(weight, weights.tensor.dtype)),
            Write(step[1], self.rows, Reduce("sum", (self.keys,), weight)),
        )

    def _product(self, axes: _Sides, a: Expr, b: Expr, result: GlobalAccess) -> Contraction:
        sides = {
            letter: Side(own, math.prod(axis.extent for axis in own[1:]))
            for letter, own in axes.items()
        }
        (left, a), (right, b) = self._operand(a, "m", axes), self._operand(b, "n", axes)
        value = Reduce("sum", axes["k"], apply("mul", cast(a, F32), cast(b, F32)))
        self.products.append(Write(result, (*axes["m"], *axes["n"]), value))
        sums = Matrix(result.tensor, Index.of(0), "m", "n", sides["n"].extent, FRACTAL)
        return Contraction(sides, self.batch, (), left, right, sums, None)

    def _operand(self, value: Expr, letter: Letter, axes: _Sides) -> tuple[Matrix, Expr]:
        """An operand of the cube, in place or packed by an earlier launch, and a read of it."""
        access, own = as_access(value), axes[letter]
        if access and (matrix := _row_major(access, letter, axes)):
            return matrix, value
        sides: tuple[Letter, Letter] = ("k", "n") if self.keys in axes["k"] else ("n", "k")
        lanes = axes[sides[1]][0]
        if letter == "n" and (matrix := as_paged_matrix(value, self.keys, lanes, sides)):
            return matrix, value
        if letter == "n" and self.ending:  # what lies beyond the length may be no number
            value = Apply("select", (self.ending, value, Const(0, value.dtype)), value.dtype)
        inner = (*own, *axes["k"]) if self.keys not in axes["k"] else (*axes["k"], *own)
        order = (*(axis for axis in self.batch if axis in value.axes), *inner)
        packed = self._workspace(f"packed operand {len(self.before)}", order, value.dtype)
        self.before.append(Write(packed, (*sorted(value.axes - {*order}, key=str), *order), value))
        return self._operand(packed.read(), letter, axes)

    def _partials(self, stem: str, outer: tuple[Axis, ...]) -> tuple[GlobalAccess, ...]:
        rows = (*outer, *self.rows)
        shapes = zip(Partials._fields, (rows, rows, (*rows, self.width)), strict=True)
        return tuple(self._workspace(f"{stem} {name}", axes, F32) for name, axes in shapes)

    def _assigned(self, accesses: Sequence[GlobalAccess], values: Partials) -> Writes:
        return tuple(
            Write(access, tuple(sorted(access.address.axes, key=_stride_in(access))), value)
            for access, value in zip(accesses, values, strict=True)
        )

    def _workspace(self, stem: str, axes: Sequence[Axis], dtype: DType) -> GlobalAccess:
        shaped = Tensor(stem, tuple(axis.extent for axis in axes), dtype)
        flat = Tensor(f"{stem} {self.label}", (shaped.size,), dtype)
        return GlobalAccess.of(flat, Index.sum(zip(axes, shaped.strides, strict=True)))


def _row_major(access: GlobalAccess, letter: Letter, axes: _Sides) -> Matrix | None:
    own, lanes = axes[letter], access.tensor.dtype.lanes
    sides: dict[Letter, Sequence[Axis]] = {**axes}
    matrix = as_matrix(access, letter, "k", sides, lanes)
    if not matrix and letter == "n":
        matrix = as_matrix(access, "k", letter, sides, lanes)
    elif not matrix and len(own) == 2 and (stack := access.address.factor(own[0])) > 0:
        matrix = as_matrix(access, letter, "k", sides | {letter: own[1:]}, lanes)
        matrix = matrix and replace(matrix, base=without(matrix.base, own), stack=stack)
    return matrix if matrix and matrix.strip == lanes else None


def _stride_in(access: GlobalAccess) -> Callable[[Axis], tuple[int, int]]:
    return lambda axis: (-access.address.factor(axis), -axis.extent)


def _replaced(root: Expr, nodes: Mapping[Expr, Expr]) -> Expr:
    @cache
    def visit(node: Expr) -> Expr:
        return nodes.get(node) or rebuild(node, visit)

    return visit(root)


def _legal(writes: Writes) -> Writes:
    return legalize(simplify(flatten_reads(writes)))


def _reads(accesses: Sequence[GlobalAccess]) -> Partials:
    return Partials(*(access.read() for access in accesses))


def _reads_any(write: Write, tensors: Collection[Tensor]) -> bool:
    return any(isinstance(node, Read) and node.tensor in tensors for node in nodes_of([write]))
