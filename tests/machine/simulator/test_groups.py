"""Mixed launches: what the executor refuses, and the timer against plain stepping."""

from dataclasses import replace

import numpy as np
import pytest
from groups import (
    FIX,
    HALF,
    ROWS,
    STAGED,
    SUMS,
    TILE,
    M,
    chip_barrier,
    data,
    exchange,
    fixpipe,
    halve,
    mad,
    mixed,
    operands,
    ring,
    square,
)
from machine.simulator.stepping import stepped
from programs import GEN1, GEN2, MTE2, MTE3, S, barrier, gm, load, mask, op, program, store, sync

from autotile.base.dtypes import F16, F32, I8, I64, U8
from autotile.base.integers import Var, equal, less
from autotile.errors import ExecutionError, InputError
from autotile.machine.isa.cross_core import Mode, signal, wait
from autotile.machine.isa.program import (
    FB,
    SUB_BLOCK_IDX,
    Assign,
    Buffer,
    Call,
    Element,
    ElementStore,
    For,
    If,
    Mix,
    Pointer,
    on_units,
)
from autotile.machine.isa.scaling import SCALE
from autotile.machine.simulator.executor import run
from autotile.machine.simulator.steering import steered
from autotile.machine.simulator.tensors import Bursts
from autotile.machine.simulator.timer import time_program
from autotile.machine.simulator.timer.tree import Stream

X, Y, W = gm("x", F16, TILE), gm("y", F32, TILE), gm("w", F32, TILE)


def halved_squares(x):
    tiles = x.reshape(-1, 16, 16).astype(np.float32)
    return tiles @ tiles.swapaxes(1, 2) / 2


def run_alone(cube, vector, **more):
    kernel = mixed(cube, vector, [X], workspaces=[W], **more)
    return run(kernel, GEN2, [data(kernel)])


@pytest.mark.parametrize(
    "options", [{}, {"slots": 1}, {"slots": 3, "lag": 2}, {"unit_flag": True}, {"slots": 15}]
)
def test_tiles_pass_through_a_ring(options):
    kernel = ring(20, 2, **options)
    (y,) = run(kernel, GEN2, [x := data(kernel)])
    assert (y == halved_squares(x).ravel()).all()


def test_a_barrier_orders_all_groups():
    (y,) = run(kernel := exchange(3), GEN2, [x := data(kernel)])
    assert (y == np.roll(halved_squares(x), -1, 0).ravel()).all()


def test_vector_cores_order_each_other_in_mode_1():
    def swap(*meeting):
        put = load(ROWS, W + SUB_BLOCK_IDX * HALF, 16), *sync(MTE2, MTE3)
        put += store(W + SUB_BLOCK_IDX * HALF, ROWS, 16, target=GEN2), *sync(MTE3, MTE2)
        run_alone((), (*put, *meeting, load(ROWS, W + (1 - SUB_BLOCK_IDX) * HALF, 16)))

    swap(signal(MTE3, 5, Mode.VECTORS), wait(5))
    with pytest.raises(ExecutionError, match=r"vector core 1, .*WAR hazard on w.* vector core 0"):
        swap()


SPILL = If(equal(SUB_BLOCK_IDX, 1), (store(W, ROWS, 1, target=GEN2),))
FAULTS = {
    r"RAW hazard on passed\[0\].* PIPE_FIX by the cube core": ring(2, full=False, free=False),
    r"WAR hazard on w\[0\].* PIPE_MTE2 by vector core 0": mixed(
        (wait(1), *square(W, X)), (load(ROWS, W), signal(MTE3, 1)), [X], (), [W]
    ),
    r"WAW hazard on w\[0\].* by the cube core": mixed(square(W, X), (SPILL,), [X], (), [W]),
    r"RAW hazard on w\[0\]": mixed(
        (*square(W, X), signal(MTE2, 1)), (wait(1), load(ROWS, W)), [X], (), [W]
    ),
    "block 1, the cube core.* WAR hazard .* of block 0": exchange(
        2, ((signal(FIX, 1),), (wait(1),))
    ),
    "which block 0 also writes": mixed(square(W, X), (), [X], (), [W], blocks=2),
    "hangs.* the cube core for cross-core flag 3": mixed(
        (wait(3),), (If(equal(SUB_BLOCK_IDX, 0), (signal(MTE3, 3),)),), [X]
    ),
    "needs all 25 blocks at once, and 24 can run": mixed(*chip_barrier(), [X], blocks=25),
    "flag 2 may overflow": ring(40, slots=16),
    "flag 3 may overflow": mixed([signal(FIX, 3)] * 16, (), [X]),
    "vector core 0, at its end: cross-core flag 4 is left up": mixed((signal(FIX, 4),), (), [X]),
    "signalled cross-core flag 4 in mode 2 more often": mixed(
        (), (If(SUB_BLOCK_IDX, (signal(MTE3, 4),)),), [X]
    ),
    "changes its mode": mixed((signal(FIX, 4),), (signal(MTE3, 4, Mode.VECTORS),), [X]),
    "PIPE_S cannot signal": mixed((signal(S, 1),), (), [X]),
    "mode 2 needs a group with both": mixed((), (signal(MTE3, 1),), [X], mix=Mix(0, 1)),
    "declared __mix__": program(wait(1), inputs=[X]),
    "vector cores of ascend910b1, which have no L1": mixed((), operands(X), [X]),
    "no mad with unit flag 3": mixed(
        (*operands(X), mad(2), *fixpipe(W, unit_flag=3)), (), [X], (), [W]
    ),
    "no store has emptied": mixed((*operands(X), mad(3), barrier(M), mad(2)), (), [X]),
    "a unit flag is left up": mixed((*operands(X), mad(3)), (), [X]),
    "RAW hazard on byte 0 of l0c": mixed((*operands(X), mad(3), *fixpipe(W)), (), [X], (), [W]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_refused(message):
    with pytest.raises(ExecutionError, match=message):
        run(FAULTS[message], GEN2, [data(FAULTS[message])])


@pytest.mark.parametrize("start", ["hangs.*", "needs all", "flag 3 may", "declared"])
def test_the_timer_refuses_what_never_ends(start):
    message = next(one for one in FAULTS if one.startswith(start))
    with pytest.raises(ExecutionError, match=message):
        time_program(FAULTS[message], GEN2, "cold")


def test_a_counter_may_overflow_even_where_its_reader_happens_to_keep_up():
    def one_way(trips):
        loops = (For(Var("i"), 0, trips, (call,)) for call in (signal(FIX, 1), wait(1)))
        run_alone(*[(loop,) for loop in loops])

    one_way(15)
    with pytest.raises(ExecutionError, match="overflow"):
        one_way(16)


def test_signals_need_their_base_address_and_a_chip_with_separate_cores():
    (launch,) = (kernel := mixed((), (), [X])).launches
    bare = replace(launch, body=on_units((signal(FIX, 1),), (wait(1),)))
    with pytest.raises(ExecutionError, match="set_ffts_base_addr has not been called"):
        run(replace(kernel, launches=(bare,)), GEN2, [data(kernel)])
    with pytest.raises(InputError, match="no separate cube and vector cores"):
        run(kernel, GEN1, [data(kernel)])


def test_bursts_share_exactly_the_elements_that_both_touch():
    rng = np.random.default_rng(0)
    for _ in range(300):
        one, other = (Bursts(*rng.integers((0, 1, 4, 1), (20, 4, 12, 5)).tolist()) for _ in "ab")
        shared = np.intersect1d(one.indices(), other.indices())
        assert one.first_shared(other) == (shared[0] if len(shared) else None)


def scale_word(scale, **fields):
    return SCALE.pack(float_bits=int(np.float32(scale).view(np.uint32)), **fields)


@pytest.mark.parametrize(("dtype", "relu"), [(I8, 0), (I8, 1), (U8, 0)])
def test_the_fixpipe_scales_by_ten_bits_and_saturates(dtype, relu):
    y, word = gm("y", dtype, TILE), scale_word(3.0009, offset=-3, is_signed=int(dtype is I8))
    stored = Call("set_quant_pre", (word,)), *fixpipe(y, quant=24, relu=relu)
    kernel = mixed((*operands(X), mad(), *sync(M, FIX), *stored), (), [X], [y])
    (found,) = run(kernel, GEN2, [x := data(kernel)])
    sums = np.maximum(2 * halved_squares(x).ravel(), 0 if relu else -np.inf)
    assert (found == np.clip(3 * sums - 3, *dtype.limits)).all()


def test_the_fixpipe_takes_a_scale_for_each_column_from_its_buffer():
    y, scales = gm("y", I8, TILE), gm("scales", I64, 16)
    table, staged = Pointer(Buffer("table", FB, I64, 256), I64), replace(STAGED, dtype=I64)
    body = (
        *operands(X),
        mad(),
        op("copy_gm_to_cbuf", staged, scales, length=4, target=GEN2),
        *sync(MTE2, FIX),
        op("copy_cbuf_to_fbuf", table + 16, staged, length=1, target=GEN2),
        Call("set_fpc", (1 << 8,)),
        barrier(FIX),
        *sync(M, FIX),
        *fixpipe(y, SUMS, quant=23),
    )
    kernel, factors = mixed(body, (), [X, scales], [y]), np.arange(16) / 8
    words = np.array([scale_word(one, is_signed=1) for one in factors])
    (found,) = run(kernel, GEN2, [x := data(kernel), words])
    assert (found == np.clip(np.rint(2 * halved_squares(x) * factors), -128, 127).ravel()).all()


def batched(tiles):
    """Three of the cube's trips for one of the vector cores', which do unequal work."""
    i, j, k = Var("i"), Var("j"), Var("k")
    cube = For(i, 0, 3 * tiles, (*square(W, X), signal(FIX, i % 2), If(less(3, i), (wait(7),))))
    work = wait((3 * j + k) % 2), If(SUB_BLOCK_IDX, halve(Y, W)), signal(MTE3, 7)
    return mixed((cube, *[wait(7)] * 4), (For(j, 0, tiles, (For(k, 0, 3, work),)),), [X], [Y], [W])


TIMED = {
    "one slot": ring(30, slots=1),
    "more blocks than groups": ring(7, 26),
    "lookahead": ring(53, slots=3, lag=2),
    "deep ring": ring(100, slots=15),
    "unit flag": ring(41, unit_flag=True),
    "causal": ring(14, 3, slots=3, lag=1, trips=lambda task: task % 10 * 3 + 1),
    "equal tasks": ring(11, slots=3, trips=lambda _: 17),
    "unlike loops": batched(23),
    "barrier": exchange(5),
    "two barriers": exchange(3, tuple((For(Var("n"), 0, 2, one),) for one in chip_barrier())),
}


@pytest.mark.parametrize("name", TIMED)
def test_the_timer_equals_plain_stepping(name):
    (launch,) = time_program(TIMED[name], GEN2, "cold").launches
    expected = stepped(TIMED[name], GEN2, "cold", launch.unrolled.resident)
    assert (launch.pipeline_cycles, launch.bandwidth_cycles) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("trips", [None, lambda task: task % 8 * 100 + 1])
def test_loops_stay_loops(trips):
    def nodes(tiles):
        kernel = ring(tiles, 2, slots=3, lag=2, trips=trips)
        return len(time_program(kernel, GEN2, "cold").launches[0].unrolled.tree(0).parts)

    assert nodes(1200) == nodes(12_000_000)


def test_the_ring_is_read_from_l2_and_more_slots_and_the_unit_flag_save_time():
    kernel = ring(1000, 24)
    (launch,) = time_program(kernel, GEN2, "cold").launches
    assert launch.unrolled.resident == {Stream(kernel.workspaces[0], is_store=False)}
    options = {"slots": 1}, {"slots": 8}, {"slots": 8, "unit_flag": True}
    slow, fast, fastest = (time_program(ring(99, **one), GEN2, "cold").cycles for one in options)
    assert slow > fast > fastest


def test_a_bound_that_the_other_core_has_stored_is_settled():
    passed, count = gm("passed", I64, 1), Var("count")
    cube = wait(1), Assign(count, Element(passed)), For(Var("i"), 0, count, (mask(),))
    stored = If(SUB_BLOCK_IDX, (ElementStore(passed, 1000 * SUB_BLOCK_IDX),))
    kernel = mixed(cube, (stored, barrier(), signal(MTE3, 1)), workspaces=[passed])
    settled, _ = steered(kernel, GEN2, lambda _: None)
    assert 2000 < time_program(settled, GEN2, "cold").cycles - GEN2["block_start_cycles"] < 3000
