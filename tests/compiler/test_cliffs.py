"""A far slower path is named with its line, and the limit is that of the best unit."""

import pytest
from kernels import GEN1, GEN2, library, own

import autotile
from autotile.compiler.cliffs import cliffs_of
from autotile.compiler.lowering.obstacles import Obstacle
from autotile.explanation.explanations import explain_kernel
from autotile.explanation.screen import screen

N, K = 1024, "for k in range(1024)"
SQUARES = {"x": [N, N], "w": [N, N]}
DISTANCES = (
    f"n[i] = sum(x[i, k] {K})\nd[i, j] = sum(abs(x[i, k] - w[j, k]) {K})\ny[i, j] = d[i, j] / n[i]"
)
ATTENTION = """s[i, j] = sum(q[i, d] * k[j, d] for d in range(64))
e[i, j] = exp(s[i, j] - max(s[i, j] for j in range(2048))){}
y[i, d] = sum(e[i, j] * v[j, d] for j in range(2048))"""
HEAD = dict.fromkeys("qkv", (2048, 64))


def compiled(workload):
    return autotile.compile(workload, ":memory:")


@pytest.mark.parametrize(
    ("workload", "obstacle", "line"),
    [
        (lambda: own(DISTANCES, GEN2, **SQUARES), Obstacle.NO_PRODUCT, 2),
        (
            lambda: own(
                f"y[i, j] = sum(x[i, k] * w[j, k] {K})", x=[N, N, "int32"], w=[N, N, "int32"]
            ),
            Obstacle.TYPE_NOT_ON_CUBE,
            1,
        ),
        (
            lambda: own(
                f"y[i, j] = sum(x[i, k] * w[e[i], j, k] {K})",
                x=[N, N],
                w=[4, 64, N],
                e=[N, "int32"],
            ),
            Obstacle.GATHERED_OPERAND,
            1,
        ),
        (
            lambda: own(
                f"v[j, k] = w[e[j], k]\ny[i, j] = sum(x[i, k] * v[j, k] {K})",
                GEN2,
                **{"x": [16, N], "w": [8192, N], "e": [8192, "int32"]},
            ),
            Obstacle.COMPUTED_OPERAND,
            2,
        ),
        (
            lambda: own(
                f"y[i, j] = sum(float32(x[i, k]) * 0.1 ** float32(k) * w[j, k] {K})",
                GEN2,
                **SQUARES,
            ),
            Obstacle.WIDE_FACTOR,
            1,
        ),
        (
            lambda: own(f"y[i, j] = max(x[i, k] - x[i, j] {K} if k <= j)", x=[8, N]),
            Obstacle.TERM_USES_EDGE,
            1,
        ),
        (
            lambda: own(
                "a[i, j] = x[i, j]\ny[i, j] = a[i, j] + x[i, e[j]]", x=[N, N], e=[N, "int32"]
            ),
            Obstacle.ELEMENT_GATHER,
            2,
        ),
        (lambda: own(ATTENTION.format(" * (j <= i)"), GEN2, **HEAD), Obstacle.NO_SOFTMAX, 3),
        (lambda: own(ATTENTION.format(""), GEN1, **HEAD), Obstacle.NO_MIXED_LAUNCH, 3),
    ],
)
def test_a_cliff_has_its_reason_and_its_line(workload, obstacle, line):
    assert [(one.obstacle, one.line) for one in cliffs_of(compiled(workload()))] == [
        (obstacle, line)
    ]


def test_fast_paths_draw_no_word():
    image = {"layout": "NCHW", "stride": 1, "padding": 3}
    for workload in (
        own(ATTENTION.format(""), GEN2, **HEAD),
        own(f"y[i, j] = sum(x[i, k] {K} if k <= j) + x[i, j]", x=[N, N]),
        library("matmul", [N, N], [N, N], target=GEN2),
        library("conv2d", [8, 64, 28, 28], [64, 1, 7, 7], groups=64, **image),
        library("avg_pool2d", [8, 64, 28, 28], window=7, **image),
    ):
        assert not cliffs_of(compiled(workload))


def test_tune_and_explain_name_the_line():
    workload = own(DISTANCES, GEN2, **SQUARES)
    (note,) = autotile.tune(workload, ":memory:", 1, verify=False).notes
    explanation = explain_kernel(compiled(workload))
    (trap,) = explanation.to_dict()["traps"]
    assert note.startswith("line 2 multiplies matrices on the vector unit")
    assert (trap["kind"], trap["line"]) == ("product on the vector unit", 2)
    assert "line 2 multiplies" in screen(explanation)


def limit_of(workload):
    return explain_kernel(compiled(workload)).analysis.limit


def test_the_limit_of_a_product_on_the_vector_unit_is_the_cubes():
    experts = {"x": [N, N], "w": [2, N, N], "e": [N, "int32"]}
    slow = limit_of(own(f"y[i, j] = sum(x[i, k] * w[e[i], j, k] {K})", GEN2, **experts))
    fast = limit_of(library("matmul", [N, N], [N, N], target=GEN2))
    assert slow.time_us == pytest.approx(fast.time_us, rel=0.1)


def test_the_limit_leaves_out_hidden_steps_and_idle_experts():
    def attention(causal):
        return limit_of(library("attention", *[[1, 2048, 4, 128]] * 3, target=GEN2, causal=causal))

    def experts(ends):
        inputs = {
            "x": {"shape": [512, N], "dtype": "half"},
            "w": {"shape": [8, N, 4096], "dtype": "half"},
            "ends": {"shape": [8], "dtype": "int32", "values": ends},
        }
        return explain_kernel(
            compiled(library("grouped_matmul", target=GEN2, keys={"inputs": inputs}))
        )

    assert attention(True).time_us < 0.8 * attention(False).time_us
    one, every = (experts(ends).analysis.limit for ends in ([512] * 8, [*range(64, 513, 64)]))
    assert one.time_us < 0.5 * every.time_us
