"""Each consumer's own loop, with our numbers, visits every element once."""

import itertools
import math
import re

import numpy as np
import pytest
from handovers import run_cpp, run_python, sampled, store, text
from kernels import GEN1, GEN2, library, own

from autotile.base.dtypes import BLOCK
from autotile.search.consumers import consumer_named
from autotile.search.consumers.consumer import ExportedConfig, Section
from autotile.search.spaces import Rulebook

FLAT = [
    library("relu", [size, dtype], target=target)
    for size, dtype, target in [
        (1, "half", GEN1),
        (15, "half", GEN2),
        (1000, "int8", GEN2),
        (40_001, "half", GEN1),
        (258_112, "fp32", GEN2),
        (300_007, "half", GEN2),
    ]
]

SHAPED = [
    (library("softmax", [37, 1000]), {"i": 37}, {"j": 1000}),
    (library("reduce_sum", [301, 75], target=GEN2, axis=0), {"j": 75}, {"i": 301}),
    (library("reduce_max", [9000], axis=0), {}, {"i": 9000}),
    (library("add", [300, 520], [520], target=GEN2), {"i": 300, "j": 520}, {}),
    (library("transpose", [33, 12, 70], perm=[1, 0, 2]), {"i": 12, "j": 33, "k": 70}, {}),
    (own("y[tiles, rounds] = x[rounds, tiles]", x=[96, 80]), {"tiles": 80, "rounds": 96}, {}),
]
"""With the extents of their parallel axes, and of their reduced ones."""

MATMULS = [(1000, 520, 300, "half"), (16, 96, 4096, "int8"), (768, 1536, 512, "fp32")]


def matmul(m, n, k, dtype):
    return library("matmul", [m, k, dtype], [k, n, dtype], target=GEN2)


def cases(workload, consumer, count=6):
    book = Rulebook(workload, consumer)
    return [(dims, book.fields(dims)) for dims in sampled(workload, consumer, count)]


def failures(folder, consumer, kind, checked):
    """`checked` pairs fields with checks, in which `T::` is their namespace."""
    sections = [
        Section(f"t{n}", [], kind, [ExportedConfig(f, "")]) for n, (f, _) in enumerate(checked)
    ]
    checks = [c.replace("T::", f"t{n}_tiling::") for n, (_, own) in enumerate(checked) for c in own]
    return run_cpp(folder, consumer_named(consumer).write(sections), checks)


def test_huaweis_example_of_258112_elements(tmp_path):
    store(library("add", [258_112], [258_112], target=GEN2), {"i": 3200, "blocks": 8, "buffers": 2})
    expected = {"blockDim": 8, "BUFFER_NUM": 2, "totalLength": 258_112, "padLength": 0}
    for group, length, last in (("former", 32_272, 272), ("tail", 32_256, 256)):
        values = {"Num": 4, "Length": length, "TileNum": 10, "TileLength": 3200}
        expected |= {group + name: v for name, v in (values | {"LastTileLength": last}).items()}
    checks = [f"add_tiling::{name} == {value}" for name, value in expected.items()]
    cover, header = "covers(TILES(add_tiling::), 258112, 16)", text("ascendc")
    assert run_cpp(tmp_path, header, [*checks, cover]) == []
    assert '"No tail" is a LastTileLength of 0' in header

    other_convention = header.replace("formerTileNum = 10", "formerTileNum = 11")
    assert run_cpp(tmp_path, other_convention, [cover]) == [cover]


def test_ascendc_vector_loops(tmp_path):
    checked = []
    for workload in FLAT:
        (x,) = workload.inputs
        padded, lanes = -(-x.size // x.dtype.lanes) * x.dtype.lanes, x.dtype.lanes
        for dims, fields in cases(workload, "ascendc"):
            assert (fields["totalLength"], fields["padLength"]) == (x.size, padded - x.size)
            assert 0 <= fields["tileLength"] - dims.get("i", 1) < lanes or x.size == 1
            checks = [f"covers(TILES(T::), {padded}, {lanes})"]
            if "blockLength" in fields:
                even = "{0, T::blockLength, T::tileNum, T::tileLength, T::lastTileLength}"
                checks.append(f"covers(tail_block_loop(T::blockDim, {{}}, {even}), {padded})")
            checked.append((fields, checks))
    for workload, parallel, reduced in SHAPED:
        for dims, fields in cases(workload, "ascendc"):
            cut = reduced if len(parallel) == 1 else parallel | reduced
            assert all(fields[f"{axis}_tileLength"] == dims[axis] for axis in cut)
            tiles = math.prod(-(-extent // dims[axis]) for axis, extent in parallel.items())
            total = math.prod(parallel.values()) if len(parallel) == 1 else tiles
            checks = [f"covers(AXIS(T::, {axis}), {extent})" for axis, extent in cut.items()]
            checked.append((fields, [*checks, f"covers(TILES(T::), {total} + T::padLength)"]))
    assert failures(tmp_path, "ascendc", "vector operator", checked) == []


def test_ascendc_matmul_splits(tmp_path):
    bases = "t.baseM == {m0} && t.baseN == {n0} && t.baseK == -1"
    split = "[] {{ MatmulTiling t; return !T::SetSplit(t) && " + bases + "; }}()"
    checked = [
        (fields, [split.format_map(dims), f"T::usedCoreNum == {dims['blocks']}"])
        for sizes in MATMULS
        for dims, fields in cases(matmul(*sizes), "ascendc", 3)
    ]
    assert failures(tmp_path, "ascendc", "matmul", checked) == []


@pytest.mark.parametrize(("m", "n", "dtype"), [(64, 8, "fp32"), (64, 24, "fp32"), (12, 40, "fp32")])
def test_ascendc_base_tiles_stay_within_the_rounded_matrix(tmp_path, m, n, dtype):
    found = [fields for _, fields in cases(matmul(m, n, 256, dtype), "ascendc", 50)]
    assert all(fields["baseM"] <= -(-m // 16) * 16 for fields in found)
    assert {fields["baseN"] for fields in found} <= ({16, 32} if n > 32 else {-1})
    split = "[] { MatmulTiling t; return !T::SetSplit(t) && t.baseN == int(T::baseN); }()"
    assert failures(tmp_path, "ascendc", "matmul", [(found[0], [split])]) == []


def test_catlass_asserts_and_loops(tmp_path):
    checked = []
    for m, n, k, dtype in MATMULS:
        workload = matmul(m, n, k, dtype)
        types = (
            f"T::L1TileShape, T::L0TileShape, T::BlockScheduler, {workload.inputs[0].dtype.size}"
        )
        check = f"pingpong_covers<{types}>({m}, {n}, {k}, T::blockDim)"
        checked += [(fields, [check]) for _, fields in cases(workload, "catlass")]
    assert failures(tmp_path, "catlass", "matmul", checked) == []


@pytest.mark.parametrize(
    ("workload", "parallel"),
    [*((w, {"i": w.inputs[0].size}) for w in FLAT), *((w, p) for w, p, _ in SHAPED if p)],
)
def test_triton_programs(workload, parallel):
    for dims, config in cases(workload, "triton", 12):
        letters = [name[0] for name in config if name.endswith("BLOCK")]
        axes = [
            (extent, config[f"{letter}BLOCK"], config[f"{letter}BLOCK_SUB"])
            for letter, extent in zip(letters, parallel.values(), strict=True)
        ]
        assert [sub for _, _, sub in axes] == [dims.get(axis, 1) for axis in parallel]
        visits, loads = np.zeros(list(parallel.values()), int), []
        for program in itertools.product(*(range(0, extent, block) for extent, block, _ in axes)):
            steps = (
                [slice(at, at + sub) for at in range(start, min(start + block, extent), sub)]
                for start, (extent, block, sub) in zip(program, axes, strict=True)
            )
            tiles = list(itertools.product(*steps))
            loads.append(len(tiles))
            for tile in tiles:
                visits[tile] += 1
        assert (visits == 1).all()
        assert len(loads) <= dims["blocks"]
        assert max(loads) == -(-sum(loads) // dims["blocks"])


@pytest.mark.parametrize(
    ("shape", "grid"), [([6, 5, 7, 4, 48], "XYZ"), ([2, 3, 2, 50, 3, 64], "YWT")], ids=str
)
def test_tritons_grid_has_three_axes(shape, grid):
    axes = "ijklmn"[: len(shape)]
    compute = f"y[{', '.join(axes)}] = x[{', '.join(axes)}] + b[{', '.join(axes[1::2])}]"
    for dims, config in cases(own(compute, GEN2, x=shape, b=shape[1::2]), "triton", 20):
        assert [name[0] for name in config if name.endswith("BLOCK")] == list(grid)
        axes = list(zip("XYZWVT", shape, strict=False))
        shares = [config.get(f"{x}BLOCK", extent) for x, extent in axes]
        programs = math.prod(-(-n // share) for n, share in zip(shape, shares, strict=True))
        tiles = math.prod(-(-extent // config[f"{x}BLOCK_SUB"]) for x, extent in axes)
        steps = (-(-n // config[f"{x}BLOCK_SUB"]) for (x, _), n in zip(axes, shares, strict=True))
        assert programs <= dims["blocks"]
        assert math.prod(steps) == -(-tiles // dims["blocks"])


def test_a_k_that_four_steps_cannot_divide_is_for_tilelangs_plain_gemm():
    workload = matmul(256, 256, 96, "half")
    store(workload, *sampled(workload, "tilelang", 2))
    source = text("tilelang", renames={"block_K": ""})
    assert "pad K to a multiple of 64" in source
    for config in run_python(source)["matmul_configs"]:
        assert list(config) == ["block_M", "block_N", "K_L1"]
        assert 96 % config["K_L1"] == 0


@pytest.mark.parametrize(
    "workload",
    [
        library("gelu", [6, 50, 480], target=GEN2),
        library("relu", [258_112], target=GEN2),
        library("exp", [7, 4096], target=GEN2),
        library("softmax", [600, 1000], target=GEN2),
        library("add", [300, 528], [528], target=GEN2),
    ],
    ids=lambda workload: workload.op,
)
def test_tilelang_vector_blocks(workload):
    tilings = sampled(workload, "tilelang", 5)
    store(workload, *tilings)
    source = text("tilelang")
    m, n = map(int, re.search(r"For M = (\d+) and N = (\d+)", source).groups())
    assert m * n == workload.inputs[0].size
    (configs,) = run_python(source).values()
    volumes = {dims["i"] * dims.get("j", 1) for dims in tilings}
    for config in configs:
        rows, columns, visits = config["block_M"], config["block_N"], np.zeros((m, n), int)
        assert rows // 2 * columns in volumes or config is configs[-1]
        for block, core in itertools.product(range((m // rows) * (n // columns)), range(2)):
            top = block // (n // columns) * rows + core * rows // 2
            left = block % (n // columns) * columns
            visits[top : top + rows // 2, left : left + columns] += 1
        assert (visits == 1).all()


@pytest.mark.parametrize("sizes", [(480, 1120, 704, "half"), *MATMULS[1:]], ids=str)
def test_tilelang_and_triton_matmul_blocks(sizes):
    workload, (m, n, k, _) = matmul(*sizes), sizes
    size, memories = workload.inputs[0].dtype.size, workload.target.memories
    for _, c in cases(workload, "tilelang", 20):
        depth = k // c["K_L1"] * (c["K_L1"] // c["block_K"]) * c["block_K"]
        assert (m // c["block_M"] * c["block_M"], n // c["block_N"] * c["block_N"], depth) == (
            m,
            n,
            k,
        )
        assert c["K_L1"] == 4 * c["block_K"]
        assert c["S1"] * (c["block_M"] + c["block_N"]) * c["K_L1"] * size <= memories["L1"]
        assert c["S2"] * max(c["block_M"], c["block_N"]) * c["block_K"] * size <= memories["L0A"]
    for _, c in cases(workload, "triton", 20):
        assert 4 * c["BLOCK_M"] * c["BLOCK_N"] <= memories["L0C"]
        assert c["BLOCK_K"] * size % BLOCK == 0
