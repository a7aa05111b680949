"""What each instruction does to UB, against NumPy."""

from itertools import count

import numpy as np
import pytest
from programs import GEN1, GEN2, barrier, dtype_of, gm, load, mask, op, program, store, ub

from autotile.base.dtypes import F16, F32, I32, U8, U16
from autotile.base.integers import Var
from autotile.machine.isa.instructions import limit, signature
from autotile.machine.isa.program import Addresses, Call, Element, Let, Literal
from autotile.machine.simulator.executor import run

RANDOM = np.random.default_rng(0)


def numbers(size, dtype=F32):
    return RANDOM.uniform(1, 9, size).astype(dtype.numpy)


def after(calls, *arrays, target=GEN1):
    """The first array, once `calls(pointers in UB)` have run on all of them."""
    tensors = [gm(f"t{n}", dtype_of(array), array.size) for n, array in enumerate(arrays)]
    local = [
        ub(f"u{n}", dtype_of(array), array.size, address)
        for n, array, address in zip(count(), arrays, count(0, 16384))
    ]
    body = [load(u, t, u.buffer.size // 32) for u, t in zip(local, tensors, strict=True)]
    for call in (mask(), *calls(*local)):
        body += (barrier(), call)
    body += (barrier(), store(tensors[0], local[0], arrays[0].nbytes // 32, target=target))
    return run(program(*body, inputs=tensors, outputs=tensors[:1]), target, arrays)[0]


def test_signatures_and_limits_follow_the_chip():
    reduction = ("dst", "src", "repeat", "dst_repeat", "src_block", "src_repeat")
    assert signature("vcmax", GEN1) == reduction
    assert signature("vcmax", GEN2) == (*reduction, "order")
    assert [len(signature(name, GEN1)) for name in ("vadd", "vcmp_lt", "vadds")] == [10, 9, 8]
    assert [limit("vexp", "src_repeat", chip) for chip in (GEN1, GEN2)] == [255, 4095]
    assert [limit("vadds", "src_block", chip) for chip in (GEN1, GEN2)] == [65535, 255]
    assert limit("copy_gm_to_ubuf", "bursts", GEN1) == 4095


@pytest.mark.parametrize("dtype", [F16, F32, I32])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("vadd", np.add),
        ("vsub", np.subtract),
        ("vmul", np.multiply),
        ("vmax", np.maximum),
        ("vmin", np.minimum),
    ],
)
def test_binary(name, function, dtype):
    x, y = numbers(16 * dtype.lanes, dtype), numbers(16 * dtype.lanes, dtype)
    assert (after(lambda a, b: [op(name, a, a, b, 2)], x, y) == function(x, y)).all()


@pytest.mark.parametrize(
    ("name", "scalar", "function"),
    [
        ("vexp", (), np.exp),
        ("vln", (), np.log),
        ("vsqrt", (), np.sqrt),
        ("vadds", (Literal(2, F32),), lambda x: x + 2),
        ("vmuls", (Literal(2, F32),), lambda x: x * 2),
        ("vmaxs", (Literal(4, F32),), lambda x: np.maximum(x, 4)),
        ("vmins", (Literal(4, F32),), lambda x: np.minimum(x, 4)),
        ("vaxpy", (Literal(2, F32),), lambda x: 1 + 2 * x),
    ],
)
def test_one_source(name, scalar, function):
    x = numbers(64)
    result = after(lambda y, a: [op(name, y, a, *scalar)], np.ones(64, "f4"), x, target=GEN2)
    np.testing.assert_allclose(result, function(x), rtol=1e-6)


def test_strides_and_mask_pick_lanes_and_leave_the_rest():
    x, expected = numbers(64), np.zeros((3, 4, 8), "f4")

    def calls(y, a):
        strides = {"dst_block": 2, "dst_repeat": 4, "src_block": 0, "src_repeat": 1}
        return mask(11), op("vabs", y, a, 3, **strides)

    expected[:, 0], expected[:, 2, :3] = x.reshape(8, 8)[:3], x.reshape(8, 8)[:3, :3]
    assert (after(calls, np.zeros(96, "f4"), x) == expected.ravel()).all()


def test_scalars_may_be_expressions_or_loads():
    n = Var("n")
    filled = after(lambda y: [Let(n, 2**31), op("vector_dup", y, n + 1)], np.zeros(64, "i4"))
    assert (filled == 1 - 2**31).all()
    x, scale = numbers(64), numbers(8)
    assert (after(lambda a, s: [op("vmuls", a, a, Element(s + 3))], x, scale) == x * scale[3]).all()


def test_an_accumulator_sees_each_earlier_repeat():
    rows = numbers(5 * 64, I32)
    total = after(
        lambda y, a: [op("vadd", y, a, y, 5, dst_repeat=0, src1_repeat=0)], np.zeros(64, "i4"), rows
    )
    assert (total == rows.reshape(5, 64).sum(0)).all()


def test_the_wider_type_fixes_the_lanes_of_a_conversion():
    x = numbers(128)
    narrow = after(
        lambda y, a: [op("vconv_f322f16", y, a, 2, dst_repeat=4)], np.zeros(128, "f2"), x
    )
    assert (narrow == x.astype("f2")).all()


def test_select_moves_bits_by_the_compare_mask():
    x, y, bits = numbers(64), numbers(64), RANDOM.integers(0x7F800001, 2**31, 64, dtype="i4")
    result = after(
        lambda d, a, b: [op("vcmp_lt", a, b), op("vsel", d, d, b)], bits.view("f4"), x, y
    )
    assert (result.view("i4") == np.where(x < y, bits, y.view("i4"))).all()


def test_compare_to_bits_ignores_the_mask():
    x, y = numbers(256), numbers(256)
    packed = after(lambda d, a, b: [mask(1), op("vcmpv_ge", d, a, b, 4)], np.zeros(32, "u1"), x, y)
    assert (np.unpackbits(packed, bitorder="little") == (x >= y)).all()


def test_sums_land_on_any_element():
    x = numbers(192).round()
    sums = after(lambda y, a: [mask(50), op("vcadd", y + 1, a, 3, 2)], np.zeros(8, "f4"), x)
    assert (sums[1:7:2] == x.reshape(3, 64)[:, :50].sum(1)).all()
    assert not sums[::2].any()


def test_a_wholly_masked_block_writes_nothing():
    x = -numbers(128, F16)
    maxima = after(lambda y, a: [mask(20), op("vcgmax", y, a)], np.zeros(16, "f2"), x)
    assert maxima.tolist() == [x[:16].max(), x[16:20].max(), *[0] * 14]


@pytest.mark.parametrize(
    ("order", "words"), [(0, "v0 i0 v1 i1"), (1, "i0 v0 i1 v1"), (2, "v0 v1"), (3, "i0 i1")]
)
def test_extremum_orders(order, words):
    x = numbers(128).round().reshape(2, 64)
    found = {"v": x.max(1).view("i4"), "i": x.argmax(1)}

    def calls(y, a):
        return [op("vcmax", y, a, 2, 1, order=order, target=GEN2)]

    result = after(calls, np.zeros(8, "f4"), x, target=GEN2).view("i4")
    expected = [found[word[0]][int(word[1])] for word in words.split()]
    assert result.tolist() == expected + [0] * (8 - len(expected))


def address_pair(first, pointer, offsets):
    return [
        Call(
            "set_va_reg_sb", (f"VA{first + half}", Addresses(pointer, tuple(offsets[at : at + 8])))
        )
        for half, at in enumerate((0, 8))
    ]


@pytest.mark.parametrize("dtype", [U16, F32])
def test_transposing_sixteen_rows(dtype):
    lanes = dtype.lanes
    x = np.arange(16 * 2 * lanes).astype(dtype.numpy).reshape(16, 2 * lanes)

    def calls(y, a):
        yield from address_pair(0, y, range(0, 16 * lanes, lanes))
        yield from address_pair(2, a, range(0, 32 * lanes, 2 * lanes))
        yield Call(f"scatter_vnchwconv_b{8 * dtype.size}", ("VA0", "VA2", 2, 16, 1))

    assert (after(calls, np.zeros_like(x), x, target=GEN2) == x.T.ravel()).all()


def test_a_lone_transpose_moves_by_its_strides_first():
    x = np.arange(32, dtype="u2")

    def calls(y, a):
        yield from address_pair(0, y, range(0, 256, 16))
        yield from address_pair(2, a, [0] * 16)
        yield Call("scatter_vnchwconv_b16", ("VA0", "VA2", 1, 0, 1))

    assert (after(calls, np.zeros(256, "u2"), x) == np.repeat(x[16:], 16)).all()


def test_broadcast_to_blocks():
    x = numbers(16, F16)
    result = after(lambda y, a: [op("vbrcb", y, a, repeat=2)], np.zeros(256, "f2"), x, target=GEN2)
    assert (result == np.repeat(x, 16)).all()


def test_gaps_run_from_end_to_start():
    x = numbers(64)

    def calls(y, a):
        return [op("copy_ubuf_to_ubuf", y, a, bursts=2, length=2, src_gap=3, dst_gap=1)]

    result = after(calls, np.zeros(40, "f4"), x)
    assert result.tolist() == [*x[:16], *[0] * 8, *x[40:56]]


def test_exact_copies_fill_the_last_block_and_drop_it_again():
    x, y, z, rows = gm("x", U8, 21), gm("y", U8, 15), gm("z", U8, 96), ub("rows", U8, 96)
    body = (
        op("copy_gm_to_ubuf_align_b8", rows, x + 1, bursts=3, length=5, src_gap=2),
        barrier(),
        op("copy_ubuf_to_gm_align_b8", y, rows, bursts=3, length=5),
        store(z, rows, 3, target=GEN2),
    )
    data = np.arange(21, dtype="u1").reshape(3, 7)
    exact, blocks = run(program(*body, inputs=[x], outputs=[y, z]), GEN2, [data])
    assert (exact.reshape(3, 5) == data[:, 1:6]).all()
    assert (blocks.reshape(3, 32)[:, 5:] == data[:, 1:2]).all()
