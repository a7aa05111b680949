"""Recognise a sum of products as matrix multiplications."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from autotile.base.aliases import Numeric
from autotile.base.dtypes import BF16, F16, F32, FRACTAL, I32, DType
from autotile.base.integers import ceil_div, round_up
from autotile.compiler.lowering.cube.operands import (
    Image,
    Letter,
    Matrix,
    as_access,
    as_image,
    as_matrix,
    runs,
    strip_stride,
    uncast,
    without,
)
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Writes
from autotile.compiler.lowering.obstacles import Obstacle
from autotile.language.tensors.graph import walk
from autotile.language.tensors.groups import RowGroups
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Expr, Reduce
from autotile.language.tensors.prefixes import as_prefix
from autotile.machine.targets import Target

SIDES: tuple[Letter, ...] = ("m", "n", "k")


@dataclass(frozen=True)
class Product:
    """`node` sums `factors[0] * factors[1]`, each of which has an axis that the other lacks."""

    node: Reduce
    factors: tuple[Expr, Expr]
    groups: RowGroups | None = None
    """If each group of the first factor's rows has its own second factor."""
    written: Reduce | None = None
    """What `node` then stands for, in the computation."""


def may_round_factors(writes: Writes) -> bool:
    return all(write.access.tensor.dtype.size < 4 for write in writes)


def as_product(node: Expr, target: Target, *, may_round: bool) -> Product | None:
    found = match_product(node, target, may_round=may_round)
    return found if isinstance(found, Product) else None


def match_product(node: Expr, target: Target, *, may_round: bool) -> Product | Obstacle:
    """With `may_round`, a computed 16-bit factor may be rounded to its type, as the cube needs."""
    if not (isinstance(node, Reduce) and node.op == "sum") or as_prefix(node):
        return Obstacle.NO_SUM
    body = uncast(node.body)
    if not (isinstance(body, Apply) and body.op == "mul") or body.dtype.size == 1:  # it saturates
        return Obstacle.NO_PRODUCT
    left, right = map(uncast, body.args)
    is_computed = any(as_access(f) is None and not _is_rounded(f) for f in (left, right))
    dtype = left.dtype
    if right.dtype is not dtype or (dtype.is_float and is_computed and not may_round):
        dtype = node.dtype
    shared = left.axes & right.axes
    if left is right:
        return Obstacle.NO_PRODUCT
    if not (left.axes > shared < right.axes and shared >= set(node.over)):
        is_gathered = any(index.is_indirect for x in walk([body]) for index in x.indices)
        return Obstacle.GATHERED_OPERAND if is_gathered else Obstacle.NO_MATRICES
    if not target.has("mad", dtype) or dtype is I32:
        return Obstacle.TYPE_NOT_ON_CUBE
    first, second = (f if f.dtype is dtype else Apply("cast", (f,), dtype) for f in (left, right))
    return Product(node, (first, second))


def _is_rounded(value: Expr) -> bool:
    return isinstance(value, Apply) and value.op == "cast"


@dataclass(frozen=True)
class Side:
    """The axes, outermost first, that make one direction of the matrices."""

    axes: tuple[Axis, ...]
    unit: int = 1
    """An L1 tile is a whole number of these: rows of windows, or planes of taps."""

    @property
    def extent(self) -> Numeric:
        return math.prod(axis.extent for axis in self.axes)

    @property
    def most(self) -> int:
        return int(self.extent)


@dataclass(frozen=True, eq=False)
class Contraction:
    """`result = a @ b + bias`, at every point of `batch`, and summed over those of `serial`."""

    sides: Mapping[Letter, Side]
    batch: tuple[Axis, ...]
    serial: tuple[Axis, ...]
    a: Matrix | Image
    b: Matrix | Image
    result: Matrix
    bias: GlobalAccess | None
    relu: bool = False
    scale: float | None = None
    """What the fixpipe does to the sums as it stores them, in this order."""
    groups: RowGroups | None = None
    """Their axis is the first of `batch`, and at each point of it only that group's rows count."""

    @property
    def dtype(self) -> DType:
        return self.a.tensor.dtype

    @property
    def accumulator(self) -> DType:
        return F32 if self.dtype.is_float else I32

    @property
    def stacked(self) -> tuple[Axis, ...]:
        """The batch axes that the result has."""
        return self.batch[1:] if self.groups else self.batch

    @property
    def usual_rows(self) -> int:
        """Of one matrix, were the groups even."""
        rows = self.sides["m"].most
        return int(ceil_div(rows, self.groups.axis.most)) if self.groups else rows

    @property
    def work(self) -> int:
        loops = math.prod(axis.extent for axis in (*self.stacked, *self.serial))
        return loops * math.prod(side.extent for side in self.sides.values())

    @cached_property
    def axes(self) -> dict[Letter, Axis]:
        """What L1 tiles cut, in each side's units. No index of a user's has a dot in its name."""
        return {x: Axis(f"{x}.1", side.extent // side.unit) for x, side in self.sides.items()}

    @cached_property
    def splittable(self) -> Axis:
        return next((axis for axis in self.serial if axis.extent >= 8), self.axes["k"])

    def operand(self, letter: Letter) -> Matrix | Image:
        return self.a if letter == "m" else self.b

    def is_transposed(self, letter: Letter) -> bool:
        """Whether the operand that has this side lies with k down its rows."""
        operand = self.operand(letter)
        return isinstance(operand, Matrix) and operand.rows == "k"

    def grain(self, letter: Letter) -> int:
        """L0 tiles are whole fractals, and whole squares of an operand that is transposed."""
        lanes = self.dtype.lanes
        if letter == "k":
            return max(lanes, FRACTAL * (self.is_transposed("m") or self.is_transposed("n")))
        grain = max(FRACTAL, lanes * self.is_transposed(letter))
        is_narrow = letter == "n" and self.sides["n"].extent < 2 * FRACTAL
        return int(round_up(self.sides["n"].most, grain)) if is_narrow else grain


@dataclass(frozen=True)
class Arrangement:
    """A way to run a product. An operand that is None must first be repacked, with k contiguous."""

    factors: tuple[Expr, Expr]
    operands: tuple[Matrix | Image | None, Matrix | Image | None]
    result: Matrix | None
    sides: Mapping[Letter, Side]
    batch: tuple[Axis, ...]
    serial: tuple[Axis, ...]


def arrange(found: Product, result: GlobalAccess | None, target: Target) -> Arrangement:
    """The arrangement that repacks least. If it has no result, that goes through a workspace."""
    over = found.node.over
    images = [None if found.groups else as_image(x, over, target) for x in found.factors]
    choices = list(product(dict.fromkeys([result, None]), product([True, False], repeat=2)))
    # A copy of an image's windows is far larger than the result.
    choices.sort(
        key=lambda one: any(x and not kept for x, kept in zip(images, one[1], strict=True))
    )
    for destination, kept in choices:
        for order in [(0, 1)] if found.groups else [(0, 1), (1, 0)]:
            a, b = (found.factors[n] for n in order)
            forms = [(images[n] or as_access(found.factors[n])) if kept[n] else None for n in order]
            if all(form or not kept[n] for form, n in zip(forms, order, strict=True)):
                trial = _Trial(found, a, b, forms, destination, target)
                if arrangement := trial.arrangement():
                    return arrangement
    raise AssertionError("repacked operands suit any product")


class _Trial:
    def __init__(
        self,
        found: Product,
        a: Expr,
        b: Expr,
        forms: Sequence[Image | GlobalAccess | None],
        result: GlobalAccess | None,
        target: Target,
    ) -> None:
        self.node, self.factors, self.forms = found.node, (a, b), forms
        self.first = (found.groups.axis,) if found.groups else ()
        self.result, self.target, self.lanes = result, target, a.dtype.lanes
        self.groups = {
            "m": a.axes - b.axes,
            "n": b.axes.difference(a.axes, self.first),
            "k": frozenset(found.node.over),
        }

    def arrangement(self) -> Arrangement | None:
        fixed = dict(self._image_sides())
        images = [form for form in self.forms if isinstance(form, Image)]
        if len(fixed) != 2 * len(images):
            return None
        sides = {letter: fixed.get(letter) or self._side(letter) for letter in SIDES}
        for letter, side in sides.items():
            if side.extent < min(FRACTAL, math.prod(axis.extent for axis in self.groups[letter])):
                return None
        axes: dict[Letter, Sequence[Axis]] = {letter: side.axes for letter, side in sides.items()}
        a, b = (self._operand(form, x, sides) for form, x in zip(self.forms, SIDES, strict=False))
        result = self.result and as_matrix(self.result, "m", "n", axes, FRACTAL)
        if result and not (FRACTAL in (result.pitch, result.strip) and self._suits(result, sides)):
            return None
        if [bool(x) for x in (a, b, result)] != [bool(x) for x in (*self.forms, self.result)]:
            return None
        inside = {axis for side in sides.values() for axis in side.axes}.union(self.first)
        batch, serial = (
            tuple(axis for axis in self._ordered(group) if axis not in inside)
            for group in (self.node.axes, self.groups["k"])
        )
        return Arrangement(
            self.factors, (a, b), result or None, sides, (*self.first, *batch), serial
        )

    def _image_sides(self) -> Iterator[tuple[Letter, Side]]:
        """Windows can be the rows of `a`, or of `b`; nothing else is loaded that way."""
        shapes: tuple[tuple[Letter, Letter], ...] = ("m", "k"), ("k", "n")
        for image, (rows, columns) in zip(self.forms, shapes, strict=True):
            if not isinstance(image, Image) or (rows == "k" and self.lanes != FRACTAL):
                continue
            if self.groups[rows] >= set(image.windows) and self.groups[columns] >= set(image.taps):
                for letter, axes in (rows, image.windows), (columns, image.taps):
                    yield letter, Side(axes, math.prod(axis.extent for axis in axes[1:]))

    def _addresses(self, axes: frozenset[Axis]) -> list[tuple[Index, int]]:
        """The plain tensors that have any of `axes`, each with the width of its fractals."""
        accesses = [(self.result, FRACTAL), *((form, self.lanes) for form in self.forms)]
        plain = ((a.address, width) for a, width in accesses if isinstance(a, GlobalAccess))
        return [(address, width) for address, width in plain if address.axes & axes]

    def _ordered(self, axes: frozenset[Axis]) -> list[Axis]:
        addresses = [address for address, _ in self._addresses(axes)]
        addresses += [index for node in walk(self.factors) for index in node.indices]
        long = (axis for axis in axes if axis.extent > 1)
        return sorted(long, key=lambda a: (*(-abs(x.factor(a)) for x in addresses), a.name))

    def _side(self, letter: Letter) -> Side:
        """As many of the innermost axes as every tensor can treat as one."""
        axes, addresses = self._ordered(self.groups[letter]), self._addresses(self.groups[letter])
        while not all(len(runs(a, axes)) < 2 or strip_stride(a, axes, w) for a, w in addresses):
            del axes[0]
        return Side(tuple(axes))

    def _operand(
        self, form: Image | GlobalAccess | None, letter: Letter, sides: Mapping[Letter, Side]
    ) -> Matrix | Image | None:
        if not isinstance(form, GlobalAccess):
            return form
        axes: dict[Letter, Sequence[Axis]] = {x: side.axes for x, side in sides.items()}
        can_transpose = self.lanes == FRACTAL or self.target.has("load_cbuf_to_ca_transpose")
        matrix = as_matrix(form, letter, "k", axes, self.lanes)
        if not matrix and can_transpose:
            matrix = as_matrix(form, "k", letter, axes, self.lanes)
        return matrix if matrix and self._suits(matrix, sides) else None

    def _suits(self, matrix: Matrix, sides: Mapping[Letter, Side]) -> bool:
        """A tile must start on a strip, unless the strips follow one another."""
        width = FRACTAL if self.result and matrix.tensor is self.result.tensor else self.lanes
        unit = sides[matrix.columns].unit
        return matrix.strip == width or (
            matrix.strip % width == 0 and (unit == 1 or unit % width == 0)
        )


def drains_to(dtype: DType, accumulator: DType) -> bool:
    """Whether results can be converted on their way out of L0C."""
    return dtype is accumulator or (accumulator is F32 and dtype in (F16, BF16))


def bias_access(
    bias: Expr, sides: Mapping[Letter, Side], accumulator: DType
) -> GlobalAccess | None:
    """The start of a bias that lies as one row, in a type that the cube's paths take."""
    access, columns = as_access(uncast(bias)), sides["n"].axes
    if not access or access.guards or strip_stride(access.address, columns, 0) != 0:
        return None
    takes = access.tensor.dtype is accumulator or (access.tensor.dtype, accumulator) == (F16, F32)
    return GlobalAccess.of(access.tensor, without(access.address, columns)) if takes else None
