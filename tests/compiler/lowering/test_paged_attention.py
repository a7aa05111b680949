"""Attention over pages, whose table and lengths the kernel reads as it runs."""

import numpy as np
import pytest
from hunting.attention import spelt
from kernels import GEN1, GEN2, bounds_of, checked, tensors

import autotile
from autotile.errors import InputError


def paged(lengths=None, *, batch=4, each=5, page=16, dtype="float16", target=GEN2, **changed):
    cache = [6, page, 2, 32, dtype]
    shapes = {"q": [batch, 4, 32, dtype], "k": cache, "v": cache}
    inputs = tensors(shapes | {"pages": [batch, each, "int32"], "n": [batch, "int32"]} | changed)
    inputs["n"] |= {} if lengths is None else {"values": lengths}
    document = {"op": "paged_attention", "target": target, "inputs": inputs}
    return autotile.Workload.from_dict(document)


def attended(q, k, v, pages, n):
    """Entry by entry, with a page of zeros for any number that is out of range."""
    k, v = (np.concatenate([x, np.zeros_like(x[:1])]).astype(float) for x in (k, v))
    result = np.zeros(q.shape)
    for b, numbers in enumerate(np.where((pages >= 0) & (pages < len(k) - 1), pages, -1)):
        keys, values = (np.concatenate(x[numbers])[: max(n[b], 0)].repeat(2, 1) for x in (k, v))
        weights = np.exp(np.einsum("hd,jhd->hj", q[b].astype(float), keys) / 32**0.5)
        result[b] = np.einsum("hj,jhd->hd", weights / weights.sum(1, keepdims=True), values)
    return result


@pytest.mark.parametrize(
    ("options", "dims"),
    [
        ({}, {"keys": 32, "blocks": 3}),
        ({"page": 12}, {"keys": 32, "l1_keys": 16, "split_k": 2}),
        pytest.param({"dtype": "float32"}, {}, marks=pytest.mark.slow),
        pytest.param({"target": GEN1}, {}, marks=pytest.mark.slow),
    ],
    ids=["whole pages", "pages that steps cut", "gathered", "general"],
)
def test_it_is_right_for_other_tables_and_lengths(options, dims):
    workload, rng = paged(20, **options), np.random.default_rng(0)
    q, k, v = (rng.normal(size=x.shape).astype(x.dtype.numpy) for x in workload.inputs[:3])
    pages = [[5, 5, 5, 5, 5], [0, 4, 5, 5, 5], [1, -1, 6, 2**31 - 1, 2], [3, 2, 1, 0, -(2**31)]]
    tables = {"pages": np.int32(pages), "n": np.int32([0, k.shape[1] + 3, 2**31 - 1, 50])}
    for cache in k, v:  # what no length reaches
        cache[5], cache[4, 3:] = np.nan, np.inf
    (result,) = autotile.compile(workload, dims=dims).run(q=q, k=k, v=v, **tables).values()
    np.testing.assert_allclose(result, attended(q, k, v, **tables), atol=5e-3)


def test_time_follows_the_lengths():
    dims, sizes = {"keys": 256, "blocks": 1}, {"each": 32, "page": 128}
    short, long, unknown = (paged(n, **sizes) for n in ([0, 100, 512, 7], 4096, None))
    kernels = [autotile.compile(one, dims=dims) for one in (short, long, unknown)]
    assert 4 * kernels[0].time_us < kernels[1].time_us == kernels[2].time_us
    assert len({kernel.source for kernel in kernels}) == len(kernels[0].program.launches) == 1
    assert bounds_of(short, [kernels[0].dims]) <= kernels[0].time_us


def test_the_lengths_are_in_the_stores_key_and_the_pages_are_not():
    document = paged(20).to_dict()
    document["inputs"]["pages"]["values"] = 3
    assert autotile.Workload.from_dict(document).identity() == paged(20).identity()
    assert paged(21).identity() != paged(20).identity()


def test_a_length_in_compute_hides_steps_too():
    def time_us(length):
        document = spelt("after", "lengths", keys=2048) | {"target": GEN2}
        document["inputs"]["lengths"]["values"] = length
        return autotile.compile(autotile.Workload.from_dict(document), dims={"keys": 128}).time_us

    assert 2 * time_us(100) < time_us(2048)


@pytest.mark.slow
def test_pages_in_two_loops_go_straight_to_the_cube():
    keys = "for p in range(5) for t in range(16)"
    compute = f"""
        r[b, i, p, t] = sum(q[b, i, d] * k[table[b, p], t, d] for d in range(32)) / 6
        s[b, i, p, t] = r[b, i, p, t] if 16 * p + t <= last[b] else -inf
        top[b, i] = max(s[b, i, p, t] {keys})
        e[b, i, p, t] = exp(s[b, i, p, t] - top[b, i])
        z[b, i] = sum(e[b, i, p, t] {keys})
        o[b, i, c] = sum(e[b, i, p, t] * v[table[b, p], t, c] {keys}) / z[b, i]
    """
    shapes = {"q": [3, 8, 32], "k": [6, 16, 32], "v": [6, 16, 32]}
    inputs = tensors(shapes | {"table": [3, 5, "int32"], "last": [3, "int32"]})
    document = {"op": "own", "target": GEN2, "inputs": inputs, "compute": compute}
    kernel = checked(autotile.Workload.from_dict(document), keys=32)
    assert len(kernel.program.launches) == 1


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"pages": [4, 5]}, "'pages' must be int32"),
        ({"n": [3, "int32"]}, "the B of 'q'"),
        ({"v": [6, 8, 2, 32]}, "the pages of 'k'"),
        ({"q": [4, 3, 32]}, "cannot be shared by 3"),
    ],
)
def test_bad_inputs_are_named(changed, message):
    with pytest.raises(InputError, match=message):
        paged(**changed)
