"""Instructions for elementwise operations."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from autotile.base.dtypes import BF16, F16, F32, I8, I32, U8, U16, DType
from autotile.base.integers import OPERATORS, Int, less, maximum, minimum
from autotile.base.ranges import Bounded
from autotile.compiler.emission.lanes import Issue, Leading, Limits, cover
from autotile.compiler.emission.steps import Step, Tile, barrier, call, looped, step
from autotile.machine.isa.folding import folded, least, most
from autotile.machine.isa.instructions import limit
from autotile.machine.isa.program import (
    Body,
    Call,
    If,
    Let,
    Literal,
    Operand,
    Pipe,
    Pointer,
    Statement,
)
from autotile.machine.targets import Target

ALL_LANES = 2**128 - 1

_TYPE_CODES = {F16: "f16", F32: "f32", BF16: "bf16", I32: "s32", I8: "s8", U8: "u8"}
_ROUNDINGS = {"cast_odd": "o", "cast_floor": "f", "cast_ceil": "c", "cast_round": "r"}


def set_mask(mask: int) -> Call:
    return Call("set_vector_mask", divmod(mask, 2**64))


def set_leading(count: Int) -> Body:
    """The mask of the first 1 to 128 lanes. C leaves a shift by 64 undefined."""
    if isinstance(count, int):
        return (set_mask((1 << count) - 1),)
    lanes = Bounded("lanes", max(least(count), 1), most(count))
    high, low = (
        OPERATORS[">>"](2**64 - 1, folded(bits))
        for bits in (minimum(128 - lanes, 63), maximum(64 - lanes, 0))
    )
    return Let(lanes, count), Call("set_vector_mask", (high * folded(less(64, lanes)), low))


def elementwise(
    target: Target,
    op: str,
    dst: Tile,
    sources: Sequence[Tile],
    sizes: tuple[int, ...],
    scalar: Operand | None = None,
    *,
    exact: bool = False,
    lanes: int = ALL_LANES,
) -> Step:
    """`lanes` narrows the mask of every repeat."""
    tiles = [dst, *sources]
    name = instruction_for(op, dst.dtype, tiles[-1].dtype, has_scalar=scalar is not None)
    if op in ("and", "or", "copy"):  # x | x keeps every bit of every type
        sizes = (*sizes[:-1], folded(sizes[-1] * dst.dtype.size // 2))
        tiles = [tile.as_type(U16) for tile in (dst, sources[0], sources[-1])]
    scalars: tuple[Operand, ...] = () if scalar is None else (scalar,)
    modes: tuple[Operand, ...] = ()
    if op == "shr" and isinstance(scalar, Literal):  # a plain distance, and no rounding
        scalars, modes = (int(scalar.value),), (0,)
    unused = (0,) if op == "fill" else ()  # vector_dup takes strides for a source that it lacks

    def make(issue: Issue, pointers: list[Pointer]) -> Body:
        strides = (*issue.block_strides, *unused, *issue.repeat_strides, *unused)
        return (Call(name, (*pointers, *scalars, issue.repeat, *strides, *modes)),)

    body = _covered(tiles, sizes, exact, _limits(name, target), lanes, make)
    return step(Pipe.V, body, dst, *sources)


def select(
    target: Target, comparison: str, dst: Tile, sources: Sequence[Tile], sizes: tuple[int, ...]
) -> Step:
    """The compare register holds one repeat's bits, so this goes a repeat at a time."""
    tiles = [tile.as_type(sources[0].dtype) for tile in (dst, *sources)]

    def make(issue: Issue, pointers: list[Pointer]) -> Body:
        def instruction(name: str, **operands: int) -> Call:
            places = {operand: pointers[n] for operand, n in operands.items()}
            strides = {
                f"{operand}_block": issue.block_strides[n] for operand, n in operands.items()
            }
            return call(name, target, repeat=1, **places, **strides)

        compare = instruction(f"vcmp_{comparison}", src0=1, src1=2)
        return compare, barrier(Pipe.V), instruction("vsel", dst=0, src0=3, src1=4), barrier(Pipe.V)

    limits = _limits("vsel", target)._replace(repeat=1)
    return step(Pipe.V, _covered(tiles, sizes, False, limits, ALL_LANES, make), dst, *sources)


def instruction_for(op: str, dtype: DType, source: DType, *, has_scalar: bool = False) -> str:
    if op.startswith("cast"):
        rounding = _ROUNDINGS.get(op, "r" if dtype is BF16 else "z" * (not dtype.is_float))
        if op == "cast_round" and dtype.size == 1:  # the first generation has only this spelling
            rounding = ""
        return f"vconv_{_TYPE_CODES[source]}2{_TYPE_CODES[dtype]}{rounding}"
    special = {"copy": "vor", "fill": "vector_dup", "log": "vln", "shr": "vshr"}
    return special.get(op) or f"v{op}{'s' if has_scalar else ''}"


def literal(value: float | Int, dtype: DType) -> Operand:
    return Literal(value, dtype) if isinstance(value, int | float) else value


def _covered(
    tiles: Sequence[Tile],
    sizes: tuple[int, ...],
    exact: bool,
    limits: Limits,
    lanes: int,
    make: Callable[[Issue, list[Pointer]], Body],
) -> list[Statement]:
    first = tiles[0]
    skip = first.offset % first.dtype.lanes if exact and isinstance(first.offset, int) else 0
    strides, widths = tuple([t.strides for t in tiles]), tuple([t.dtype.size for t in tiles])
    body: list[Statement] = []
    for issue in cover(sizes, strides, widths, skip, exact, limits):

        def at(offsets: Sequence[Int], issue: Issue = issue) -> Body:
            pairs = zip(tiles, offsets, strict=True)
            return make(
                issue, [tile.at(offset - skip * tile.strides[-1]) for tile, offset in pairs]
            )

        calls = looped(issue.loops, issue.offsets, at)
        if isinstance(issue.mask, Leading):
            masked = *set_leading(issue.mask.lanes), *calls
            has_lanes = folded(less(0, issue.mask.lanes))
            body += masked if has_lanes == 1 else [If(has_lanes, masked)]
        else:
            body += set_mask(issue.mask & lanes), *calls
    return body


@lru_cache(maxsize=1024)
def _limits(name: str, target: Target) -> Limits:
    return Limits(*(limit(name, field, target) for field in ("repeat", "dst_block", "dst_repeat")))
