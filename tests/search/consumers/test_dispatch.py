"""With `ranges`, an export picks the piece and works out the lengths at run time."""

import pytest
from handovers import run_cpp, run_python, store, text
from kernels import GEN2

import autotile
from autotile.exports.exporting import export_dims
from autotile.search.consumers import CONSUMERS

PINGPONG = {"k1": 128, "k0": 32, "l1_buffers": 2, "l0_buffers": 2, "l0c_buffers": 1, "blocks": 20}


def ranged(op, *shapes, most=300):
    inputs = {name: {"shape": s, "dtype": "half"} for name, s in zip("xy", shapes, strict=False)}
    document = {"op": op, "target": GEN2, "inputs": inputs, "ranges": {"min": [1, most]}}
    return autotile.Workload.from_dict(document)


def pieces(small, large):
    return {"pieces": [{"up_to": 32, "dims": small}, {"up_to": 300, "dims": large}]}


def store_relu(buffers):
    small, large = {"i": 1000 * 2, "blocks": 8}, {"i": 1000 * 4, "blocks": 40}
    store(
        ranged("relu", ["min", 1000]), pieces(*({**d, "buffers": buffers} for d in (small, large)))
    )


def store_matmul():
    tiles = ({"m1": m, "m0": m, "n1": 64, "n0": 64, **PINGPONG} for m in (16, 32))
    store(ranged("matmul", ["min", 256], [256, 1280]), pieces(*tiles))


def for_every_size(name, condition):
    body = f"auto t = {name}_tiling::at(size); return {condition};"
    return f"for_sizes(1, 300, [](int64_t size) {{ {body} }})"


def test_ascendc(tmp_path):
    store_relu(buffers=2)
    store_matmul()
    store(ranged("softmax", [64, "min"]), pieces({"i": 16, "j": 32}, {"i": 2, "j": 128}))
    split = "!matmul_tiling::SetSplit(m, size) && m.baseM == (size <= 32 ? 16 : 32) && t.M == size"
    checks = [
        for_every_size("relu", "covers(TILES(t.), (size * 1000 + 15) / 16 * 16, 16)"),
        for_every_size(
            "relu", "t.totalLength == size * 1000 && (t.totalLength + t.padLength) % 16 == 0"
        ),
        for_every_size("relu", "t.tileLength == (size <= 32 ? 2000 : 4000)"),
        for_every_size("softmax", "covers(TILES(t.), 64) && covers(AXIS(t., j), size)"),
        for_every_size("matmul", f"[&] {{ MatmulTiling m; return {split}; }}()"),
        "!relu_tiling::at(0).blockDim && !relu_tiling::at(301).blockDim",
    ]
    assert run_cpp(tmp_path, text("ascendc"), checks) == []


def test_catlass(tmp_path):
    store_matmul()
    types = ", ".join(f"typename P::{x}" for x in ("L1TileShape", "L0TileShape", "BlockScheduler"))
    launch = (
        "[&](auto piece) { using P = decltype(piece); ok = P::L1TileShape::M == t.m1 && "
        "t.m1 == (size <= 32 ? 16 : 32) && "
        f"pingpong_covers<{types}, 2>(size, 1280, 256, t.blockDim); }}"
    )
    covered = f"[&] {{ bool ok = false; return matmul_tiling::dispatch(size, {launch}) && ok; }}()"
    checks = [for_every_size("matmul", covered), "!matmul_tiling::dispatch(301, [](auto) {})"]
    assert run_cpp(tmp_path, text("catlass"), checks) == []


def test_triton():
    store_relu(buffers=2)
    configs = run_python(text("triton"))["relu_configs"]
    for size in range(1, 301):
        (share, tile, _), (_, smaller, _) = (config.values() for config in configs(size))
        assert smaller <= tile / 2
        blocks = 8 if size <= 32 else 40
        assert tile == (2000 if size <= 32 else 4000)
        assert share == -(-size * 1000 // (tile * blocks)) * tile
    with pytest.raises(ValueError, match="from 1 to 300, not 301"):
        configs(301)


def test_tilelang_refuses_a_size_that_its_blocks_would_not_cover():
    store_relu(buffers=1)
    small, large = {"i": 2000, "blocks": 16, "buffers": 1}, {"i": 4000, "blocks": 40, "buffers": 1}
    store(ranged("relu", ["min", 1000]), pieces(small, large))
    store_matmul()
    module = run_python(text("tilelang"))
    assert module["relu_configs"](28) == [{"block_M": 4, "block_N": 1000}]  # one row is ragged
    assert module["relu_configs"](296) == [{"block_M": m, "block_N": 1000} for m in (8, 4)]
    assert [module["matmul_configs"](size)[0]["block_M"] for size in (32, 64)] == [16, 32]
    for name, size, multiple in (("relu", 300, 8), ("matmul", 48, 32)):
        with pytest.raises(ValueError, match=f"pad the {size} rows to a multiple of {multiple}"):
            module[f"{name}_configs"](size)


def test_one_piece_that_breaks_a_rule_is_enough():
    store(
        ranged("relu", ["min", 1000]), pieces({"i": 2000, "buffers": 3}, {"i": 4000, "buffers": 2})
    )
    export = export_dims("ascendc")
    assert export.text is None
    assert "BUFFER_NUM is 1 or 2" in export.notes[0]


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_a_range_that_is_tuned_for_a_consumer_is_exported_as_it_is(consumer):
    workload = ranged("matmul", ["min", 128], [128, 256], most=40)
    result = autotile.tune(workload, trials=12, verify=False, consumer=consumer)
    export = export_dims(consumer)
    assert (export.is_complete, export.notes) == (True, [])
    assert export.text.count(" dims m1=") == len(result.dims["pieces"])
