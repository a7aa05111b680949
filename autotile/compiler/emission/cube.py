"""Instructions for the cube, and for the paths into it and out of it."""

from collections.abc import Callable, Iterator, Sequence

from autotile.base.dtypes import BF16, BLOCK, F16, F32, FRACTAL
from autotile.base.integers import Int, ceil_div, maximum, round_up
from autotile.compiler.emission.elementwise import literal
from autotile.compiler.emission.frames import Frame
from autotile.compiler.emission.pages import load_pages
from autotile.compiler.emission.steps import (
    Span,
    Step,
    Tile,
    batches,
    call,
    longest,
    looped,
    spans_of,
    step,
)
from autotile.compiler.emission.windows import load_windows
from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.operands import View
from autotile.machine.isa.folding import most
from autotile.machine.isa.instructions import limit, signature
from autotile.machine.isa.program import GM, L0A, Body, Pipe, Statement
from autotile.machine.isa.scaling import scale_word
from autotile.machine.isa.staging import FILL
from autotile.machine.targets import Target

ONCE = Span(1, (0, 0))

_FIXPIPE_CONVERSIONS = {F16: 1, BF16: 16}
_SCALED_TO_F16 = 11


def cube_step(
    target: Target,
    op: ops.CubeWork,
    dst: Tile,
    sizes: tuple[int, ...],
    frame: Frame,
    tile: Callable[[View], Tile],
) -> Step:
    if isinstance(op, ops.Mad):
        bias = [tile(op.bias)] if op.bias else []
        return _mad(
            target, dst, [tile(op.a), tile(op.b), *bias], sizes, frame.value(op.first), op.even_k
        )
    if isinstance(op, ops.LoadPages):
        return load_pages(target, op, dst, sizes, frame, tile)
    src = tile(op.src)
    match op:
        case ops.NdToNz():
            return step(Pipe.MTE2, list(_fractalize(target, dst, src, sizes)), dst, src)
        case ops.Feed():
            body = _feed(target, dst, src, sizes, op.transposed, frame.value(op.apart))
            return step(Pipe.MTE1, list(body), dst, src)
        case ops.LoadWindows():
            return load_windows(target, op, dst, src, sizes, frame)
        case ops.Drain() if dst.pointer.buffer.memory == GM:
            return step(Pipe.FIX, list(_fixpipe(target, op, dst, src, sizes)), dst, src)
    return step(Pipe.V, [_to_ub(target, dst, src, sizes)], dst, src)


def fill_bias_table(target: Target, dst: Tile, src: Tile, count: int) -> Step:
    fields = {"convert": int(src.dtype is not dst.dtype), "bursts": 1}
    length = ceil_div(count * src.dtype.size, 2 * BLOCK)
    fill = call("copy_cbuf_to_bt", target, dst=dst.at(0), src=src.at(0), length=length, **fields)
    return step(Pipe.MTE1, [fill], dst, src)


def clear_l1(target: Target, dst: Tile, count: int) -> Step:
    config = FILL.pack(repeat=1, blocks=count // dst.dtype.lanes, gap=0)
    fill = call(
        "create_cbuf_matrix", target, dst=dst.at(0), config=config, scalar=literal(0, dst.dtype)
    )
    return step(Pipe.MTE2, [fill], dst)


def _mad(
    target: Target, c: Tile, sources: list[Tile], sizes: tuple[int, ...], first: Int, even_k: bool
) -> Step:
    (m, k, n), (a, b, *bias) = sizes, sources
    start = {"from_bias" if bias else "init": first}
    pointers = {"c": c.at(0), "a": a.at(0), "b": b.at(0)}
    # With m = 1 the cube would read `a` as one flat row.
    mad = call("mad", target, m=maximum(m, 2), k=k, n=n, k_align=int(even_k), **pointers, **start)
    return step(Pipe.M, [mad], c, c, *sources)


def _fractalize(
    target: Target, dst: Tile, src: Tile, sizes: tuple[int, ...]
) -> Iterator[Statement]:
    bits, lanes = 8 * dst.dtype.size, dst.dtype.lanes
    name = f"copy_gm_to_cbuf_multi_nd2nz_b{bits}{'s' if bits == 32 else ''}"
    matrices, rows = (Span(sizes[n], (dst.strides[n], src.strides[n])) for n in range(2))
    loops = []
    # What a field is too narrow for becomes a loop.
    if (
        max(map(most, matrices.strides)) > limit(name, "src_matrix_stride", target)
        or matrices.times == 1
    ):
        loops, matrices = [matrices], ONCE
    if most(rows.strides[1]) > limit(name, "src_pitch", target):
        loops, rows = [rows, *loops], Span(1, (lanes, sizes[2]))
    fields = {
        "matrices": matrices.times,
        "rows": rows.times,
        "src_matrix_stride": matrices.strides[1],
        "src_pitch": rows.strides[1],
        "dst_strip_stride": dst.strides[2] // lanes,
        "dst_row_stride": 1,
        "dst_matrix_stride": matrices.strides[0],
    }

    def make(at: Sequence[Int]) -> Body:
        pointers = {"dst": dst.at(at[0]), "src": src.at(at[1])}
        return (call(name, target, columns=sizes[2], **pointers, **fields),)

    yield from looped(loops, (0, 0), make)


def _feed(
    target: Target, dst: Tile, src: Tile, sizes: tuple[int, ...], transposed: bool, apart: int
) -> Iterator[Statement]:
    name, fractal = feed_instruction(dst.pointer.buffer.memory, apart), FRACTAL * dst.dtype.lanes
    spans = spans_of(sizes, [dst.strides, src.strides])
    can_skip = "dst_gap" in signature(name, target)
    usable = (span for span in spans if can_skip or span.strides[0] == fractal)
    along = longest(usable, Span(1, (fractal, 0)))
    fields = {
        "src_stride": along.strides[1] // (2 * fractal if apart else fractal),
        "dst_gap": along.strides[0] // fractal - 1,
        "dst_fractal_gap": apart // fractal - 1,
        "transpose": int(transposed),
    }
    for offsets, loop, repeat in batches(along, limit(name, "repeat", target)):

        def make(at: Sequence[Int], repeat: int = repeat) -> Body:
            pointers = {"dst": dst.at(at[0]), "src": src.at(at[1])}
            return (call(name, target, repeat=repeat, **pointers, **fields),)

        yield from looped([loop, *(span for span in spans if span is not along)], offsets, make)


def _fixpipe(
    target: Target, op: ops.Drain, dst: Tile, src: Tile, sizes: tuple[int, ...]
) -> Iterator[Statement]:
    (m, n), (pitch, strip) = sizes, dst.strides
    row_major = strip == FRACTAL
    if row_major:
        yield call("set_nd_para", target, config=1)
    if op.scale:
        yield call("set_quant_pre", target, config=scale_word(op.scale))
    yield call(
        "copy_matrix_cc_to_gm",
        target,
        dst=dst.at(0),
        src=src.at(0),
        n=n,
        m=m,
        dst_stride=pitch if row_major else strip // dst.dtype.lanes,
        src_stride=src.strides[1] // FRACTAL,
        quant=_SCALED_TO_F16 if op.scale else _FIXPIPE_CONVERSIONS.get(dst.dtype, 0),
        relu=int(op.relu),
        nz2nd=int(row_major),
    )


def _to_ub(target: Target, dst: Tile, src: Tile, sizes: tuple[int, ...]) -> Statement:
    rows, strips = round_up(sizes[0], FRACTAL), ceil_div(sizes[1], FRACTAL)
    return call(
        "copy_matrix_cc_to_ubuf",
        target,
        dst=dst.at(0),
        src=src.at(0),
        bursts=strips,
        length=rows // FRACTAL,
        src_gap=(src.strides[1] - rows * FRACTAL) // FRACTAL**2,
        dst_gap=(dst.strides[1] - rows * FRACTAL) // dst.dtype.lanes,
        mode=int((src.dtype, dst.dtype) == (F32, F16)),
    )


def feed_instruction(memory: str, apart: Int) -> str:
    name = "load_cbuf_to_ca" if memory == L0A else "load_cbuf_to_cb"
    return f"{name}_transpose" if apart else name
