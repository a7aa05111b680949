import random

import pytest
from hunting.workloads import random_dims, random_workload
from kernels import CHIPS, GEN2, bounds_of, library, own

import autotile
from autotile.calibration.constants import fittable
from autotile.machine.targets import SHIPPED_TARGETS, resolve_target


def recalibrated(target, draw):
    """Every constant that calibration can move, anywhere in its range."""
    values = {name: draw.uniform(*ends) for name, ends in fittable(resolve_target(target)).items()}
    return target | {"constants": [{"basis": "fitted", "source": "chance", "values": values}]}


@pytest.mark.parametrize("first", range(0, 90, 30))
def test_the_bound_never_exceeds_the_modelled_time(first):
    compared = 0
    for seed in range(first, first + 30):
        document = random_workload(seed, huge=seed % 5 == 0)
        if seed % 2:
            document["target"] = recalibrated(document["target"], random.Random(seed))
        try:
            workload = autotile.Workload.from_dict(document)
            kernel = autotile.compile(workload, dims=random_dims(workload, seed))
        except autotile.AutotileError:
            continue
        assert bounds_of(workload, [kernel.dims])[0] <= kernel.time_us, seed
        compared += 1
    assert compared >= 10


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("op", "shapes"),
    [("gelu", [[4096, 4096]]), ("softmax", [[8192, 1024]]), ("matmul", [[1024, 1024]] * 2)],
)
def test_the_bound_is_close_on_everyday_work(chip, op, shapes):
    workload = library(op, *shapes, target=chip)
    kernel = autotile.compile(workload)
    assert bounds_of(workload, [kernel.dims])[0] > 0.93 * kernel.time_us


@pytest.mark.parametrize("chip", SHIPPED_TARGETS[::3])
def test_no_product_beats_the_peak_of_the_cube(chip):
    draw = random.Random(chip)
    m, n, k = (draw.choice([512, 1000, 4096]) for _ in "mnk")
    workload = library("matmul", [m, k], [k, n], target=chip, keys={"cache": "warm"})
    target = workload.target
    peak_us = m * n * k / 16**3 / target.cores / target.clock_mhz
    for dims in [None, *autotile.space(workload).sample(5)]:
        assert autotile.compile(workload, dims=dims).time_us > peak_us


@pytest.mark.parametrize("seed", range(0, 60, 15))
def test_no_cold_kernel_reads_faster_than_memory(seed):
    draw = random.Random(seed)
    chip, rows = draw.choice(SHIPPED_TARGETS), draw.randrange(1000, 100_000)
    for op, attrs in ("exp", {}), ("reduce_sum", {"axis": 0}), ("reduce_max", {"axis": 1}):
        workload = library(op, [rows, 4096], target=chip, **attrs)
        least_us = rows * 4096 * 2 / workload.target["dram_gb_per_s"] / 1000
        for dims in [None, *autotile.space(workload).sample(2)]:
            assert autotile.compile(workload, dims=dims).time_us > least_us


def test_large_work_comes_near_the_limits_of_the_chip():
    product = library("matmul", [4096, 4096], [4096, 4096], target=GEN2)
    assert 4096**3 / 16**3 / 20 / 1800 / autotile.compile(product).time_us > 0.7
    addition = library("add", [8192, 8192], [8192, 8192], target=GEN2)
    assert 3 * 8192**2 * 2 / autotile.compile(addition).time_us / 1000 > 0.6 * 1600


def test_the_bound_follows_the_emitter_into_a_loop_over_rows():
    """No field holds this pitch, so each row of b takes an instruction."""
    workload = library("matmul", [40, 48], [48, 70_000], target=GEN2)
    kernel = autotile.compile(workload, dims={"m0": 16, "n0": 32})
    assert 0.8 < bounds_of(workload, [kernel.dims])[0] / kernel.time_us <= 1


def test_the_bound_waits_for_loads_that_share_a_flag():
    """Work on the first input cannot start until the last has arrived."""
    compute = "y[i] = exp(exp(exp(a[i]))) + b[i]"
    workload = own(compute, GEN2, a=[8192, "float32"], b=[8192, "float32"])
    kernel = autotile.compile(workload, dims={"i": 8192, "blocks": 1})
    assert 0.97 < bounds_of(workload, [kernel.dims])[0] / kernel.time_us <= 1


def test_the_bound_finds_the_spare_rows_of_a_grouped_product_in_l2():
    compute = """
        g[i < 100] = min((e if i < ends[e] else 2) for e in range(2))
        s[i < 100, j < 16] = sum(x[i, k] * float16(w[g[i], k, j]) for k in range(17))
        y[j, i] = tanh(tanh(float32(s[i, j]))) + z[i, j]
    """
    inputs = {"x": [100, 17], "w": [2, 17, 16, "int8"], "z": [100, 16], "ends": [2, "int32"]}
    document = own(compute, "ascend910b1", **inputs).to_dict()
    document["inputs"]["ends"]["values"] = [0, 0]
    workload = autotile.Workload.from_dict(document)
    kernel = autotile.compile(workload, dims={"k1": 16, "split_k": 2, "blocks": 32})
    assert bounds_of(workload, [kernel.dims])[0] <= kernel.time_us


def test_the_bound_counts_the_blocks_that_start_in_case_a_group_needs_them():
    shapes = [3, 100], [1, 31, 100], [1, "int32"]
    document = library("grouped_matmul", *shapes, target=GEN2, transpose_b=True).to_dict()
    [*document["inputs"].values()][-1]["values"] = [3]
    workload = autotile.Workload.from_dict(document)
    kernel = autotile.compile(workload, dims={"blocks": 7})
    assert bounds_of(workload, [kernel.dims])[0] <= kernel.time_us
