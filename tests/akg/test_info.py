"""AKG's graphs, written here and evaluated by NumPy alone."""

import json
import math
import pickle

import numpy as np
import pytest

import autotile
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.loading import KernelArgument, kernel_arguments

NZ = "FRACTAL_NZ"
PLAIN = "DefaultFormat"


class Graph:
    """Each tensor is its description, with the array that it should hold."""

    def __init__(self):
        self.inputs, self.operations, self.arrays = [], [], {}
        self.random = np.random.default_rng(0)

    def tensor(self, stem, array, layout=PLAIN):
        name, array = f"{stem}_{len(self.arrays)}", np.asarray(array)
        self.arrays[name] = array
        shape, dtype = list(array.shape), array.dtype.name
        return {"tensor_name": name, "shape": shape, "data_type": dtype, "format": layout}

    def given(self, array, layout=PLAIN):
        self.inputs.append(self.tensor("input", array, layout))
        return self.inputs[-1]

    def input(self, *shape, dtype="float32", low=-2, layout=PLAIN):
        return self.given(self.random.uniform(low, 2, shape).astype(dtype), layout)

    def constant(self, value):
        return self.tensor("input", np.float32([value])) | {"value": value}

    def op(self, name, function, *operands, layout=PLAIN, **attrs):
        result = self.tensor("output", function(*map(self.array, operands)), layout)
        self.operations.append(
            {
                "name": name,
                "input_desc": [[operand] for operand in operands],
                "output_desc": [result],
                "attr": [{"name": key, "value": value} for key, value in attrs.items()] or None,
            }
        )
        return result

    def array(self, tensor):
        return self.arrays[tensor["tensor_name"]]

    def document(self, *outputs):
        return {
            "op": "Fused_Test_fusion_1234567890",
            "input_desc": [[tensor] for tensor in self.inputs] or None,
            "op_desc": self.operations,
            "output_desc": list(outputs),
        }


@pytest.fixture
def graph():
    return Graph()


@pytest.fixture
def load(tmp_path):
    def load(document):
        (tmp_path / "graph.info").write_text(json.dumps(document))
        (workload,) = autotile.load(tmp_path / "graph.info")
        return workload

    return load


@pytest.fixture
def check(graph, load):
    """The kernel's results must be the outputs, then the `updated` values."""

    def check(*outputs, updated=(), fakes=()):
        workload = load(graph.document(*outputs, *fakes))
        kernel = autotile.compile(workload, db=":memory:")
        results = kernel.run(**{t.name: graph.arrays[t.name] for t in workload.inputs})
        for actual, tensor in zip(results.values(), (*outputs, *updated), strict=True):
            wanted = graph.array(tensor)
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            error = 1e-2 if wanted.dtype == np.float16 else 2e-4
            np.testing.assert_allclose(actual.astype(float), wanted, rtol=error, atol=error)
        return workload

    return check


def fractals(x):
    *batch, rows, columns = x.shape
    return np.moveaxis(x.reshape(*batch, rows // 16, 16, columns // 16, 16), -2, -4)


def matrices(x):
    *batch, strips, count, _, _ = x.shape
    return np.moveaxis(x, -4, -2).reshape(*batch, count * 16, strips * 16)


def test_functions_of_one_tensor(graph, check):
    anywhere = {
        "Abs": np.abs,
        "Erf": lambda x: np.vectorize(math.erf)(x).astype(x.dtype),
        "Exp": np.exp,
        "Expm1": np.expm1,
        "Neg": np.negative,
        "Relu": lambda x: np.maximum(x, 0),
        "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "Square": np.square,
        "Tanh": np.tanh,
    }
    positive = {"Log": np.log, "Sqrt": np.sqrt, "Rsqrt": lambda x: x**-0.5}
    positive["Reciprocal"] = np.reciprocal
    x, y = graph.input(3, 20), graph.input(3, 20, low=0.1)
    check(
        *(graph.op(name, function, x) for name, function in anywhere.items()),
        *(graph.op(name, function, y) for name, function in positive.items()),
    )


def test_functions_of_two_tensors_broadcast(graph, check):
    functions = {
        **{"Add": np.add, "TensorAdd": np.add, "Sub": np.subtract, "Mul": np.multiply},
        **{"RealDiv": np.divide, "Div": np.divide, "Maximum": np.maximum, "Minimum": np.minimum},
    }
    x, y = graph.input(3, 1, 20), graph.input(5, 1, low=0.1)
    check(*(graph.op(name, function, x, y) for name, function in functions.items()))


def test_comparisons_and_selections(graph, check):
    tests = {
        ("Greater", "GT"): np.greater,
        ("GreaterEqual", "GE"): np.greater_equal,
        ("Less", "LT"): np.less,
        ("LessEqual", "LE"): np.less_equal,
        ("Equal", "EQ"): np.equal,
        ("NotEqual", "NE"): np.not_equal,
    }
    x, y = (graph.given(graph.random.integers(3, size=40).astype("float32")) for _ in "xy")
    a, b, outputs = graph.input(40), graph.constant(-7.5), []
    for (name, short), test in tests.items():
        outputs.append(graph.op("Select", np.where, graph.op(name, test, x, y), a, b))
        fused = lambda x, y, a, b, test=test: np.where(test(x, y), a, b)  # noqa: E731
        outputs.append(graph.op(f"Select{short}", fused, x, y, a, b))
    check(*outputs)


def test_logic(graph, check):
    p, q = (graph.given(graph.random.random(40) < 0.5) for _ in "pq")
    x = graph.given(np.float32([1, np.nan, np.inf, -np.inf] * 10))
    check(
        graph.op("LogicalAnd", np.logical_and, p, q),
        graph.op("LogicalOr", np.logical_or, p, graph.op("LogicalNot", np.logical_not, q)),
        graph.op("IsNan", np.isnan, x),
        graph.op("IsInf", np.isinf, x),
        graph.op("IsFinite", np.isfinite, x),
    )


def test_powers_casts_and_sums_of_many(graph, check):
    x, mask = graph.input(4, 10), graph.given(graph.random.random((4, 10)) < 0.5)
    weight = graph.op("Cast", np.float32, mask, dst_type="float32")
    cubed = graph.op("Pow", np.power, x, graph.constant(3.0))
    total = graph.op("AddN", lambda *terms: sum(terms), x, cubed, weight)
    check(total, graph.op("Cast", np.float16, total), graph.op("Cast", np.int32, cubed))


@pytest.mark.parametrize(
    ("axis", "keep"), [([-1], True), ([0, 2], False), (1, False), ([], False), ([1, 3], True)]
)
def test_reductions(graph, check, axis, keep):
    x, axes = graph.input(3, 1, 5, 24), tuple(np.ravel(axis)) or None

    def reduced(name, function):
        along = lambda x: function(x, axes, keepdims=keep)  # noqa: E731
        return graph.op(name, along, x, axis=axis, keep_dims=keep)

    check(*map(reduced, ("ReduceSum", "ReduceMax", "ReduceMin"), (np.sum, np.max, np.min)))
    check(reduced("ReduceMean", np.mean))


@pytest.mark.parametrize("shape", [(24, 16), (2, 2, 6, 16), (6, 4, 16), (1, 384), (4, 1, 96)])
def test_reshape(graph, check, shape):
    x = graph.op("Exp", np.exp, graph.input(4, 6, 16))
    moved = graph.op("Reshape", lambda x: x.reshape(shape), x, shape=[-1, *shape[1:]])
    shifted = graph.op("Add", np.add, moved, graph.input(shape[-1]))
    total = graph.op("ReduceSum", lambda x: x.sum(-1), moved, axis=[-1])
    check(x, graph.op("Mul", np.multiply, shifted, shifted), total)


def test_movement(graph, check):
    x, y, column = graph.input(4, 16), graph.input(3, 16), graph.input(4, 1)
    ids = graph.given(np.int32([[3, 0], [1, 1]]))
    negated = graph.op("Neg", np.negative, x)
    check(
        graph.op("BroadcastTo", lambda x: np.broadcast_to(x, (2, 4, 16)), column, shape=[2, 4, 16]),
        graph.op("Tile", lambda x: np.tile(x, (3, 2, 1)), x, multiples=[3, 2, 1]),
        graph.op("Transpose", np.transpose, x, perm=[1, 0]),
        graph.op("ExpandDims", lambda x: x[:, None], x, axis=1),
        graph.op("Concat", lambda *parts: np.concatenate(parts), x, y, negated, axis=0),
        graph.op("Gather", lambda x, ids: x[ids], negated, ids, axis=[0]),
        graph.op("PadAkg", lambda x: np.pad(x, [(1, 2), (0, 8)]), x, head=[1, 0], tail=[2, 8]),
        graph.op("UnPadAkg", lambda x: x[:3, :8], x, tail=[1, 8]),
    )


def test_changes_of_layout(graph, check):
    x, y = graph.input(20, 40, dtype="float16"), graph.input(3, 2, 16, 16, layout=NZ)
    check(
        graph.op("TransData", lambda x: fractals(np.pad(x, [(0, 12), (0, 8)])), x, layout=NZ),
        graph.op("TransData", lambda y: matrices(y)[:, :40], y, src_format=NZ, dst_format=PLAIN),
    )


@pytest.mark.parametrize("layout", [NZ, PLAIN])
@pytest.mark.parametrize(("flip_a", "flip_b"), [(False, False), (True, False), (False, True)])
def test_matmul_with_a_bias(graph, check, layout, flip_a, flip_b):
    stored = fractals if layout == NZ else np.asarray
    a, b = (graph.random.normal(size=shape).astype("float16") for shape in [(32, 48), (48, 64)])
    bias = graph.input(64, dtype="float16")
    wanted = stored((a.astype(float) @ b + graph.array(bias)).astype("float16"))
    left = graph.given(stored(a.T if flip_a else a), layout)
    right = graph.given(stored(b.T if flip_b else b), layout)
    attrs = {"transpose_a": flip_a, "transpose_b": flip_b, "layout": layout}
    workload = check(graph.op("MatMul", lambda *_: wanted, left, right, bias, **attrs))
    source = autotile.compile(workload, db=":memory:").source
    assert "mad(" in source
    assert source.count("__global__") == 1


def test_batches_of_products_of_computed_operands(graph, check):
    a, b = (graph.input(2, 2, 2, 16, 16, dtype="float16", layout=NZ) for _ in "ab")
    doubled = graph.op("Add", np.add, a, a, layout=NZ)
    multiply = lambda a, b: fractals(np.float32(matrices(a)) @ matrices(b))  # noqa: E731
    check(graph.op("BatchMatMul", multiply, doubled, b, layout=NZ, dst_type="float32"))


@pytest.mark.parametrize("shape", [(48,), (1, 48), (32, 1)])
def test_a_plain_tensor_is_broadcast_over_the_matrix_that_fractals_hold(graph, check, shape):
    x, y = graph.input(3, 2, 16, 16, layout=NZ), graph.input(*shape)
    check(graph.op("Sub", lambda x, y: fractals(matrices(x) - y), x, y, layout=NZ))


def test_a_plain_tensor_of_the_same_rank_as_the_fractals(graph, check):
    x, y = graph.input(3, 2, 16, 16, layout=NZ), graph.input(3, 1, 1, 16)
    check(graph.op("Sub", np.subtract, x, y, layout=NZ))


def test_a_scalar_changes_shape_between_mentions(graph, check):
    scalar, x = graph.given(np.float32(4)), graph.input(20)
    root = graph.op("Sqrt", lambda x: np.sqrt(x).reshape(()), scalar | {"shape": [1]})
    check(root, graph.op("Mul", np.multiply, x, root | {"shape": [1]}))


def test_updates_in_place(graph, check):
    step, weight, moment = (graph.input(4, 10) for _ in range(3))
    new_moment = graph.op("Add", np.add, moment, step)
    new_weight = graph.op("Mul", np.multiply, weight, moment)
    passed = graph.op("Sub", np.subtract, weight, new_moment)
    third = lambda a, b, c: c  # noqa: E731
    real = graph.op("InplaceAssign", third, moment, new_moment, passed, fake_output=False)
    fake = graph.op("InplaceAssign", third, weight, new_weight, new_weight, fake_output=True)
    workload = check(real, fakes=[fake], updated=[new_weight, new_moment])
    overwritten = [r.overwrites and r.overwrites.name for r in workload.computation.results]
    assert overwritten == [None, "input_1", "input_2"]
    assert kernel_arguments(workload.akg_graph) == [
        KernelArgument("input_0"),
        KernelArgument("input_1", "input_1_updated"),
        KernelArgument("input_2", "input_2_updated"),
        KernelArgument(result=real["tensor_name"]),
        KernelArgument(),
    ]


def test_an_assignment_through_a_reshape(graph, check):
    x = graph.input(4, 10)
    flat = graph.op("Reshape", np.ravel, x)
    doubled = graph.op("Add", np.add, flat, flat)
    wanted = graph.tensor("wanted", graph.array(x) * 2)
    check(fakes=[graph.op("Assign", lambda a, b: b, flat, doubled)], updated=[wanted])


def test_the_text_and_the_graph_survive_a_round_trip(graph, load):
    x, scale = graph.input(8, 8), graph.input(8)
    top = graph.op("ReduceMax", lambda x: x.max(0, keepdims=True), x, axis=[0], keep_dims=True)
    y = graph.op("Mul", np.multiply, graph.op("Sub", np.subtract, x, top), scale)
    workload = load(document := graph.document(y))
    assert (workload.name, workload.op) == (document["op"], "Fused_Test_fusion")
    assert workload.compute.splitlines() == [
        "top[j] = max(input_0[i, j] for i in range(8))",
        "output_4[i, j] = (input_0[i, j] - top[j]) * input_1[j]",
    ]
    copy = Workload.from_dict(json.loads(json.dumps(workload.to_dict())))
    assert copy == workload == pickle.loads(pickle.dumps(workload))
    assert copy.akg_graph == document
    assert Workload.from_dict({**copy.to_dict(), "akg_graph": None}).akg_graph is None


def test_any_name_can_be_a_tensor(graph, load):
    x, y = graph.input(8), graph.input(8)
    x["tensor_name"], y["tensor_name"] = "i", "a/b] + 1"
    graph.arrays = {"i": 1.0, "a/b] + 1": 1.0}
    total = graph.op("Add", lambda *_: np.zeros(8, "float32"), x, y)
    assert load(graph.document(total)).compute == "output_2[i] = t_i[i] + a_b_1[i]\n"


def edit(part, **changes):
    return lambda document: part(document).update(changes)


def operation(document):
    return document["op_desc"][0]


def operand(document):
    return operation(document)["input_desc"][0][0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit(operation, name="Mull"), r"operation 1 \(Mull\): not supported; did you mean 'Mul'"),
        (edit(operation, name="Exp"), "takes 1 inputs, not 2"),
        (edit(operation, name="Pow"), "the exponent is not a constant"),
        (edit(operation, name="MatMul"), r"cannot multiply \[4, 8\] by \[4, 8\]"),
        (edit(operation, output_desc=[]), "expected one tensor, got 0"),
        (edit(operation, input_desc=3), "input_desc: expected a list"),
        (edit(operand, tensor_name="ghost"), "'ghost' is neither an input nor an earlier result"),
        (edit(operand, shape=[-1, 8]), "input_0: shape: expected at least 1"),
        (edit(operand, shape=[5, 8]), r"cannot reshape \[4, 8\] to \[5, 8\]"),
        (edit(operand, data_type="float64"), "unknown dtype 'float64'"),
        (edit(lambda d: operation(d)["output_desc"][0], shape=[8, 4]), r"gives the shape \[4, 8\]"),
        (edit(lambda d: d, output_desc=[]), "the graph writes nothing"),
        (edit(lambda d: d, op_desc=None), "'op_desc' is missing"),
    ],
)
def test_refusals(graph, load, damage, message):
    product = graph.op("Mul", np.multiply, graph.input(4, 8), graph.input(4, 8))
    document = json.loads(json.dumps(graph.document(product)))
    damage(document)
    with pytest.raises(InputError, match=rf"graph\.info: .*{message}"):
        load(document)
