"""Right kernels pass whatever their data, wrong ones fail, and no claim is empty."""

import numpy as np
import pytest
from kernels import GEN2, library, own, swapped

import autotile
from autotile.base.dtypes import F32
from autotile.compiler.verification import verify
from autotile.compiler.verification.inputs import candidates
from autotile.compiler.verification.points import InlinedResults, Points
from autotile.errors import VerificationError
from autotile.language.tensors.nodes import Tensor
from autotile.language.tensors.parser import Output, parse

MASKED_SOFTMAX = """
    z[i, j] = x[i, j] / 4 + (1 - float16(keep[j])) * -20000
    e[i, j] = exp(float32(z[i, j]) - max(float32(z[i, k]) for k in range(64)))
    y[i, j] = e[i, j] / sum(e[i, k] for k in range(64))
"""


def compiled(compute, values=None, **inputs):
    document = own(compute, GEN2, **inputs).to_dict()
    for name, held in (values or {}).items():
        document["inputs"][name]["values"] = held
    return autotile.compile(autotile.Workload.from_dict(document), dims={})


def test_a_wrong_element_is_named():
    kernel = swapped(autotile.compile(library("add", [8, 64], [8, 64])), "vadd", "vsub")
    with pytest.raises(VerificationError, match=r"wrong with dims .*: \w+\[0, 0\] is"):
        verify(kernel)


X, WIDE = [256], [256, "float32"]


@pytest.mark.parametrize(
    ("compute", "inputs", "old", "new"),
    [
        (MASKED_SOFTMAX, {"x": [8, 64], "keep": [64, "uint8"]}, "vexp", "vabs"),
        (MASKED_SOFTMAX, {"x": [8, 64], "keep": [64]}, "vdiv", "vmul"),
        ("y[i] = log(-x[i]) + 1", {"x": X}, "vadds", "vmuls"),
        ("y[i] = sqrt(x[i]) + log(1 - z[i])", {"x": X, "z": X}, "vsqrt", "vabs"),
        ("y[i] = exp(x[i] * 300) + z[i]", {"x": X, "z": X}, "vexp", "vabs"),
        ("y[i] = x[i] / float16(n[i])", {"x": X, "n": [256, "int8"]}, "vdiv", "vmul"),
        ("y[i] = (x[i] * 60000 + z[i] * 60000) / 60000", {"x": X, "z": X}, "vadd", "vmul"),
        ("y[i] = (x[i] + 30000) - (z[i] + 30000)", {"x": WIDE, "z": WIDE}, "vsub", "vadd"),
        ("y[i] = float16(int8(x[i] * 1000)) + z[i]", {"x": X, "z": X}, "vadd", "vmul"),
        ("y[i] = x[i] * x[i] if x[i] > 500 else x[i]", {"x": WIDE}, "vmul", "vadd"),
        (
            "y[i] = x[i] * z[i] if k[i] == 7 else 0",
            {"x": X, "z": X, "k": [256, "int8"]},
            "vmul",
            "vadd",
        ),
        ("y[i, j] = t[k[i], j] * t[k[i], j]", {"t": [9, 32], "k": [40, "int32"]}, "vmul", "vadd"),
    ],
)
def test_awkward_data_neither_blames_a_right_kernel_nor_hides_a_wrong_one(
    compute, inputs, old, new
):
    kernel = compiled(compute, **inputs)
    assert verify(kernel) == "full"
    with pytest.raises(VerificationError):
        verify(swapped(kernel, old, new))


def test_data_suits_its_use():
    compute = "y[i, j] = t[k[i], j] * (1 - float16(m[j])) / d[j] if j < n[i] else 0"
    specs = {"t": [9, 50], "k": [99, "int32"], "m": [50, "uint8"], "d": [50], "n": [99, "int32"]}
    workload = own(compute, **specs)
    inputs = next(candidates(workload.computation, {}))
    _, k, m, d, n = map(inputs.whole, workload.inputs)
    assert set(k) == set(range(-1, 10))
    assert set(m) == {0, 1}
    assert d.min() > 0
    assert 0 <= n.min() < 5 < 45 < n.max() <= 50


def test_given_values_are_used_and_saturation_under_them_is_excused():
    kernel = compiled(
        MASKED_SOFTMAX, {"keep": {"min": 0, "max": 255}}, x=[8, 64], keep=[64, "uint8"]
    )
    assert verify(kernel) == "full"
    # Only values above 5,000 tell these two apart.
    clamp = "y[i] = min(x[i], 5000) + z[i]"
    broken = swapped(compiled(clamp, {"x": {"min": 6000, "max": 9000}}, x=X, z=X), "vmins", "vmaxs")
    with pytest.raises(VerificationError, match=r"is [6-9]\d\d\d, not (4|5)\d\d\d"):
        verify(broken)


def test_a_uniform_value_does_not_hide_a_fault():
    kernel = compiled("y[i] = x[i] + z[i]", {"z": 0}, x=X, z=X)
    with pytest.raises(VerificationError):
        verify(swapped(kernel, "vadd", "vsub"))


def test_a_result_that_is_never_defined_is_not_called_verified():
    assert verify(compiled("y[i] = log(-1 - abs(x[i]))", x=X)) == "off"


def test_a_slightly_wrong_kernel_is_not_excused():
    right, nearly = (compiled(f"y[i] = exp(x[i]) * {n}", x=WIDE) for n in (3, 3.003))
    with pytest.raises(VerificationError):
        verify(type(right)(right.workload, right.dims, "given", nearly.program))


@pytest.mark.parametrize(
    ("expression", "ends"),
    [
        ("int32(x[i] * 2)", (2, 3)),
        ("x[i] * 2 > 3", (0, 1)),
        ("x[i] * 2 == x[i] + x[i]", (0, 1)),
        ("x[i] >= 1.5", (1, 1)),
        ("x[i] == max(abs(x[j]) for j in range(1))", (1, 1)),
        ("x[i] * 2", (3, 3)),
        ("float16(x[i]) * 60000", (65504, 90000)),
        ("1 / (x[i] * 2 - 3)", (-np.inf, np.inf)),
    ],
)
def test_intervals_take_in_ties_and_saturation_but_no_more(expression, ends):
    computation = parse(f"y[i] = {expression}", [Tensor("x", (1,), F32)], {"y": Output(dtype=F32)})
    points = Points(InlinedResults(computation, computation.results[0]), np.array([0]))
    bounds = points.bounds(lambda _, at: np.full(len(at), 1.5))
    assert np.ravel(bounds) == pytest.approx(ends, rel=2e-3)
