"""Samples of mixed launches."""

import numpy as np
import pytest
from groups import data, exchange, ring
from programs import GEN2

from autotile.compiler.verification.sampling import Sampler
from autotile.machine.simulator.executor import DenseTensor, execute, run


@pytest.mark.parametrize(
    ("kernel", "share"),
    [(ring(60, 2, slots=3), 0.1), (ring(12, 3, slots=3, lag=1), 0.5), (exchange(4), 1)],
    ids=["paired loops", "lookahead", "each block needs the next"],
)
def test_a_sample_leaves_what_the_whole_launch_does(kernel, share):
    sampler, x = Sampler(kernel, GEN2), data(kernel)
    sample = sampler.sample(sampler.edges[:1], np.inf)
    tensors = {
        one: DenseTensor(one, x if one in kernel.inputs else None) for one in kernel.arguments
    }
    execute(kernel, GEN2, tensors, selections=sample.selections)
    y, wanted = tensors[kernel.outputs[0]], sample.parts[0].region.elements(4)
    assert (y.values[wanted] == run(kernel, GEN2, [x])[0][wanted]).all()
    assert y.written.mean() <= share
