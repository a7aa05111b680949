"""What every operator promises, on both generations."""

import pytest
from host_compiler import compiler_errors, needs_compiler
from kernels import CHIPS, GEN1, bounds_of, library

import autotile
from autotile.compiler.verification import verify
from autotile.language.operators import OPERATORS

ROWS, IMAGE = [37, 75], [2, 2, 9, 11, 16]
WINDOW = {"kernel": [3, 2], "stride": [2, 1], "padding": [1, 0, 0, 1]}
POOL = {"window": [3, 2], "stride": [2, 3], "padding": [1, 0, 0, 1]}

CASES = {
    **{op: ([ROWS], {}) for op, operator in OPERATORS.items() if operator.inputs == ("x",)},
    "add": ([[5, 1, 75], ROWS], {}),
    "sub": ([ROWS, [37, 1]], {}),
    "mul": ([[*ROWS, "int32"], [75, "int32"]], {}),
    "div": ([[*ROWS, "float32"], ["float32"]], {}),
    "maximum": ([[*ROWS, "int8"], [*ROWS, "int8"]], {}),
    "minimum": ([[301, 3], [301, 1]], {}),
    "cast": ([[*ROWS, "float32"]], {"to": "uint8"}),
    "reduce_sum": ([[7, *ROWS]], {"axis": [0, 2]}),
    "reduce_max": ([[*ROWS, "float32"]], {"axis": 1}),
    "reduce_min": ([[*ROWS, "int32"]], {"axis": 0}),
    "reduce_mean": ([ROWS], {"axis": [0, 1], "keepdims": True}),
    "top_k": ([ROWS], {"k": 5}),
    "layer_norm": ([ROWS, [75], [75]], {}),
    "rms_norm": ([ROWS, [75]], {}),
    "add_rms_norm": ([ROWS, ROWS, [75]], {}),
    "swiglu": ([[37, 150]], {}),
    "rope": ([[9, 3, 48], [9, 16], [9, 16]], {}),
    "scatter_rows": ([[50, 3, 25], [37, 3, 25], [37, "int32"]], {}),
    "transpose": ([[3, *ROWS, "float32"]], {"perm": [2, 0, 1]}),
    "space_to_batch_nd": ([[2, 7, 9, 24]], {"block_shape": [2, 3], "paddings": [[1, 0], [2, 1]]}),
    "batch_to_space_nd": ([[6, 4, 5, 24]], {"block_shape": [2, 3], "crops": [[1, 0], [2, 1]]}),
    "max_pool2d": ([[2, 19, 11, 40]], POOL | {"output_layout": "NHWC8h8w32c"}),
    "avg_pool2d": ([IMAGE], POOL | {"layout": "NC1HWC0"}),
    "im2col": ([IMAGE], WINDOW),
    "col2im": ([[1, 2, 3, 2, 4, 11, 16]], WINDOW | {"output_size": [9, 11]}),
    "bounding_box_encode": ([[37, 8], [2, 5, 8], [2, 37, "int32"]], {}),
    "matmul": ([[2, *ROWS], [75, 50], [50]], {}),
    "quant_matmul": ([[*ROWS, "int8"], [75, 50, "int8"], [37, "float32"], [50, "float32"]], {}),
    "grouped_matmul": ([ROWS, [3, 75, 50], [3, "int32"], [3, 50]], {}),
    "attention": ([[1, 37, 4, 24], [1, 75, 2, 24], [1, 75, 2, 40]], {"causal": True}),
    "paged_attention": (
        [[2, 4, 24], [5, 16, 2, 24], [5, 16, 2, 40], [2, 3, "int32"], [2, "int32"]],
        {},
    ),
    "conv2d": ([IMAGE, [12, 3, 16, 16]], WINDOW | {"dilation": [2, 1]}),
    "conv2d_backprop_filter": ([IMAGE, [2, 3, 4, 11, 16]], WINDOW),
}


PAIRS = [(op, chip) for op in OPERATORS for chip in CHIPS if (op, chip) != ("top_k", GEN1)]


@pytest.fixture(params=PAIRS, ids="-".join)
def workload(request):
    op, chip = request.param
    inputs, attrs = CASES[op]
    return library(op, *inputs, target=chip, **attrs)


def test_legal_dims_fit_their_buffers_and_give_the_reference_result(workload):
    space = autotile.space(workload)
    for dims in [space.heuristic, *space.sample(3)]:
        kernel = autotile.compile(workload, dims=dims)
        assert kernel.dims == dims
        assert all(used <= workload.target.memories[name] for name, used in kernel.memory.items())
        assert verify(kernel) == "full"


@needs_compiler
@pytest.mark.parametrize("chip", CHIPS)
def test_the_source_suits_the_vendors_prototypes(chip):
    workloads = [
        library(op, *shapes, target=chip, **attrs)
        for op, (shapes, attrs) in CASES.items()
        if (op, chip) in PAIRS
    ]
    source = "".join(autotile.compile(workload).source for workload in workloads)
    assert compiler_errors(source, workloads[0].target) == ""


def test_no_dims_beat_their_lower_bound(workload):
    sample = autotile.space(workload).sample(8)
    times = [autotile.compile(workload, dims=dims).time_us for dims in sample]
    assert (bounds_of(workload, sample) <= times).all()
