"""Kernels that take a size as a scalar argument."""

import sys
from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import pytest
from host_compiler import compiler_errors, needs_compiler
from hunting.cases import assert_reads_back, case_of, outcome_of
from kernels import CHIPS, GEN1, GEN2, calls, library, mutated, own

import autotile
from autotile import AutotileError
from autotile.base.integers import Symbolic
from autotile.compiler.verification import verify, verify_at
from autotile.errors import VerificationError
from autotile.machine.isa.program import Call, Launch, Let
from autotile.machine.isa.ranged import Rewriter
from autotile.machine.simulator import executor


def over(least, most):
    return {"ranges": {"n": [least, most]}}


def pieces(*entries):
    return {"pieces": [{"up_to": up_to, "dims": dims} for up_to, dims in entries]}


def ranged(op, *shapes, most=300, target=GEN1, **attrs):
    return library(op, *shapes, target=target, keys=over(1, most), **attrs)


def right_at(workload, dims, sizes):
    kernel = autotile.compile(workload, ":memory:", dims)
    for size in sizes:
        verify_at(kernel, {"n": size})
    return kernel


def varying_operands(kernel, prefix):
    return [a for call in calls(kernel, prefix) for a in call.args if isinstance(a, Symbolic)]


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize(
    ("op", "shapes", "attrs", "dims"),
    [
        ("softmax", [["n", 100]], {}, {"i": 7, "blocks": 3}),
        ("softmax", [[3, "n", "half"]], {}, {"i": 2, "j": 300}),
        ("softmax", [[3, "n", "half"]], {}, {"i": 2, "j": 128}),
        ("layer_norm", [[2, "n", "half"], ["n", "half"], ["n", "half"]], {}, None),
        ("reduce_mean", [["n", 40]], {"axis": 0}, {"i": 16, "split_k": 3, "blocks": 3}),
        ("add", [[2, "n", 5], ["n", 1]], {}, {"j": 64}),
        ("transpose", [["n", 20]], {"perm": [1, 0]}, {"j": 48}),
        ("matmul", [["n", 48], [48, 40], [40]], {}, {"m1": 96, "m0": 32, "k1": 32}),
        (
            "matmul",
            [[48, "n", "half"], [48, 32]],
            {"transpose_a": True},
            {"m1": 64, "split_k": 3, "k1": 16},
        ),
    ],
)
def test_one_program_is_right_around_every_tile_repeat_and_block(target, op, shapes, attrs, dims):
    sizes = (1, 15, 64, 129, 300)
    right_at(ranged(op, *shapes, target=target, **attrs), dims, sizes)


@pytest.mark.parametrize("target", CHIPS)
def test_a_batch_can_vary(target):
    right_at(ranged("matmul", ["n", 20, 16], ["n", 16, 32], most=40, target=target), None, (1, 33))


def test_compute_may_use_the_size_as_an_extent_and_as_a_value():
    text = """
    s[i, j] = float32(x[i, j]) if j <= i else 0
    y[i] = sum(s[i, j] for j in range(n)) / n + table[i]
    """
    outputs = {"y": {"shape": ["n"]}}
    workload = own(text, GEN2, outputs, over(2, 90), x=["n", "n", "half"], table=[128])
    kernel = right_at(workload, {"i": 16, "j": 64}, (2, 64, 90))
    x = np.ones((5, 5), np.float16)
    (y,) = kernel.run(x=x, table=np.zeros(128, np.float16)).values()
    np.testing.assert_allclose(y, [0.2, 0.4, 0.6, 0.8, 1], rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "inputs", "dims"),
    [
        ("y[i] = x[i] + t[(i + 3) % 9]", {"x": ["n", "half"], "t": [10]}, {}),
        ("y[i] = x[i] + t[8 - i]", {"x": ["n", "half"], "t": [9]}, {"i": 4}),
        ("y[j] = sum(x[i, j] for i in range(n))", {"x": ["n", 3]}, {"i": 3}),
        ("y[i < 6, j] = x[i, j] + x[i + 1, j]", {"x": [7, "n", "half"]}, {}),
        ("y[i < 6, j] = max(x[i + k, j] for k in range(2))", {"x": [7, "n", "half"]}, {}),
        ("y[i, j] = x[i, j] if i < 4 else 0", {"x": ["n", 16]}, {"i": 2, "j": 16}),
    ],
)
def test_edges_and_windows_beside_the_varying_axis(text, inputs, dims):
    workload = own(text, keys=over(1, 9), **inputs)
    right_at(workload, pieces((3, dims), (9, dims)), (1, 3, 4, 8, 9))


def test_repeats_beyond_255_are_a_loop_that_the_size_bounds():
    sizes = (1, 255 * 128, 255 * 128 + 1, 40_000)
    kernel = right_at(
        ranged("relu", ["n", "half"], most=40_000), {"i": 40_000, "buffers": 1}, sizes
    )
    assert "% 255" in kernel.source
    assert any(255 in call.args for call in calls(kernel, "v"))


def test_the_program_itself_runs_with_nothing_but_its_argument_set():
    """Binding folds expressions with Python's arithmetic; here the executor works them out."""
    kernel = autotile.compile(ranged("softmax", [5, "n", "half"]), dims={"i": 2, "j": 128})
    assert varying_operands(kernel, "set_vector_mask")
    x = np.random.default_rng(0).normal(size=(5, 233)).astype(np.float16)
    (launch,), sized = kernel.program.launches, kernel.at(n=233).program
    tensors = dict(zip(kernel.program.arguments, sized.arguments, strict=True))
    body = Let(launch.sizes[0], 233), *Rewriter(lambda same: same, tensors).body(launch.body)
    program = replace(sized, launches=(Launch(launch.name, launch.blocks, launch.buffers, body),))
    (y,) = executor.run(program, kernel.workload.target, [x])
    assert y.tobytes() == kernel.run(x=x)["y"].tobytes()


def test_only_sizes_with_tiles_under_a_block_are_left_to_one_core():
    workload = ranged("softmax", [8, "n", "half"])
    kernel = right_at(workload, {"i": 2, "j": 64, "blocks": 4}, (7, 8, 11, 65))
    assert [kernel.at(n=size).blocks for size in (7, 8, 65, 300)] == [1, 4, 4, 4]


def test_figures_at_one_size_and_over_the_range():
    dims = pieces((4, {"i": 1, "blocks": 8}), (20, {"i": 2, "blocks": 8}))
    kernel = autotile.compile(ranged("softmax", ["n", 64], most=20), dims=dims)
    sized = [kernel.at(n=size) for size in (1, 2, 4, 8, 16, 20)]
    assert kernel.time_us == pytest.approx(geometric_mean(one.time_us for one in sized))
    assert [one.blocks for one in sized] == [1, 2, 4, 4, 8, 8]
    assert [one.dims["i"] for one in sized] == [1, 1, 1, 2, 2, 2]
    assert kernel.memory["UB"] == max(one.memory["UB"] for one in sized)
    assert {one.source for one in sized} == {kernel.source}
    assert autotile.compile(kernel.workload, dims=kernel.dims).source == kernel.source


@needs_compiler
@pytest.mark.parametrize("target", CHIPS)
def test_the_source_suits_the_vendors_prototypes(target):
    kernel = autotile.compile(ranged("softmax", [2, "n", "half"], target=target))
    assert compiler_errors(kernel.source, kernel.workload.target) == ""


@pytest.mark.parametrize("target", CHIPS)
def test_the_source_takes_the_size_and_reads_back_at_any(target):
    dims = pieces((40, {"j": 40}), (300, {"j": 64, "split_k": 2}))
    kernel = autotile.compile(ranged("softmax", [2, "n", "half"], target=target), dims=dims)
    assert "int64_t n\n" in kernel.source
    assert "// for n from 41 to 300, blocks: " in kernel.source
    for size in (3, 41):
        assert_reads_back(kernel, n=size)
    with pytest.raises(AutotileError, match="n is outside its range of 1 to 300"):
        autotile.read_cce(kernel.source, scalars={"n": 301})


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": (301, 8), "y": (301, 1)}, "n is 301, outside its range of 1 to 300"),
        ({"x": (0, 8), "y": (0, 1)}, "n is 0, outside"),
        ({"x": (5, 8), "y": (6, 1)}, r"with n = 5: input 'y' must be float16 of shape \[5, 1\]"),
        ({"x": (8,), "y": (6, 1)}, r"'x' must be float16 of shape \[n, 8\]"),
        ({"y": (6, 1)}, "'x' is missing"),
    ],
)
def test_run_refuses_by_name(shapes, message):
    kernel = autotile.compile(ranged("add", ["n", 8], ["n", 1]), dims={})
    with pytest.raises(AutotileError, match=message):
        kernel.run(**{name: np.zeros(shape, np.float16) for name, shape in shapes.items()})


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        (pieces((64, {})), "the pieces end at n = 64, but its range goes up to 300"),
        (pieces((300, {}), (64, {})), "must ascend"),
        (pieces((300, {"q": 1})), "unknown knob 'q'"),
        ({"pieces": [{"dims": {}}]}, "'up_to' is missing"),
        ({"pieces": 3}, "expected a list"),
        (pieces((8, {"i": 8}), (300, {"i": 300, "j": 4096})), "UB"),
    ],
)
def test_bad_pieces_are_refused(dims, message):
    with pytest.raises(AutotileError, match=message):
        autotile.compile(ranged("softmax", ["n", 4096]), dims=dims)


@pytest.mark.parametrize("op", ["softmax", "matmul"])
def test_every_dims_of_the_space_compile(op):
    workload = ranged(op, *[["n", 512], [512, 256]][: 1 + (op == "matmul")], most=4096)
    space = autotile.space(workload)
    assert next(iter(space)).keys() == {"pieces"}
    for dims in space.sample(6):
        assert autotile.compile(workload, dims=dims).dims == dims


def test_verification_finds_a_mask_that_ignores_the_size():
    def full_masks(call):
        is_made = call.name == "set_vector_mask" and isinstance(call.args[1], Symbolic)
        return [Call(call.name, (0, 2**64 - 1)) if is_made else call]

    kernel = autotile.compile(ranged("reduce_sum", [16, "n", "float32"], axis=1), dims={})
    assert verify(kernel) == "full"
    with pytest.raises(VerificationError, match="wrong at n = 1 "):
        verify(mutated(kernel, full_masks))


@pytest.mark.parametrize(
    ("extent", "work", "sizes", "verdict"),
    [
        ("full", 0, [1, 5, 27, 95, 300, 64, 16], "full"),
        ("full", 1e12, [1, 5, 27, 95, 300], "sampled"),
        ("off", 1e12, [1, 5, 27, 95, 300, 64, 16], "off"),
    ],
)
def test_dear_sizes_share_one_budget_and_every_piece_runs(
    monkeypatch, extent, work, sizes, verdict
):
    def note(kernel, where, budget):
        ran.append(kernel.workload.inputs[0].shape[0])
        return extent, work

    ran, dims = [], pieces((16, {}), (64, {}), (300, {}))
    monkeypatch.setattr(sys.modules[verify.__module__], "_verify", note)
    assert verify(autotile.compile(ranged("relu", ["n", 64]), ":memory:", dims)) == verdict
    assert ran == sizes


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [("reduce_mean", [["n", 48]], {"axis": 0}), ("matmul", [["n", 32], [32, 32]], {})],
)
def test_sizes_too_large_to_run_whole_are_sampled(op, shapes, attrs):
    kernel = autotile.compile(ranged(op, *shapes, most=10**8, target=GEN2, **attrs), ":memory:")
    assert verify_at(kernel, {"n": 10**8 - 3}) == "sampled"


def test_random_ranged_kernels_give_the_reference_result():
    cases = [case_of(seed, ranged=1) for seed in range(20, 30)]
    assert [outcome_of(case) for case in cases if "ranges" in case.document].count("right") >= 3


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (["n", 512], [512, 1024]),
        ([512, "n", "half"], ["n", 1024]),
        ([512, 512], [512, "n", "half"]),
    ],
)
def test_an_operand_that_varies_is_packed_as_a_fixed_one_is(a, b):
    workload = library("matmul", a, b, target=GEN1, keys=over(1, 2001))
    fixed = autotile.compile(workload.at(n=2000))
    kernel = right_at(workload, fixed.dims, [1, 37])
    assert kernel.at(n=2000).time_us < 1.2 * fixed.time_us
