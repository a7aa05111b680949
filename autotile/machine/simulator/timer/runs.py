"""Groups the values of a loop or block index by all that timing can see of them.

A probe is an expression that timing depends on. Two values of an index behave alike when every
probe agrees on them, and the values where a probe changes are found without visiting the others.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from autotile.base.integers import OPERATORS, Int, LoadedValue, Op, Var, evaluate, leaves

Values: TypeAlias = Mapping[Var, int]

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
    probes = (Probe(min(_period(value, var), APERIODIC), value) for value in values)
    return sorted((probe for probe in probes if probe.period > 1), key=lambda probe: -probe.period)


def common_period(probes: Sequence[Probe]) -> int:
    return min(math.lcm(*(probe.period for probe in probes)), APERIODIC)


def without(var: Var, value: Int, modulus: int | None = None) -> Iterator[Int]:
    """Expressions free of `var` that settle how `value` depends on it."""
    if value is var or isinstance(value, int):
        return
    if var not in leaves(value):
        yield value % modulus if modulus else value
    elif isinstance(value, Op):
        modulus = _modulus_of_operands(value, modulus)
        yield from without(var, value.left, modulus)
        yield from without(var, value.right, modulus)
    elif isinstance(value, LoadedValue):
        yield from (index for index in value.indices if index is not var)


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
        values = {**outer, var: start}
        for position, value in enumerate(slowest):
            if changes[position] == start:
                _, slope, steps = _line(value, var, values)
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
    if not isinstance(value, Op):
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


def _line(value: Int, var: Var, values: Values) -> tuple[int, int, int]:
    """The value, its slope in `var`, and for how many values from here on it keeps to that line."""
    if isinstance(value, int):
        return value, 0, _FOREVER
    if isinstance(value, Var):
        return values[value], int(value is var), _FOREVER
    if isinstance(value, LoadedValue):
        return evaluate(value, values), 0, 1 if var in value.indices else _FOREVER
    assert isinstance(value, Op)
    left, left_slope, left_steps = _line(value.left, var, values)
    right, right_slope, right_steps = _line(value.right, var, values)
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
