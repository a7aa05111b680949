from pathlib import Path

import pytest

import autotile
from autotile.explanation import explain, explain_source
from autotile.explanation.explanations import explain_kernel
from autotile.explanation.neighbours import neighbours
from autotile.explanation.subjects import ExplainedKernel

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))

EXP = "vexp(b, a, 200, 1, 1, 8, 8);"
LOAD = "copy_gm_to_ubuf(a, x, 0, 1, 1600, 0, 0);"


def analysed(workload, **dims):
    return explain_kernel(autotile.compile(workload, dims=dims)).analysis


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_figure_is_within_its_bounds(example):
    for workload in autotile.load(example):
        explanation = explain(workload)
        analysis, kernel = explanation.analysis, autotile.compile(explanation.workload)
        assert 0 < analysis.limit.reached <= 1
        assert all(0 < use.busy <= 1 - analysis.contention for use in analysis.pipes.values())
        assert analysis.loads.moved >= analysis.loads.once > 0
        if not workload.range:
            assert analysis.time_us == kernel.time_us
            used = {name: memory.used for name, memory in analysis.memories.items()}
            assert used == {name: size for name, size in kernel.memory.items() if size}
            assert 0 <= (analysis.padding_bytes or 0) <= used.get("UB", 0)


def test_a_pipe_is_busy_for_its_instructions_cycles(explain_body):
    explanation = explain_body(f"for (int i = 0; i < 1000; ++i) {{ {EXP} }}")
    analysis = explanation.analysis
    cycles = 1000 * 200 * explanation.target["vexp.slope"]
    assert analysis.pipes["vec"].busy * analysis.cycles == pytest.approx(cycles, rel=1e-3)
    assert list(analysis.pipes) == ["vec", "scalar"]
    assert analysis.limit.time_us == pytest.approx(cycles / 32 / explanation.target.clock_mhz)


TAKE_TURNS = f"{LOAD} pipe_barrier(PIPE_ALL); {EXP * 4} pipe_barrier(PIPE_ALL);"


@pytest.mark.parametrize(
    ("kind", "trips", "body", "blocks"),
    [
        ("launch", 1, "vexp(b, a, 1, 1, 1, 8, 8);", 32),
        ("vec", 1000, EXP, 32),
        ("mte2", 1000, LOAD, 1),
        ("scalar", 10000, "b[0] = a[0];", 32),
        ("latency", 10000, "vexp(b, a, 1, 1, 1, 8, 8); pipe_barrier(PIPE_V);", 32),
        (
            "overlap",
            1000,
            f"{TAKE_TURNS} copy_ubuf_to_gm(y, b, 0, 1, 1600, 0, 0); pipe_barrier(PIPE_ALL);",
            1,
        ),
        ("blocks", 1, "b[0] = a[0];", 60000),
    ],
)
def test_the_bottleneck_is_what_the_kernel_was_written_to_have(
    explain_body, kind, trips, body, blocks
):
    found = explain_body(f"for (int i = 0; i < {trips}; ++i) {{ {body} }}", blocks)
    assert found.analysis.bottleneck.kind == kind


def test_a_chip_with_slow_memory_is_limited_by_bandwidth(make_workload):
    slow = {
        "base": "ascend910",
        "constants": [{"basis": "guessed", "source": "a test", "values": {"dram_gb_per_s": 50}}],
    }
    analysis = analysed(make_workload((4096, 4096), op="relu", target=slow))
    assert (analysis.bottleneck.kind, analysis.limit.resource) == ("bandwidth", "memory")
    assert analysis.contention > 0.5
    assert analysis.limit.reached > 0.95


def test_masked_lanes_follow_the_mask_through_loops_branches_and_blocks(explain_body):
    body = """
      for (int i = 0; i < 10; ++i) {
        vabs(b, a, 3, 1, 1, 8, 8);
        set_vector_mask(0, 0xffff);
      }
      if (block_idx == 1) { vabs((__ubuf__ float*)b, (__ubuf__ float*)a, 4, 1, 1, 8, 8); }
    """
    used = 2 * (3 + 9 * 3 * 16 / 128) + 4 * 16 / 64
    assert explain_body(body, 2).analysis.masked_lanes == pytest.approx(1 - used / 64)


def test_a_mask_that_depends_on_data_is_not_guessed(explain_body):
    body = f"set_vector_mask(0, ((__ubuf__ int32_t*)a)[0]); {EXP}"
    assert explain_body(body).analysis.masked_lanes is None


def test_padding_is_what_rounds_rows_up(make_workload):
    def padding(width):
        rows = make_workload((4096, 4096), op="transpose", attrs={"perm": [1, 0]})
        return analysed(rows, i=width, j=width, buffers=1).padding_bytes

    assert padding(64) == 0
    assert padding(56) >= 2 * 56 * 8 * 2  # in and out, 56 rows are each 8 halves short


def test_padding_that_depends_on_a_tiles_place_is_the_first_tiles(make_workload):
    shifted = make_workload(
        (100, 300), compute="y[i, j] = x[i, j] - (x[i, j - 3] if j >= 3 else 0)"
    )
    analysis = analysed(shifted, j=128)
    assert 0 < analysis.padding_bytes < analysis.memories["UB"].used


def test_padded_products_are_those_that_fill_fractals(matmul):
    assert analysed(matmul(256, 256, 256)).padded_products == 0
    assert analysed(matmul(20, 256, 256)).padded_products == pytest.approx(1 - 20 / 32)


def test_traffic_counts_every_reload(matmul):
    loads = analysed(matmul(512, 2048, 512), m1=128, n1=128, k1=256, blocks=16).loads
    assert (loads.once, loads.moved) == (2 * 512 * 2048 * 2, 4 * loads.once)


def test_spare_blocks_leave_their_cores_idle(make_workload):
    analysis = analysed(make_workload((64, 4096)), i=8, blocks=20, j=1024)
    (launch,) = analysis.launches
    assert (launch.blocks, launch.cores_used, launch.cores) == (20, 8, 32)
    assert launch.idle == pytest.approx(0.75, abs=0.01)
    assert "24 of 32 cores have nothing to do" in analysis.bottleneck.sentence


def test_a_foreign_buffer_ends_where_its_instructions_reach(explain_body):
    body = f"{LOAD} for (int i = 0; i < 4; ++i) {{ vabs(b + i * 256, a, 2, 1, 1, 8, 8); }}"
    memory = explain_body(body).analysis.memories["UB"]
    assert [(one.buffers, one.address, one.size) for one in memory.spans] == [
        (["a"], 0, 1600 * 32),
        (["b"], 65536, 4 * 512),
    ]


def test_our_source_is_explained_as_its_kernel_is(workload):
    kernel = autotile.compile(workload, dims={"j": 300, "split_k": 2})
    ours = explain_kernel(kernel).analysis
    read = explain_source("k", autotile.read_cce(kernel.source), "cold").analysis
    assert len(ours.launches) > 1
    for figure in ("time_us", "pipes", "bottleneck", "limit", "masked_lanes", "loads"):
        assert getattr(read, figure) == getattr(ours, figure)
    assert read.memories["UB"].used == ours.memories["UB"].used


def test_a_neighbour_costs_what_compiling_it_does(make_workload):
    workload = make_workload((512, 1000))
    kernel = autotile.compile(workload, dims={"i": 16, "j": 1000, "buffers": 2, "blocks": 32})
    found = {tuple(*one.changes.items()): one for one in neighbours(ExplainedKernel.of(kernel))}
    halved = autotile.compile(workload, dims=kernel.dims | {"i": 8})
    assert found["i", 8].slowdown == halved.time_us / kernel.time_us
    assert (found["i", 32].time_us, found["i", 32].overflows) == (None, "UB")
    assert not any(kernel.dims[knob] == value for knob, value in found)
