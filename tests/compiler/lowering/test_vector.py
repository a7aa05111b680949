import numpy as np
import pytest
from kernels import CHIPS, GEN1, calls, checked, library, own

import autotile
from autotile.errors import DimsError

pytestmark = pytest.mark.parametrize("chip", CHIPS)


def test_axes_that_behave_alike_merge(chip):
    workload = library("add", [4, 5, 64], [64], target=chip)
    assert list(checked(workload).dims) == ["i", "k", "blocks", "buffers"]
    with pytest.raises(DimsError, match="merged into 'i'"):
        autotile.compile(workload, dims={"j": 2})


@pytest.mark.parametrize("rows", [20, 32])
def test_axes_that_were_split_keep_their_bounds_when_they_merge(chip, rows):
    compute = "y[i, j] = x[j // 16, i // 16, i % 16, j % 16]"
    kernel = checked(own(compute, chip, x=[3, 2, 16, 16], outputs={"y": {"shape": [rows, 40]}}))
    assert len(kernel.program.launches) == 1


def test_a_row_larger_than_ub_is_read_in_passes(chip):
    kernel = checked(library("softmax", [2, 150_000], target=chip), blocks=2)
    assert kernel.dims["j"] < 150_000


def test_few_rows_are_split_across_blocks(chip):
    kernel = checked(library("reduce_sum", [2, 500_000], axis=1, target=chip))
    assert kernel.dims["split_k"] > 1
    assert len(kernel.program.launches) == 2


def test_results_of_different_shapes_share_a_launch(chip):
    compute = "top[i] = max(x[i, j] for j in range(100))\ny[i, j] = x[i, j] - top[i]"
    kernel = checked(own(compute, chip, x=[64, 100], outputs={"top": {}, "y": {}}))
    assert len(kernel.program.launches) == 1


@pytest.mark.parametrize(("subscript", "launches"), [("i", 1), ("4999 - i", 2)])
def test_a_result_may_overwrite_an_input(chip, subscript, launches):
    workload = own(f"y[i] = 2 * x[{subscript}]", chip, {"y": {"overwrites": "x"}}, x=[5000])
    kernel = checked(workload, i=500, blocks=4)
    assert len(kernel.program.launches) == launches
    assert kernel.program.outputs == kernel.program.inputs


def test_padding_never_wins_a_maximum(chip):
    attrs = {"window": 3, "stride": 2, "padding": 1}
    kernel = autotile.compile(library("max_pool2d", [1, 6, 6, 16], target=chip, **attrs))
    (pooled,) = kernel.run(x=np.full((1, 6, 6, 16), -3, np.float16)).values()
    assert (pooled == -3).all()
    assert not calls(kernel, "vsel")


def test_an_overflow_lists_its_buffers_largest_first(chip):
    attrs = {"window": 3, "stride": 2, "padding": 1, "storage_scope": "ub"}
    with pytest.raises(autotile.CapacityError, match="UB overflow") as raised:
        autotile.compile(library("max_pool2d", [1, 112, 112, 64], target=chip, **attrs))
    sizes = [size for _, size in raised.value.buffers]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(sizes) == raised.value.needed > raised.value.available


def test_tiles_under_a_block_are_right_too(chip):
    kernel = checked(library("neg", [50], target=chip), i=3, blocks=8)
    assert ("short rows" in kernel.source) == (chip == GEN1)


def test_the_code_does_not_grow_with_the_tensor(chip):
    def length(rows):
        workload = library("softmax", [rows, 1000], target=chip)
        return len(calls(autotile.compile(workload, dims={"i": 8, "j": 1000, "blocks": 32})))

    assert length(1024 + 3) == length(1024 * 1024 + 3)


@pytest.mark.parametrize("dims", [{"i": 16, "j": 96}, {"i": 16, "j": 32, "buffers": 2}])
@pytest.mark.parametrize(
    ("element", "launches"),
    [("x[i, label[i]]", 1), ("x[i, 95]", 1), ("x[label[i], 0]", 2), ("x[47 - i, label[i]]", 2)],
)
def test_an_element_of_its_own_row_is_read_before_the_row_is_overwritten(
    chip, dims, element, launches
):
    compute = [
        "total[i] = sum(exp(x[i, j]) for j in range(96))",
        f"loss[i] = log(total[i]) - {element}",
        "grad[i, j] = exp(x[i, j]) / total[i] - (j == label[i])",
    ]
    outputs = {"grad": {"overwrites": "x"}, "loss": {}}
    workload = own(compute, chip, outputs, x=[48, 96], label=[48, "int32"])
    assert len(checked(workload, **dims).program.launches) == launches
