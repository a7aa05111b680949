"""The cube's instructions, each against NumPy and the layouts as the manuals give them."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from programs import GEN1, GEN2, barrier, dtype_of, gm, load, op, program, store, ub

from autotile.base.dtypes import BF16, F16, F32, I8, I32
from autotile.base.integers import ceil_div, round_up
from autotile.errors import ExecutionError
from autotile.machine.isa.program import BT, L0A, L0B, L0C, L1, Buffer, Call, Pointer
from autotile.machine.isa.windows import FMATRIX, NEXT_TAP, NEXT_WINDOWS, XM, XT
from autotile.machine.simulator.executor import DenseTensor, execute

RANDOM = np.random.default_rng(0)
IMAGE = {"pad_left": 2, "pad_right": 1, "pad_top": 2, "pad_bottom": 1}
KERNEL = {"kernel_h": 3, "kernel_w": 3, "dilation_h": 1, "dilation_w": 1}


def numbers(*shape, dtype=F16):
    """Small and whole, so that every sum is exact."""
    return RANDOM.integers(-4, 5, shape).astype(dtype.numpy)


def on_chip(memory, dtype, address=0):
    return Pointer(Buffer(memory, memory, dtype, 1024 if memory == BT else 32768, address), dtype)


def outcome(body, arrays, dtype, size, target):
    """`body(y, *inputs)` gives calls, and each runs once the one before it is done."""
    inputs = [gm(f"x{n}", dtype_of(array), array.size) for n, array in enumerate(arrays)]
    y = gm("y", dtype, size)
    tensors = {x.buffer: DenseTensor(x.buffer, a) for x, a in zip(inputs, arrays, strict=True)}
    tensors[y.buffer] = DenseTensor(y.buffer)
    calls = [one for call in body(y, *inputs) for one in (call, barrier())]
    execute(program(*calls, inputs=inputs, outputs=[y]), target, tensors)
    return tensors[y.buffer].values


def fractals(matrix):
    """[rows / 16, columns / lanes, 16, lanes]. What fills them out must never count."""
    lanes = 32 // matrix.itemsize
    gaps = [(0, -size % unit) for size, unit in zip(matrix.shape, (16, lanes), strict=True)]
    padded = np.pad(matrix, gaps, constant_values=99)
    return padded.reshape(len(padded) // 16, 16, -1, lanes).swapaxes(1, 2).copy()


def to_l1(x, address=0):
    return op("copy_gm_to_cbuf", on_chip(L1, x.dtype, address), x, length=x.buffer.size // 32)


def fed(x, memory, target, name="", **named):
    """All of `x`, by way of L1."""
    name = f"load_cbuf_to_c{memory[-1].lower()}{name}"
    fields = {"repeat": x.buffer.size // 512, "src_stride": 1} | named
    pointers = on_chip(memory, x.dtype), on_chip(L1, x.dtype)
    return to_l1(x), op(name, *pointers, target=target, **fields)


def mad(dtype, m, k, n, target, **named):
    pointers = (
        on_chip(L0C, F32 if dtype.is_float else I32),
        on_chip(L0A, dtype),
        on_chip(L0B, dtype),
    )
    return op("mad", *pointers, m, k, n, target=target, **{"init": 1} | named)


def product(a, b, steps, target, summed=F32, m=None, n=None):
    """[m, n], out of L0C once `steps(a, b)` have run."""
    rows, strips = round_up(m, 16), ceil_div(n, 16)
    sums, size = on_chip(L0C, summed), rows * strips * 16

    def body(y, *operands):
        yield from steps(*operands)
        if target is GEN1:
            yield op("copy_matrix_cc_to_ubuf", ub("u", summed, size), sums, length=size // 256)
            yield store(y, ub("u", summed, size), size // 8)
        else:
            yield op("copy_matrix_cc_to_gm", y, sums, 0, strips * 16, rows, rows * 2, rows)

    strips_of = outcome(body, [a, *b], summed, size, target).reshape(strips, rows, 16)
    return strips_of.swapaxes(0, 1).reshape(rows, -1)[:m, :n]


def operands(a, b):
    """A in zZ and B in nZ."""
    return fractals(a), [fractals(b.T).swapaxes(0, 1).copy()]


def exact(a, b):
    return a.astype("f8") @ b.astype("f8")


@pytest.mark.parametrize(
    ("target", "dtype"), [(GEN1, F16), (GEN1, I8), (GEN2, BF16), (GEN2, F32), (GEN2, I8)]
)
def test_mad_starts_or_adds_and_ignores_the_lanes_beyond_its_sizes(target, dtype):
    a, b = numbers(20, 41, dtype=dtype), numbers(41, 35, dtype=dtype)

    def steps(x, w):
        yield from (*fed(x, L0A, target), *fed(w, L0B, target))
        yield from (mad(dtype, 20, 41, 35, target, init=init) for init in (1, 0, 1, 0))

    summed = F32 if dtype.is_float else I32
    assert (product(*operands(a, b), steps, target, summed, 20, 35) == 2 * exact(a, b)).all()


def test_mad_can_start_from_the_bias_table():
    a, b, bias = numbers(16, 16), numbers(16, 32), numbers(32)

    def steps(x, w, added):
        yield from (*fed(x, L0A, GEN2), *fed(w, L0B, GEN2), to_l1(added))
        yield op("copy_cbuf_to_bt", on_chip(BT, F32), on_chip(L1, F16), convert=1, length=1)
        yield mad(F16, 16, 16, 32, GEN2, init=0, from_bias=1)

    left, right = operands(a, b)
    assert (product(left, [*right, bias], steps, GEN2, m=16, n=32) == exact(a, b) + bias).all()


def test_load2d_picks_fractals_by_stride_and_transposes_each():
    a, b = numbers(16, 32), numbers(32, 48)

    def steps(x, w):  # the middle strip of b, from fractals of its rows
        yield from fed(x, L0A, GEN1)
        yield from fed(w, L0B, GEN1, base=1, repeat=2, src_stride=3, transpose=1)
        yield mad(F16, 16, 32, 16, GEN1)

    found = product(fractals(a), [fractals(b)], steps, GEN1, m=16, n=16)
    assert (found == exact(a, b[:, 16:32])).all()


@pytest.mark.parametrize(("dtype", "side"), [(I8, 32), (F16, 16), (F32, 16)])
def test_load2d_transposes_squares_of_any_width(dtype, side):
    a, b = numbers(16, side, dtype=dtype), numbers(side, side, dtype=dtype)

    def steps(x, w):
        yield from (*fed(x, L0A, GEN2), *fed(w, L0B, GEN2, "_transpose", repeat=1))
        yield mad(dtype, 16, side, side, GEN2)

    summed = F32 if dtype.is_float else I32
    assert (product(fractals(a), [fractals(b)], steps, GEN2, summed, 16, side) == exact(a, b)).all()


def test_rows_become_strips_with_zeros_after_a_short_block():
    a, b = numbers(16, 40), numbers(32, 16)

    def steps(x, w):
        strides = {"src_pitch": 40, "dst_strip_stride": 16, "dst_row_stride": 1}
        name, staged = "copy_gm_to_cbuf_multi_nd2nz_b16", on_chip(L1, F16)
        yield op(name, staged, x, matrices=1, rows=16, columns=21, **strides)
        yield op("load_cbuf_to_ca", on_chip(L0A, F16), staged, 0, 2, 1, target=GEN2)
        yield from (*fed(w, L0B, GEN2), mad(F16, 16, 32, 16, GEN2))

    found = product(a, operands(a, b)[1], steps, GEN2, m=16, n=16)
    assert (found == exact(a[:, :21], b[:21])).all()


def test_fixpipe_stores_rows_narrowed_and_rectified():
    a, b = numbers(20, 16), numbers(16, 24)

    def body(y, x, w):
        yield from (*fed(x, L0A, GEN2), *fed(w, L0B, GEN2), mad(F16, 20, 16, 24, GEN2))
        yield Call("set_nd_para", (1,))
        sizes = {"n": 24, "m": 19, "dst_stride": 30, "src_stride": 32}
        yield op("copy_matrix_cc_to_gm", y, on_chip(L0C, F32), quant=1, relu=1, nz2nd=1, **sizes)

    left, (right,) = operands(a, b)
    y = outcome(body, [left, right], F16, 20 * 30, GEN2).reshape(20, 30)
    assert (y[:19, :24] == np.maximum(exact(a, b), 0)[:19]).all()
    assert np.isnan(y[19]).all()
    assert np.isnan(y[:, 24:]).all()


def test_the_words_of_col2img_pack_as_documented():
    assert FMATRIX.pack(width=14, height=14, **IMAGE) == 0x01020102000E000E
    assert XM.pack(fetch_h=1, fetch_w=2, left=-2, top=-2) == 0xFFFEFFFE01020000
    xt = XT.pack(stride_w=2, stride_h=2, mode=NEXT_WINDOWS, repeat=4, **KERNEL)
    assert xt == 0x0410001010303082
    assert XM.unpack(0xFFFEFFFE01020000)["top"] == -2


def unfolded(image, fill):
    """[8 * 8 windows, planes, 3, 3, 16], from planes of 14 by 14 at stride 2."""
    padded = np.pad(image, [(0, 0), (2, 1), (2, 1), (0, 0)], constant_values=fill)
    windows = sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]
    return windows.transpose(1, 2, 0, 4, 5, 3).reshape(64, -1, 3, 3, 16)


def words(mode, repeat, jump=0, **first):
    xt = XT.pack(stride_w=2, stride_h=2, mode=mode, repeat=repeat, jump=jump, **KERNEL)
    return XM.pack(**{"left": -2, "top": -2} | first), xt


def image_registers(fill):
    yield Call("set_fmatrix", (FMATRIX.pack(width=14, height=14, **IMAGE),))
    yield Call("set_padding", (int(np.float16(fill).view("u2")),))


@pytest.mark.parametrize("mode", [NEXT_TAP, NEXT_WINDOWS])
def test_load3d_steps_through_taps_or_through_windows(mode):
    image, patches = numbers(2, 14, 14, 16), ub("patches", F16, 3 * 256)

    def body(y, x):
        yield from (to_l1(x), *image_registers(-65504))
        first = {"fetch_h": 2, "fetch_w": 1, "left": 4, "top": 0}  # window 11, tap 7
        yield op("img2col_cbuf_to_ub", patches, on_chip(L1, F16), *words(mode, 3, 1, **first))
        yield store(y, patches, 48)

    found, matrix = outcome(body, [image], F16, 768, GEN1), unfolded(image, -65504)
    taps = matrix.reshape(64, 18, 16)
    expected = taps[11:27, 7:10].swapaxes(0, 1) if mode == NEXT_TAP else taps[11:59, 7]
    assert (found == expected.ravel()).all()


def test_load3d_v2_loads_a_patch_of_the_unfolded_image():
    image, b = numbers(2, 14, 14, 16), numbers(48, 16)

    def steps(x, w):
        yield from (*fed(w, L0B, GEN2), to_l1(x), *image_registers(0))
        patch = {"step_k": 48, "step_m": 32, "pos_k": 128, "pos_m": 16, "channels": 32}
        pointers = on_chip(L0A, F16), on_chip(L1, F16)
        yield op("img2colv2_cbuf_to_ca", *pointers, stride_w=2, stride_h=2, **patch, **KERNEL)
        yield mad(F16, 32, 48, 16, GEN2)

    patch = unfolded(image, 0).reshape(64, -1)[16:48, 128:176]
    assert (product(image, operands(patch, b)[1], steps, GEN2, m=32, n=16) == exact(patch, b)).all()


@pytest.mark.parametrize("dtype", [F16, F32])
def test_col2img_adds_one_tap_onto_the_image_and_drops_the_padding(dtype):
    image, rows = numbers(14, 14, 16, dtype=dtype), numbers(8, 8, 16, dtype=dtype)
    plane, tap = ub("plane", dtype, image.size), ub("tap", dtype, rows.size, 16384)

    def body(y, x, added):
        yield from (load(plane, x, image.nbytes // 32), load(tap, added, rows.nbytes // 32))
        yield Call("set_fcol2img", (0x01020102000E000E,))
        yield Call("col2img", (plane, tap, 0xFFFEFFFE01020000, 0x0410001010303082))
        yield store(y, plane, image.nbytes // 32)

    expected = np.pad(image, [(2, 1), (2, 1), (0, 0)])
    expected[1::2, 2::2] += rows
    found = outcome(body, [image, rows], dtype, image.size, GEN1)
    assert (found == expected[2:-1, 2:-1].ravel()).all()


def test_vtranspose_turns_one_square():
    square, a = numbers(16, 16), ub("a", F16, 256)

    def body(y, x):
        return load(a, x, 16), op("vtranspose", a, a), store(y, a, 16)

    assert (outcome(body, [square], F16, 256, GEN1) == square.T.ravel()).all()


UNFOLD = "img2col_cbuf_to_ca", on_chip(L0A, F16), on_chip(L1, F16), *words(NEXT_TAP, 1)
FOLD = "col2img", ub("a", F16, 4096), ub("b", F16, 4096, 8192)


@pytest.mark.parametrize(
    ("target", "calls", "message"),
    [
        (GEN1, [mad(F32, 16, 16, 16, GEN1)], "does not have it for float32"),
        (GEN1, [mad(F16, 4096, 16, 16, GEN1)], "field overflow: m"),
        (GEN1, [mad(F16, 1, 16, 16, GEN1)], "matrix-vector mode"),
        (GEN1, [mad(F16, 128, 256, 16, GEN1)], "outside L0A"),
        (GEN1, [op("load_cbuf_to_ca", on_chip(L0A, F16) + 16, on_chip(L1, F16))], "aligned to 512"),
        (GEN1, [op("load_cbuf_to_ca", on_chip(L0A, I8), on_chip(L1, I8), transpose=1)], "16-bit"),
        (GEN1, [op(*UNFOLD)], "set_fmatrix has not been called"),
        (GEN2, [op(*UNFOLD)], "no such instruction"),
        (
            GEN1,
            [Call("set_fcol2img", (0x01020102000E000E,)), op(*FOLD, *words(NEXT_WINDOWS, 5))],
            "past the last window",
        ),
    ],
)
def test_refusals(target, calls, message):
    with pytest.raises(ExecutionError, match=message):
        outcome(lambda y: calls, [], F16, 16, target)


@pytest.mark.parametrize(
    ("m", "n", "races"), [(32, 64, True), (48, 48, True), (65, 17, False), (80, 32, False)]
)
def test_only_a_small_mad_needs_a_barrier_before_the_next(m, n, races):
    twice = program(mad(F16, m, 16, n, GEN1), mad(F16, m, 16, n, GEN1, init=0))
    with pytest.raises(ExecutionError, match="hazard") if races else nullcontext():
        execute(twice, GEN1, {})
