from dataclasses import replace

import pytest
from kernels import CHIPS, library, mutated, own

import autotile
from autotile.emission import lanes
from autotile.errors import VerificationError
from autotile.verification import verify


def swapped(kernel, old, new):
    return mutated(kernel, lambda call: [replace(call, name=call.name.replace(old, new))])


def test_a_wrong_element_is_named():
    kernel = swapped(autotile.compile(library("add", [8, 64], [8, 64])), "vadd", "vsub")
    with pytest.raises(VerificationError, match=r"wrong with dims .*: \w+\[0, 0\] is"):
        verify(kernel)


def test_inputs_keep_the_reference_finite():
    kernel = autotile.compile(own("y[i] = log(-x[i]) + 1", x=[512]))
    with pytest.raises(VerificationError, match="512 checked elements differ"):
        verify(swapped(kernel, "vadds", "vmuls"))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("add", [[100_003, 70_001], [70_001]], {}),
        ("reduce_sum", [[3, 2**31 + 5]], {"axis": 1}),
        ("matmul", [[50001, 300], [300, 201]], {}),
    ],
)
def test_a_large_kernel_is_sampled(op, inputs, attrs, chip):
    assert verify(autotile.compile(library(op, *inputs, target=chip, **attrs))) == "sampled"


def test_a_sample_notices_a_fault_in_the_last_tile(monkeypatch):
    def without_tails(box, unit, count):
        return (part for part in cut(box, unit, count) if part[2].bit_count() == unit)

    cut = lanes._Box._cut
    monkeypatch.setattr(lanes._Box, "_cut", without_tails)
    monkeypatch.setattr("autotile.emission.elementwise.cover", lanes.cover.__wrapped__)
    kernel = autotile.compile(library("abs", [2**30 + 7]), dims={"i": 8192})
    with pytest.raises(VerificationError, match=rf"\[{2**30}\] is"):
        verify(kernel)
