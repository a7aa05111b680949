"""Views of memory: the operations of MLIR's `memref` dialect that only make new ones."""

import json
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import cast

from autotile.errors import InputError
from autotile.triton.hivm.linear import ONE, ZERO, Linear
from autotile.triton.hivm.syntax import DYNAMIC, MlirOp, Ssa
from autotile.triton.hivm.values import MemrefType, MemrefValue, Value, is_memref, memref_type


def view_results(op: MlirOp, operands: Sequence[Value]) -> Sequence[Value] | None:
    """None for an operation of another kind."""
    if not operands or not isinstance(source := operands[0], MemrefValue) or not op.results:
        return None
    given = iter(cast(Sequence[Linear], operands[1:]))
    if op.name == "memref.dim":
        return [source.sizes[next(given).constant]]
    if op.name == "memref.extract_strided_metadata":
        whole = replace(source, offset=ZERO, sizes=(), strides=())
        return [whole, source.offset, *source.sizes, *source.strides]
    if not is_memref(op.results[0].type):
        return None
    kind = memref_type(op.results[0].type)
    match op.name:
        case "memref.cast" | "memref.memory_space_cast":
            return [source]
        case "hivm.hir.bitcast":
            return [replace(source, dtype=kind.dtype)]
        case "memref.reinterpret_cast":
            (offset,), sizes, strides = _offsets_sizes_strides(op, given)
            return [replace(source, offset=offset, sizes=sizes, strides=strides)]
        case "memref.subview":
            return [_subview(source, kind, *_offsets_sizes_strides(op, given))]
        case "memref.view":
            base = source.base + source.offset + next(given)
            return [MemrefValue(source.buffer, kind.dtype, base, ZERO, *axes_of(kind, given))]
        case "memref.collapse_shape":
            return [_collapsed(source, _groups(op))]
        case "memref.expand_shape":
            sizes = _mixed(op.array("static_output_shape"), given)
            return [_expanded(source, _groups(op), sizes)]
    return None


def axes_of(
    kind: MemrefType, given: Iterator[Linear]
) -> tuple[tuple[Linear, ...], tuple[Linear, ...]]:
    """The sizes and strides of new memory."""
    sizes = tuple(next(given) if size is None else Linear(size) for size in kind.sizes)
    dense, stated = _dense(sizes, ONE), kind.strides or (None,) * len(sizes)
    return sizes, tuple(a if b is None else Linear(b) for a, b in zip(dense, stated, strict=True))


def element(region: MemrefValue, indices: Sequence[Linear]) -> MemrefValue:
    offset = sum(map(operator.mul, indices, region.strides), region.offset)
    return replace(region, offset=offset, sizes=(), strides=())


def alias_sets(function: MlirOp) -> dict[Ssa, list[Ssa]]:
    """For each memref, all that may be views of the same allocation."""
    sets: dict[Ssa, list[Ssa]] = {}
    for values in _flows(function):
        joined: list[Ssa] = []
        for value in values:
            if is_memref(value.type) and (own := sets.setdefault(value, [value])) is not joined:
                joined, smaller = sorted((joined, own), key=len, reverse=True)
                joined += smaller
                sets.update(dict.fromkeys(smaller, joined))
    return sets


def _flows(function: MlirOp) -> Iterator[Sequence[Ssa]]:
    """Values that an operation makes of one another."""
    yield from ([argument] for argument in function.regions[0][0].arguments)
    for op in islice(function.walk(), 1, None):
        blocks = [region[0] for region in op.regions if region]
        yielded = [block.operations[-1].operands for block in blocks]
        if op.name == "scf.for":
            carried = op.operands[3:], blocks[0].arguments[1:], yielded[0], op.results
            yield from zip(*carried, strict=True)
        elif op.name == "scf.while":
            yield from zip(op.operands, blocks[0].arguments, yielded[1], strict=True)
            yield from zip(yielded[0][1:], blocks[1].arguments, op.results, strict=True)
        elif op.successors:
            arguments = [one for block in op.successors for one in block.arguments]
            yield from zip(reversed(op.operands), reversed(arguments), strict=False)
        elif blocks:
            yield from zip(op.results, *yielded, strict=False)
        elif any(is_memref(result.type) for result in op.results):
            yield [*op.results, *op.operands]


def _mixed(static: Sequence[int], given: Iterator[Linear]) -> tuple[Linear, ...]:
    return tuple(next(given) if number == DYNAMIC else Linear(number) for number in static)


def _offsets_sizes_strides(op: MlirOp, given: Iterator[Linear]) -> list[tuple[Linear, ...]]:
    return [_mixed(op.array(f"static_{name}"), given) for name in ("offsets", "sizes", "strides")]


def _groups(op: MlirOp) -> list[list[int]]:
    return list(json.loads(op.attribute(r"reassociation = (\[\]|\[.*?\]\])")))


def _dense(sizes: Sequence[Linear], innermost: Linear) -> list[Linear]:
    return [reduce(operator.mul, sizes[axis + 1 :], innermost) for axis in range(len(sizes))]


def _subview(source: MemrefValue, kind: MemrefType, *axes: tuple[Linear, ...]) -> MemrefValue:
    """The result's type tells which axes of size 1 are dropped."""
    offsets, sizes, steps = axes
    strides = list(map(operator.mul, steps, source.strides))
    wanted = list(zip(kind.sizes, kind.strides or (None,) * len(kind.sizes), strict=True))
    kept: list[int] = []
    for axis, pair in enumerate(zip(sizes, strides, strict=True)):
        if len(kept) == len(wanted):
            break
        stated = zip(wanted[len(kept)], pair, strict=True)
        must_stay = pair[0] != ONE or len(sizes) - axis == len(wanted) - len(kept)
        if must_stay or (wanted[len(kept)][0] == 1 and all(_agrees(*one) for one in stated)):
            kept.append(axis)
    if len(kept) != len(wanted):
        raise InputError("a subview drops axes in a way that is not modelled")
    return replace(
        element(source, offsets),
        sizes=tuple(sizes[axis] for axis in kept),
        strides=tuple(strides[axis] for axis in kept),
    )


def _agrees(stated: int | None, value: Linear) -> bool:
    return stated is None or value == Linear(stated)


def _collapsed(source: MemrefValue, groups: list[list[int]]) -> MemrefValue:
    """As in MLIR, a group has the stride of its last axis that is longer than 1."""
    sizes = (reduce(operator.mul, (source.sizes[axis] for axis in group)) for group in groups)
    last = (max((a for a in group if source.sizes[a] != ONE), default=group[0]) for group in groups)
    return replace(source, sizes=tuple(sizes), strides=tuple(source.strides[a] for a in last))


def _expanded(
    source: MemrefValue, groups: list[list[int]], sizes: tuple[Linear, ...]
) -> MemrefValue:
    strides = [
        stride
        for group, innermost in zip(groups, source.strides, strict=True)
        for stride in _dense([sizes[axis] for axis in group], innermost)
    ]
    return replace(source, sizes=sizes, strides=tuple(strides) or (ONE,) * len(sizes))
