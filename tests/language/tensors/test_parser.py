import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotile.base.dtypes import F16, F32, I8, I32
from autotile.errors import InputError
from autotile.language.tensors.graph import listing
from autotile.language.tensors.nodes import Tensor
from autotile.language.tensors.parser import Output, parse
from autotile.language.tensors.reference import evaluate

INPUTS = (Tensor("x", (4, 6), F32), Tensor("ids", (4,), I32), Tensor("s", (), F32))
X = np.linspace(-2, 3, 24, dtype=np.float32).reshape(4, 6)
IDS = np.array([3, 0, 9, -1], np.int32)
ROW, COLUMN = np.indices(X.shape)


def run(text, **outputs):
    return evaluate(parse(text, INPUTS, outputs), {"x": X, "ids": IDS, "s": np.float32(2)})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# note\n\ny[i, j] = (-x[i, j]\n  + 1)  # more\n", 1 - X),
        ("y[i, j] = x[i, j] * s + s[()]", X * 2 + 2),
        ("t = sum(x[i, j] for i in range(4) for j in range(6))\ny[()] = t / 24", X.mean()),
        ("n = 2 * 3\ny[i] = sum(x[i, j] for j in range(n)) / n", X.mean(1)),
        ("y[i] = sum(x[i, j] for j in range(5, 0, -2))", X[:, 1::2].sum(1)),
        ("y[i, j] = sum(x[i, k] for k in range(6) if k <= j) + 0 * x[i, j]", X.cumsum(1)),
        ("y[i, j] = x[i, j] - max(x[i, j] for j in range(3))", X - X[:, 2:3]),
        ("y[i, j] = x[i, j] if j <= i else -inf", np.where(COLUMN <= ROW, X, -np.inf)),
        ("y[i, j] = 1 if -1 < x[i, j] <= 1 and not j % 2 else 0", (abs(X) < 1) & (COLUMN % 2 == 0)),
        ("y[i, j] = x[i, j] + i * j + 0.5 * i", X + ROW * COLUMN + 0.5 * ROW),
        ("y[i, j] = min(max(x[i, j], 0, -1), 1) ** 3", X.clip(0, 1) ** 3),
        ("y[i, j] = x[ids[i], j]", [X[3], X[0], 0 * X[0], 0 * X[0]]),
        ("y[i, j] = x[(ids[i] + 1) % 4, j]", X[(IDS + 1) % 4]),
        ("y[i, j] = int32(x[i, j]) + fp16(0.1)", np.trunc(X) + np.float32(np.float16(0.1))),
        ("y[i] = x[i, 0] * 0 + erf(1)", np.full(4, 0.8427007929)),
    ],
)
def test_meaning(text, expected):
    np.testing.assert_allclose(run(text)["y"], expected, rtol=1e-6, atol=1e-6)


def test_a_line_may_state_its_extents():
    text = "n = 3\npair[i, j < n] = x[i, 2 * j + 1]\ny[i < 2, j] = pair[i, j]"
    np.testing.assert_array_equal(run(text)["y"], X[:2, 1::2])
    with pytest.raises(InputError, match="'i' has the extent 2, but 4 in outputs"):
        run(text, y=Output((4, 3)))


def test_outputs_give_extents_order_and_dtypes():
    results = run(
        "flat[k] = x[k // 6, k % 6]\nrows[i] = sum(x[i, j] for j in range(6))",
        rows=Output(dtype=F16),
        flat=Output((24,)),
    )
    assert [(name, y.dtype, y.shape) for name, y in results.items()] == [
        ("rows", np.float16, (4,)),
        ("flat", np.float32, (24,)),
    ]
    np.testing.assert_array_equal(results["flat"], X.ravel())


def test_later_lines_read_an_integer_result_as_stored_and_a_float_one_unrounded():
    text = "a[i, j] = x[i, j] * 100\nb[i, j] = a[i, j]"
    as_integer = run(text, a=Output(dtype=I8), b=Output())
    np.testing.assert_array_equal(as_integer["b"], as_integer["a"])
    np.testing.assert_allclose(run(text, a=Output(dtype=F16), b=Output())["b"], X * 100, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\n\ny[i] = id[i]", "line 3: 'id' is neither an input nor an earlier line; did you"),
        ("y[i] = sigmod(x[i, 0])", "did you mean 'sigmoid'?"),
        ("y[i] = np.exp(x[i, 0])", "did you mean 'exp'?"),
        ("y[i] = x[i, k]", "unknown name 'k'"),
        ("y[i] = x[i]", "a subscript for each axis of the shape [4, 6]"),
        ("y = x", "needs subscripts"),
        ("y[i] = x[i, :]", "cannot be a subscript"),
        ("y[i] = x[i, i * i]", "cannot be a subscript"),
        ("y[i] = x[i, x[0, 0]]", "cannot be a subscript"),
        ("y[i < 0] = x[i, 0]", "the extent `0` must be a positive whole constant"),
        ("y[i < 2.5] = x[i, 0]", "the extent `2.5` must be a positive whole constant"),
        ("y[i < 5] = x[i, 0]", "out of bounds"),
        ("y[i <= 3] = x[i, 0]", "must be different names"),
        ("y[i] = x[i, i]", "extent 4 in `x[i, i]` but 6"),
        ("y[i] = x[i + 1, 0]", "give the shape of 'y' in outputs"),
        ("y[i, i] = x[i, 0]", "must be different names"),
        ("x[i, j] = x[i, j] + 1", "overwrites: x"),
        ("y = 1\ny = 2", "line 2: 'y' is already defined"),
        ("y[i] += x[i, 0]", "expected `name[indices] = expression`"),
        ("import os", "expected `name[indices] = expression`"),
        ("y[i] = x[i, 0] +", "line 1: invalid syntax"),
        ("# nothing", "at least one line"),
        ("y[i < 4] = i ** i", "a varying power takes floats"),
        ("y[i] = x[i, 0] + i / 2", "cast first"),
        ("y[i] = x[i, i % 0]", "positive whole constant"),
        ("y[i] = x[i, 0] & 1", "bit operations take integers"),
        ("y[i] = sum(x[i, j] for j in range(i))", "add a condition"),
        ("y[i] = sum(x[i, j] for j in range(0))", "is empty"),
        ("y[i] = sum(x[i, 0], 1)", "sum takes `for` clauses"),
        ("y[i] = x[i, 0] * 1e39", "beyond the range of float32"),
        ("y[i] = x[i, 0] + i * 2 ** 31", "leave the range of int32"),
        ("y = " + " + ".join(["s"] * 200), "operations deep"),
        ("y = " + "-" * 9000 + "s", "operations deep"),
        ("a0 = s\n" + "".join(f"a{n + 1} = a{n} + 1\n" for n in range(99)), "lines that it reads"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse(text, INPUTS)


def test_an_output_needs_its_line_and_rank():
    with pytest.raises(InputError, match="did you mean 'total'"):
        run("total = s", totals=Output())
    with pytest.raises(InputError, match=r"1 indices, but the shape \[4, 6\]"):
        run("y[i] = s", y=Output((4, 6)))


@pytest.mark.parametrize(
    ("wrapper", "core"),
    [
        ("abs({})", "s"),
        ("{} + s", "s"),
        ("max({} for k in range(1))", "s"),
        ("ids[{}]", "0"),
        ("1 if {} > 0 and s > 0 else 0", "s"),
    ],
)
def test_the_deepest_accepted_expression_can_be_evaluated(wrapper, core):
    def nested(levels):
        text = core
        for _ in range(levels):
            text = wrapper.format(f"({text})" if " if " in text else text)
        return f"y = {text}"

    for levels in range(160, 0, -1):
        try:
            results = run(nested(levels))
        except InputError:
            continue
        break
    assert 20 < levels < 160
    assert np.isfinite(results["y"])


def test_heavy_sharing_stays_linear():
    text = "a0 = s\n" + "".join(f"a{n + 1} = max(a{n}, a{n})\n" for n in range(70))
    assert len(listing(parse(text, INPUTS))) < 200
    assert run(text)["a70"] == 2


_ATOMS = ["x[i, j]", "ids[i]", "s", "i", "j", "0", "1", "-3", "0.5", "True", "inf", "1e30", "300"]
_BINARY = ["+", "-", "*", "/", "//", "%", "**", "<", "==", "and", "or"]
_UNARY = ["-", "abs", "exp", "log", "erf", "int8", "int32", "bool", "half"]
_FORMS = [
    *(f"({{}} {op} {{}})" for op in _BINARY),
    *(f"{name}({{}})" for name in _UNARY),
    "(not {})",
    "max({}, {})",
    "x[{}, {}]",
    "({} if {} else {})",
    "sum({} for j in range(3) if {})",
    "min({} for k in range({}))",
]
_EXPRESSIONS = st.recursive(
    st.sampled_from(_ATOMS),
    lambda inner: st.builds(str.format, st.sampled_from(_FORMS), inner, inner, inner),
    max_leaves=12,
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(_EXPRESSIONS)
@pytest.mark.filterwarnings("error")
def test_any_expression_gives_a_result_or_a_refusal(expression):
    try:
        y = run(f"y[i, j] = {expression}", y=Output((4, 6)))["y"]
    except InputError as error:
        y = str(error)
    assert y.startswith("line 1: ") if isinstance(y, str) else y.shape == (4, 6)
