import json
from collections import defaultdict
from itertools import pairwise

import pytest

import autotile
from autotile.explanation import trace
from autotile.explanation.explanations import explain_kernel
from autotile.explanation.pipes import Activity
from autotile.explanation.timeline import NOT_DRAWN, timeline

BRANCHING = """
  for (int i = 0; i < 300; ++i) {
    if (((__ubuf__ int32_t*)a)[i] > 0) { vexp(b, a, 9, 1, 1, 8, 8); }
    else { copy_gm_to_ubuf(a, x, 0, 1, 1, 0, 0); }
  }
"""


@pytest.fixture(scope="module", params=["loops", "waves", "launches", "cube", "branches", "huge"])
def explained(request, make_workload, matmul, explain_body):
    if request.param == "branches":
        return explain_body(BRANCHING)
    workload, dims = {
        "loops": (make_workload((2000, 1000)), {"i": 3, "blocks": 8}),
        "waves": (make_workload((2000, 1000)), {"i": 1, "blocks": 2000}),
        "launches": (make_workload((4, 100000)), {"j": 1024, "split_k": 4}),
        "cube": (matmul(1000, 2000, 600, "ascend910"), {"blocks": 4}),
        "huge": (make_workload((1 << 21, 1000)), {"i": 1, "j": 128}),
    }[request.param]
    return explain_kernel(autotile.compile(workload, ":memory:", dims))


@pytest.fixture(scope="module")
def text(explained):
    return trace([explained])


@pytest.fixture(scope="module")
def tracks(text):
    events, tracks = json.loads(text)["traceEvents"], defaultdict(list)
    names = {one["tid"]: one["args"]["name"] for one in events if one["name"] == "thread_name"}
    for event in (one for one in events if one["ph"] == "X"):
        tracks[names[event["tid"]]].append(event)
    return tracks


def test_each_pipe_has_a_track_that_is_as_busy_as_its_share(explained, tracks):
    analysis, clock = explained.analysis, explained.target.clock_mhz
    assert set(tracks) == {"launches", "blocks", *analysis.pipes}
    for pipe, use in analysis.pipes.items():
        busy = sum(one["args"].get("busy_cycles", one["dur"] * clock) for one in tracks[pipe])
        assert busy == pytest.approx(
            use.busy * analysis.cycles, abs=len(tracks[pipe]) * clock / 1000
        )


def test_events_never_overlap_and_end_at_the_kernels_time(explained, tracks):
    for events in tracks.values():
        assert all(one["dur"] >= 0 for one in events)
        assert all(one["ts"] + one["dur"] <= then["ts"] + 1e-6 for one, then in pairwise(events))
    ends = [events[-1]["ts"] + events[-1]["dur"] for events in tracks.values()]
    assert max(ends) == pytest.approx(explained.analysis.time_us, abs=1e-3)


def test_the_file_stays_small(text):
    assert len(text) < 1_000_000


def test_stepping_over_the_middle_moves_nothing(explained):
    launch = Activity(max(explained.timing.launches, key=lambda one: one.cycles), explained.target)
    few, many = (
        [one for one in timeline(launch, steps) if one.track != "scalar"] for steps in (200, 8000)
    )
    drawn = [one for one in few if not one.name.startswith(NOT_DRAWN)]
    assert len(drawn) < len(few) < len(many)
    assert {one[:4] for one in drawn} <= {one[:4] for one in many}
    assert max(one.stop for one in few) == pytest.approx(launch.timing.pipeline_cycles)
