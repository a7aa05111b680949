"""Selects, gathers, shifts, sorts and result registers, against values worked out by hand."""

from dataclasses import dataclass

import numpy as np
import pytest
from programs import GEN2, S, V, barrier, dtype_of, gm, load, mask, op, program, store, sync, ub

from autotile.base.dtypes import F16, F32, I32, U8, U16
from autotile.errors import ExecutionError
from autotile.machine.isa.instructions import limit
from autotile.machine.isa.program import L1, Addresses, Buffer, Call, Invoke, Literal, Pointer
from autotile.machine.simulator.executor import run
from autotile.machine.simulator.timer import time_program

APART = 4096
COUNT_MODE = Call("set_mask_count", ())


def call(name, *leading, **named):
    return op(name, *leading, target=GEN2, **named)


def counting(elements):
    return COUNT_MODE, Call("set_vector_mask", (0, elements))


def padded(values, dtype):
    array = np.zeros(APART // np.dtype(dtype).itemsize, dtype)
    array[: len(values)] = values
    return array


def after(calls, *arrays, barriers=True):
    """The first array, once `calls(pointers in UB)` have run on all of them, 4,096 bytes apart."""
    tensors = [gm(f"t{n}", dtype_of(one), one.size) for n, one in enumerate(arrays)]
    local = [ub(f"u{n}", dtype_of(one), one.size, n * APART) for n, one in enumerate(arrays)]
    body = [*(load(u, t, APART // 32) for u, t in zip(local, tensors, strict=True)), barrier()]
    for one in (mask(), *calls(*local)):
        body += (barrier(), one) if barriers else (one,)
    body += (barrier(), store(tensors[0], local[0], APART // 32, target=GEN2))
    return run(program(*body, inputs=tensors, outputs=tensors[:1]), GEN2, arrays)[0]


@dataclass
class Reader:
    """A routine that only reads a register."""

    name: str
    value: int | None = None

    def may_write(self, position):
        return False

    def run(self, unit, args):
        self.value = unit.read(self.name)


def register_after(name, calls, *arrays):
    reader = Reader(name)
    after(lambda *local: [*calls(*local), Invoke(reader, ())], *arrays)
    return reader.value


RAMP, NOTHING = np.arange(1024, dtype="f4"), np.zeros(1024, "f4")
BITS = padded([0b101, 0, 0, 0, 0, 0, 0, 0, 0b10], "u1")
"""Lanes 0, 2 and 65."""


def test_a_scalar_comparison_packs_its_bits():
    bits = after(lambda d, x: [call("vcmpvs_lt", d, x, Literal(66.5, F32), 2)], BITS, RAMP)
    assert bits[:17].tolist() == [255] * 8 + [0b111] + [0] * 8


def test_select_by_bits_that_were_put_in_the_register():
    def calls(d, x, bits):
        return call("set_cmpmask", bits), call("vsel", d, x + 8, d, 2)

    assert np.flatnonzero(after(calls, NOTHING, RAMP, BITS)).tolist() == [0, 2, 64, 66]


def test_select_between_a_vector_and_a_constant():
    def calls(d, x, bits, constant):
        return call("set_cmpmask", constant), call("vsel", d, x + 8, bits, 2, mode=1)

    chosen = after(calls, NOTHING, RAMP, BITS, padded([-1], "f4"))
    assert {n: x for n, x in enumerate(chosen[:128]) if x != -1} == {0: 8, 2: 10, 65: 73}


def select_by_address(address):
    def calls(d, x, bits, held):
        return call("set_cmpmask", held), *counting(66), call("vsel", d, x + 8, x, 0, mode=2)

    return after(calls, NOTHING, RAMP, BITS, padded([address], "u4"))


def test_select_by_the_bits_at_an_address():
    assert select_by_address(2 * APART)[:67].tolist() == [8, 1, 10, *range(3, 65), 73, 0]
    with pytest.raises(ExecutionError, match="no address of a block"):
        select_by_address(2 * APART + 4)


def gathered(offsets, dtype="u4"):
    def calls(d, x, at):
        return *counting(len(offsets)), call("vgather", d, at, APART)

    table = padded(range(100, 200), dtype)
    return after(calls, np.zeros_like(table), table, padded(offsets, "u4"))


def test_a_gather_counts_bytes():
    assert gathered([8, 0, 8, 396])[:5].tolist() == [102, 100, 102, 199, 0]
    assert gathered([2] * 130, "u2")[128:131].tolist() == [101, 101, 0]


@pytest.mark.parametrize(("offset", "fault"), [(2, "not aligned"), (1 << 20, "outside UB")])
def test_a_gather_refuses_a_bad_address(offset, fault):
    with pytest.raises(ExecutionError, match=fault):
        gathered([offset])


@pytest.mark.parametrize(
    ("pattern", "count", "repeat", "kept"),
    [
        (1, 6, 1, [0, 2, 4]),
        (6, 8, 2, [3, 7, 19, 23]),
        (7, 1, 3, [0, 16, 32]),
        (0, 70, 1, [0, 2, 65]),
    ],
)
def test_compression(pattern, count, repeat, kept):
    def calls(d, x, bits):
        bits = Pointer(bits.buffer, x.dtype)
        return *counting(count), call("vreducev2", d, x, bits, repeat, 1, pattern, 2, 0)

    arrays = np.full(1024, 999, "u4"), np.arange(1024, dtype="u4"), BITS
    assert after(calls, *arrays)[: len(kept) + 1].tolist() == [*kept, 999]
    assert register_after("rsvd_cnt", calls, *arrays) == len(kept)


def test_a_counted_copy_takes_the_count_in_each_repeat():
    def calls(d, x):
        return *counting(70), call("vcopy", d, x, 2, src_block=0, dst_repeat=9, src_repeat=1)

    copied = after(calls, np.zeros(1024, "i4"), np.arange(1024, dtype="i4"))
    assert copied[62:75].tolist() == [6, 7, 0, 1, 2, 3, 4, 5, 0, 0, 8, 9, 10]


@pytest.mark.parametrize(
    ("name", "dtype", "named", "expected"),
    [
        ("vshl", "i2", {}, [28, -24, -4]),
        ("vshr", "i2", {}, [1, -2, 8191]),
        ("vshr", "i2", {"round": 1}, [2, -1, 8192]),
        ("vshr", "u2", {"round": 1}, [1, 16382, 8191]),
    ],
)
def test_shifts(name, dtype, named, expected):
    x = padded([7, -6, 32767], "i2").view(dtype)
    assert after(lambda d: [call(name, d, d, 2, **named)], x)[:3].tolist() == expected


@pytest.mark.parametrize(
    ("name", "source", "result", "values", "control", "expected"),
    [
        ("s642s32", "i8", "i4", [2**32 + 5, -(2**40)], 0, [2**31 - 1, -(2**31)]),
        ("s642s32", "i8", "i4", [2**32 + 5, -(2**40)], 1 << 59, [5, 0]),
        ("s322s64", "i4", "i8", [-7], 0, [-7]),
        ("s642f32r", "i8", "f4", [2**60 + 2**36 + 1], 0, [2**60 + 2**37]),
        ("s642f32z", "i8", "f4", [2**60 - 1], 0, [2**60 - 2**36]),
        ("f322s64f", "f4", "i8", [-0.5, 1e30, np.nan], 0, [-1, 2**63 - 1, 0]),
        ("s162f16c", "i2", "f2", [2049], 0, [2050]),
    ],
)
def test_conversions(name, source, result, values, control, expected):
    def calls(d, x):
        return Call("set_ctrl", (control,)), call(f"vconv_{name}", d, x)

    converted = after(calls, padded([], result), padded(values, source))
    assert converted[: len(values)].tolist() == expected


def test_sums_of_pairs():
    sums = after(lambda d, x: [call("vcpadd", d, x, 2, 1)], NOTHING, RAMP)
    assert sums[:65].tolist() == [*range(1, 256, 4), 0]


def test_the_accumulator_sums_all_repeats():
    def calls(x):
        return *counting(130), call("vcadd", x, x, mode=1)

    assert register_after("acc_val", calls, RAMP) == np.float32(129 * 65).view("u4")
    assert (after(calls, RAMP) == RAMP).all()


def test_the_best_of_all_repeats_comes_with_its_place():
    def calls(d, x):
        return *counting(200), call("vcmax", d, x, 1, 1, order=2)

    x = NOTHING.copy()
    x[[195, 198, 200]] = 2, 2, 9
    assert register_after("max_min_cnt", calls, NOTHING, x) == 195 << 32 | 0x40000000


def test_a_register_needs_a_flag_before_it_is_read():
    def summing(*between):
        read = Invoke(Reader("acc_val"), ())
        after(lambda x: [call("vcadd", x, x, mode=1), *between, read], RAMP, barriers=False)

    summing(*sync(V, S))
    with pytest.raises(ExecutionError, match="no flag orders get_acc_val"):
        summing()


def test_sorting_and_merging_are_stable():
    def calls(d, scores, indices, groups):
        lists = (3 * APART + 256) // 8 << 16 | 3 * APART // 8
        merge = Call("vmrgsort4", (d, lists, 32 << 16 | 32, 0b0011 << 8 | 1))
        return call("vbitsort", groups, scores, indices, 2), merge

    scores = NOTHING.copy()
    scores[[3, 5, 40, 41, 7, 8]] = 2, 1, 2, np.inf, -1, np.copysign(np.nan, -1)
    records = after(calls, NOTHING, scores, np.arange(1024, dtype="u4"), NOTHING)
    assert records[:10:2].tolist() == [np.inf, 2, 2, 1, 0]
    assert records.view("u4")[1:128:2][[0, 1, 2, 3, 4, 62, 63]].tolist() == [41, 3, 40, 5, 0, 7, 8]


def test_bytes_are_transposed_by_halves_of_blocks():
    def calls(d, x):
        rows = tuple(range(0, 256, 32))
        for register, base in enumerate((d, d + 256, x, x + 256)):
            yield Call("set_va_reg_sb", (f"VA{register}", Addresses(base, rows)))
        yield call("scatter_vnchwconv_b8", "VA0", "VA2", 1, 0, 0, src_upper=1)

    x = padded(np.arange(512) % 251, "u1")
    moved = after(calls, padded([], "u1"), x)[:512].reshape(16, 32)
    assert (moved[:, :16] == x[:512].reshape(16, 32)[:, 16:].T).all()
    assert not moved[:, 16:].any()


def test_a_load_pads_with_the_value_that_was_set():
    x, y, row = gm("x", U16, 16), gm("y", U16, 16), ub("row", U16, 16)
    body = (
        Call("set_mov_pad_val", (0x70009,)),
        call("copy_gm_to_ubuf_align_b16", row, x, length=6, left_pad=2, right_pad=1),
        barrier(),
        store(y, row, target=GEN2),
    )
    (padded_row,) = run(program(*body, inputs=[x], outputs=[y]), GEN2, [np.arange(16, dtype="u2")])
    assert padded_row.tolist() == [9, 9, 0, 1, 2, *[9] * 11]


@pytest.mark.parametrize(("kind", "expected"), [("max", [5, 7]), ("min", [-3, 5])])
def test_atomic_extremes(kind, expected):
    x, y, row = gm("x", I32, 8), gm("y", I32, 8), ub("row", I32, 8)
    modes = Call("set_atomic_s32", ()), Call(f"set_atomic_{kind}", ())
    body = load(row, x), barrier(), *modes, store(y, row, target=GEN2)
    arrays = np.int32([-3, 7] * 4), np.full(8, 5, "i4")
    (combined,) = run(program(*body, inputs=[x, y], outputs=[y], blocks=2), GEN2, arrays)
    assert combined[:2].tolist() == expected


def test_filling_l1_skips_its_gaps():
    y, l1 = gm("y", F16, 64), Pointer(Buffer("l1", L1, F16, 128), F16)
    body = (
        Call("create_cbuf_matrix", (l1, 4 << 16 | 1, Literal(1, F16))),
        barrier(),
        Call("create_cbuf_matrix", (l1, 1 << 32 | 1 << 16 | 2, Literal(3, F16))),
        barrier(),
        call("copy_cbuf_to_gm", y, l1, length=4),
    )
    assert run(program(*body, outputs=[y]), GEN2, [])[0][::16].tolist() == [3, 1, 3, 1]


def test_our_own_kernels_keep_to_the_stride_that_the_manual_promises():
    def calls(d):
        return [call("vector_dup", d, Literal(1, F32), 1, dst_repeat=300)]

    assert after(calls, NOTHING).sum() == 64
    assert limit("vector_dup", "dst_repeat", GEN2) == 255


@pytest.mark.parametrize(("name", "slope"), [("vcopy", 1), ("vreducev2", 14)])
def test_a_count_for_each_repeat_is_timed_so(name, slope):
    def microseconds(repeat):
        d, x = ub("d", U16, 32768), ub("x", U16, 32768, 65536)
        pointers = (d, x) if name == "vcopy" else (d, x, Pointer(x.buffer, U8))
        body = *counting(129), call(name, *pointers, repeat), barrier()
        return time_program(program(*body), GEN2, "cold").time_us

    cycles = (microseconds(20) - microseconds(10)) * GEN2.clock_mhz
    assert cycles == pytest.approx(10 * 2 * slope)
