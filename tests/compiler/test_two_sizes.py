"""Products whose every side varies, attention, and kernels that take two sizes."""

from statistics import geometric_mean

import numpy as np
import pytest
from hunting.cases import assert_reads_back
from kernels import CHIPS, GEN2, library, own

import autotile
from autotile import AutotileError
from autotile.compiler.verification import verify_at


def over(**ranges):
    return {"ranges": ranges}


def right_at(workload, dims, *points):
    kernel = autotile.compile(workload, ":memory:", dims)
    for point in points:
        verify_at(kernel, dict(zip(map(str, workload.ranges), point, strict=True)))
    return kernel


def is_mixed(kernel):
    return any(launch.mix for launch in kernel.program.launches)


def pieces(*entries):
    return {"pieces": [{"up_to": up_to, "dims": dims} for up_to, dims in entries]}


def softmax(**keys):
    return library("softmax", ["m", "a", "half"], keys=over(a=[1, 40], m=[1, 4]) | keys)


NESTED = pieces((2, pieces((16, {"i": 1}), (40, {"i": 2, "j": 16}))), (4, {"i": 4}))


@pytest.mark.parametrize("target", CHIPS)
def test_the_columns_and_the_sum_of_a_product_vary(target):
    keys = over(n=[1, 200], k=[1, 200])
    workload = library(
        "matmul", [24, "k", "half"], ["k", "n", "half"], ["n", "half"], target=target, keys=keys
    )
    right_at(workload, {"n1": 64, "n0": 32, "k1": 64, "k0": 32}, (1, 1), (70, 131), (128, 64))


@pytest.mark.parametrize(("least", "parts"), [(1, 1), (33, 2), (100, 3)])
def test_every_part_of_a_split_has_work_at_the_least_size(least, parts):
    workload = library("matmul", [24, "k", "half"], ["k", 32], keys=over(k=[least, 200]))
    kernel = right_at(workload, {"k1": 32, "split_k": 3}, (least,), (131,))
    assert kernel.at(k=least).dims["split_k"] == parts


def test_an_epilogue_stays_in_the_launch_of_its_product():
    text = "y[i, j] = tanh(sum(float32(a[i, k]) * float32(b[k, j]) for k in range(64)))"
    keys = over(m=[1, 200], n=[1, 200])
    workload = own(text, GEN2, keys=keys, a=["m", 64], b=[64, "n", "half"])
    assert is_mixed(right_at(workload, {"m1": 64, "n1": 64}, (1, 1), (70, 131), (100, 64)))


@pytest.mark.slow
def test_causal_attention_takes_any_number_of_queries_and_keys():
    shapes = [1, "tokens", 2, 32], *[[1, "context", 2, 32]] * 2
    keys = over(tokens=[1, 200], context=[1, 400])
    workload = library("attention", *shapes, target=GEN2, keys=keys, causal=True)
    dims = {"queries": 64, "keys": 128, "blocks": 3}
    kernel = right_at(workload, dims, (1, 1), (70, 131), (5, 256))
    assert is_mixed(kernel)
    assert_reads_back(kernel, tokens=33, context=140)


def test_decoding_shares_the_keys_among_cores_at_any_batch():
    shapes = ["batch", 1, 8, 32], *[["batch", "context", 2, 32]] * 2
    keys = over(batch=[1, 30], context=[1, 600])
    workload = library("attention", *shapes, target=GEN2, keys=keys)
    kernel = right_at(workload, {"keys": 64, "split_k": 3}, (1, 1), (1, 70), (3, 333))
    assert is_mixed(kernel)
    assert kernel.at(batch=1, context=1).dims["split_k"] == 3


def test_a_condition_between_two_sizes_is_not_settled_by_their_largest():
    text = "y[i < m, j < n] = x[i, j] if j <= i + n - m else 0"
    workload = own(text, keys=over(m=[1, 9], n=[1, 9]), x=["m", "n", "half"])
    right_at(workload, {}, (3, 9), (9, 3), (9, 9))


def test_the_size_that_comes_first_in_the_shapes_is_dispatched_first():
    kernel = autotile.compile(softmax(), ":memory:", NESTED)
    assert [kernel.at(m=m, a=a).dims["i"] for m, a in ((2, 16), (2, 17), (3, 1))] == [1, 2, 4]
    assert autotile.compile(softmax(), ":memory:", kernel.dims).dims == kernel.dims
    assert "// for m from 1 to 2 and a from 17 to 40, blocks:" in kernel.source
    times = [kernel.at(m=m, a=a).time_us for m in (1, 2, 4) for a in (1, 4, 8, 16, 40)]
    assert kernel.time_us == pytest.approx(geometric_mean(times))


def test_run_takes_both_sizes_from_the_arrays():
    kernel = autotile.compile(softmax(), ":memory:", NESTED)
    (result,) = kernel.run(x=np.ones((2, 20), np.float16)).values()
    assert result == pytest.approx(np.full((2, 20), 0.05), rel=1e-2)
    with pytest.raises(AutotileError, match="a is 41, outside its range of 1 to 40"):
        kernel.run(x=np.ones((2, 41), np.float16))
    with pytest.raises(AutotileError, match="'a' is missing"):
        kernel.at(m=2)
    with pytest.raises(AutotileError, match="pieces end at a = 16, but its range goes up to 40"):
        autotile.compile(softmax(), ":memory:", pieces((4, pieces((16, {})))))


def test_a_gather_stays_inside_the_table_that_it_is_given():
    workload = own("y[i, j] = x[p[i], j]", GEN2, keys=over(n=[1, 600]), x=["n", 16], p=[4, "int32"])
    kernel = autotile.compile(workload, ":memory:", {})
    result = kernel.run(x=np.ones((3, 16), np.float16), p=np.array([2, 3, 500, -1], np.int32))
    assert result["y"][:, 0].tolist() == [1, 0, 0, 0]


def test_paged_attention_takes_any_batch_and_any_length_of_page_table():
    cache = {"shape": [12, 16, 2, 32], "dtype": "half"}
    inputs = {"q": {"shape": ["batch", 8, 32], "dtype": "half"}, "k": cache, "v": cache}
    inputs["pages"] = {"shape": ["batch", "pages_each"], "dtype": "int32"}
    inputs["lengths"] = {"shape": ["batch"], "dtype": "int32"}
    document = {"op": "paged_attention", "target": GEN2, "inputs": inputs}
    workload = autotile.Workload.from_dict(document | over(batch=[1, 30], pages_each=[1, 8]))
    right_at(workload, {"keys": 64, "split_k": 2}, (1, 1), (3, 5))
