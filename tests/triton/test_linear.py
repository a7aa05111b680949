"""Simplifying an integer never changes its value, or puts it outside its stated bounds."""

import itertools
import operator
import random

import pytest

from autotile.base.integers import Var, evaluate
from autotile.machine.isa.intervals import Interval
from autotile.triton.hivm import linear
from autotile.triton.hivm.builder import ProgramBuilder
from autotile.triton.hivm.linear import Atom, Linear

BOUNDS = [Interval(0, 5), Interval(-2, 3), Interval(0, 3)]
VARIABLES = [Var(name) for name in ("block", "outer", "inner")]
POINTS = list(itertools.product(*(range(least, most + 1) for least, most in BOUNDS)))

BINARY = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (linear.least_of, min),
    (linear.most_of, max),
    (lambda a, b: linear.is_negative(a - b), operator.lt),
    (lambda a, b: linear.is_zero(a - b), operator.eq),
]
WITH_CONSTANT = [
    (operator.mul, operator.mul),
    (operator.floordiv, operator.floordiv),
    (operator.mod, operator.mod),
    (
        lambda a, n: linear.least_of(linear.most_of(a, Linear(0)), Linear(n)),
        lambda a, n: min(max(a, 0), n),
    ),
    (lambda a, n: linear.wrapped(a * n, 4), lambda a, n: (a * n + 8) % 16 - 8),
]


def variable(n):
    return Linear.of(Atom(VARIABLES[n], BOUNDS[n], n))


def drawn(rng, depth):
    """An expression, and its value at each point."""
    if not depth:
        n, factor, shift = rng.randrange(3), rng.randint(-8, 8), rng.randint(-9, 9)
        return variable(n) * factor + shift, [point[n] * factor + shift for point in POINTS]
    left, lefts = drawn(rng, depth - 1)
    if rng.random() < 0.4:
        (simplifying, plain), n = rng.choice(WITH_CONSTANT), rng.randint(1, 8)
        return simplifying(left, n), [plain(value, n) for value in lefts]
    (simplifying, plain), (right, rights) = rng.choice(BINARY), drawn(rng, rng.randrange(depth))
    return simplifying(left, right), list(map(plain, lefts, rights))


def values_of(expression):
    builder = ProgramBuilder()
    result = builder.integer(expression)
    for point in POINTS:
        known = dict(zip(VARIABLES, point, strict=True))
        for let in builder.statements:
            known[let.var] = evaluate(let.value, known)
        yield evaluate(result, known)


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_keep_their_values(seed):
    rng = random.Random(seed)
    for _ in range(100):
        expression, wanted = drawn(rng, 4)
        assert list(values_of(expression)) == wanted
        assert expression.bounds.least <= min(wanted) <= max(wanted) <= expression.bounds.most


def test_a_trip_worked_out_from_a_counter_is_the_trip():
    counter = variable(0) * 100 + variable(2) * 4000
    assert (counter - variable(0) * 100) // 4000 == variable(2)
