"""A sample executes the delivered program, so a fault that is put into it shows at any size."""

from dataclasses import replace

import numpy as np
import pytest
from kernels import GEN1, GEN2, calls, library, mutated, own, swapped

import autotile
from autotile.compiler.verification import runs, verify
from autotile.compiler.verification.sampling import Sampler
from autotile.errors import VerificationError
from autotile.machine.isa.program import For
from autotile.machine.simulator.executor import DenseTensor, execute


@pytest.fixture(autouse=True)
def _small_budget(monkeypatch):
    monkeypatch.setattr(runs, "BUDGET", 4e7)


def dot(size):
    return own(f"y = sum(x[k] * z[k] for k in range({size}))", x=[size, "float32"], z=[size])


@pytest.mark.parametrize(
    ("workload", "old", "new"),
    [
        (library("add", [10_003, 70_001], [70_001]), "vadd", "vsub"),
        (library("add", [2**40 + 7], [2**40 + 7], target=GEN2), "vadd", "vsub"),
        (library("reduce_sum", [2, 2**28 + 5], axis=1, target=GEN2), "vadd", "vsub"),
        (library("softmax", [2, 50_000_003]), "vexp", "vabs"),
        (dot(10**8), "vmul", "vadd"),
    ],
    ids=["broadcast", "vast", "long sum", "long softmax", "dot"],
)
def test_a_swapped_instruction(workload, old, new):
    kernel = autotile.compile(workload)
    assert verify(kernel) == "sampled"
    with pytest.raises(VerificationError, match="checked elements differ"):
        verify(swapped(kernel, old, new))


def test_a_product_that_forgets_to_accumulate():
    kernel = autotile.compile(library("matmul", [50001, 300], [300, 201], target=GEN2))
    assert verify(kernel) == "sampled"
    restarting = mutated(
        kernel, lambda c: [replace(c, args=(*c.args[:-1], 1)) if c.name == "mad" else c]
    )
    with pytest.raises(VerificationError, match="differ"):
        verify(restarting)


def test_each_class_of_tile_is_reached():
    dims = {"i": 4, "j": 512, "blocks": 7}
    kernel = autotile.compile(library("add", [40_001, 1100], [1100], target=GEN2), dims=dims)
    adds = calls(kernel, "vadd")
    assert len(adds) >= 4
    for add in adds:
        broken = mutated(kernel, lambda c, add=add: [replace(c, name="vsub") if c is add else c])
        with pytest.raises(VerificationError):
            verify(broken)


def test_a_buffer_that_is_refilled_too_early():
    kernel = autotile.compile(library("neg", [2**28]))
    unordered = mutated(kernel, lambda call: [call] * (call.args[:2] != ("PIPE_V", "PIPE_MTE2")))
    with pytest.raises(VerificationError, match="hazard"):
        verify(unordered)


def test_a_loop_that_ends_early_or_a_block_too_few():
    kernel = autotile.compile(library("neg", [2**26 + 7]), dims={"i": 4096, "blocks": 8})
    (launch,) = kernel.program.launches
    body = tuple(replace(s, stop=s.stop - 1) if isinstance(s, For) else s for s in launch.body)
    for broken in replace(launch, body=body), replace(launch, blocks=7):
        with pytest.raises(VerificationError, match="never written"):
            verify(replace(kernel, program=replace(kernel.program, launches=(broken,))))


@pytest.mark.parametrize("short", ["z", "x"])
def test_a_short_reduction_beside_a_long_one_runs_whole(short):
    compute = (
        f"y = sum(x[k] for k in range({10**8})) + sum({short}[3000 + j] + 1 for j in range(9000))"
    )
    inputs = {"z": [12_000, "float32"], "x": [10**8, "float32"]}
    workload = own(compute, **{name: inputs[name] for name in sorted({"x", short})})
    assert verify(autotile.compile(workload, dims={"j": 256})) == "sampled"


def test_a_long_reduction_that_no_data_shortens_is_not_called_verified():
    workload = own(f"y = sum(x[k] * x[k] + 1e6 for k in range({10**9}))", x=[10**9, "float32"])
    assert verify(autotile.compile(workload)) == "off"


@pytest.mark.parametrize(
    ("workload", "dims"),
    [
        (library("neg", [300, 1001]), {"i": 1001, "blocks": 3}),
        (library("matmul", [500, 301], [301, 403], target=GEN1), {"m1": 64, "n1": 64}),
    ],
    ids=["one launch", "packed operands"],
)
def test_the_parts_of_a_sample_hold_the_whole_program_s_bytes(workload, dims):
    program, target = autotile.compile(workload, dims=dims).program, workload.target
    rng = np.random.default_rng(0)
    arrays = {one: rng.random(one.size // 2).astype(np.float16) for one in program.inputs}

    def result(selections):
        tensors = {one: DenseTensor(one, arrays.get(one)) for one in program.arguments}
        execute(program, target, tensors, selections=selections)
        return tensors[program.outputs[0]]

    sampler = Sampler(program, target)
    sample = sampler.within(sampler.work / 2)
    whole, part = result(()), result(sample.selections)
    assert sample.work <= sampler.work / 2
    assert not part.written.all()
    for _, region in sample.parts:
        at = region.elements(2)
        assert part.values[at].tobytes() == whole.values[at].tobytes()
