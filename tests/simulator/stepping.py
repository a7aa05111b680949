"""The timer's model by plain stepping: every block, every iteration, one number per clock."""

from collections import Counter, defaultdict

from autotile.integers import evaluate
from autotile.isa.cores import cores_of
from autotile.isa.description import Operation
from autotile.isa.instructions import INSTRUCTIONS, signature
from autotile.isa.program import BLOCK_IDX, Call, For, If, Let, Pipe, Pointer
from autotile.simulator.timer.bandwidth import MemorySystem
from autotile.simulator.timer.clocks import TICKS_PER_CYCLE, ticks
from autotile.simulator.timer.tree import Stream


def stepped(program, target, cache):
    """The pipeline cycles and the bandwidth cycles of a program with one launch."""
    (launch,) = program.launches
    traces = [list(trace(launch.body, {BLOCK_IDX: n}, target)) for n in range(launch.blocks)]
    traffic = Counter()
    for name, given in (step for steps in traces for step in steps):
        if stream := stream_of(given):
            traffic[stream] += cost(name, given, target).gm_bytes
    rates = MemorySystem(program, target, cache).launch(traffic)
    cores = Counter()
    for block, steps in enumerate(traces):
        cycles = block_ticks(steps, target, rates.cycles_per_byte) / TICKS_PER_CYCLE
        cores[block % cores_of(launch, target).number] += target["block_start_cycles"] + cycles
    return max(cores.values()), rates.chip_cycles


def trace(body, values, target):
    scalar_work = "scalar", {}
    for statement in body:
        match statement:
            case Call(name, args):
                numbers = [evaluate(arg, values) for arg in args]
                yield name, dict(zip(signature(name, target), numbers, strict=True))
            case Let(var, value):
                values = {**values, var: evaluate(value, values)}
                yield scalar_work
            case If(condition, then, otherwise):
                yield scalar_work
                yield from trace(then if evaluate(condition, values) else otherwise, values, target)
            case For(var, start, stop, inner):
                for index in range(evaluate(start, values), evaluate(stop, values)):
                    yield scalar_work
                    yield from trace(inner, {**values, var: index}, target)


def cost(name, given, target):
    arguments = {key: one.dtype if isinstance(one, Pointer) else one for key, one in given.items()}
    return INSTRUCTIONS[name].cost(arguments, target)


def stream_of(given):
    for side in ("src", "dst"):
        if isinstance(given.get(side), Pointer) and given[side].buffer.memory == "GM":
            return Stream(given[side].buffer, side == "dst")
    return None


def block_ticks(steps, target, cycles_per_byte):
    now, free, done, flags = 0, defaultdict(int), defaultdict(int), defaultdict(int)
    for name, given in steps:
        now += ticks(target["issue_cycles"])
        if name == "set_vector_mask" and target.mask_write_is_barrier:
            name, given = "pipe_barrier", {"pipe": Pipe.V}
        flag = given.get("from"), given.get("to"), given.get("id")
        if name == "set_flag":
            flags[flag] = max(now, free[given["from"]], done[given["from"]])
        elif name == "wait_flag" and given["to"] is Pipe.S:
            now = max(now, flags[flag])
        elif name == "wait_flag":
            free[given["to"]] = max(free[given["to"]], flags[flag])
        elif name == "pipe_barrier" and given["pipe"] is Pipe.ALL:
            now = max([now, *free.values(), *done.values()])
        elif name == "pipe_barrier":
            free[given["pipe"]] = max(free[given["pipe"]], done[given["pipe"]])
        elif isinstance(operation := INSTRUCTIONS.get(name), Operation):
            pipe, (busy, latency, moved, port_rate) = operation.pipe, cost(name, given, target)
            busy += moved * max(cycles_per_byte.get(stream_of(given), 0), 1 / port_rate)
            free[pipe] = max(free[pipe], now) + ticks(busy)
            done[pipe] = max(done[pipe], free[pipe] + ticks(latency))
    return max([now, *free.values(), *done.values()])
