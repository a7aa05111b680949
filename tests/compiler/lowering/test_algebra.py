"""However a product or a convolution is spelt, it reaches the unit that suits it."""

import numpy as np
import pytest
from kernels import CHIPS, GEN1, GEN2, calls, checked, library, own

import autotile

K = "for k in range(48)"
MATRICES = {"x": [20, 48], "w": [64, 48]}
TAPS = "for c in range(20) for r in range(3) for s in range(3)"
INSIDE = "0 <= i + r - 1 < 7 and 0 <= j + s - 1 < 9"
NCHW = (
    f"y[n, o, i < 7, j < 9] = sum(x[n, c, i + r - 1, j + s - 1] * w[o, c, r, s] {TAPS} if {INSIDE})"
)
IMAGE = {"x": [2, 20, 7, 9], "w": [24, 20, 3, 3]}


def unfolds(kernel):
    return bool(calls(kernel, "img2col") or calls(kernel, "load3d"))


@pytest.mark.parametrize(
    "term",
    [
        "x[i, k] * w[j, k] * 0.5",
        "x[i, k] * w[j, k] / exp(w[j, 0])",
        "x[i, k] * w[j, k] if k <= i else 0",
        "x[i, k] * w[j, k] + w[j, 0] / 48",
        "w[j, k] * x[i, k] * rsqrt(sum(x[i, k] ** 2 for k in range(48)))",
    ],
)
def test_a_product_reaches_the_cube_whatever_else_its_sum_holds(term):
    assert calls(checked(own(f"y[i, j] = sum({term} {K})", GEN2, **MATRICES)), "mad")


def test_scales_leave_an_int8_product_in_int8():
    compute = f"y[i, j] = sum(float32(x[i, k]) * s[i] * float32(w[j, k]) {K})"
    inputs = {"s": [20], "x": [20, 48, "int8"], "w": [64, 48, "int8"]}
    kernel = checked(own(compute, GEN2, **inputs))
    assert len(kernel.program.launches) == 1
    assert calls(kernel, "copy_gm_to_cbuf_multi_nd2nz_b8")


@pytest.mark.parametrize("target", CHIPS)
def test_concatenated_weights_are_read_where_they_lie(target):
    compute = f"y[i, j < 96] = sum(x[i, k] * (w[j, k] if j < 64 else v[j - 64, k]) {K})"
    assert not checked(own(compute, target, **MATRICES, v=[32, 48])).program.workspaces


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_one_hot_product_is_a_gather(dtype):
    inputs = {"table": [100, 32], "ids": [12, dtype]}
    compute = "y[t, d] = sum((ids[t] == v) * table[v, d] for v in range(100))"
    gather = autotile.compile(own("y[t, d] = table[ids[t], d]", GEN2, **inputs), ":memory:")
    assert checked(own(compute, GEN2, **inputs)).cycles == gather.cycles


@pytest.mark.parametrize(
    "scores", ["{} + (j > i) * -1e9", "{} * (j <= i) - 1e9 * (1 - float32(j <= i))"]
)
def test_a_mask_that_multiplies_is_a_band(scores):
    def cycles(spelling):
        j = "for j in range(1024)"
        lines = [
            "s[i, j] = " + spelling.format("sum(q[i, d] * k[j, d] for d in range(64))"),
            f"e[i, j] = exp(s[i, j] - max(s[i, j] {j}))",
            f"y[i, d] = sum(e[i, j] * v[j, d] {j}) / sum(e[i, j] {j})",
        ]
        workload = own("\n".join(lines), GEN2, **dict.fromkeys("qkv", (1024, 64)))
        return autotile.compile(workload, ":memory:").cycles

    assert cycles(scores) == cycles("{} if j <= i else -inf")


@pytest.mark.parametrize("target", CHIPS)
def test_a_written_convolution_gets_the_librarys_kernel(target):
    kernel = checked(own(NCHW, target, **IMAGE))
    theirs = library("conv2d", *IMAGE.values(), target=target, layout="NCHW", stride=1, padding=1)
    assert unfolds(kernel)
    assert kernel.cycles == autotile.compile(theirs, ":memory:").cycles


def test_a_convolution_with_channels_last_or_along_a_sequence_is_unfolded_by_the_loads():
    terms = f"x[i + r - 1, j + s - 1, c] * w[r, s, c, o] if {INSIDE} else 0 {TAPS}"
    assert unfolds(
        checked(own(f"y[i < 7, j < 9, o] = sum({terms})", x=[7, 9, 20], w=[3, 3, 20, 8]))
    )
    terms = "x[c, t + 2 * r] * w[o, c, r] for c in range(5) for r in range(3)"
    assert unfolds(checked(own(f"y[o, t < 40] = sum({terms})", GEN2, x=[5, 44], w=[16, 5, 3])))


@pytest.mark.parametrize(("groups", "on_cube"), [(2, True), (6, False)])
def test_groups_and_a_bias_agree_with_numpy(groups, on_cube):
    draw, each = np.random.default_rng(0), 6 // groups
    x, w, bias = (draw.normal(size=s).astype("f2") for s in [(1, 6, 5, 7), (6, each, 3, 3), (6,)])
    attrs = {"layout": "NCHW", "stride": 2, "groups": groups}
    kernel = autotile.compile(library("conv2d", x.shape, w.shape, bias.shape, **attrs), ":memory:")
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype("f4"), (3, 3), (1, 2))
    grouped = windows[:, ::2, ::2].reshape(groups, each, 2, 3, 3, 3)
    sums = np.einsum("gcijrs,gocrs->goij", grouped, w.reshape(groups, each, each, 3, 3))
    expected = sums.reshape(1, 6, 2, 3) + bias[:, None, None]
    np.testing.assert_allclose(kernel.run(x=x, y=w, z=bias)["out"], expected, atol=2e-2)
    assert bool(calls(kernel, "mad")) == on_cube


def test_vector_dims_of_a_convolution_still_compile():
    dims = {"n": 1, "o": 8, "i": 1, "j": 9, "c": 4, "r": 3, "s": 3, "blocks": 8, "buffers": 1}
    assert not calls(autotile.compile(own(NCHW, GEN1, **IMAGE), dims=dims), "mad")
