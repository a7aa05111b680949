from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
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
    sync,
    ub,
    wait_flag,
)

from autotile.base.dtypes import F16, F32, I32
from autotile.base.integers import Var, both, equal, less
from autotile.errors import ExecutionError, InputError
from autotile.machine.isa.program import (
    BLOCK_IDX,
    Assign,
    Call,
    Element,
    ElementStore,
    For,
    If,
    Literal,
)
from autotile.machine.simulator.executor import DenseTensor, SparseTensor, execute, run
from autotile.machine.simulator.leniency import Leniency

X, Y, W = gm("x", F32, 128), gm("y", F32, 128), gm("w", F32, 128)
A, B, C = (ub(name, F32, 128, 512 * n) for n, name in enumerate("abc"))
DATA = np.arange(128, dtype="f4")
ONE = Literal(1, F32)


def outcome(*body, blocks=1, target=GEN1, leniency=None):
    tensors = {X.buffer: DenseTensor(X.buffer, DATA)}
    tensors |= {pointer.buffer: DenseTensor(pointer.buffer) for pointer in (Y, W)}
    execute(
        program(*body, inputs=[X], outputs=[Y], workspaces=[W], blocks=blocks),
        target,
        tensors,
        leniency,
    )
    return tensors[Y.buffer].values


def dup(dst, repeat=1):
    return op("vector_dup", dst, ONE, repeat)


@pytest.mark.parametrize("target", [GEN1, GEN2], ids=str)
@pytest.mark.parametrize(("tiles", "blocks"), [(7, 3), (150, 1), (2, 500)])
def test_a_double_buffered_kernel(tiles, blocks, target):
    x = np.random.default_rng(0).normal(size=(tiles, 128)).astype("f2")
    (y,) = run(halving(tiles, blocks, 128, target), target, [x])
    assert (y == x.ravel() / 2).all()


@pytest.mark.parametrize("pipes", [(MTE2, V), (V, MTE3), (V, MTE2), (MTE3, V)])
def test_every_flag_of_that_kernel_is_needed(pipes):
    def without_flags(body):
        for statement in body:
            if isinstance(statement, For):
                yield replace(statement, body=tuple(without_flags(statement.body)))
            elif not isinstance(statement, Call) or statement.args[:2] != pipes:
                yield statement

    whole = halving(6, 1, 128)
    (launch,) = whole.launches
    broken = replace(launch, body=tuple(without_flags(launch.body[0].then)))
    with pytest.raises(ExecutionError, match="hazard"):
        run(replace(whole, launches=(broken,)), GEN1, [np.ones(6 * 128, "f2")])


REFUSALS = {
    "field overflow: repeat is 256": [mask(), dup(A, 256)],
    "field overflow: src_gap is -1": [load(A, X, src_gap=-1)],
    "bursts and length must be at least 1": [load(A, X, 0)],
    "not aligned to 32 bytes": [load(A + 1, X)],
    "bytes 0 to 768 are outside a, which has 512": [mask(), dup(A, 3)],
    "bytes -32 to 0 are outside b": [load(B + -8, X)],
    "outside UB": [load(ub("high", F32, 64, GEN1.memories["UB"] - 32), X, 2)],
    "bytes 484 to 548 are outside x": [load(A, X + 121, 2)],
    "vbrcb: ascend910 has no such instruction": [op("vbrcb", A, B)],
    "unknown instruction 'vaddd'; did you mean 'vadd'": [Call("vaddd", ())],
    "does not have it for float32": [mask(), op("vrelu", A, B)],
    "mix float32 and float16": [mask(), op("vabs", A, replace(B, dtype=F16))],
    "src points at float32, not float16": [mask(), op("vconv_f162f32", A, B)],
    "takes 10 operands": [op("vsel", A, B, C, target=GEN2)],
    "src cannot be": [op("vabs", A, X)],
    "mask has not been set": [dup(A)],
    "the mask is all zero$": [mask(0)],
    "all zero in the lanes of float32": [Call("set_vector_mask", (1, 0)), dup(A)],
    "neither identical nor disjoint": [mask(), op("vabs", A + 8, A)],
    "src0 reads what an earlier repeat wrote": [
        mask(),
        op("vadd", A, A, B, 2, dst_repeat=0, src0_repeat=0),
    ],
    "src reads what an earlier repeat wrote": [mask(8), op("vabs", A + 8, A, 2, 1, 1, 1, 1)],
    "VA0 has not been set": [Call("scatter_vnchwconv_b16", ("VA0", "VA2", 1, 0, 0))],
    "RAW hazard on byte 32 of a: no flag": [load(A + 8, X), store(Y, A, 2)],
    "WAR hazard on byte 0 of a: no flag": [store(Y, A), load(A, X)],
    "WAW hazard on byte 0 of a: no barrier": [load(A, X), load(A, X)],
    "RAW hazard on byte 0 of a: no barrier": [mask(), dup(A), op("vabs", B, A)],
    "RAW hazard on byte 0 of CMPMASK": [mask(), op("vcmp_lt", A, B), op("vsel", C, A, B)],
    "after an earlier write on PIPE_MTE2": [
        set_flag(MTE2, MTE3),
        load(A, X),
        wait_flag(MTE2, MTE3),
        store(Y, A),
    ],
    "the value of r: RAW hazard": [load(A, X), Assign(Var("r"), Element(A))],
    "after an earlier write on PIPE_S": [ElementStore(A, 1), store(Y, A)],
    "set twice": [set_flag(V, MTE3), set_flag(V, MTE3)],
    "would hang": [set_flag(V, MTE3, 1), wait_flag(V, MTE3, 0)],
    "event id 4 is outside 0 to 3": [set_flag(V, MTE3, 4)],
    r"flag \(PIPE_V, PIPE_MTE3, 0\) is left up": [set_flag(V, MTE3)],
    "no barrier on PIPE_S": [barrier(S)],
    r"WAW hazard on y\[4\]": [store(Y, A), store(Y + 4, A)],
    "x, which is only an input": [store(X, A)],
    "divides -1 by 2": [load(A, X + (BLOCK_IDX - 1) // 2)],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(ExecutionError, match=f"^launch kernel, block 0, .*{message}"):
        outcome(*REFUSALS[message])


def test_two_blocks_may_not_write_the_same_element():
    with pytest.raises(ExecutionError, match=r"block 1, copy_ubuf_to_gm: .*y\[7\], which block 0"):
        outcome(store(Y + BLOCK_IDX * 7, A), blocks=2)


def test_a_mask_write_is_a_barrier_only_for_foreign_kernels_where_the_target_says_so():
    def body(target):
        return mask(), dup(A), mask(), op("vabs", B, A), barrier(), store(Y, B, target=target)

    assert outcome(*body(GEN1), leniency=(leniency := Leniency()))[0] == 1
    assert len(leniency.warnings) == 1
    with pytest.raises(ExecutionError, match="RAW hazard"):
        outcome(*body(GEN1))
    with pytest.raises(ExecutionError, match="RAW hazard"):
        outcome(*body(GEN2), target=GEN2, leniency=Leniency())
    with pytest.raises(ExecutionError, match="RAW hazard"):
        outcome(mask(), dup(B), mask(), dup(A), op("vabs", B, A), leniency=Leniency())


def test_hazards_and_bounds_count_enabled_lanes_only():
    small = ub("small", F32, 3, 2048)
    evens, odds = (Call("set_vector_mask", (0, lanes)) for lanes in (0b0101, 0b1010))
    body = evens, dup(small), dup(A), odds, dup(A), barrier(), store(Y, A, target=GEN2)
    np.testing.assert_array_equal(outcome(*body, target=GEN2)[:5], [1, 1, 1, 1, np.nan])


PIPES = st.sampled_from([S, V, MTE2, MTE3])
EVENTS = st.one_of(
    st.tuples(st.just("touch"), PIPES, st.integers(0, 15)),
    st.tuples(st.just("flag"), PIPES, PIPES).filter(lambda event: event[1] != event[2]),
    st.tuples(st.just("barrier"), st.sampled_from([V, MTE2, MTE3, ALL]), st.none()),
)


@settings(max_examples=150, deadline=None)
@given(st.lists(EVENTS, min_size=10, max_size=60), st.integers(1, 40))
def test_hazards_are_exactly_the_unordered_conflicts(events, rounds):
    """Against sets of earlier instructions. Races are left out, and then the last is put back."""
    body, racing = [mask(8)], None
    touches, raised = [], {}
    before = {pipe: set() for pipe in (S, V, MTE2, MTE3)}

    def own(pipe):
        return {n for n, touch in enumerate(touches) if pipe in (touch[0], ALL)}

    for kind, pipe, other in events * rounds:
        if kind == "barrier":
            body.append(barrier(pipe))
            for each in before if pipe is ALL else [pipe]:
                before[each] |= own(pipe)
        elif kind == "flag" and (pipe, other) not in raised:
            body.append(set_flag(pipe, other))
            raised[pipe, other] = before[pipe] | own(pipe)
        elif kind == "flag":
            body.append(wait_flag(pipe, other))
            carried = raised.pop((pipe, other))
            for each in before if other is S else [other]:
                before[each] |= carried
        else:
            at = A + 8 * other
            into_slack = store(Y + 128, at, target=GEN2)
            call = {S: ElementStore(at, 0), V: dup(at), MTE2: load(at, X), MTE3: into_slack}[pipe]
            if any(
                block == other and n not in before[pipe] and not (earlier is pipe in (S, MTE3))
                for n, (earlier, block) in enumerate(touches)
            ):
                racing = [*body, call]
            else:
                body.append(call)
                touches.append((pipe, other))
    outcome(*body, *(wait_flag(*pipes) for pipes in raised), target=GEN2)
    if racing:
        with pytest.raises(ExecutionError, match="hazard"):
            outcome(*racing, target=GEN2)


def test_each_block_starts_with_poison():
    body = If(equal(BLOCK_IDX, 0), (load(A, X),)), barrier(), store(Y + BLOCK_IDX * 8, A)
    result = outcome(*body, blocks=2)
    assert (result[:8] == DATA[:8]).all()
    assert (result[8:16].view("u1") == 0xFF).all()


def test_slack_gives_poison_and_drops_stores():
    spill = load(A, X), barrier(), store(W + 124, A), barrier()
    result = outcome(*spill, load(B, W + 124), barrier(), store(Y, B))
    np.testing.assert_array_equal(result[:8], [0, 1, 2, 3, *[np.nan] * 4])


def test_a_load_sees_poison_unless_the_store_is_ordered_before_it():
    def through_workspace(*between):
        there = load(A, X), *sync(MTE2, MTE3), store(W, A)
        return outcome(*there, *between, load(B, W), barrier(), store(Y, B))[:8]

    assert (through_workspace(*sync(MTE3, MTE2)) == DATA[:8]).all()
    assert np.isnan(through_workspace()).all()


def test_only_a_later_launch_sees_another_blocks_store():
    writer, reader = (load(A, X, 16), barrier(), store(W, A, 16)), (load(B, W, 16), barrier())
    reader += (store(Y, B, 16),)
    assert np.isnan(outcome(If(equal(BLOCK_IDX, 0), writer, reader), blocks=2)).all()
    first, second = (
        program(*body, inputs=[X], outputs=[Y], workspaces=[W]) for body in (writer, reader)
    )
    (y,) = run(replace(first, launches=first.launches + second.launches), GEN1, [DATA])
    assert (y == DATA).all()


def test_scalar_code_reads_writes_and_branches():
    index, picked = gm("index", I32, 8), gm("picked", I32, 8)
    indices, results = ub("indices", I32, 8), ub("results", I32, 8, 32)
    i, r = Var("i"), Var("r")
    inside = both(less(-1, r), less(r, 8))
    pick = If(
        inside,
        (ElementStore(results + i, Element(indices + r) * 2**30),),
        (ElementStore(results + i, 0),),
    )
    body = (
        load(indices, index),
        *sync(MTE2, S),
        For(i, 0, 8, (Assign(r, Element(indices + i)), pick)),
        *sync(S, MTE3),
        store(picked, results),
    )
    wanted = np.array([1, 2, -5, 8, 0, 0, 0, 0], "i4")
    (result,) = run(program(*body, inputs=[index], outputs=[picked]), GEN1, [wanted])
    assert result[:5].tolist() == [-(2**31), -(2**30), 0, 0, 2**30]


def test_run_checks_its_arrays_and_results_and_leaves_the_arrays_alone():
    in_place = program(mask(), dup(A, 2), barrier(), store(X, A, 16), inputs=[X], outputs=[X])
    array = DATA.copy()
    assert (run(in_place, GEN1, [array])[0] == 1).all()
    assert (array == DATA).all()
    with pytest.raises(InputError, match="x takes 128 elements of float32, not 128 of float64"):
        run(in_place, GEN1, [DATA.astype("f8")])
    with pytest.raises(ExecutionError, match=r"y\[8\] is never written \(120 of 128"):
        run(program(store(Y, A), outputs=[Y]), GEN1, [])


def test_sparse_tensors_hold_only_what_is_stored():
    size = 1 << 40
    x, y = gm("x", F32, size), gm("y", F32, size)
    body = (
        load(A, x + (size - 28), bursts=2, src_gap=2),
        barrier(),
        store(y + 5, A, bursts=2, dst_gap=1000),
        store(y + (size - 2), A),
    )
    result = SparseTensor(y.buffer)
    tensors = {x.buffer: SparseTensor(x.buffer, lambda at: size - at), y.buffer: result}
    execute(program(*body, inputs=[x], outputs=[y]), GEN1, tensors)
    at = np.array([4, 5, 12, 13, 8013, 8016, 8017, size - 1, size])
    nan = np.nan
    np.testing.assert_array_equal(result.elements(at), [nan, 28, 21, nan, 4, 1, nan, 27, nan])
    assert result.written(at).tolist() == [0, 1, 1, 0, 1, 1, 1, 1, 0]


def test_sparse_tensors_catch_races_too():
    with pytest.raises(ExecutionError, match="which block 0 also writes"):
        execute(
            program(store(Y, A), outputs=[Y], blocks=2), GEN1, {Y.buffer: SparseTensor(Y.buffer)}
        )
