"""A softmax between two products, run online in one mixed launch."""

import numpy as np
import pytest
from hunting.attention import HIDINGS, MASKS, SCORES, SOFTMAXES, spelt
from hunting.cases import assert_reads_back, case_of, outcome_of
from kernels import GEN1, GEN2, bounds_of, checked, library, swapped

import autotile
from autotile.compiler.verification import verify
from autotile.errors import VerificationError
from autotile.search.spaces.rules import Rulebook


def attention(queries, keys, heads=1, shared=1, size=64, target=GEN2, **attrs):
    cached = [1, keys, shared, size]
    return library("attention", [1, queries, heads, size], cached, cached, target=target, **attrs)


def own(*spelling, **sizes):
    return autotile.Workload.from_dict(spelt(*spelling, **sizes) | {"target": GEN2})


def time_us(workload, **dims):
    return autotile.compile(workload, dims=dims).time_us


def ones(workload):
    return {tensor.name: np.ones(tensor.shape, tensor.dtype.numpy) for tensor in workload.inputs}


@pytest.mark.parametrize("softmax", SOFTMAXES)
def test_each_spelling_of_the_softmax_takes_one_launch(softmax):
    kernel = checked(own(softmax, "strict", heads=1), keys=48)
    assert len(kernel.program.launches) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "spelling",
    [*((mask, "select", "scaled") for mask in MASKS), *(("causal", "added", s) for s in SCORES)],
    ids="-".join,
)
def test_masks_and_biases_take_one_launch(spelling):
    kernel = checked(own("before", *spelling, group=2, queries=70, keys=150), keys=32, queries=32)
    assert len(kernel.program.launches) == 1


@pytest.mark.parametrize("hiding", HIDINGS)
def test_steps_that_a_mask_hides_are_skipped(hiding):
    sizes, dims = {"queries": 1024, "keys": 1024, "heads": 1}, {"keys": 128, "blocks": 1}
    causal, full = (own("after", mask, hiding, **sizes) for mask in ("causal", "none"))
    assert time_us(causal, **dims) < 0.7 * time_us(full, **dims)


def test_a_finite_fill_hides_nothing_in_a_row_that_has_no_other_score():
    workload = own("after", "strict", "finite")
    (result,) = autotile.compile(workload, dims={}).run(**ones(workload)).values()
    assert (result == 1).all()


@pytest.mark.parametrize(
    "workload",
    [attention(20, 17, causal=True), attention(20, 17, causal=True, target=GEN1)],
    ids=["online", "general"],
)
def test_a_query_that_sees_no_key_gives_zeros(workload):
    (result,) = autotile.compile(workload, dims={}).run(**ones(workload)).values()
    assert (result[0, :3] == 0).all()
    assert (result[0, 3:] == 1).all()


def test_a_mask_keeps_the_total_from_an_empty_row():
    workload = own("zeroed", "strict")
    (result,) = autotile.compile(workload, dims={}).run(**ones(workload)).values()
    assert (result[:, :, 0] == 0).all()


def test_heads_that_share_keys_load_them_once():
    assert time_us(attention(1, 4096, heads=8)) < 1.3 * time_us(attention(1, 4096))


def test_few_queries_split_the_keys_among_cores():
    kernel = checked(attention(1, 2000, heads=4))
    assert kernel.dims["split_k"] > 1
    assert kernel.time_us < time_us(kernel.workload, split_k=1)


def test_the_workspace_does_not_grow_with_the_length():
    dims = {"queries": 128, "keys": 512}
    programs = (autotile.compile(attention(n, n), dims=dims).program for n in (4096, 65536))
    short, long = (sum(one.size for one in program.workspaces) for program in programs)
    assert long == short


def test_large_heads_give_up_room_where_it_costs_least():
    large, usual = (time_us(attention(1024, 1024, size=size, causal=True)) for size in (256, 128))
    assert large < 2 * usual


def test_the_source_reads_back():
    assert_reads_back(autotile.compile(attention(40, 100, causal=True), dims={"keys": 32}))


@pytest.mark.slow
@pytest.mark.parametrize("causal", [False, True])
def test_no_long_kernel_beats_its_bound(causal):
    workload = attention(1000, 2048, size=128, causal=causal)
    sample = autotile.space(workload).sample(3)
    ratios = bounds_of(workload, sample) / [time_us(workload, **dims) for dims in sample]
    assert ((ratios > 0.5) & (ratios <= 1)).all()


@pytest.mark.parametrize(
    ("tool", "names"), [("triton", ["BLOCK_M", "BLOCK_N"]), ("tilelang", ["block_M", "block_N"])]
)
def test_tiles_take_the_names_of_a_tools_attention_kernel(tool, names):
    workload = attention(384, 384, heads=2, shared=2, size=128, causal=True)
    dims = autotile.tune(workload, ":memory:", trials=3, verify=False, consumer=tool).dims
    book = Rulebook(workload, tool)
    assert book.fields(dims) == dict(zip(names, (dims["queries"], dims["keys"]), strict=True))
    assert 384 % dims["queries"] == 384 % dims["keys"] == 0
    assert book.broken_by(dims | {"keys": 256, "l1_keys": 256})


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload",
    [attention(8192, 8192, causal=True), attention(2**17, 2**17), attention(1, 2**18, heads=8)],
    ids=["whole tiles", "windows", "windows in a split"],
)
def test_a_sample_of_a_long_kernel_finds_a_fault(workload):
    kernel = autotile.compile(workload, dims={})
    assert verify(kernel) == "sampled"
    with pytest.raises(VerificationError):
        verify(swapped(kernel, "vexp", "vabs"))


@pytest.mark.slow
def test_random_attention_gives_the_reference_result():
    outcomes = [outcome_of(case_of(seed, family="attention")) for seed in range(24)]
    assert outcomes.count("right") >= 8
