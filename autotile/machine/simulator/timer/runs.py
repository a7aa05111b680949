"""Groups the values of a loop or block index by all that timing can see of them.

A probe is an expression that timing depends on. Two values of an index behave alike when every
probe agrees on them, and the values where a probe changes are found without visiting the others.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from autotile.base.integers import OPERATORS, Int, LoadedValue, Op, Var
from autotile.machine.simulator.timer.terms import (
    Guarded,
    SharedOp,
    Terms,
    Values,
    leaves_of,
    value_of,
)

_Line: TypeAlias = tuple[int, int, int]
"""A value, its slope in an index, and for how many values from here on it keeps to that line."""

APERIODIC = 1 << 62
_FOREVER = 1 << 62


class Run(NamedTuple):
    """`times` values that behave as the value `like`, or that many rounds of a cycle of runs."""

    like: "int | tuple[Run, ...]"
    times: int


class Probe(NamedTuple):
    period: int
    value: Int


def probes_of(var: Var, values: Sequence[Int]) -> list[Probe]:
    """Those of `values` that depend on `var`, longest period first."""
    probes = dict.fromkeys(_probe(var, value) for value in values)
    return sorted((probe for probe in probes if probe.period > 1), key=lambda probe: -probe.period)


def _probe(var: Var, value: Int) -> Probe:
    """A guard's test is a probe of its own, and would only hide a period."""
    bare = value
    while isinstance(bare, Guarded):
        bare = bare.right
    period = _period(bare, var)
    return Probe(period, bare) if period < APERIODIC else Probe(APERIODIC, value)


def common_period(probes: Sequence[Probe]) -> int:
    return min(math.lcm(*(probe.period for probe in probes)), APERIODIC)


def without(var: Var, probes: Iterable[Int], terms: Terms) -> list[Int]:
    """Expressions free of `var` that settle how the probes depend on it."""

    @cache
    def parts(value: Int, modulus: int | None) -> tuple[Int, ...]:
        if value is var or isinstance(value, int):
            return ()
        if var not in leaves_of(value):
            return (terms.resolved(value % modulus) if modulus else value,)
        if isinstance(value, Guarded):
            test = 1 if var in leaves_of(value.left) else value.left
            return tuple(terms.guarded(test, part) for part in parts(value.right, None))
        if isinstance(value, Op):
            modulus = _modulus_of_operands(value, modulus)
            return tuple(dict.fromkeys(parts(value.left, modulus) + parts(value.right, modulus)))
        assert isinstance(value, LoadedValue)
        return tuple(index for index in value.indices if index is not var)

    return list(dict.fromkeys(part for probe in probes for part in parts(probe, None)))


def runs(var: Var, start: int, stop: int, probes: Sequence[Probe], outer: Values) -> list[Run]:
    """The values from `start` up to `stop`, in order. `outer` binds the other variables."""
    if start >= stop:
        return []
    if not probes or stop - start == 1:
        return [Run(start, stop - start)]
    period = common_period(probes)
    # Cycles start at multiples of the period, so that loops with different starts share them.
    first, last = start + -start % period, stop - stop % period
    if last - first >= 2 * period:
        cycle = tuple(runs(var, first, first + period, probes, outer))
        return [
            *runs(var, start, first, probes, outer),
            Run(cycle, (last - first) // period),
            *runs(var, last, stop, probes, outer),
        ]
    slowest = [probe.value for probe in probes if probe.period == probes[0].period]
    changes = [start] * len(slowest)
    found: list[Run] = []
    while start < stop:
        values, lines = {**outer, var: start}, dict[Int, _Line]()
        for position, value in enumerate(slowest):
            if changes[position] == start:
                _, slope, steps = _line(value, var, values, lines)
                changes[position] += 1 if slope else steps
        change = min(stop, *changes)
        found += runs(var, start, change, probes[len(slowest) :], outer)
        start = change
    return found


def counted(found: Iterable[Run], rounds: int = 1) -> Iterator[tuple[int, int]]:
    """Each value that stands for others, and for how many."""
    for like, times in found:
        if isinstance(like, tuple):
            yield from counted(like, rounds * times)
        else:
            yield like, rounds * times


def _period(value: Int, var: Var, modulus: int | None = None) -> int:
    """A period in `var` of the value, or of its remainder if there is a modulus."""
    if isinstance(value, LoadedValue):
        return APERIODIC if var in value.indices else 1
    if not isinstance(value, Op) or (isinstance(value, SharedOp) and var not in value.leaves):
        return (modulus or APERIODIC) if value is var else 1
    modulus = _modulus_of_operands(value, modulus)
    return math.lcm(_period(value.left, var, modulus), _period(value.right, var, modulus))


def _modulus_of_operands(value: Op, modulus: int | None) -> int | None:
    """If only a remainder of `value` matters, often only remainders of its operands do."""
    if value.op == "%" and isinstance(value.right, int):
        return value.right
    if value.op == "//" and isinstance(value.right, int) and modulus:
        return modulus * value.right
    if value.op == "*" and isinstance(value.right, int) and modulus:
        return modulus // math.gcd(modulus, value.right)
    return modulus if value.op in ("+", "-", "*") else None


def _line(value: Int, var: Var, values: Values, lines: dict[Int, _Line]) -> _Line:
    if isinstance(value, int):
        return value, 0, _FOREVER
    if value is var:
        return values[var], 1, _FOREVER
    if var not in leaves_of(value):
        return value_of(value, values), 0, _FOREVER
    if not isinstance(value, Op):
        return value_of(value, values), 0, 1
    if value not in lines:
        left = _line(value.left, var, values, lines)
        is_off = isinstance(value, Guarded) and not left[0]
        lines[value] = (
            left if is_off else _joined(value, left, _line(value.right, var, values, lines))
        )
    return lines[value]


def _joined(value: Op, one: _Line, other: _Line) -> _Line:
    (left, left_slope, left_steps), (right, right_slope, right_steps) = one, other
    result, steps = OPERATORS[value.op](left, right), min(left_steps, right_steps)
    if not left_slope and not right_slope:
        return result, 0, steps
    match value.op:
        case "+":
            return result, left_slope + right_slope, steps
        case "-":
            return result, left_slope - right_slope, steps
        case "*" if not (left_slope and right_slope):
            return result, left_slope * right + left * right_slope, steps
        case "//" | "%" if not right_slope and right > 0:
            if left_slope % right == 0:
                return result, left_slope // right if value.op == "//" else 0, steps
            room = right - 1 - left % right if left_slope > 0 else left % right
            steps = min(steps, room // abs(left_slope) + 1)
            return result, 0 if value.op == "//" else left_slope, steps
        case "<" | "==" | "!=" | "min" | "max":
            steps = min(steps, _steps_with_one_sign(left - right, left_slope - right_slope))
            if value.op in ("min", "max"):
                return result, left_slope if result == left else right_slope, steps
            return result, 0, steps
    return result, 0, 1


def _steps_with_one_sign(value: int, slope: int) -> int:
    if not slope or value * slope > 0:
        return _FOREVER
    return max(1, -(-abs(value) // abs(slope)))
