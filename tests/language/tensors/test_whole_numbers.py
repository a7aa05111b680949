"""Integers in sums, beside constants that their type lacks, and in a result's default dtype."""

import json
import math
import operator
import warnings

import numpy as np
import pytest
from commands import run
from kernels import CHIPS, GEN2, checked, own

import autotile
from autotile.base.dtypes import DType
from autotile.errors import AutotileWarning
from autotile.language.tensors.reference import evaluate

INT32 = {"y": {"dtype": "int32"}}
EDGES = [-(2**31), 1 - 2**31, -(2**24) - 1, -3, 0, 2, 3, 2**24, 2**24 + 1, 2**31 - 2, 2**31 - 1]


def results(workload, **arrays):
    """What the kernel gives, which the reference must give too."""
    found = {name: y.tolist() for name, y in autotile.compile(workload).run(**arrays).items()}
    assert found == {name: y.tolist() for name, y in evaluate(workload.computation, arrays).items()}
    return found


@pytest.mark.parametrize(
    ("dtype", "term", "value"),
    [
        ("int8", "A * B", 100**2),
        ("uint8", "A * B", 100**2),
        ("int8", "A * B * A", 100**3),
        ("float16", "A * B * A", 100**3),
        ("bfloat16", "A * A * B", 100**3),
        ("int8", "A ** 2 - -(A * B)", 2 * 100**2),
        ("int8", "A * B * 0.5 if k >= 0 else 0", 100**2 / 2),
        ("int8", "A * B / float32(B)", 100),
        ("int8", "(A + B) * B", 127 * 100),
        ("int8", "int8(A * B)", 127),
        ("int32", "A * B * 2 ** 20 * 0.5 ** 20", 100**2),
    ],
)
def test_a_product_that_is_summed_is_formed_in_the_sums_type(dtype, term, value):
    term = term.replace("A", "a[i, k]").replace("B", "b[j, k]")
    compute, spec = f"y[i, j] = sum({term} for k in range(64))", [2, 64, dtype]
    workload = own(compute, GEN2, {"y": {"dtype": "float32"}}, a=spec, b=spec)
    full = np.full((2, 64), 100, workload.inputs[0].dtype.numpy)
    assert results(workload, a=full, b=full)["y"] == [[64 * value] * 2] * 2


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("dtype", "wide"), [("int8", "int32"), ("float16", "float32")])
def test_casts_make_a_summed_product_no_faster(chip, dtype, wide):
    def cycles(term):
        compute, spec = f"y[i, j] = sum({term} for k in range(64))", [32, 64, dtype]
        return autotile.compile(own(compute, chip, {"y": {"dtype": wide}}, a=spec, b=spec)).cycles

    assert cycles("a[i, k] * b[j, k]") == cycles(f"{wide}(a[i, k]) * {wide}(b[j, k])")


SIGNS = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt},
    **{">=": operator.ge, "==": operator.eq, "!=": operator.ne},
}


@pytest.mark.parametrize("dtype", ["int32", "int8", "uint8", "bool"])
def test_an_integer_is_compared_exactly_with_any_constant(dtype):
    x = np.array(EDGES).clip(*DType(dtype).limits).astype(dtype)
    for number in 2**31, -(2**31) - 1, 2**24 + 0.5, 2**31 - 0.5, 3 - 1e-12, -1e-60, 1e60, -math.inf:
        for sign, test in SIGNS.items():
            lines = f"y[i] = x[i] {sign} {number}\nz[i] = {number} {sign} x[i]"
            workload = own(lines, outputs={"y": {}, "z": {}}, x=[len(x), dtype])
            found = evaluate(workload.computation, {"x": x})
            assert found["y"].tolist() == [test(n, number) for n in x.tolist()]
            assert found["z"].tolist() == [test(number, n) for n in x.tolist()]


@pytest.mark.parametrize("chip", CHIPS)
def test_a_kernel_keeps_every_digit_of_an_int32_beside_such_a_constant(chip):
    meanings = {
        "X < 2147483648": lambda n: 1,
        "X <= -2147483649": lambda n: 0,
        "X > 16777216.5": lambda n: n > 2**24,
        "min(X, 2147483648)": lambda n: n,
        "max(X, 2.5)": lambda n: max(n, 2),
        "X if X > 0 else -inf": lambda n: n if n > 0 else EDGES[0],
        "X if i > 7.5 else 1e10": lambda n: n if n > 2**24 else EDGES[-1],
        "max(t[k] if k <= i else -inf for k in range(11))": lambda n: n,
    }
    lines = [f"y{n}[i < 11] = {text.replace('X', 'x[i]')}" for n, text in enumerate(meanings)]
    compute = ["t[i] = max(x[i], -3000000000)", *lines]
    workload = own(compute, chip, {f"y{n}": {} for n in range(len(lines))}, x=[11, "int32"])
    found = results(workload, x=np.array(EDGES, np.int32))
    assert list(found.values()) == [list(map(meaning, EDGES)) for meaning in meanings.values()]


ARGMAX = "top = max(x[j] for j in range({n}))\ny = "
INDICES = [
    "min(j for j in range({n}) if x[j] == top)",
    "min(j if x[j] == top else {n} for j in range({n}))",
    "max(j if x[j] == top else -inf for j in range({n}))",
    "sum(x[j] < top for j in range({n}))",
]


@pytest.mark.parametrize("line", INDICES)
@pytest.mark.parametrize(("dtype", "most"), [("bfloat16", 256), ("float16", 2048), ("int8", 127)])
def test_an_index_that_the_default_dtype_cannot_hold_draws_a_warning(line, dtype, most):
    def load(n, outputs=None):
        return own((ARGMAX + line).format(n=n), GEN2, outputs, x=[n, dtype])

    with pytest.warns(AutotileWarning, match=rf"line 2: 'y' may reach .* {dtype}.*dtype: int32"):
        load(most + 2)
    with warnings.catch_warnings(action="error"):
        load(most)
        load(most + 2, INT32)
        load(most + 2, {"y": {"dtype": dtype}})


def test_a_command_prints_the_warning_once(tmp_path):
    inputs = {"x": {"shape": [5002], "dtype": "float16"}}
    document = {"op": "argmax", "inputs": inputs, "compute": (ARGMAX + INDICES[0]).format(n=5002)}
    (file := tmp_path / "argmax.json").write_text(json.dumps(document))
    done = run("compile", str(file), "--db", ":memory:")
    assert done.stderr.count("autotile: warning: ") == 1
    assert "argmax.json" in done.stderr
    assert "may reach 5,001" in done.stderr


def test_vector_dims_that_filled_ub_with_8_bit_products_still_compile():
    compute = "y[i, j] = sum(a[i, k] * b[j, k] for k in range(512))"
    workload = own(compute, GEN2, INT32, a=[12, 512, "int8"], b=[128, 512, "int8"])
    assert checked(workload, i=6, j=8, k=512, buffers=1).dims["k"] == 512
    with pytest.warns(AutotileWarning, match="k=256 overflows UB.*taking k=128"):
        assert checked(workload, i=1, j=64, k=256, buffers=2).dims["k"] == 128
    with pytest.raises(autotile.CapacityError):
        autotile.compile(workload, dims={"i": 12, "j": 64, "k": 512})
