"""Which loops of a mixed launch may leave trips out, so that its units still keep in step.

Only a pair can: a loop of the cube's and one of the vector cores', over the same tiles, in which
each trip finishes a part of an output. Any other loop that signals, waits or feeds the other unit
runs whole.
"""

import math
from collections.abc import Iterator

from autotile.base.integers import Int, Op, leaves
from autotile.compiler.verification.sampling.outline import Branch, Outline, OutlinedLoop
from autotile.machine.isa.program import Buffer
from autotile.machine.simulator.timer.runs import common_period, probes_of

_LONGEST_PERIOD = 24


def pair_loops(launch: Outline) -> set[Buffer]:
    """Marks the loops in the outline of a mixed launch. Returns the tensors that the units pass."""
    (units,) = launch.parts
    assert isinstance(units, Branch)
    cube, vector = units.then, units.otherwise
    passed = _tensors(cube, True) & _tensors(vector, False)
    passed |= _tensors(vector, True) & _tensors(cube, False)
    outermost = [[one for one in outer_loops(unit) if _syncs(one.body)] for unit in (cube, vector)]
    pairs = zip(*outermost, strict=True) if len(outermost[0]) == len(outermost[1]) else ()
    for first, second in pairs:
        if _are_twins(first, second, passed):
            first.twin, second.twin = second, first
            first.period = second.period = _period(first, second, passed)
    for loop in _loops(launch):
        if not loop.twin and (_syncs(loop.body) or passed & _tensors(loop.body, True)):
            loop.is_tile_loop = loop.accumulates = False
    return passed


def _are_twins(cube: OutlinedLoop, vector: OutlinedLoop, passed: set[Buffer]) -> bool:
    """A flag under a test of the trip is the mark of a lookahead, which ties trips together."""
    results = (
        (loop, site.pointer)
        for loop in (cube, vector)
        for site in loop.body.sites
        if site.is_store and site.pointer.buffer not in passed
    )
    return (
        (cube.start, cube.stop) == (vector.start, vector.stop)
        and all(loop.is_tile_loop and not _looks_ahead(loop) for loop in (cube, vector))
        and any(loop.source.var in leaves(pointer.offset) for loop, pointer in results)
        and _period(cube, vector, passed) <= _LONGEST_PERIOD
    )


def _looks_ahead(loop: OutlinedLoop) -> bool:
    return any(
        loop.source.var in leaves(part.condition) and (_syncs(part.then) or _syncs(part.otherwise))
        for outline in _within(loop.body)
        for part in outline.parts
        if isinstance(part, Branch)
    )


def _period(cube: OutlinedLoop, vector: OutlinedLoop, passed: set[Buffer]) -> int:
    """Of the flags' ids, and of the rings' slots."""
    periods = []
    for loop in cube, vector:
        own = [flag for outline in _within(loop.body) for flag in outline.flags]
        places = (one.pointer.offset for one in loop.body.sites if one.pointer.buffer in passed)
        own += (remainder for place in places for remainder in _remainders(place))
        periods.append(common_period(probes_of(loop.source.var, own)))
    return math.lcm(*periods)


def _remainders(value: Int) -> Iterator[Int]:
    if isinstance(value, Op) and value.op == "%":
        yield value
    elif isinstance(value, Op):
        yield from (*_remainders(value.left), *_remainders(value.right))


def _tensors(outline: Outline, is_stored: bool) -> set[Buffer]:
    return {site.pointer.buffer for site in outline.sites if site.is_store == is_stored}


def _syncs(outline: Outline) -> bool:
    return any(inner.flags for inner in _within(outline))


def _within(outline: Outline) -> Iterator[Outline]:
    yield outline
    for part in outline.parts:
        if isinstance(part, OutlinedLoop):
            yield from _within(part.body)
        elif isinstance(part, Branch):
            yield from (*_within(part.then), *_within(part.otherwise))


def _loops(outline: Outline) -> Iterator[OutlinedLoop]:
    return (
        part for inner in _within(outline) for part in inner.parts if isinstance(part, OutlinedLoop)
    )


def outer_loops(outline: Outline) -> Iterator[OutlinedLoop]:
    for part in outline.parts:
        if isinstance(part, OutlinedLoop):
            yield part
        elif isinstance(part, Branch):
            yield from (*outer_loops(part.then), *outer_loops(part.otherwise))
