"""A mixed launch is explained for each core of its group."""

import pytest
from groups import exchange, ring
from programs import GEN2

from autotile.explanation.analysis import analyse
from autotile.explanation.pipes import Activity
from autotile.explanation.timeline import timeline
from autotile.machine.simulator.timer import time_program


def test_the_pipes_of_both_units_are_listed():
    kernel = ring(400, 24)
    analysis = analyse(kernel, time_program(kernel, GEN2, "cold"), GEN2, "cold")
    assert {"aic_mac", "aic_fixpipe", "aiv0_vec", "aiv1_vec", "aiv1_mte3"} <= analysis.pipes.keys()
    assert (analysis.launches[0].unit, analysis.launches[0].cores_used) == ("mixed", 24)
    assert analysis.stores.moved == 2 * kernel.outputs[0].size


@pytest.mark.parametrize("kernel", [ring(60, slots=3), exchange(3)], ids=["ring", "barrier"])
def test_the_timeline_shows_the_vector_cores_after_the_cube(kernel):
    (timing,) = time_program(kernel, GEN2, "cold").launches
    whole, cut = (timeline(Activity(timing, GEN2), steps) for steps in (10**6, 200))
    stored, loaded, last = (
        [one for one in whole if one.track == track]
        for track in ("aic_fixpipe", "aiv1_mte2", "aiv0_mte3")
    )
    assert loaded[0].start > stored[0].stop + GEN2["cross_core_flag_cycles"]
    assert last[-1] in cut
    end = last[-1].stop + last[-1].details["latency_cycles"]
    assert 0 < timing.pipeline_cycles - end < 3 * GEN2["flag_cycles"]
