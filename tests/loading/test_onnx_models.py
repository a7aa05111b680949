import json

import numpy as np
import onnx
import pytest
from commands import run
from kernels import CHIPS, GEN2
from onnx_models import RESNET50, model

import autotile
from autotile.loading import load_files
from autotile.loading.model import Coverage, Skipped


@pytest.fixture
def saved(tmp_path):
    def save(proto, **options):
        onnx.save(proto, tmp_path / "net.onnx", **options)
        return tmp_path / "net.onnx"

    return save


def read(path, **options):
    return load_files([path], **options).models[0]


def counts(workloads):
    return [(workload.op, workload.count) for workload in workloads]


def tune(*arguments, status=0):
    return run("tune", *arguments, status=status)


def perceptron(middle="Identity", rows="rows"):
    return model(
        f"(float[{rows}, 32] x) => (float[{rows}, 32] y)",
        f"""
        a = MatMul(x, w)
        b = Relu(a)
        c = MatMul(b, w)
        d = {middle}(c)
        y = Relu(d)
        """,
        w=(32, 32),
    )


@pytest.mark.parametrize("target", CHIPS)
def test_resnet50_is_covered_whole(target):
    resnet = read(RESNET50, target=target)
    launches = {
        op: sum(w.count for w in resnet.workloads if w.op == op) for op in ("conv2d", "matmul")
    }
    assert launches == {"conv2d": 53, "matmul": 1}
    assert not resnet.skipped
    assert resnet.coverage[0] == Coverage("nodes", 175, 175)
    assert all(workload.target.name == target for workload in resnet.workloads)


def test_equal_layers_merge_and_take_the_given_size_and_precision(saved):
    workloads = autotile.load(saved(perceptron()), GEN2, sizes={"rows": 7}, dtype="bf16")
    assert counts(workloads) == [("matmul", 2), ("relu", 2)]
    assert [(x.shape, x.dtype) for x in workloads[1].inputs] == [((7, 32), "bfloat16")]


def test_a_layer_shares_its_identity_with_the_workload_that_a_user_would_write(saved):
    _, relu = autotile.load(saved(perceptron()), sizes={"rows": 7})
    typed = {"op": "relu", "inputs": {"input": {"shape": [7, 32], "dtype": "fp16"}}}
    assert relu.identity() == autotile.Workload.from_dict(typed).identity()


def test_matrices_lie_in_fractals_only_where_the_chip_cannot_load_rows(saved):
    path = saved(perceptron(rows=40))
    first, second = (autotile.load(path, target)[0] for target in CHIPS)
    assert (first.attrs["layout"], first.inputs[0].shape) == ("FRACTAL_NZ", (2, 3, 16, 16))
    assert (second.attrs["layout"], second.inputs[0].shape) == ("ND", (40, 32))


def test_weights_need_not_be_present(saved, tmp_path):
    path = saved(perceptron(rows=4), save_as_external_data=True, location="w", size_threshold=0)
    (tmp_path / "w").unlink()
    assert counts(autotile.load(path)) == [("matmul", 2), ("relu", 2)]


def test_an_open_dimension_without_a_name_is_called_after_its_input(saved):
    with pytest.raises(autotile.AutotileError, match="--dim x:0=SIZE"):
        autotile.load(path := saved(perceptron(rows="?")))
    assert autotile.load(path, sizes={"x:0": 3})[1].inputs[0].shape == (3, 32)


def test_the_rest_is_read_around_a_node_that_we_lack(saved):
    net = read(saved(perceptron("Tan", rows=4)))
    assert counts(net.workloads) == [("matmul", 2), ("relu", 2)]
    assert net.skipped == (Skipped("Tan_d", "Tan", "this operator is not supported"),)
    assert net.coverage[0] == Coverage("nodes", 4, 5)


def test_after_a_custom_operator_only_declared_shapes_are_known(saved):
    proto = perceptron("custom.Mystery", rows=4)
    assert [(row.op, row.reason) for row in read(saved(proto)).skipped] == [
        ("custom.Mystery", "this operator is not supported"),
        ("Relu", "a shape could not be inferred"),
    ]
    proto.graph.value_info.append(onnx.helper.make_tensor_value_info("d", 1, [4, 32]))
    assert [row.op for row in read(saved(proto)).skipped] == ["custom.Mystery"]


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("Reshape(a, fixed)", "cannot reshape [2, 6] to [1, 6]"),
        ("MaxPool(a)", "ONNX rejects it: Required attribute 'kernel_shape' is missing"),
        ("Hardmax(a)", "this operator is not supported"),
    ],
)
def test_reasons(saved, node, reason):
    proto = model("(float[2, 6] x) => (float[1, 6] y)", f"a = Exp(x)\ny = {node}", fixed=[1, 6])
    assert read(saved(proto)).skipped[0].reason.startswith(reason)


def test_what_a_subgraph_reads_is_written(saved):
    branch = "g () => (float[6] z) { z = Neg(a) }"
    body = f"a = Exp(x)\nb = Abs(a)\ny = If<then_branch={branch}, else_branch={branch}>(test)"
    proto = model("(float[6] x, bool test) => (float[6] y, float[6] b)", body)
    (chain,) = autotile.load(saved(proto))
    assert len(chain.computation.results) == 2


def test_functions_are_expanded(saved):
    proto = perceptron("custom.Square", rows=4)
    header = '<domain: "custom", opset_import: ["": 17]>'
    proto.functions.append(
        onnx.parser.parse_function(header + "Square (p) => (q) { q = Mul(p, p) }")
    )
    assert [w.op for w in autotile.load(saved(proto))] == ["matmul", "relu", "mul_relu"]


def test_a_long_chain_is_cut_into_kernels(saved):
    body = "\n".join(f"t{n + 1} = Tanh(t{n})" for n in range(480))
    proto = model("(float[64] t0) => (float[64] t480)", body)
    assert counts(autotile.load(saved(proto))) == [("tanh", 20)]


def test_an_attention_mask_of_the_lowest_float_is_verified(saved):
    body = "a = Cast<to=1>(mask)\ny = Mul(a, lowest)"
    proto = model("(int64[64] mask) => (float[64] y)", body, lowest=np.finfo(np.float32).min)
    assert autotile.tune(autotile.load(saved(proto))[0], trials=1).verified == "full"


def test_the_summary_ranks_layers_and_a_second_run_makes_no_trials(saved):
    arguments = saved(perceptron("Tan")), "--dim", "rows=48", "--trials", "3", "--jobs", "1"
    arguments += "--target", "ascend910b3"
    first = tune(*arguments)
    rows = [line.split() for line in first.stdout.splitlines()]
    assert rows[1] == [
        "layer",
        "op",
        "count",
        "before",
        "share",
        "after",
        "share",
        "gain",
        "verdict",
    ]
    assert "[2/2] Relu_b (relu)" in first.stderr
    assert "4 of 5 nodes (80%)" in first.stdout
    assert "skipped  Tan (Tan_d): this operator is not supported" in first.stdout
    assert "leaves out gaps between launches" in first.stdout

    second = tune(*arguments, "--json")
    results = sorted(json.loads(second.stdout), key=lambda result: -result["time_us"])
    assert [result["trials"] for result in results] == [0, 0]
    assert "skipped  Tan" in second.stderr
    totals = [result["count"] * result["time_us"] for result in results]
    assert [(row[0], row[5], row[6]) for row in rows[2:4]] == [
        (result["name"], f"{total:.1f}", f"{total / sum(totals):.1%}")
        for result, total in zip(results, totals, strict=True)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "fix them with --dim rows=SIZE"),
        ("--dim rows=4 --dim row=4", "named 'row'; did you mean 'rows'?"),
        ("--dim rows", "expected NAME=SIZE"),
        ("--dim rows=-1", "--dim rows: expected at least 0"),
        ("--dim rows=0", "a tensor is empty"),
        ("--dim rows=4 --dim rows=5", "given as both 4 and 5"),
        ("--dim rows=4 --dtype bf16", "runs in float16 or float32, not bfloat16"),
        ("--dim rows=4 --dtype int8", "not int8"),
    ],
)
def test_bad_options(saved, db, options, message):
    assert message in tune(saved(perceptron()), *options.split(), status=2).stderr
    assert not db.exists()


def test_options_for_models_are_not_ignored_elsewhere(tmp_path):
    (path := tmp_path / "op.yaml").write_text("{op: relu, inputs: {x: {shape: [8], dtype: half}}}")
    with pytest.raises(autotile.AutotileError, match="only a model takes --dtype"):
        autotile.load(path, dtype="float32")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "holds no ONNX graph"),
        (perceptron().SerializeToString()[:-900], "not an ONNX model, or cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (model("(float[4] x) => (float[4] y)", "y = Tan(x)").SerializeToString(), "Tan: this"),
        (model("(float[4] x) => (float[4] y)", "y = Exp(z)").SerializeToString(), "'z' is read"),
    ],
    ids=range(5),
)
def test_bad_files(tmp_path, data, message):
    (tmp_path / "net.onnx").write_bytes(data)
    assert message in tune(tmp_path / "net.onnx", status=2).stderr
