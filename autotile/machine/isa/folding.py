"""Simplify integer expressions by the bounds of their variables."""

import math

from autotile.base.aliases import Numeric
from autotile.base.integers import OPERATORS, Int, Op
from autotile.machine.isa.intervals import bounds


def least(value: Int) -> int:
    return value if isinstance(value, int) else bounds(value, {}).least


def most(value: Int) -> int:
    return value if isinstance(value, int) else bounds(value, {}).most


def multiple_of(value: Int) -> int:
    """The largest number that is known to divide `value`."""
    match value:
        case Op("*", left, right):
            return multiple_of(left) * multiple_of(right)
        case Op("+" | "-" | "%" | "min" | "max", left, right):
            return math.gcd(multiple_of(left), multiple_of(right))
    return abs(value) if isinstance(value, int) else 1


def folded(value: Int) -> Numeric:
    if not isinstance(value, Op):
        return value if isinstance(value, int) else _settled(value)
    return fold(value.op, folded(value.left), folded(value.right))


def fold(op: str, left: Int, right: Int) -> Numeric:
    """One operation on operands that are already folded."""
    if isinstance(left, int) and isinstance(right, int):
        return OPERATORS[op](left, right)
    simpler = _identity(op, left, right)
    return _settled(OPERATORS[op](left, right) if simpler is None else simpler)


def _settled(value: Int) -> Int:
    low, high = bounds(value, {})
    return low if low == high else value


def _identity(op: str, left: Int, right: Int) -> Int | None:
    match op, left, right:
        case "-", _, _ if left == right:
            return 0
        case "min" | "max", _, _:
            for lower, higher in (left, right), (right, left):
                if most(lower) <= least(higher):
                    return lower if op == "min" else higher
        case "<", _, _ if most(left) < least(right) or least(left) >= most(right):
            return int(most(left) < least(right))
        case "==" | "!=", _, _ if most(left) < least(right) or most(right) < least(left):
            return int(op == "!=")
        case ("&&" | "||", int(known), test) | ("&&" | "||", test, int(known)):
            return test if bool(known) == (op == "&&") else int(bool(known))
        case "//" | "%", Op("+", rest, int(shift)), int(divisor) if (
            multiple_of(rest) % divisor == 0
        ):
            return shift % divisor if op == "%" else fold("//", rest, divisor) + shift // divisor
        case "//" | "%", Op("*", rest, int(scale)), int(divisor) if math.gcd(scale, divisor) > 1:
            common = math.gcd(scale, divisor)
            result: Int = fold(op, rest * (scale // common), divisor // common)
            return result * common if op == "%" else result
        case "%", _, _ if least(left) >= 0 and most(left) < least(right):
            return left
        case "%", _, int(divisor) if multiple_of(left) % divisor == 0:
            return 0
    return None
