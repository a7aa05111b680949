from textwrap import dedent

import numpy as np
import pytest
from hunting.cases import assert_reads_back
from kernels import CHIPS, GEN1, GEN2, bounds_of, calls, checked, library, own, tensors

import autotile
from autotile.errors import DimsError
from autotile.machine.targets import resolve_target
from autotile.store import Key

SUM = "sum(a[i, k] * b[k, j] for k in range(80))"
OPERANDS = {"a": [70, 80], "b": [80, 100]}
SMALL_TILES = {"m1": 32, "k1": 32, "blocks": 2}
WIDENED = "y[i, j] = sum(a[i, k] * float16(float16(b[k, j]) * s[j]) for k in range(80))"

FUSED = {
    "bias": (f"y[i, j] = {SUM} + c[j]", {"c": [100, "bfloat16"]}),
    "residual": (f"y[i, j] = tanh({SUM} * 0.1) + c[i, j]", {"c": [70, 100]}),
    "rows": (f"s[i, j] = {SUM}\ny[i, j] = s[i, j] - max(s[i, j] for j in range(100))", {}),
    "gate": (f"y[i, j] = {SUM} * sigmoid({SUM.replace('b[', 'c[')})", {"c": [80, 100]}),
    "weights": (WIDENED, {"b": [80, 100, "int8"], "s": [100]}),
}


def fused(name):
    compute, more = FUSED[name]
    return own(compute, GEN2, **OPERANDS | more)


def mixes(kernel):
    return [bool(launch.mix) for launch in kernel.program.launches]


def test_a_chips_routes_follow_from_its_instructions():
    first, second = map(resolve_target, CHIPS)
    assert (first.route("L0C", "UB"), first.route("L0C", "GM")[1]) == (("L0C", "UB"), "UB")
    assert (second.route("L0C", "GM"), second.route("L0C", "UB")[1]) == (("L0C", "GM"), "GM")


@pytest.mark.parametrize("name", FUSED)
def test_vector_work_shares_the_products_launch_and_stays_above_its_bound(name):
    kernel = checked(fused(name), **SMALL_TILES)
    assert mixes(kernel) == [True]
    assert bounds_of(kernel.workload, [kernel.dims]) <= kernel.time_us


def test_one_unit_means_that_no_launch_is_mixed():
    assert mixes(checked(fused("gate"), units=1)) == [False] * 3
    assert {dims["units"] for dims in autotile.space(fused("residual"))} == {1, 2}


def test_dims_that_were_found_for_an_unmixed_kernel_still_give_it():
    compute, more = FUSED["residual"]
    unmixed = autotile.compile(
        own(compute, GEN2, keys={"emitter": {"mixed": False}}, **OPERANDS, **more)
    )
    assert autotile.compile(fused("residual"), dims=unmixed.dims).source == unmixed.source


def test_the_workspace_does_not_grow_with_the_result():
    def workspace(rows):
        compute = "y[i, j] = tanh(sum(a[i, k] * b[k, j] for k in range(256)))"
        workload = own(compute, GEN2, a=[rows, 256], b=[256, 256])
        kernel = autotile.compile(workload, dims=SMALL_TILES | {"n1": 64})
        return sum(buffer.size for buffer in kernel.program.workspaces)

    assert workspace(100) == workspace(100_000)


def test_the_fixpipe_applies_a_relu_and_a_scale_without_vector_cores():
    relu = checked(own(f"y[i, j] = max({SUM} + c[j], 0)", GEN2, **OPERANDS, c=[100]))
    compute = "y[i, j] = float32(sum(int32(a[i, k]) * int32(b[k, j]) for k in range(80))) * 0.0031"
    half = {"y": {"shape": [70, 100], "dtype": "float16"}}
    scaled = checked(own(compute, GEN2, half, a=[70, 80, "int8"], b=[80, 100, "int8"]))
    assert mixes(relu) == mixes(scaled) == [False]
    assert calls(scaled, "set_quant_pre")


@pytest.mark.parametrize("chip", CHIPS)
def test_an_epilogue_joins_a_product_that_is_not_the_last(chip):
    compute = f"y[i, j] = tanh({SUM})\nz[i, l] = exp(sum(a[i, k] * c[k, l] for k in range(80)) / 9)"
    outputs = {x: {"shape": [70, n], "dtype": "float16"} for x, n in (("y", 100), ("z", 48))}
    assert len(checked(own(compute, chip, outputs, **OPERANDS, c=[80, 48])).program.launches) == 2


def test_another_stages_knobs_carry_its_number():
    workload = own(f"y[i, j] = tanh({SUM})", GEN2, **OPERANDS)
    kernel = checked(workload, units=1, **{"stage1.blocks": 3, "stage1.i": 512})
    assert kernel.program.launches[1].blocks == 3
    assert autotile.compile(workload, dims=kernel.dims).dims == kernel.dims
    with pytest.raises(DimsError, match="there is no stage1"):
        autotile.compile(workload, dims={"stage1.blocks": 3})
    with pytest.raises(DimsError, match="did you mean 'blocks'"):
        autotile.compile(workload, dims={"units": 1, "stage1.block": 3})


def grouped(ends, chip=GEN2, dtype="float16", rows=90, depth=48, columns=40):
    inputs = {
        "x": {"shape": [rows, depth], "dtype": dtype},
        "w": {"shape": [len(ends), depth, columns], "dtype": dtype},
        "ends": {"shape": [len(ends)], "dtype": "int32", "values": ends},
        "bias": {"shape": [len(ends), columns], "dtype": dtype},
    }
    return autotile.Workload.from_dict({"op": "grouped_matmul", "target": chip, "inputs": inputs})


@pytest.mark.parametrize(("chip", "dtype"), [(GEN1, "float16"), (GEN2, "bfloat16")])
def test_a_grouped_product_is_right_for_other_ends_than_it_was_built_for(chip, dtype):
    workload = grouped([30, 60, 90], chip, dtype)
    kernel = autotile.compile(workload, dims={"m1": 32, "n1": 32, "blocks": 3})
    assert len(kernel.program.launches) == 1
    draw = np.random.default_rng(0)
    x, w, _, bias = (draw.integers(-2, 3, t.shape).astype(t.dtype.numpy) for t in workload.inputs)
    for ends in [0, 0, 0], [1, 1, 70], [0, 90, 90], [33, 7, 500]:
        want, start = np.zeros((90, 40)), 0
        for group, end in enumerate(ends):
            want[start:end] = x[start:end].astype(float) @ w[group].astype(float) + bias[group]
            start = max(start, end)
        (got,) = kernel.run(x=x, w=w, ends=np.array(ends, np.int32), bias=bias).values()
        assert (got.astype(float) == want).all(), ends


@pytest.mark.parametrize("ends", [[0, 0], [7, 64]])
def test_the_source_of_a_grouped_product_with_an_epilogue_computes_the_same(ends):
    compute = """
        g[i < 64] = min((e if i < ends[e] else 2) for e in range(2))
        y[i, j] = sum(x[i, k] * w[g[i], k, j] for k in range(32)) + r[i, j]
    """
    inputs = tensors({"x": [64, 32], "w": [2, 32, 48], "r": [64, 48], "ends": [2, "int32"]})
    inputs["ends"]["values"] = ends
    document = {"op": "own", "target": GEN2, "inputs": inputs, "compute": dedent(compute)}
    kernel = checked(autotile.Workload.from_dict(document), m1=16, blocks=4)
    assert mixes(kernel) == [True]
    assert_reads_back(kernel)


def test_the_source_of_a_grouped_product_says_why_it_has_no_time():
    foreign = autotile.read_cce(autotile.compile(grouped([30, 90])).source)
    with pytest.raises(autotile.AutotileError, match="depends on what its inputs hold"):
        _ = foreign.time_us


def test_the_heuristic_stores_the_whole_rows_of_an_epilogue_in_wide_parts():
    compute = FUSED["rows"][0].replace("100", "512")
    workload = own(compute, GEN2, a=[4096, 80], b=[80, 512])
    narrow = autotile.compile(workload, dims={"n0": 32})
    kernel = autotile.compile(workload)
    assert (kernel.dims["n1"], kernel.dims["n0"]) == (512, 256)
    assert kernel.time_us < narrow.time_us


def test_the_weights_of_empty_groups_cost_nothing_and_the_ends_are_part_of_the_key():
    sizes = {"rows": 32, "depth": 2048, "columns": 1024}
    every, two = grouped([*range(1, 33)], **sizes), grouped([16] * 31 + [32], **sizes)
    assert autotile.compile(two).time_us < autotile.compile(every).time_us / 4
    assert Key.of(every) != Key.of(two)


def test_the_ends_must_be_integers():
    with pytest.raises(autotile.AutotileError, match="must be int32"):
        library("grouped_matmul", [8, 16], [2, 16, 16], [2])
