"""Many conditions are worked out by arithmetic, which must agree with a comparison everywhere."""

import operator
from itertools import product

import numpy as np
import pytest
from kernels import CHIPS, GEN1, calls, checked, own

import autotile
from autotile.base.dtypes import DType
from autotile.compiler.lowering.graph.legalize import MANY_CONDITIONS

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
RELATIONS |= {"==": operator.eq, "!=": operator.ne}


def awkward(dtype):
    low, high = dtype.limits
    if not dtype.is_float:
        return np.array([low, low + 1, 0, 1, 2, high - 1, high], dtype.numpy)
    least = np.array([1], f"u{dtype.size}").view(dtype.numpy)[0]
    special = [0.0, -0.0, least, -least, 2 * least, np.inf, -np.inf, np.nan]
    return np.array([low, high, 1, -1, *special], dtype.numpy)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int32", "int8"])
@pytest.mark.parametrize("symbol", RELATIONS)
def test_awkward_values_choose_the_right_bits(symbol, dtype):
    pairs = np.array(list(product(awkward(DType(dtype)), repeat=2)))
    a, b = np.resize(pairs, (MANY_CONDITIONS, 2)).T
    spec = [MANY_CONDITIONS, dtype]
    for right, values in (("b[i]", b), ("0", 0)):
        compute = f"y[i] = b[i] if a[i] {symbol} {right} else a[i]"
        (y,) = autotile.compile(own(compute, a=spec, b=spec)).run(a=a, b=b).values()
        assert y.tobytes() == np.where(RELATIONS[symbol](a, values), b, a).tobytes()


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("condition", ["j <= i", "m[i, j] and not x[i, j] > 0.5"])
def test_a_mask_takes_neither_vsel_nor_a_copy_for_each_element(condition, chip):
    compute = f"y[i, j] = x[i, j] if {condition} else -100"
    kernel = checked(own(compute, chip, x=[150, 150], m=[150, 150, "bool"]))
    assert not calls(kernel, "vsel")
    assert kernel.time_us < 5 * autotile.compile(own("y[i] = -x[i]", GEN1, x=[22500])).time_us
