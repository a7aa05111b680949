"""Results whose places come from data."""

import numpy as np
import pytest
from kernels import CHIPS, GEN2, checked, library, mutated, own, swapped

import autotile
from autotile.compiler.verification import verify
from autotile.errors import InputError, VerificationError

IN_PLACE = {"y": {"overwrites": "cache"}}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("width", "index"), [(1, "int32"), (21, "int64"), (64, "int32")])
def test_rows_land_in_their_slots_and_nothing_else_changes(chip, width, index):
    far = 2**32 + 2 if index == "int64" else 2**31 - 1
    slots = np.array([7, -1, 0, 9, 10, far, 3, 3], index)
    cache, rows = (np.arange(n * width, dtype=np.float16).reshape(n, -1) for n in (10, 8))
    workload = library("scatter_rows", [10, width], [8, width], [8, index], target=chip)
    kernel = autotile.compile(workload, dims={"i": 2, "blocks": 4})
    (got,) = kernel.run(x=cache, y=-rows, z=slots).values()
    foreign, copy = autotile.read_cce(kernel.source, chip), cache.copy()
    foreign.run(copy, -rows, slots)
    assert (foreign.time_us, copy.tobytes()) == (kernel.time_us, got.tobytes())
    assert ((got[3] == -rows[6]) | (got[3] == -rows[7])).all()
    cache[[7, 0, 9, 3]] = -rows[0], -rows[2], -rows[3], got[3]
    np.testing.assert_array_equal(got, cache)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    "compute",
    [
        "y[slot[t] // 4, slot[t] % 4, d] = 2 * k[t, d]",
        "y[t, slot[t], d] = cache[t, slot[t], d] + k[t, d]",
        "y[slot[t], p, d] = 0",
        "y[slot[t], 1, d] = sum(k[t, e] * cache[0, 0, e] * k[0, d] for e in range(24))",
    ],
)
def test_a_scatter_is_verified(chip, compute):
    workload = own(compute, chip, IN_PLACE, cache=[6, 4, 24], k=[6, 24], slot=[6, "int32"])
    assert verify(autotile.compile(workload)) == "full"


@pytest.mark.parametrize("chip", CHIPS)
def test_a_product_is_scattered(chip):
    compute = "y[slot[t], d] = sum(x[t, e] * w[e, d] for e in range(64))"
    checked(
        own(compute, chip, IN_PLACE, cache=[99, 48], x=[32, 64], w=[64, 48], slot=[32, "int64"])
    )


def test_neither_its_time_nor_its_verification_follows_the_cache():
    small, huge = (
        autotile.compile(library("scatter_rows", [n, 512], [64, 512], [64, "int32"], target=GEN2))
        for n in (2**7, 2**26)
    )
    assert huge.time_us == pytest.approx(small.time_us, rel=0.01)
    assert verify(huge) == "full"


def test_verification_finds_a_wrong_value_and_a_stray_store():
    shapes = {"cache": [900, 64], "k": [8, 32], "slot": [8, "int32"]}
    kernel = autotile.compile(own("y[slot[t], d] = k[t, d] + 3", GEN2, IN_PLACE, **shapes))
    with pytest.raises(VerificationError, match="scatters is"):
        verify(swapped(kernel, "vadds", "vmuls"))

    def strayed(call):
        is_store = call.name.startswith("copy_ubuf_to_gm")
        return [
            call,
            *([type(call)(call.name, (call.args[0] + 32, *call.args[1:]))] if is_store else []),
        ]

    with pytest.raises(VerificationError, match="no index names it"):
        verify(mutated(kernel, strayed))


@pytest.mark.parametrize(
    ("compute", "outputs", "message"),
    [
        ("y[slot[t]] = k[t]", None, "overwrites"),
        ("y[slot[t], 0] = k[t]", IN_PLACE, "a subscript for each axis"),
        ("y[k[t]] = k[t]", IN_PLACE, "cannot be a subscript"),
        ("y[slot[t]] = k[t]\nz[t] = y[t]", IN_PLACE, "line 2 cannot read it"),
    ],
)
def test_refusals(compute, outputs, message):
    with pytest.raises(InputError, match=message):
        own(compute, GEN2, outputs, cache=[9], k=[4], slot=[4, "int32"])
