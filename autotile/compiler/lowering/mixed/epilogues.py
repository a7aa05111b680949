"""Choose the vector work that joins the launch of the matrix products beside it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import NamedTuple

from autotile.base.dtypes import FRACTAL
from autotile.compiler.lowering.cube.contraction import SIDES, Contraction
from autotile.compiler.lowering.cube.operands import Letter, Matrix, as_matrix
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.graph.conditions import flatten_reads, simplify
from autotile.compiler.lowering.graph.legalize import legalize
from autotile.compiler.lowering.graph.nests import Nest
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load, Write, Writes, rewrite
from autotile.compiler.lowering.partition import Part
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import COMBINING, Apply, Const, Reduce, Tensor
from autotile.language.tensors.prefixes import as_prefix

MOST_ROWS_FOR_A_PROLOGUE = 256
"""An operand is computed anew for each tile of the other one. Beyond this many rows of that, a
launch of its own, which computes it once, is faster."""

LONGEST_REDUCED_ROW = 1024
"""An epilogue that reduces along rows needs them whole in a tile."""

MOST_MATRICES_IN_UB = 3
"""Each matrix that an epilogue loads takes two buffers beside the sums. With more, a launch of its
own makes better use of UB."""


class TileWork(NamedTuple):
    """Legalized writes, over a contraction's outer axes and an axis for each of some sides."""

    writes: Writes
    sides: Mapping[Letter, Axis]
    """Outermost first."""
    lanes: Axis | None = None
    """Where results lie in strips: the 16 columns of one. The axis of n then counts strips."""

    @property
    def reduces(self) -> bool:
        return bool(Nest(self.writes).serial)

    @property
    def matrices(self) -> list[GlobalAccess]:
        """The loads that vary along all of the tile's sides."""
        loads = Nest(self.writes).loads
        return [load.access for load in loads if load.axes.issuperset(self.sides.values())]


@dataclass(frozen=True, eq=False)
class MixedPart(CubePart):
    """Products that share their tiles, with the vector work before and after them."""

    siblings: tuple[CubePart, ...] = ()
    prologues: tuple[TileWork, ...] = ()
    """Each computes one operand of the first product, or its bias."""
    epilogue: TileWork | None = None

    @property
    def products(self) -> tuple[CubePart, ...]:
        return (CubePart(self.contraction, self.write, self.split), *self.siblings)

    @property
    def reduces(self) -> bool:
        return bool(self.epilogue and self.epilogue.reduces)

    @property
    def work(self) -> int:
        return sum(product.work for product in self.products)

    @property
    def writes(self) -> Writes:
        before = (write for work in self.prologues for write in work.writes)
        after = self.epilogue.writes if self.epilogue else ()
        return (*before, *(product.write for product in self.products), *after)

    @property
    def stored(self) -> Writes:
        return self.epilogue.writes if self.epilogue else super().stored


@dataclass(frozen=True)
class Fusion:
    """What may be fused."""

    results: Collection[Tensor]
    in_place: Collection[Tensor]
    with_whole_rows: Part | None
    """The product whose epilogue may reduce."""
    has_rings: bool
    """Otherwise sums go straight from L0C to UB, and nothing comes back."""


def fuse(parts: Sequence[Part], fusion: Fusion) -> list[Part]:
    """`parts`, with prologues and epilogues fused into the products beside them."""
    fused: list[Part] = []
    for n, part in enumerate(parts):
        passed: list[Part] = []
        while isinstance(part, tuple) and part and fused:
            others = tuple(w for other in (*passed, *parts[n + 1 :]) for w in writes_of(other))
            part = _join_epilogue(fused, part, others, fusion)
            passed.insert(0, fused.pop())
        fused += [*passed, part] if part else passed
    if not fusion.has_rings:
        return fused
    joined: list[Part] = []
    for part in fused:
        if isinstance(part, CubePart) and joined and isinstance(joined[-1], tuple):
            rest, part = _join_prologues(joined[-1], part)
            joined[-1:] = [rest] if rest else []
        joined.append(part)
    return joined


def writes_of(part: Part) -> Writes:
    return part if isinstance(part, tuple) else part.writes


def _read_by(writes: Iterable[Write]) -> set[Tensor]:
    return {load.access.tensor for load in Nest(flatten_reads((*writes,))).loads}


def _join_epilogue(earlier: list[Part], writes: Writes, later: Writes, fusion: Fusion) -> Writes:
    """Let the last products of `earlier` take the writes that read them, and return the others.
    What is `later` runs after those products in any case."""
    needed, unready = {*fusion.results, *_read_by(later)}, {write.access.tensor for write in later}

    def can_join(part: Part) -> bool:
        if type(part) is not CubePart or part.split or part.write.access.tensor in needed:
            return False
        last = earlier[-1]
        if part is last or not fusion.has_rings:
            return part is last
        return isinstance(last, CubePart) and _share_tiles(part.contraction, last.contraction)

    products = [part for part in takewhile(can_join, reversed(earlier)) if type(part) is CubePart]
    while products:
        sums = {product.write.access.tensor: product.write.access for product in products}
        readers = tuple(write for write in writes if not _read_by([write]).isdisjoint(sums))
        overwrites = any(write.access.tensor in fusion.in_place for write in readers)
        read, (last, *others) = _read_by(readers), products
        if read >= sums.keys() and read.isdisjoint(unready) and not overwrites:
            contraction: Contraction | None = last.contraction
            epilogue = _over_sides(readers, last.contraction, ("m", "n"), sums)
            if epilogue and not fusion.has_rings:
                contraction = _through_ub(last.contraction, readers, epilogue)
            may_reduce = fusion.with_whole_rows in products
            if epilogue and contraction and (may_reduce or not epilogue.reduces):
                part = MixedPart(contraction, last.write, None, (*others,), (), epilogue)
                earlier[-len(products) :] = [part]
                return tuple(write for write in writes if write not in readers)
        products.pop()
    return writes


def _through_ub(contraction: Contraction, writes: Writes, work: TileWork) -> Contraction | None:
    """With the one of `writes` as its result, if UB has room for `work` beside any tile of sums: no
    knob cuts that further."""
    axes = {letter: side.axes for letter, side in contraction.sides.items()}
    result = as_matrix(writes[0].access, "m", "n", {**axes}, FRACTAL)
    lanes, nest, sums = work.lanes or work.sides["n"], Nest(work.writes), contraction.result.tensor
    is_light = (
        len(writes) == 1
        and len(work.matrices) <= 1 + MOST_MATRICES_IN_UB
        and all(isinstance(x, Apply | Const | Load) and x.dtype.size > 1 for x in nest.nodes)
        and all(
            one.address.factor(lanes) in (0, 1) for one in nest.accesses if one.tensor is not sums
        )
        and contraction.sides["n"].extent >= FRACTAL
    )
    if result and is_light and (result.strip != FRACTAL) == bool(work.lanes):
        return replace(contraction, result=result)
    return None


def _share_tiles(one: Contraction, other: Contraction) -> bool:
    def shape(contraction: Contraction) -> tuple[object, ...]:
        sides = contraction.sides
        outer = contraction.batch, contraction.serial, contraction.dtype, sides["m"], sides["n"]
        return (
            *outer,
            contraction.groups,
            contraction.axes,
            sides["k"].unit,
            *map(contraction.grain, SIDES),
        )

    are_plain = all(isinstance(x, Matrix) for x in (one.a, one.b, other.a, other.b))
    return are_plain and shape(one) == shape(other)


def _join_prologues(writes: Writes, part: CubePart) -> tuple[Writes, CubePart]:
    contraction, prologues, rest = part.contraction, list[TileWork](), list[Write]()
    for write in writes:
        letters = _sides_of_operand(write, contraction)
        work = letters and _over_sides((write,), contraction, letters, {})
        if work and not work.reduces and not work.lanes:
            prologues.append(work)
        else:
            rest.append(write)
    if not prologues:
        return writes, part
    mixed = part if isinstance(part, MixedPart) else MixedPart(contraction, part.write, part.split)
    return tuple(rest), replace(mixed, prologues=tuple(prologues))


def _sides_of_operand(write: Write, contraction: Contraction) -> tuple[Letter, ...]:
    """The rows and columns of what `write` computes for the cube, if a prologue should do that."""
    tensor, sides = write.access.tensor, contraction.sides
    if contraction.bias and contraction.bias.tensor is tensor:
        return ("n",)
    pairs: tuple[tuple[Letter, Letter], ...] = ("m", "n"), ("n", "m")
    for own, other in pairs:
        operand = contraction.operand(own)
        is_row_major = isinstance(operand, Matrix) and operand.strip == tensor.dtype.lanes
        is_reused_little = sides[other].extent <= MOST_ROWS_FOR_A_PROLOGUE
        if operand.tensor is tensor and is_row_major and is_reused_little:
            loads = Nest(flatten_reads((write,))).loads
            largest = max((load.access for load in loads), key=lambda a: a.volume, default=None)
            along = largest and any(largest.address.factor(a) == 1 for a in sides[own].axes)
            # Only for 16-bit elements does the cube take the same tiles in either layout.
            return ("k", own) if along and tensor.dtype.lanes == FRACTAL else (own, "k")
    return ()


def _over_sides(
    writes: Writes,
    contraction: Contraction,
    letters: Sequence[Letter],
    sums: Mapping[Tensor, GlobalAccess],
) -> TileWork | None:
    """None unless a tile of the contraction is a box in all that `writes` touch."""
    nest = Nest(flatten_reads(simplify(writes)))
    own = {axis for letter in letters for axis in contraction.sides[letter].axes}
    outer = {*contraction.stacked} if sums else {*contraction.batch, *contraction.serial}
    indices = [index for node in nest.nodes for index in node.indices]
    indices += [write.access.address for write in nest.writes]
    if (
        any(access.guards for access in nest.accesses)
        or not all(index.is_affine for index in indices)
        or any(sums.get(load.access.tensor, load.access) is not load.access for load in nest.loads)
        or not all(_covers(write, own, outer, contraction, bool(sums)) for write in nest.writes)
        or not _reduces_rows_only(nest, contraction)
    ):
        return None

    sides: dict[Letter, Axis] = {}
    values: dict[Axis, Index] = {}
    lanes = None
    for letter in letters:
        axes = contraction.sides[letter].axes
        if sums and letter == "n" and not _are_one(axes, indices) and axes[-1].extent == FRACTAL:
            axes, lanes = axes[:-1], axes[-1]
        if not _are_one(axes, indices):
            return None
        extent = contraction.sides[letter].extent // (FRACTAL if lanes else 1)
        sides[letter] = axes[0] if len(axes) == 1 else Axis(f"{letter}.all", extent)
        values |= dict.fromkeys(axes[:-1], Index.of(0))
        values |= dict.fromkeys(axes[-1:], Index.of(sides[letter]))

    # A side without axes has one row, which still goes to one core only.
    empty = [(sides[letter], 1) for letter in letters if not contraction.sides[letter].axes]

    def with_every_side(access: GlobalAccess) -> GlobalAccess:
        return GlobalAccess.of(
            access.tensor, access.address + Index.sum(empty) * access.tensor.size
        )

    merged = rewrite(
        nest.writes,
        lambda node: (
            Load(with_every_side(node.access), 0)
            if isinstance(node, Load) and node.access.tensor in sums
            else node
        ),
        values,
    )
    merged = tuple(replace(write, access=with_every_side(write.access)) for write in merged)
    return TileWork(legalize(simplify(merged)), sides, lanes)


def _covers(
    write: Write, own: set[Axis], outer: set[Axis], contraction: Contraction, is_result: bool
) -> bool:
    """Whether each element of a tile, or each of its rows, is written once."""
    axes = {axis for axis in write.axes if axis.extent > 1}
    if not is_result:
        return own <= axes <= own | outer
    return axes in (own | outer, (own | outer).difference(contraction.sides["n"].axes)) and (
        axes == own | outer or bool(Nest((write,)).serial)
    )


def _reduces_rows_only(nest: Nest, contraction: Contraction) -> bool:
    columns = contraction.sides["n"]
    reductions = [node for node in nest.nodes if isinstance(node, Reduce)]
    is_short = len(columns.axes) == 1 and columns.extent <= LONGEST_REDUCED_ROW
    are_plain = all(node.op in COMBINING and not as_prefix(node) for node in reductions)
    return are_plain and all(is_short and node.over == columns.axes for node in reductions)


def _are_one(axes: Sequence[Axis], indices: Iterable[Index]) -> bool:
    return all(
        index.factor(outer) == index.factor(inner) * inner.extent
        for index in indices
        for outer, inner in pairwise(axes)
    )
