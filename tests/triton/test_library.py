"""The vendor's routines on the executor, against NumPy."""

import numpy as np
import pytest
from programs import GEN2, MTE2, MTE3, V, barrier, dtype_of, gm, load, program, store, sync, ub

from autotile.base.dtypes import F16, F32, U8
from autotile.errors import ExecutionError, InputError
from autotile.machine.isa.program import L0C, L1, Buffer, Invoke, Literal, Memref, Pointer
from autotile.machine.simulator.executor import run
from autotile.triton.library import routine

pytest.importorskip("ascendnpuir")
pytest.importorskip("llvmlite")

RANDOM = np.random.default_rng(0)
ROOM = 16384


def numbers(*shape, dtype="f4"):
    return RANDOM.uniform(-99, 99, shape).astype(dtype)


def view(pointer, *shape, block=1):
    """With rows that start at multiples of `block` elements."""
    stored = (*shape[:-1], -(-shape[-1] // block) * block)
    return Memref(pointer, shape, tuple(int(np.prod(stored[n + 1 :])) for n in range(len(shape))))


def invoke(name, *args, is_cube=False):
    return Invoke(routine(name, is_cube, GEN2), args)


def called(name, *args):
    """Arrays go to UB, in aligned rows, and come back as the routine has left them."""
    image, passed, arrays = np.zeros(8 * ROOM, "u1"), [], []
    local, tensor = ub("local", U8, image.size), gm("image", U8, image.size)
    for position, arg in enumerate(args):
        if isinstance(arg, np.ndarray):
            pointer = Pointer(local.buffer, dtype := dtype_of(arg), position * ROOM // arg.itemsize)
            passed.append(view(pointer, *arg.shape, block=dtype.lanes if arg.shape[-1] > 1 else 1))
            strides = [stride * arg.itemsize for stride in passed[-1].strides]
            arrays.append(np.ndarray(arg.shape, arg.dtype, image, position * ROOM, strides))
            arrays[-1][...] = arg
        else:
            passed.append(Literal(arg, F32) if isinstance(arg, float) else arg)
    blocks = image.size // 32
    body = load(local, tensor, blocks), barrier(), invoke(name, *passed), barrier()
    body += (store(tensor, local, blocks, target=GEN2),)
    image[:] = run(program(*body, inputs=[tensor], outputs=[tensor]), GEN2, [image])[0]
    return arrays


def scratch(dtype="f4"):
    return np.zeros(ROOM // np.dtype(dtype).itemsize, dtype)


X, Y, ROWS, WHOLE = numbers(300), numbers(300), numbers(5, 137), numbers(300, dtype="i4")
PICKS = RANDOM.permutation(300).astype("i4")
OUT, NEXT = object(), scratch()


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("vadd_1d_float", (X, Y, OUT, NEXT), X + Y),
        ("vsub_2d_float", (ROWS, ROWS[:, :1], OUT, NEXT), ROWS - ROWS[:, :1]),
        ("vmuls_vs_1d_float", (X, 0.5, OUT, NEXT), X / 2),
        ("vshrs_vs_1d_int32_t", (WHOLE, 2, OUT, NEXT), WHOLE >> 2),
        ("vcast_float_to_half_1d_with_mode", (X, OUT, 0), X.astype("f2")),
        ("vcast_int32_t_to_int64_t_1d_with_mode", (WHOLE, OUT, 0), WHOLE.astype("i8")),
        (
            "vcast_int32_t_to_int8_t_1d_with_overflow",
            (WHOLE * 9, OUT, NEXT),
            (WHOLE * 9).astype("i1"),
        ),
        ("broadcast_last_axis_align_2d_float", (ROWS[:, :1], OUT, NEXT), ROWS[:, [0] * 137]),
        ("broadcast_first_axis_align_2d_float", (ROWS[:1], OUT), ROWS[[0] * 5]),
        ("arange_1d_int32_t", (OUT, 3, 2), np.arange(3, 603, 2, dtype="i4")),
        ("enablevc_reduce_sum_r_float", (X, OUT, NEXT, 0.0), X.sum(keepdims=True)),
        ("enablevc_reduce_max_r_float", (X, OUT, NEXT, -np.inf), X.max(keepdims=True)),
        ("enablevc_reduce_min_ar_float", (ROWS, OUT, NEXT, np.inf), ROWS.min(1, keepdims=True)),
        ("reduce_sum_ra_float", (ROWS, OUT, NEXT, 0.0), ROWS.sum(0, keepdims=True)),
        ("reduce_sum_r_int32_t", (WHOLE, OUT, NEXT, 0), np.int32([WHOLE.sum()])),
        ("cumsum_ra_float", (ROWS, OUT, NEXT), ROWS.cumsum(0)),
        ("gather_1d_float", (X, PICKS, OUT, NEXT), X[PICKS]),
        ("sort_1d_float", (X, OUT, NEXT, 0), np.sort(X)),
        ("transpose_2d_with_last_axis_float", (ROWS, OUT), ROWS.T),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_family(name, args, expected):
    given = [np.zeros(expected.shape, expected.dtype) if arg is OUT else arg for arg in args]
    place = next(n for n, arg in enumerate(args) if arg is OUT)
    result = called(name, *given)[sum(isinstance(arg, np.ndarray) for arg in args[:place])]
    np.testing.assert_allclose(result, expected, rtol=1e-4)
    assert routine(name, False, GEN2).may_write(place)
    assert place == 0 or not routine(name, False, GEN2).may_write(0)


def test_a_comparison_and_a_select():
    bits = called("vcmp_gt_1d_float", X, Y, np.zeros(300, "u1"))[2]
    chosen = called("vsel_vv_1d_bool_float", bits, X, Y, np.zeros_like(X), NEXT)[3]
    assert (chosen == np.maximum(X, Y)).all()


@pytest.mark.parametrize(
    ("values", "form", "axis"), [(X, "r", 0), (ROWS, "ar", 1), (ROWS, "ra", 0)]
)
def test_argmax(values, form, axis):
    best, index = values.max(axis, keepdims=True), values.argmax(axis, keepdims=True).astype("i4")
    name = f"reduce_max_with_index_left_{form}_float"
    found = called(name, values, best * 0, index * 0, NEXT, -np.inf)
    assert (found[1] == best).all()
    assert (found[2] == index).all()


def doubling(first, *between):
    """Of the elements of a row from `first` on."""
    x, y, row = gm("x", F32, 50), gm("y", F32, 50), ub("row", F32, 56)
    whole, part = view(row, 50), view(row + first, 50 - first)
    body = (
        invoke("load_gm_to_ubuf_1d_float", view(x, 50), whole, 0, Literal(0, F32), 0),
        *between,
        invoke("vadd_1d_float", part, part, part),
        *sync(V, MTE3),
        invoke("store_ubuf_to_gm_1d_float", whole, view(y, 50), 0),
    )
    return run(program(*body, inputs=[x], outputs=[y]), GEN2, [X[:50]])[0]


@pytest.mark.parametrize("first", [8, 3], ids=["by the vector unit", "by a scalar loop"])
def test_a_routine_races_unless_a_flag_orders_it(first):
    assert (doubling(first, *sync(MTE2, V)) == np.r_[X[:first], 2 * X[first:50]]).all()
    with pytest.raises(ExecutionError, match="RAW hazard"):
        doubling(first)


def test_a_product_of_ragged_matrices():
    m, k, n = 19, 45, 37
    a, b = numbers(m, k, dtype="f2"), numbers(k, n, dtype="f2")
    tensors = gm("a", F16, m * k), gm("b", F16, k * n), gm("c", F32, m * n)
    l1 = Pointer(Buffer("l1", L1, F16, 16384), F16)
    left, right = view(l1, 3, 2, 16, 16), view(l1 + 4096, 3, 3, 16, 16)
    sums = view(Pointer(Buffer("sums", L0C, F32, 8192), F32), 3, 2, 16, 16)
    steps = (
        ("set_l1_2d_half", Literal(0, F16), view(l1, 8192)),
        ("nd2nz_half", view(tensors[0], m, k), left),
        ("nd2nz_half", view(tensors[1], k, n), right),
        ("mma_tile_half_to_float", left, right, 1, m, k, n, sums, *[-1] * 7, 0),
        ("fixpipe_nz2nd_float_to_float_4d_to_2d", sums, view(tensors[2], m, n), 0, 0, 0, 0),
    )
    body = (one for step in steps for one in (invoke(*step, is_cube=True), barrier()))
    (c,) = run(program(*body, inputs=tensors[:2], outputs=tensors[2:]), GEN2, [a, b])
    np.testing.assert_allclose(c.reshape(m, n), a.astype("f4") @ b.astype("f4"), atol=0.1)


def test_a_missing_routine_is_named():
    with pytest.raises(InputError, match="has no vadd_9d_float"):
        routine("vadd_9d_float", False, GEN2)
