import math

import pytest

from autotile.base.dtypes import BF16, BOOL, F16, F32, I8, I32, U8
from autotile.errors import InputError
from autotile.language.tensors import build
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Apply, Const, Tensor

AXIS = Axis("i", 8)
INDEX = Index.of(AXIS)


def element(dtype, name="x"):
    return build.read(Tensor(name, (8,), dtype), AXIS)


@pytest.mark.parametrize(
    ("first", "second", "widened"),
    [
        (F16, F16, F16),
        (F16, F32, F32),
        (F16, BF16, F32),
        (I32, F16, F32),
        (I8, F16, F16),
        (U8, BF16, BF16),
        (I8, U8, I32),
        (I8, I32, I32),
        (BOOL, I8, I8),
        (BOOL, BOOL, I32),
    ],
)
def test_mixed_types_widen(first, second, widened):
    for left, right in [(first, second), (second, first)]:
        total = (element(left) + element(right, "y")).expr
        assert {total.dtype, *(arg.dtype for arg in total.args)} == {widened}


@pytest.mark.parametrize(
    ("dtype", "number", "widened"),
    [
        (F16, 0.1, F16),
        (F16, -math.inf, F16),
        (F16, 1e5, F32),
        (F16, 1e-12, F32),
        (I8, 100, I8),
        (I8, 2.0, I8),
        (I8, 300, I32),
        (U8, -1, I32),
        (I8, 0.5, F32),
        (I32, 2**40, F32),
        (BOOL, 1, I32),
        (BOOL, 0.5, F32),
    ],
)
def test_a_constant_takes_the_narrowest_type_that_holds_it(dtype, number, widened):
    assert (element(dtype) * number).expr.args[1] is Const(number, widened)


def test_a_comparison_rounds_its_constant():
    assert build.compare("eq", element(F16), 0.1).expr.args[1] is Const(0.0999755859375, F16)


def test_constants_fold():
    assert build.apply("div", 1, build.apply("sqrt", 64)) == 0.125
    assert (build.cast(100, I8) + 100).expr is Const(127, I8)
    assert build.cast(-2.7, I32).expr is Const(-2, I32)


def test_index_arithmetic_stays_an_index():
    assert build.apply("sub", build.apply("mul", 2, INDEX), 1) is INDEX * 2 - 1
    assert build.apply("mul", INDEX, 0.5).expr.dtype is F32


def test_a_comparison_that_the_extents_decide_folds():
    assert build.compare("lt", INDEX, 8) is True
    assert build.compare("eq", INDEX, -1) is False
    assert build.compare("eq", INDEX, 3).expr.op == "eq"


@pytest.mark.parametrize(("dtype", "total"), [(F16, F32), (BF16, F32), (I8, I32), (BOOL, I32)])
def test_sums_accumulate_in_32_bits(dtype, total):
    assert build.reduce("sum", [AXIS], element(dtype)).expr.body.dtype is total


@pytest.mark.parametrize(
    ("exponent", "ops"),
    [
        (1, []),
        (5, ["mul", "mul", "mul"]),
        (-2, ["mul", "div"]),
        (0.5, ["sqrt"]),
        (-0.5, ["rsqrt"]),
        (1.5, ["log", "mul", "exp"]),
    ],
)
def test_powers_expand(exponent, ops):
    nodes = walk([build.power(element(F32), exponent).expr])
    assert [node.op for node in nodes if isinstance(node, Apply)] == ops


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: build.apply("div", element(I32), 2),
        lambda: build.apply("div", INDEX, 2.5),
        lambda: build.apply("exp", element(I8)),
        lambda: build.power(element(I32), -1),
    ],
)
def test_integers_must_be_cast_first(attempt):
    with pytest.raises(InputError, match="cast first"):
        attempt()


def test_and_becomes_a_select_only_to_protect_a_read():
    guard = build.compare("gt", INDEX, 0)
    neighbour = build.read(Tensor("x", (8,), BOOL), INDEX - 1)
    assert build.connect("and", [guard, element(BOOL)]).expr.op == "and"
    assert build.connect("and", [guard, neighbour]).expr.op == "select"
