"""The places where a kernel takes a far slower path than its work allows, by their lines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, permutations
from typing import NamedTuple

from autotile.base.dtypes import F32, FRACTAL
from autotile.base.ranges import largest_point
from autotile.compiler.kernels import Kernel
from autotile.compiler.lowering.cube.contraction import as_product, match_product
from autotile.compiler.lowering.cube.operands import as_access, uncast
from autotile.compiler.lowering.cube.partition import CubePart
from autotile.compiler.lowering.design import Design, TiledStage, design_for
from autotile.compiler.lowering.graph.nodes import Load, Write, nodes_of
from autotile.compiler.lowering.mixed.epilogues import writes_of
from autotile.compiler.lowering.mixed.online import AttentionPart
from autotile.compiler.lowering.mixed.softmax import match_softmax_product
from autotile.compiler.lowering.obstacles import (
    COPY,
    QUADRATIC,
    SCALAR_LOOP,
    SCORES,
    VECTOR_PRODUCT,
    WIDE_PRODUCT,
    Obstacle,
)
from autotile.compiler.lowering.partition import Part
from autotile.language.pieces import piece_at
from autotile.language.tensors.graph import nodes, walk
from autotile.language.tensors.index import volume
from autotile.language.tensors.nodes import (
    Apply,
    Computation,
    Expr,
    Position,
    Read,
    Reduce,
    Stage,
    Tensor,
)
from autotile.language.tensors.prefixes import as_prefix, ends_at_an_index
from autotile.language.workloads import Workload
from autotile.machine.simulator.timer import Timing, time_program

LEAST_SHARE = 1 / 3
"""Of the modelled time, launching included, that a slow path must take to be worth a word."""

LEAST_ELEMENTS = 2**14
LEAST_REUSE = 8
"""Work is a matrix product's, or quadratic, if it has so many terms for each element it moves."""

_DEEDS = {
    VECTOR_PRODUCT: "multiplies matrices on the vector unit",
    WIDE_PRODUCT: "runs the cube in float32",
    COPY: "copies its weights before it multiplies",
    SCORES: "sends all of attention's scores through memory",
    QUADRATIC: "reduces each prefix anew",
    SCALAR_LOOP: "runs a scalar loop",
}


@dataclass(frozen=True)
class Cliff:
    obstacle: Obstacle
    line: int | None
    """Of `compute`; None in a library operator."""
    launches: tuple[int, ...]
    """The places in the program of those that take the slow path."""
    share: float
    """Theirs, of the modelled time."""
    cube_cycles: float = 0
    """What all cubes together would take for the work, if they could."""

    @property
    def sentence(self) -> str:
        place, why = f"line {self.line}" if self.line else "the operator", self.obstacle
        return (
            f"{place} {_DEEDS[why.kind]}, in launches that take {self.share:.0%} of the time: "
            f"{why.cause}. To avoid it: {why.remedy}."
        )


class _Finding(NamedTuple):
    obstacle: Obstacle
    culprit: Expr | Write
    launches: Sequence[int]
    cube_cycles: float = 0


def cliffs_of(kernel: Kernel) -> list[Cliff]:
    """A ranged kernel is taken at its largest sizes."""
    workload = kernel.workload
    if point := largest_point(workload.ranges):
        workload = workload.over(piece_at(workload.ranges, kernel.dims, point).sizes)
        kernel = kernel.at(**point)
    timing = time_program(kernel.settled, workload.target, workload.cache)
    return find_cliffs(kernel, workload, timing)


def find_cliffs(kernel: Kernel, compiled_for: Workload, timing: Timing) -> list[Cliff]:
    """Of a kernel of fixed size, the costliest first."""
    design = design_for(compiled_for, kernel.dims)
    stages, parts = design.stages(kernel.dims), design.parts(kernel.dims)
    ends = list(accumulate((len(one.tiling.plan.launches) for one in stages), initial=0))
    spans = list(map(range, ends, ends[1:]))
    made = {write.access.tensor: write for part in parts for write in writes_of(part)}
    found = list(_scores_in_memory(design, parts, spans))
    for n, (stage, part, span) in enumerate(zip(stages, parts, spans, strict=True)):
        if isinstance(part, tuple):
            found += _slow_reductions(part, design, span)
            found += _scalar_loops(stage, span)
        elif isinstance(part, CubePart) and not any(x.obstacle.kind == SCORES for x in found):
            found += _wide_products(part, made, span)
            found += _copies(part, parts[n - 1], design, made, spans[n - 1]) if n else ()

    cliffs: dict[object, Cliff] = {}
    for obstacle, culprit, launches, cube_cycles in found:
        cycles = sum(timing.launches[n].cycles for n in launches)
        share = cycles / design.target.clock_mhz / timing.time_us
        if share >= LEAST_SHARE:
            line = _line_of(culprit, made, compiled_for.computation)
            cliffs.setdefault(
                (obstacle, line), Cliff(obstacle, line, (*launches,), share, cube_cycles)
            )
    return sorted(cliffs.values(), key=lambda cliff: -cliff.share)


def _reads(root: Expr) -> list[Read]:
    return [node for node in walk([root]) if isinstance(node, Read)]


def _slow_reductions(
    writes: Sequence[Write], design: Design, span: Sequence[int]
) -> Iterator[_Finding]:
    for node in (node for node in nodes_of(writes) if type(node) is Reduce and not as_prefix(node)):
        reads, terms = _reads(node), volume(node.body.axes)
        moved = (min(int(read.tensor.size), volume(read.axes)) for read in reads)
        if terms < LEAST_REUSE * max(volume(node.axes), *moved, LEAST_ELEMENTS):
            continue
        if node.op == "sum" and any(_meet(a, b, node) for a, b in permutations(reads, 2)):
            why = match_product(node, design.target, may_round=design.may_round)
            if isinstance(why, Obstacle):  # else dims have asked for the vector unit
                target, lanes = design.target, max(read.dtype.lanes for read in reads)
                cycles = terms / (FRACTAL**2 * lanes) * target["mad.slope"] / target.cores
                yield _Finding(why, node, span, cycles * (why is not Obstacle.TYPE_NOT_ON_CUBE))
        elif ends_at_an_index(node):
            yield _Finding(Obstacle.TERM_USES_EDGE, node, span)


def _meet(rows: Read, columns: Read, node: Reduce) -> bool:
    """Whether each has an axis of the sum's result that the other lacks, but for gathering."""
    own = [
        frozenset().union(*(one.axes for one in read.subscripts if not one.is_indirect))
        for read in (rows, columns)
    ]
    are_summed = all(axes.intersection(node.over) for axes in own)
    sides = (node.axes & (one - other) for one, other in permutations(own))
    return are_summed and all(volume(side) > 1 for side in sides)


def _scalar_loops(stage: TiledStage, span: Sequence[int]) -> Iterator[_Finding]:
    for number, launch in zip(span, stage.tiling.plan.launches, strict=True):
        largest = max(access.volume for access in launch.nest.accesses)
        for one in launch.schedule.by_element:
            if volume(one.axes) >= max(LEAST_ELEMENTS, largest // LEAST_REUSE):
                indices = one.access.indices if isinstance(one, Write) else one.indices
                why = Obstacle.DIVIDED_INDEX if isinstance(one, Position) else Obstacle.NO_BOX
                is_indirect = any(index.is_indirect for index in indices)
                yield _Finding(Obstacle.ELEMENT_GATHER if is_indirect else why, one, [number])


def _wide_products(
    part: CubePart, made: Mapping[Tensor, Write], span: Sequence[int]
) -> Iterator[_Finding]:
    """An operand that was widened only to match the other."""
    contraction = part.contraction
    copies = (made.get(operand.tensor) for operand in (contraction.a, contraction.b))
    is_widened = any(copy and uncast(copy.value).dtype.size == 2 for copy in copies)
    if contraction.dtype is F32 and is_widened and part.work >= LEAST_ELEMENTS**2:
        yield _Finding(Obstacle.WIDE_FACTOR, _sum_in(part), span)


def _copies(
    part: CubePart, before: Part, design: Design, made: Mapping[Tensor, Write], span: Sequence[int]
) -> Iterator[_Finding]:
    """A convolution's blocks are left out: the caller has chosen its layout."""
    contraction = part.contraction
    operands = sorted((contraction.a.tensor, contraction.b.tensor), key=lambda x: int(x.size))
    if not isinstance(before, tuple) or contraction.sides["k"].unit > 1:
        return
    for write in (write for write in before if write.access.tensor is operands[-1]):
        is_stored = any(volume(x.axes) >= volume(write.axes) // 2 for x in _reads(write.value))
        is_of_inputs = not any(read.tensor in made for read in _reads(write.value))
        if is_stored and is_of_inputs and volume(write.axes) >= LEAST_REUSE * LEAST_ELEMENTS:
            loads_rows = design.target.has("copy_gm_to_cbuf_multi_nd2nz_b16")
            layout = Obstacle.SCATTERED_OPERAND if loads_rows else Obstacle.OPERAND_IN_ROWS
            why = layout if as_access(write.value) else Obstacle.COMPUTED_OPERAND
            yield _Finding(why, _sum_in(part), span)


def _sum_in(part: CubePart) -> Expr:
    return next(node for node in nodes_of([part.write]) if isinstance(node, Reduce))


def _scores_in_memory(
    design: Design, parts: Sequence[Part], spans: Sequence[Sequence[int]]
) -> Iterator[_Finding]:
    """A product with the exponentials of an earlier one."""
    if any(isinstance(part, AttentionPart) for part in parts):
        return
    target, may_round = design.target, design.may_round
    products = [x for x in nodes_of(design.writes) if as_product(x, target, may_round=may_round)]
    launches = [n for span in spans for n in span]  # the products move the scores too
    for node in products:
        weights = [x for x in walk([node]) if isinstance(x, Apply) and x.op == "exp"]
        inner = (x for x in walk(weights) if x in products and volume(x.axes) >= LEAST_ELEMENTS)
        has_top = any(isinstance(x, Reduce) and x.op == "max" for x in walk(weights))
        why = match_softmax_product(node, target, may_round=may_round)
        if any(inner) and (has_top or why is not Obstacle.NO_SOFTMAX):
            if not (target.cube_is_separate and design.switches.mixed):
                why = Obstacle.NO_MIXED_LAUNCH
            if isinstance(why, Obstacle) or design.is_online:
                why = why if isinstance(why, Obstacle) else Obstacle.SCORES_NEEDED
                yield _Finding(why, node, launches)


def _line_of(
    culprit: Expr | Write, made: Mapping[Tensor, Write], computation: Computation
) -> int | None:
    """Passes rebuild every node. So a node is traced to the one of its kind that draws on the most
    similar set of inputs, and then to the first line that holds that."""
    if isinstance(culprit, Write):
        return computation.lines.get(culprit.access.tensor.name)

    inputs = {tensor.name for tensor in computation.inputs}

    def sources(root: Expr) -> set[str]:
        seen, pending = set[Tensor](), [root]
        while pending:
            tensors = set(filter(None, map(_tensor_of, walk([pending.pop()])))) - seen
            pending += [made[tensor].value for tensor in tensors if tensor in made]
            seen |= tensors
        return inputs.intersection(tensor.name for tensor in seen)

    def likeness(node: Expr) -> tuple[object, ...]:
        own, wanted = sources(node), sources(culprit)
        is_tangled = not all(index.is_affine for index in node.indices)
        is_alike = _kind_of(node) == _kind_of(culprit)
        return is_alike, -len(own ^ wanted), is_tangled, _terms(node) == _terms(culprit)

    stages = {x.tensor for x in nodes(computation) if isinstance(x, Read)}
    stages |= {result.stage for result in computation.results}
    alike = [
        (likeness(node), -computation.lines[stage.name])
        for stage in stages
        if isinstance(stage, Stage) and stage.name in computation.lines
        for node in walk([stage.body], through_stages=False)
    ]
    return -max(alike)[1] if alike else None


def _tensor_of(node: Expr) -> Tensor | None:
    if isinstance(node, Load):
        return node.access.tensor
    return node.tensor if isinstance(node, Read) else None


def _kind_of(node: Expr) -> object:
    if isinstance(node, Reduce):
        return node.op
    return tensor.name if (tensor := _tensor_of(node)) else isinstance(node, Position)


def _terms(node: Expr) -> int:
    return volume(node.over) if isinstance(node, Reduce) else 1
