"""The timer's model by plain stepping: every block, every iteration, one number per clock."""

from collections import Counter, defaultdict

from autotile.base.integers import evaluate
from autotile.machine.isa.cores import cores_of, members_of
from autotile.machine.isa.cross_core import SIGNAL, WAIT, decode_signal
from autotile.machine.isa.instructions import signature
from autotile.machine.isa.program import Call, For, If, Let, Pipe
from autotile.machine.isa.words import Packed
from autotile.machine.simulator.counters import Counters
from autotile.machine.simulator.timer.addresses import AddressAnalysis
from autotile.machine.simulator.timer.bandwidth import MemorySystem
from autotile.machine.simulator.timer.clocks import TICKS_PER_CYCLE, ticks
from autotile.machine.simulator.timer.layouts import layout_of
from autotile.machine.simulator.timer.tree import Stream, total_traffic


def stepped(program, target, cache, resident=()):
    """The pipeline cycles and the bandwidth cycles of a program with one launch."""
    (launch,) = program.launches
    traces = {
        core: list(trace(member.body, core.indices, target, {}))
        for block in range(launch.blocks)
        for member in members_of(launch, target)
        for core in [member.in_block(block)]
    }
    works = (work for steps in traces.values() for _, _, work in steps if work)
    traffic = total_traffic((work.traffic, 1) for work in works)
    rates = MemorySystem(program.arguments, target, cache).launch(traffic, {}, resident)
    blocks, cores = Counter(), Counter()
    for core, end in all_ticks(traces, target, rates.cycles_per_byte).items():
        blocks[core.block] = max(blocks[core.block], end / TICKS_PER_CYCLE)
    for block, cycles in sorted(blocks.items()):
        cores[block % cores_of(launch, target)] += target["block_start_cycles"] + cycles
    return max(cores.values()), rates.chip_cycles


def all_ticks(traces, target, cycles_per_byte):
    """When each core ends. They run in turn, each until it waits for another."""
    counters, ends = Counters(list(traces)), {}
    running = {
        core: core_ticks(core, steps, counters, target, cycles_per_byte)
        for core, steps in traces.items()
    }
    while len(ends) < len(running):
        for core in running.keys() - ends.keys():
            if (end := next(running[core])) is not None:
                ends[core] = end
    return ends


def trace(body, values, target, lets):
    scalar_work = "scalar", {}, None
    for statement in body:
        match statement:
            case Call(name, args):
                numbers = [
                    evaluate(x.as_sum() if isinstance(x, Packed) else x, values) for x in args
                ]
                given = dict(zip(signature(name, target), numbers, strict=True))
                yield name, given, work_of(name, args, numbers, target, AddressAnalysis(lets))
            case Let(var, value):
                values, lets = {**values, var: evaluate(value, values)}, {**lets, var: value}
                yield scalar_work
            case If(condition, then, otherwise):
                yield scalar_work
                taken = then if evaluate(condition, values) else otherwise
                yield from trace(taken, values, target, lets)
            case For(var, start, stop, inner):
                for index in range(evaluate(start, values), evaluate(stop, values)):
                    yield scalar_work
                    yield from trace(inner, {**values, var: index}, target, lets)


def work_of(name, args, numbers, target, addresses):
    if not (layout := layout_of(name, target)):
        return None
    if layout.tensor is None:
        place = layout.bank_cycles(args, addresses)
    else:
        pointer = args[layout.tensor]
        place = Stream(pointer.buffer, layout.tensor == 0), addresses.alignment(pointer)
    operands = [args[n].dtype for n in layout.pointers] + [numbers[n] for n in layout.fields]
    return layout.work(place, operands)


def core_ticks(core, steps, counters, target, cycles_per_byte):
    begun, ended = 0, 0  # by the unit flag, for one accumulator
    now, free, done, flags = 0, defaultdict(int), defaultdict(int), defaultdict(int)
    delay = ticks(target["flag_cycles"])
    for name, given, work in steps:
        now += ticks(target["issue_cycles"])
        if name == "set_vector_mask" and target.mask_write_is_barrier:
            name, given = "pipe_barrier", {"pipe": Pipe.V}
        flag = given.get("from"), given.get("to"), given.get("id")
        if name == "set_flag":
            flags[flag] = max(now, free[given["from"]], done[given["from"]])
        elif name == "wait_flag" and given["to"] is Pipe.S:
            now = max(now, flags[flag] + delay)
        elif name == "wait_flag":
            free[given["to"]] = max(free[given["to"]], flags[flag] + delay)
        elif name == "pipe_barrier" and given["pipe"] is Pipe.ALL:
            now = max([now, *free.values(), *done.values()]) + delay
        elif name == "pipe_barrier":
            free[given["pipe"]] = max(free[given["pipe"]], done[given["pipe"]])
        elif name == SIGNAL:
            pipe, config = given["pipe"], given["config"]
            counters.signal(core, *decode_signal(pipe, config), max(now, free[pipe], done[pipe]))
        elif name == WAIT:
            while not (sent := counters.take(core, given["id"])):
                yield None
            now = max(now, max(sent) + ticks(target["cross_core_flag_cycles"]))
        elif work:
            pipe, (busy, latency) = work.pipe, work.operation.cost(work.arguments, target)
            busy = max([busy, *(f.room * cycles_per_byte[s] for s, f in work.traffic.items())])
            follows = bool(given.get("unit_flag"))
            start = max(free[pipe], now, begun * follows)
            free[pipe] = max(start + ticks(busy), ended * follows)
            if given.get("unit_flag") == 3:
                begun, ended = start, free[pipe] + ticks(latency) * (pipe is Pipe.M)
            done[pipe] = max(done[pipe], free[pipe] + ticks(latency))
    yield max([now, *free.values(), *done.values()])
