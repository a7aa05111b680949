"""Primitives at the edges of their domains, executed and held against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from kernels import CHIPS, GEN1, GEN2, calls, library, own

import autotile
from autotile.compiler.verification import verify
from autotile.errors import VerificationError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
both_chips = pytest.mark.parametrize("chip", CHIPS)


def run(expressions, chip, dtype, **arrays):
    """A result for each expression, in which `a` stands for `a[i]`."""
    lines = [f"y{n}[i] = {text.format(a='a[i]', b='b[i]')}" for n, text in enumerate(expressions)]
    specs = {name: [len(array), array.dtype.name] for name, array in arrays.items()}
    outputs = {f"y{n}": {"dtype": dtype} for n in range(len(lines))}
    workload = own("\n".join(lines), chip, outputs, **specs)
    return list(autotile.compile(workload).run(**arrays).values())


def pairs(left, right, dtype):
    return (grid.ravel() for grid in np.meshgrid(np.array(left, dtype), np.array(right, dtype)))


@both_chips
def test_rounding_is_exact_for_halves_and_beyond_int32(chip):
    sizes = [0, 1e-30, 0.3, 0.49999997, 0.5, 1.5, 2.5, 2**23 - 0.5, 2**23 + 1, 3e9, 1e30, np.inf]
    a = np.array([*sizes, *np.negative(sizes), np.nan], np.float32)
    got = run(["floor({a})", "ceil({a})", "round({a})"], chip, "float32", a=a)
    np.testing.assert_array_equal(got, [np.floor(a), np.ceil(a), np.rint(a)])
    (quantised,) = run(["round({a})"], chip, "int8", a=a[:-1])
    np.testing.assert_array_equal(quantised, np.rint(a[:-1]).clip(-128, 127))


@both_chips
@pytest.mark.parametrize(("reach", "error"), [(4, 4e-7), (1e5, 5e-7), (2**24, 1e-5)])
def test_sine_and_cosine_keep_their_digits_for_large_angles(chip, reach, error):
    a = np.random.default_rng(0).uniform(-reach, reach, 4000).astype(np.float32)
    got, wide = run(["sin({a})", "cos({a})"], chip, "float32", a=a), a.astype(float)
    np.testing.assert_allclose(got, [np.sin(wide), np.cos(wide)], rtol=0, atol=error)


@both_chips
def test_powers_of_zero_and_of_negative_bases(chip):
    a, b = pairs([0, 1, -1, 2.5, -2.5, 1e-3, np.inf], [0, 1, 2, 3, -1, -2, 0.5, -1.5], np.float32)
    got = run(["{a} ** {b}", "2 ** {b}", "(-2) ** {b}", "{a} ** 3"], chip, "float32", a=a, b=b)
    np.testing.assert_allclose(got, [a**b, 2**b, (-2) ** b, a**3], rtol=1e-5)


BITS = ["{a} & {b}", "{a} | {b}", "{a} ^ {b}", "~{a}", "{a} << {b}", "{a} >> {b}"]
BITS += ["{a} << 4", "{a} >> 3", "({a} << 4) >> 4"]


@both_chips
@pytest.mark.parametrize("dtype", ["int32", "int8", "uint8"])
def test_bit_operations_are_numpys(chip, dtype):
    info = np.iinfo(dtype)
    values = [info.min, info.max, 0, 1, info.max // 3, info.min // 5, info.min + 1]
    a, b = pairs(values, [*values, 4, 7, 8, 16, 17, 31, 32, 33, 63, 64], dtype)
    expected = [eval(text.format(a="a", b="b"), {"a": a, "b": b}) for text in BITS]
    np.testing.assert_array_equal(run(BITS, chip, dtype, a=a, b=b), expected)


WIDE = [0, 1, -1, 5, 31, 32, 40, 64, 2**31, -(2**31) - 1, 2**32 - 1, 2**53 + 1, 2**63 - 1, -(2**63)]


@pytest.mark.slow
@both_chips
def test_int64_is_numpys(chip):
    a, b = pairs([*WIDE, 0x123456789ABCDEF], WIDE, np.int64)
    texts = ["{a} + {b}", "{a} - {b}", "{a} * {b}", "abs({a})", "{a} + 9007199254740993", *BITS[:6]]
    texts += ["{a} < {b}", "{a} >= {b}", "{a} == {b}"]
    for text in texts if chip == GEN2 else texts[:2] + texts[-3:]:
        expected = eval(text.format(a="a", b="b"), {"a": a, "b": b})
        np.testing.assert_array_equal(*run([text], chip, "int64", a=a, b=b), expected, text)


@both_chips
def test_casts_from_and_to_int64_saturate(chip):
    a = np.array(WIDE)
    np.testing.assert_array_equal(*run(["{a}"], chip, "int32", a=a), a.clip(-(2**31), 2**31 - 1))
    np.testing.assert_allclose(*run(["{a}"], chip, "float32", a=a), a, rtol=2e-7)
    a = np.array([-0.9, -7.5, 3e9, -(2.0**40 + 2**17), 1e19, -np.inf, np.nan], np.float32)
    expected = [0, -7, 3 * 10**9, -(2**40 + 2**17), 2**63 - 1, -(2**63), 0]
    np.testing.assert_array_equal(*run(["{a}"], chip, "int64", a=a), expected)


@pytest.mark.parametrize("op", ["sum", "max", "min"])
def test_int64_reduces(op):
    x = np.random.default_rng(0).integers(-(2**33), 2**33, (5, 70))
    workload = library(f"reduce_{op}", [5, 70, "int64"], target=GEN2, axis=1)
    np.testing.assert_array_equal(autotile.compile(workload).run(x=x)["y"], getattr(x, op)(1))


@pytest.mark.parametrize("slots", [16, 1000])
def test_a_hash_picks_its_slot_by_all_64_bits(slots):
    workload = own(f"y[i] = table[h[i] % {slots}]", GEN2, table=[slots], h=[len(WIDE), "int64"])
    got = autotile.compile(workload).run(table=np.arange(slots, dtype=np.float16), h=np.array(WIDE))
    assert got["y"].tolist() == [number % slots for number in WIDE]


def test_verification_sees_the_last_bit_of_an_int64():
    keys = {"inputs": {"x": {"shape": [64], "dtype": "int64", "values": [2**62] * 64}}}
    one, two = (own(f"y[i] = x[i] + {n}", GEN2, keys=keys) for n in (1, 2))
    with pytest.raises(VerificationError):
        verify(replace(autotile.compile(one), workload=two))


def test_bit_operations_on_conditions_are_conditions():
    a, b = pairs([-1, 1], [-1, 1], np.float16)
    texts = ["({a} > 0) & ({b} > 0)", "({a} > 0) ^ ({b} > 0)", "~({a} > 0) | ({b} > 0)"]
    expected = [eval(text.format(a="a", b="b"), {"a": a, "b": b}) for text in texts]
    np.testing.assert_array_equal(run(texts, GEN1, "bool", a=a, b=b), expected)


def test_a_chip_that_can_shift_and_round_does():
    workload = own("y[i] = floor(x[i]) + (n[i] >> 3)", GEN2, x=[64, "float32"], n=[64, "int32"])
    assert {"vshr", "vconv_f322f32f"} <= {one.name for one in calls(autotile.compile(workload))}
