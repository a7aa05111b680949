"""A kernel's main bottleneck, in a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

from autotile.explanation.pipes import PIPE_NAMES, TRACKS, Activity, Track
from autotile.machine.isa.program import Pipe
from autotile.machine.isa.transfers import LINE
from autotile.machine.simulator.timer.tree import Flow

SATURATED = 0.7
"""A pipe that is busy for this share of its core's time sets the pace."""

SHORT_REQUEST = LINE // 2

_JOBS = {
    Pipe.MTE2: "loading from global memory",
    Pipe.MTE1: "reading L1",
    Pipe.M: "multiplying",
    Pipe.V: "computing",
    Pipe.FIX: "writing the cube's results",
    Pipe.MTE3: "storing",
    Pipe.S: "on scalar work",
}


@dataclass(frozen=True)
class Bottleneck:
    kind: str
    """A pipe's name, or "launch", "bandwidth", "requests", "blocks", "latency" or "overlap"."""
    sentence: str


def bottleneck(launches: Sequence[Activity], cores_used: Sequence[int]) -> Bottleneck:
    """That of the longest launch, unless most of the time passes before any instruction runs."""
    target = launches[0].target
    launching = target.clock_mhz * sum(launch.timing.launch_us for launch in launches)
    starting = len(launches) * target["block_start_cycles"]
    share = (launching + starting) / (launching + sum(one.timing.cycles for one in launches))
    if share > 0.5:
        return Bottleneck(
            "launch", f"Launching and starting take {share:.0%} of the time: there is little work."
        )
    longest = max(range(len(launches)), key=lambda number: launches[number].timing.cycles)
    launch, used = launches[longest], cores_used[longest]
    kind, sentence = _in_shared_memory(launch) or _in_a_core(launch)
    if 2 * used <= (cores := launch.timing.unrolled.cores):
        sentence += f", while {cores - used} of {cores} cores have nothing to do"
    if len(launches) > 1:
        return Bottleneck(kind, f"In launch {longest + 1}, {sentence}.")
    first = sentence[0] if kind in (one.name for one in TRACKS) else sentence[0].upper()
    return Bottleneck(kind, f"{first}{sentence[1:]}.")


def _in_shared_memory(launch: Activity) -> tuple[str, str] | None:
    timing = launch.timing
    own = timing.pipeline_cycles - launch.target["block_start_cycles"]
    running = max(own, timing.bandwidth_cycles, timing.port_cycles)
    if timing.dispatch_cycles - launch.target["block_start_cycles"] > running:
        return "blocks", f"handing out blocks takes {_share(timing.dispatch_cycles, launch)}"
    if timing.bandwidth_cycles > max(own, timing.port_cycles):
        share = _share(timing.bandwidth_cycles, launch)
        return "bandwidth", f"the traffic of all cores fills the memory's bandwidth for {share}"
    if timing.port_cycles > own:
        size = min(_request_bytes(launch, is_store=way) or LINE for way in (False, True))
        share = _share(timing.port_cycles, launch)
        return "requests", f"requests of about {size:.0f} bytes fill the memory's ports for {share}"
    return None


def _in_a_core(launch: Activity) -> tuple[str, str]:
    """Beyond its busiest pipe's work, a core's time goes in latencies and in taking turns."""
    cycles, busy = launch.timing.pipeline_cycles, launch.busy(launch.on_busiest_core)
    totals = {one: sum(held.values()) for one, held in busy.items()} or {Track("", Pipe.S): 0}
    top = max(totals, key=totals.__getitem__)
    name, share = top.name, _share(totals[top], launch)
    if totals[top] >= SATURATED * cycles:
        return name, f"{name} is busy {_JOBS[top.pipe]} for {share}{_short(launch, top.pipe)}"

    starting = len(launch.on_busiest_core) * launch.target["block_start_cycles"]
    prompt = launch.cycles_without_latency(*totals)
    latency, turns = cycles - prompt, prompt - starting - totals[top]
    if len(launch.on_busiest_core) > 1 and starting > max(latency, turns):
        return "blocks", f"starting blocks takes {_share(starting, launch)}"
    if latency > turns:
        slowest = PIPE_NAMES[min(totals, key=launch.cycles_without_latency).pipe]
        return (
            "latency",
            f"waiting for results, {slowest}'s above all, takes {_share(latency, launch)}",
        )
    return "overlap", f"the pipes take turns; the busiest, {name}, works for {share}"


def _share(cycles: float, launch: Activity) -> str:
    return f"{cycles / launch.timing.cycles:.0%} of the run"


def _short(launch: Activity, pipe: Pipe) -> str:
    moves = pipe in (Pipe.MTE2, Pipe.MTE3, Pipe.FIX)
    size = _request_bytes(launch, is_store=pipe is not Pipe.MTE2) if moves else 0
    if not 0 < size < SHORT_REQUEST:
        return ""
    return f", in requests of about {size:.0f} bytes where {LINE} would fit"


def _request_bytes(launch: Activity, *, is_store: bool) -> float:
    flows = [
        flow
        for stream, flow in launch.timing.unrolled.traffic.items()
        if stream.is_store == is_store
    ]
    total = Flow(sum(flow.size for flow in flows), sum(flow.requests for flow in flows))
    return total.size / total.requests if total.requests else 0
