"""A kernel's scalar code, loops and branches execute rightly, and are timed as the data go."""

from pathlib import Path

import numpy as np
import pytest

import autotile
from autotile.machine.simulator.timer import time_program
from autotile.triton import installation

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def integers(*values):
    return np.array(values, np.int32)


def compiled(name, grid, **args):
    def spec(arg):
        values = {"values": arg.ravel().tolist()} if arg.dtype == np.int32 else {}
        return {"shape": list(arg.shape), "dtype": str(arg.dtype), **values}

    specs = {key: spec(arg) if isinstance(arg, np.ndarray) else arg for key, arg in args.items()}
    document = {"triton": f"control_kernels.py:{name}", "args": specs, "grid": grid}
    return autotile.compile(autotile.Workload.from_dict(document, base=Path(__file__).parent))


def result(name, grid, **args):
    arrays = {key: arg for key, arg in args.items() if isinstance(arg, np.ndarray)}
    return compiled(name, grid, **args).run(**arrays)["out"]


def test_a_program_that_returns_early_touches_nothing():
    x = floats(5, 64)
    assert (result("early_return", 9, x=x, out=0 * x, rows=5, N=64) == x + 1).all()


def test_pointers_move_from_trip_to_trip():
    x = floats(3, 7, 64)
    total = result("moving_pointers", 3, x=x, out=floats(3, 64), steps=7, N=64)
    np.testing.assert_allclose(total, x.sum(1), atol=1e-5)


def test_a_while_loop_runs_and_is_timed_for_as_long_as_the_data_say():
    x, out = integers(1, 6, 7, 27), integers(0, 0, 0, 0)
    assert result("collatz", 4, x=x, out=out).tolist() == [0, 8, 16, 111]
    none, some, most = (compiled("collatz", 1, x=integers(n), out=out).cycles for n in (1, 7, 27))
    assert (most - none) / (some - none) == pytest.approx(111 / 16, rel=0.1)


def test_scalars_divide_toward_zero_and_wrap():
    a, b = integers(-20, 20, -20, 2**30), integers(3, -3, -3, 5)
    got = result("signed_arithmetic", 4, x=a, y=b, out=np.zeros((4, 6), np.int32))
    quotients = [np.trunc(a / b), np.fmod(a, b), np.trunc(a / 7), np.fmod(a, 7)]
    wanted = [*quotients, a * np.int32(1103515245) + 12345, (a >> 2) ^ (b << 3) | (a & 5)]
    assert (got == np.transpose(wanted)).all()


def test_floats_are_carried_round_a_loop():
    x = floats(2, 300)
    got = result("online_maximum", 2, x=x, out=floats(2), n=300, BLOCK=128)
    np.testing.assert_allclose(got, np.log(np.exp(x).sum(1)), rtol=1e-5)


def test_a_branch_follows_the_data():
    x, wanted = floats(6, 2048), integers(1, 0, 0, 1, 1, 0)
    args = {"x": x, "out": x, "rows": 6, "N": 2048}
    got = result("chosen_rows", 1, wanted=wanted, **args)
    np.testing.assert_allclose(got, np.exp(x) * wanted[:, None], rtol=1e-5)
    choices = 0 * wanted, wanted, 0 * wanted + 1
    none, some, every = (compiled("chosen_rows", 1, wanted=x, **args).cycles for x in choices)
    assert none < some < every


def test_a_bound_that_the_vector_unit_computes_follows_the_data():
    x, few, many = floats(64, 64), integers(1, 0, 3, 1, 0, 0, 0, 0), np.full(8, 8, np.int32)
    args = {"x": x, "out": 0 * x, "GROUPS": 8, "N": 64}
    got = result("counted_rows", 2, counts=few, **args)
    assert (got == 2 * x * (np.arange(64) < 5)[:, None]).all()
    short, long = (compiled("counted_rows", 2, counts=x, **args).cycles for x in (few, many))
    assert long > 2 * short


def test_tiles_in_a_swizzled_order_cover_a_ragged_matrix():
    x = floats(70, 40)
    got = result("swizzled_tiles", 15, x=x, out=0 * x, M=70, N=40, GROUP=2, TILE=16)
    assert (got == -x).all()


def test_elements_are_gathered_from_global_memory():
    table, ids = floats(70), np.arange(64, dtype=np.int32) * 37 % 70
    got = result("gathered_elements", 2, table=table, ids=ids, out=floats(64), N=32)
    assert (got == table[ids]).all()


def test_blocks_far_from_the_tail_are_timed_as_one():
    n = 60_000 * 4096 - 77
    tensor = {"shape": [n], "dtype": "float32"}
    kernel = compiled("sub_blocks", 60_000, x=tensor, out=tensor, n=n, BLOCK=4096, SUB=1024)

    (launch,) = time_program(kernel.program, kernel.workload.target, "cold").launches
    assert len(launch.unrolled.runs) <= 3
    assert sum(flow.size for flow in launch.unrolled.traffic.values()) == 2 * 4 * n


def test_loads_outside_a_tensor_are_harmless_where_they_are_discarded():
    x = floats(64)
    assert (result("differences", 1, x=x, out=0 * x, N=64) == np.diff(x, prepend=x[:1] * 0)).all()
    thrice = result("repeated", 1, x=x[:4], out=floats(12), n=12, times=3, BLOCK=128)
    assert (thrice == x[:4].repeat(3)).all()


def test_programs_may_overlap_only_where_they_store_the_same():
    args = {"x": floats(300), "out": floats(300), "n": 300, "share": 100, "BLOCK": 64}
    assert (result("overlapping_shares", 3, STEP=0, **args) == args["x"]).all()
    with pytest.raises(autotile.errors.ExecutionError, match=r"out\[100\], which block 0 also"):
        result("overlapping_shares", 3, STEP=1, **args)


@pytest.mark.parametrize(("name", "reason"), [("printing", "device_print"), ("flags_set", "lock")])
def test_what_is_not_modelled_is_refused_by_name(name, reason):
    with pytest.raises(autotile.errors.InputError, match=rf"line \d+: .*{reason}"):
        compiled(name, 2, x=integers(*range(8)), N=8)
