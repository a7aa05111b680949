"""Timelines in Chrome's trace format, which Perfetto opens."""

import json
from collections.abc import Iterator, Sequence

from autotile.base.aliases import Document
from autotile.explanation.explanations import Explanation
from autotile.explanation.pipes import TRACKS, Activity
from autotile.explanation.timeline import BLOCKS_TRACK, BusyInterval, timeline

MOST_STEPS = 6_000
"""Shared among all launches of a trace."""

FEWEST_STEPS = 200

LAUNCHES = "launches"
_TRACKS = (LAUNCHES, BLOCKS_TRACK, *(track.name for track in TRACKS))


def trace(explanations: Sequence[Explanation]) -> str:
    """A process for each kernel, and a thread for each pipe of its busiest core or group."""
    kernels = [one for first in explanations for one in (first, first.beside) if one]
    launches = sum(len(kernel.timing.launches) for kernel in kernels)
    steps = max(MOST_STEPS // max(launches, 1), FEWEST_STEPS)
    events = [
        event
        for number, kernel in enumerate(kernels, 1)
        for event in _events(number, kernel, steps)
    ]
    document = {"displayTimeUnit": "ns", "otherData": {"timing": "modelled"}, "traceEvents": events}
    return json.dumps(document, separators=(",", ":")) + "\n"


def _events(process: int, kernel: Explanation, steps: int) -> Iterator[Document]:
    def thread(track: str) -> dict[str, int]:
        return {"pid": process, "tid": 100 * process + _TRACKS.index(track) + 1}

    def nanoseconds(cycles: float) -> int:
        return round(1000 * cycles / kernel.target.clock_mhz)

    dims = f"{kernel.dims_from}: " if kernel.dims_from else ""
    title = f"{dims}{kernel.name}, modelled on {kernel.target.name}"
    yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": title}}
    intervals = sorted(_intervals(kernel, steps), key=lambda one: (one.start, -one.stop))
    for track in sorted({one.track for one in intervals}, key=_TRACKS.index):
        order = {"sort_index": _TRACKS.index(track)}
        yield {"ph": "M", "name": "thread_name", **thread(track), "args": {"name": track}}
        yield {"ph": "M", "name": "thread_sort_index", **thread(track), "args": order}
    for track, name, start, stop, details in intervals:
        # Both ends are rounded, so that neighbours never overlap: a viewer would drop one.
        first, last = nanoseconds(start), nanoseconds(stop)
        times = {"ts": first / 1000, "dur": (last - first) / 1000}
        yield {"ph": "X", "name": name, "cat": track, **thread(track), **times, "args": details}


def _intervals(kernel: Explanation, steps: int) -> Iterator[BusyInterval]:
    """The launches end to end, so that the last one stops at the kernel's time."""
    clock = 0.0
    for use, timing in zip(kernel.analysis.launches, kernel.timing.launches, strict=True):
        start = clock + timing.launch_us * kernel.target.clock_mhz
        yield BusyInterval(LAUNCHES, "launching", clock, start, {})
        alone, clock = start + timing.pipeline_cycles, start + timing.cycles
        yield BusyInterval(LAUNCHES, use.name, start, alone, {"blocks": use.blocks})
        if clock > alone + 1e-6:
            yield BusyInterval(LAUNCHES, "contention", alone, clock, {})
        for one in timeline(Activity(timing, kernel.target), steps):
            yield one._replace(start=start + one.start, stop=start + one.stop)
