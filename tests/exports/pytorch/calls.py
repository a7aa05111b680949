"""Calls of the operators of workloads.yaml. They run in a process of their own, after the build."""

import autotile_ops  # noqa: F401
import numpy as np
import pytest
import torch
import torch_npu

ops = torch.ops.autotile_ops


@pytest.fixture(autouse=True)
def no_launch_goes_wrong():
    torch_npu.launches.clear()
    yield
    torch.npu.synchronize()


def drawn(*shape, dtype=torch.float32):
    """The same values for NumPy and on the card."""
    values = torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)
    return values.double().numpy(), values.to("npu")


def assert_close(tensor, expected, tolerance):
    margin = tolerance * np.sqrt(np.mean(np.square(expected)))
    np.testing.assert_allclose(tensor.cpu().double().numpy(), expected, tolerance, margin)


def test_a_vector_kernel():
    x, on_card = drawn(9, 100, dtype=torch.bfloat16)
    assert_close(ops.vector(on_card), np.exp(x) / np.exp(x).sum(1, keepdims=True), 3e-2)


def test_a_cube_kernel_with_a_transposed_view():
    (a, left), (b, right) = drawn(40, 64, dtype=torch.half), drawn(48, 64, dtype=torch.half)
    assert_close(ops.cube(left, b=right.T), a @ b.T, 1e-2)


def test_a_mixed_kernel():
    (a, left), (b, right) = drawn(48, 64, dtype=torch.half), drawn(64, 48, dtype=torch.half)
    assert_close(ops.mixed(left, right), np.tanh(a @ b), 1e-2)


def test_a_ranged_kernel_picks_its_piece():
    bias, on_card = drawn(32)
    functions = []
    for rows in 1, 8, 9, 77, 300:
        torch_npu.launches.clear()
        x, rows_on_card = drawn(rows, 32)
        assert_close(ops.ranged(on_card, rows_on_card), x - x.sum(0) + bias, 2e-4)
        functions.append([function for function, _ in torch_npu.launches])
    assert functions[0] == functions[1] != functions[2] == functions[3] == functions[4]


def test_two_sizes_pick_their_piece():
    compiled = torch.compile(ops.two_sizes, backend="aot_eager", fullgraph=True, dynamic=True)
    for tokens, context in (19, 16), (4, 70), (5, 17):
        (q, queries), (k, keys) = drawn(tokens), drawn(context)
        assert_close(compiled(keys, queries), np.outer(q, k), 2e-4)
    assert [function[-1] for function, _ in torch_npu.launches] == ["0", "1", "2"]


def test_an_operator_without_inputs_takes_a_device():
    compiled = torch.compile(lambda: ops.positions("npu"), backend="aot_eager", fullgraph=True)
    assert np.array_equal(compiled().cpu(), np.arange(40))


def test_a_result_in_place():
    (x, on_card), (before, residual) = drawn(4, 32), drawn(2, 4, 32)
    version = residual._version
    positive, top = ops.in_place(on_card, residual[0])
    assert_close(residual, np.stack([before[0] + x, before[1]]), 2e-4)
    assert np.array_equal(positive.cpu(), x > 0)
    assert np.array_equal(top.cpu(), x.max(1))
    assert residual._version > version


def test_compiled_with_a_dynamic_size():
    def model(bias, x, update, residual, halves):
        ops.name_op(halves)
        return ops.ranged(bias, ops.ranged(bias, x)), *ops.in_place(update, residual)

    graphs = []

    def backend(graph, examples):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, examples)

    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    for rows in 5, 100:
        shapes = (32,), (rows, 32), (4, 32), (4, 32)
        results = []
        for function in model, compiled:
            inputs = [*(drawn(*one)[1] for one in shapes), drawn(64, dtype=torch.half)[1]]
            results.append([one.cpu() for one in (*function(*inputs), *inputs)])
        torch.testing.assert_close(*results, rtol=0, atol=0)
    (graph,) = graphs
    outputs = [node.meta["example_value"] for node in graph.graph.output_node().args[0]]
    assert isinstance(outputs[0].shape[0], torch.SymInt)
    assert [(one.shape[-1], one.dtype) for one in outputs] == [
        (32, torch.float32),
        (32, torch.bool),
        (4, torch.float32),
    ]


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype).to("npu")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.vector(zeros(9, 100)), r"x must be BFloat16 of shape \[9, 100\], not Float"),
        (lambda: ops.ranged(zeros(32), zeros(5, 31)), r"shape \[5, 32\], not .* \[5, 31\]"),
        (lambda: ops.ranged(zeros(32), zeros(301, 32)), "errno is 301, outside its range of 1 to"),
        (lambda: ops.ranged(zeros(32), zeros(0, 32)), "errno is 0, outside"),
        (lambda: ops.ranged(zeros(32), zeros()), "x must have 2 axes"),
        (lambda: ops.ranged(zeros(32), torch.zeros(5, 32)), "x must be on npu:0, not on cpu"),
        (lambda: ops.ranged(torch.zeros(32), zeros(5, 32)), "runs on an NPU, not on cpu"),
        (lambda: ops.in_place(zeros(4, 32), zeros(32, 4).T), "residual is .* must be contiguous"),
        (lambda: ops.in_place(*[zeros(4, 32)] * 2), "overlaps"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
    assert not torch_npu.launches


def test_a_private_format_is_refused():
    x = zeros(9, 100, dtype=torch.bfloat16)
    torch_npu.set_format(29)
    try:
        with pytest.raises(RuntimeError, match="x has the private format 29"):
            ops.vector(x)
    finally:
        torch_npu.set_format(2)


def test_the_projects_check_can_fail():
    import test_operators

    from autotile.errors import VerificationError

    case = next(one.values[1] for one in test_operators.CASES if one.id == "cube")
    with pytest.raises(VerificationError, match="cube is wrong on the card"):
        case.check(lambda arrays: ([arrays[0] @ arrays[1] * np.float16(1.05)], arrays))
