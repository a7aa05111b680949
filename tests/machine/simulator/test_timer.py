from dataclasses import replace
from itertools import pairwise, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from machine.simulator.stepping import stepped
from programs import (
    ALL,
    GEN1,
    GEN2,
    MTE2,
    MTE3,
    S,
    V,
    barrier,
    gm,
    halving,
    load,
    mask,
    op,
    program,
    set_flag,
    store,
    ub,
    wait_flag,
)

from autotile.base.dtypes import F16, I32
from autotile.base.integers import (
    OPERATORS,
    Var,
    ceil_div,
    either,
    equal,
    evaluate,
    less,
    maximum,
    minimum,
)
from autotile.errors import InputError
from autotile.machine.isa.banks import BlockWalk, cycles_per_repeat
from autotile.machine.isa.program import BLOCK_IDX, Assign, Element, For, If, Let
from autotile.machine.isa.transfers import Transfer
from autotile.machine.simulator.timer import time_program
from autotile.machine.simulator.timer.runs import probes_of, runs
from autotile.machine.targets import resolve_target

X, Y, A = gm("x", F16, 1 << 12), gm("y", F16, 1 << 24), ub("a", F16, 1 << 15)
CACHES = ("cold", "warm")
FEW_CORES = [resolve_target({"base": base, "cores": 2}) for base in ("ascend910", "ascend910b3")]


def pipeline(*body, blocks=1, target=GEN1, cache="cold"):
    timing = time_program(program(*body, inputs=[X], outputs=[Y], blocks=blocks), target, cache)
    return timing.launches[0].pipeline_cycles


def expression(random, variables, depth=2):
    if not depth or random.random() < 0.25:
        return random.choice(variables) if random.random() < 0.75 else random.randint(0, 12)
    name, left = random.choice(list(OPERATORS)), expression(random, variables, depth - 1)
    if name in ("//", "%"):
        return OPERATORS[name](left, random.randint(1, 5))
    return OPERATORS[name](left, expression(random, variables, depth - 1))


def statements(random, variables, target, depth):
    def size(most):
        value = expression(random, variables)
        return random.choice([random.randint(1, most), value % most + 1])

    def inner(*more):
        return tuple(statements(random, [*variables, *more], target, depth - 1))

    for _ in range(random.randint(1, 6)):
        kind = random.choice("vvlsbmffftt" + "LLLI" * bool(depth))
        if kind == "v":
            yield op(random.choice(["vexp", "vabs"]), A, A, size(200))
        elif kind == "l":
            yield load(A, X, size(300), bursts=size(3), src_gap=size(2) - 1)
        elif kind == "s":
            yield store(Y, A, size(300), target=target)
        elif kind in "bm":
            yield barrier(random.choice([V, MTE2, MTE3, ALL])) if kind == "b" else mask()
        elif kind == "f":
            pipes = random.choice(list(permutations([S, V, MTE2, MTE3], 2)))
            for call in random.sample([set_flag, wait_flag], random.randint(1, 2)):
                yield call(*pipes, random.choice([0, random.choice(variables) % 2]))
        elif kind == "t":
            named = Var("t")
            yield Let(named, expression(random, variables))
            variables = [*variables, named]
        elif kind == "I":
            yield If(expression(random, variables), inner(), inner())
        else:
            index, start = Var("i"), random.choice([0, expression(random, variables)])
            dealt = ceil_div(random.randint(0, 60) - BLOCK_IDX, 5)
            trips = random.choice([random.randint(0, 12), dealt, expression(random, variables)])
            yield For(index, start, start + minimum(trips, 12), inner(index, index))


@settings(max_examples=150, deadline=None)
@given(st.randoms(use_true_random=True), st.sampled_from(FEW_CORES), st.integers(1, 9))
def test_the_timer_equals_stepping(random, target, blocks):
    body = statements(random, [BLOCK_IDX], target, depth=2)
    whole, cache = program(*body, inputs=[X], outputs=[Y], blocks=blocks), random.choice(CACHES)
    (launch,) = time_program(whole, target, cache).launches
    pipeline_cycles, bandwidth_cycles = stepped(whole, target, cache)
    assert launch.pipeline_cycles == pipeline_cycles
    assert launch.bandwidth_cycles == pytest.approx(bandwidth_cycles)


@pytest.mark.parametrize(("tiles", "blocks", "buffers"), [(301, 1, 2), (500, 7, 3), (90, 131, 1)])
def test_a_pipelined_kernel_equals_stepping(tiles, blocks, buffers):
    kernel = halving(tiles, blocks, buffers=buffers)
    (launch,) = time_program(kernel, GEN1, "cold").launches
    assert launch.pipeline_cycles == stepped(kernel, GEN1, "cold")[0]


@settings(max_examples=300, deadline=None)
@given(st.randoms(use_true_random=True), st.integers(-20, 20), st.integers(0, 120))
def test_runs_stand_for_every_value_in_order(random, start, length):
    def representatives(found):
        for like, times in found:
            yield from (list(representatives(like)) if isinstance(like, tuple) else [like]) * times

    def seen(index):
        return [evaluate(value, {var: index, outer: 3}) for value in values]

    var, outer = Var("var"), Var("outer")
    values = [expression(random, [var, var, outer], 3) for _ in range(random.randint(1, 3))]
    found = runs(var, start, start + length, probes_of(var, values), {outer: 3})
    expected = [seen(index) for index in range(start, start + length)]
    assert [seen(index) for index in representatives(found)] == expected


def test_a_billion_trips_with_edges_and_periods():
    i, trips = Var("i"), 10**9
    body = (
        op("vabs", A, A, maximum(100, minimum(200, (trips - i) * 150))),
        If(either(equal(i, 0), less(trips - 4, i)), (op("vabs", A, A, 50),)),
        If(equal(i % 10**6, 7), (op("vabs", A, A, i % 2 + 9),)),
    )
    busy = 200 * (trips - 1) + 150 + 4 * 50 + 1000 * 10
    assert pipeline(For(i, 0, trips, body)) - pipeline() == pytest.approx(busy, abs=40)


def test_lets_that_build_on_each_other_are_not_written_out():
    i, names = Var("i"), [Var(f"t{n}") for n in range(13)]
    lets = [Let(new, minimum(old + 1, old * 2)) for old, new in pairwise(names)]
    body = Let(names[0], i + 1), *lets, op("vabs", A, A, names[-1])
    plain = *(Let(name, 0) for name in names), op("vabs", A, A, i + 13)
    assert pipeline(For(i, 0, 200, body)) == pipeline(For(i, 0, 200, plain))


def test_an_operand_under_a_branch_not_taken_tells_no_trips_apart():
    i, trips = Var("i"), 10**9
    last = If(less(trips - 3, i), (op("vabs", A, A, (trips - i) * 50),))
    loop = For(i, 0, trips, (op("vabs", A, A, 100), last))
    assert pipeline(loop) - pipeline() == pytest.approx(100 * trips + 150, abs=40)


def test_latency_is_paid_at_each_drain_only():
    add = op("vadd", A, A, A, 100)
    assert pipeline(add, add) == pipeline(add) + 100
    assert pipeline(add, barrier(V), add) == pipeline(add) + 100 + GEN1["vadd.latency_cycles"]


def test_double_buffering_overlaps_the_pipes():
    single, double = (time_program(halving(64, 1, buffers=n), GEN1, "cold") for n in (1, 2))
    assert double.cycles < 0.6 * single.cycles


def test_rows_cost_by_their_requests_and_not_their_bytes():
    def strided(blocks):
        return pipeline(load(A, X, blocks, bursts=100, src_gap=32 - blocks), cache="warm")

    assert strided(1) == strided(2) < strided(3) < strided(7)


@pytest.mark.parametrize(
    ("length", "pitch", "alignment", "requests"),
    [
        (512, 1024, 512, 1),
        (2048, 4096, 512, 4),
        (256, 1024, 256, 0.75),
        (128, 1024, 128, 0.75),
        (448, 1024, 512, 2.5),
        (384, 1024, 128, 1.5),
        (512, 1024, 256, 1.25),
        (512, 640, 512, 1.75),
        (14, 512, 512, 1),
        (64, 64, 512, 1 / 8),
    ],
)
def test_a_row_is_cut_into_aligned_powers_of_two(length, pitch, alignment, requests):
    assert Transfer(80, length, pitch).requests(alignment) == 80 * requests


def test_an_address_is_as_aligned_as_all_its_terms():
    def cycles(step):
        i = Var("i")
        rows = load(A, X + i * step, 16, bursts=40, src_gap=16)
        return pipeline(For(i, 0, 4, (rows,)), cache="warm")

    assert cycles(256) == cycles(512) < cycles(128) < cycles(64) < cycles(16) < cycles(1)


@pytest.mark.parametrize(
    ("dst", "src0", "src1", "cycles"),
    [
        (131072, 0, 65792, 1),
        (65536, 0, 16384, 2),
        (82176, 0, 65536, 2),
        (16384, 0, 65792, 1),
        (16416, 0, 65792, 1.75),
        (65792, 0, 65792, 1),
    ],
)
def test_bank_conflicts_are_those_of_the_vendors_example(dst, src0, src1, cycles):
    assert cycles_per_repeat(*(BlockWalk(at // 32, 1, 8) for at in (dst, src0, src1))) == cycles


def test_a_conflict_slows_each_repeat():
    clear, clashing = (pipeline(op("vadd", A, A, A + apart, 100)) for apart in (128, 256))
    assert clashing == clear + 100


def test_a_branch_on_data_costs_its_dearer_side():
    r = Var("r")
    cheap, dear = (op("vabs", A, A, 10),), (op("vabs", A, A, 200),)
    read = Assign(r, Element(replace(A, dtype=I32)))
    assert pipeline(read, If(r, cheap, dear)) == pipeline(read, If(1, dear))
    with pytest.raises(InputError, match="cannot time a loop bound"):
        pipeline(read, For(Var("i"), 0, r, cheap))


def test_blocks_beyond_the_vector_cores_run_in_waves():
    work = op("vabs", A, A, 200)
    one, full, over, most = (pipeline(work, blocks=n, target=GEN2) for n in (1, 48, 49, 65535))
    assert (full, over, most) == pytest.approx((one, 2 * one, 1366 * one))


def test_short_blocks_wait_for_the_scheduler_and_long_ones_do_not():
    def each_us(repeats):
        def time_us(blocks):
            work = For(Var("i"), 0, repeats, (op("vabs", A, A, 200),))
            return time_program(program(work, blocks=blocks), GEN2, "cold").time_us

        return (time_us(9600) - time_us(4800)) / 4800

    assert each_us(1) == pytest.approx(GEN2["launch_per_core_us"]) == each_us(4)
    assert each_us(200) == pytest.approx(2 * each_us(100), rel=0.05)


def test_neighbouring_vector_cores_share_a_port():
    def port_cycles(blocks):
        kernel = program(load(A, X, 1, bursts=100, src_gap=15), inputs=[X], blocks=blocks)
        return time_program(kernel, GEN2, "warm").launches[0].port_cycles

    one = 100 * GEN2["load.request_cycles"]
    assert [port_cycles(n) / one for n in (1, 2, 48, 49, 60)] == pytest.approx([1, 2, 2, 3, 4])


def test_cores_queue_to_store_to_one_line():
    def cycles(elements, step):
        y = gm("y", F16, elements)
        kernel = program(store(y + BLOCK_IDX * step, A, 1, target=GEN2), outputs=[y], blocks=16)
        return time_program(kernel, GEN2, "warm").cycles

    queue = 15 * GEN2["store.queue_cycles"]
    assert cycles(256, 16) - cycles(4096, 256) == pytest.approx(queue, rel=0.01)


def test_launching_costs_more_on_more_cores_and_is_paid_by_each_launch():
    def launch_us(kernel):
        timing = time_program(kernel, GEN2, "cold")
        return timing.time_us - timing.cycles / GEN2.clock_mhz

    narrow, wide = program(), program(blocks=48)
    assert 0.4 < launch_us(narrow) < launch_us(wide) < 3
    twice = replace(narrow, launches=2 * narrow.launches)
    assert launch_us(twice) == pytest.approx(2 * launch_us(narrow))


@pytest.mark.parametrize("target", [GEN1, GEN2], ids=str)
def test_a_large_cold_kernel_approaches_the_memory_bandwidth_from_below(target):
    kernel = halving(10**6, target.vector_cores, 16384, target)
    moved = sum(buffer.size for buffer in kernel.arguments)
    gb_per_s = moved / time_program(kernel, target, "cold").time_us / 1000
    both_ways = 2 / (1 / target["dram_gb_per_s"] + 1 / target["dram_write_gb_per_s"])
    assert 0.8 * both_ways < gb_per_s < 1.01 * both_ways


def test_a_warm_l2_helps_as_far_as_the_tensors_fit():
    def gain(tiles):
        cold, warm = (time_program(halving(tiles, 32, 16384), GEN1, cache) for cache in CACHES)
        return cold.cycles / warm.cycles

    assert gain(500) > 1.2
    assert 1 <= gain(10**5) < 1.01


def test_a_cold_l2_keeps_as_many_stores_however_many_came_before():
    target = resolve_target("ascend910b2")

    def bandwidth_cycles(tiles):
        kernel = halving(tiles, target.vector_cores, 16384, target)
        return time_program(kernel, target, "cold").launches[0].bandwidth_cycles

    # Past L2's size, each further tile costs the same; the first ones cost less.
    one, two, three = (bandwidth_cycles(n * 10**4) for n in (1, 2, 3))
    assert two - one == pytest.approx(three - two)
    assert one < 0.95 * (two - one)


def test_rereads_come_from_l2():
    def bandwidth_cycles(tensor):
        body = For(Var("i"), 0, 2048, (load(A, tensor, 256),))
        timing = time_program(program(body, inputs=[tensor]), GEN1, "cold")
        return timing.launches[0].bandwidth_cycles

    assert bandwidth_cycles(X) < bandwidth_cycles(Y) / 2
