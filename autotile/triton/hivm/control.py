"""Loops and branches, and the values that pass through them.

An integer that a loop leaves alone, or moves by a fixed step, stays an expression in the loop's
index, which the timer can follow. Anything else is carried in a register.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, cast

from autotile.base.dtypes import I64
from autotile.base.integers import Var
from autotile.machine.isa.intervals import Interval
from autotile.machine.isa.program import Assign, For, If, Statement, While
from autotile.triton.hivm.arithmetic import floor_quotient
from autotile.triton.hivm.builder import ProgramBuilder
from autotile.triton.hivm.linear import ZERO, Linear, chosen, most_of
from autotile.triton.hivm.syntax import Ssa
from autotile.triton.hivm.values import Float, MemrefValue, Value, dtype_of, is_memref

Part: TypeAlias = Linear | Float
Reading: TypeAlias = Callable[[Sequence[Value]], Sequence[Value]]
"""Emits a block for these arguments, and gives what it yields."""


def for_loop(
    builder: ProgramBuilder, operands: Sequence[Value], results: Sequence[Ssa], body: Reading
) -> list[Value]:
    first, last, stride = cast(Sequence[Linear], operands[:3])
    trips = floor_quotient(builder, most_of(last - first + stride - 1, ZERO), stride)
    carried, index = _Carried(builder, operands[3:], results), builder.fresh("i")
    steps: list[Linear | None] = [ZERO if isinstance(p, Linear) else None for p in carried.first]
    # Guess that nothing changes, and weaken the guess until a trip bears it out.
    while True:
        with builder.nested(is_loop=True) as statements:
            trip = builder.variable(index, Interval(0, max(trips.bounds.most - 1, 0)))
            before = carried.after(trip, steps)
            after = _parts(body([first + trip * stride, *carried.values(before)]))
            seen = [_step(*one, builder.depth) for one in zip(steps, before, after, strict=True)]
            carried.set(after, [step is None for step in steps])
        if seen == steps:
            break
        steps = seen
    carried.set(carried.first, [step is None for step in steps])
    builder.emit(For(index, 0, builder.integer(trips), tuple(statements)))
    return carried.values(carried.after(trips, steps))


def _step(guess: Linear | None, before: Part, after: Part, depth: int) -> Linear | None:
    if guess is None or not isinstance(before, Linear) or not isinstance(after, Linear):
        return None
    step = after - before
    return step if step == guess or (guess == ZERO and step.depth < depth) else None


def while_loop(
    builder: ProgramBuilder,
    operands: Sequence[Value],
    results: Sequence[Ssa],
    test: Reading,
    body: Reading,
) -> list[Value]:
    """`test` yields the condition, and then the arguments of `body`, which are the results too."""
    condition, *passed = test(operands)
    carried, goes_on = _Carried(builder, passed, results), builder.fresh("c")
    carried.set(carried.first)
    builder.emit(Assign(goes_on, builder.integer(cast(Linear, condition)), builder.line))
    with builder.nested(is_loop=True) as statements:
        condition, *passed = test(body(carried.values(carried.read())))
        carried.set(_parts(passed))
        builder.emit(Assign(goes_on, builder.integer(cast(Linear, condition)), builder.line))
    builder.emit(While(builder.fresh("i"), goes_on, tuple(statements)))
    return carried.values(carried.read())


def branch(
    builder: ProgramBuilder,
    condition: Linear,
    results: Sequence[Ssa],
    then: Reading,
    otherwise: Reading,
) -> Sequence[Value]:
    if not condition.terms:
        return (otherwise if condition == ZERO else then)(())
    test, outer = builder.integer(condition), set(builder.variables)
    sides: list[tuple[list[Statement], Sequence[Value]]] = []
    for side in then, otherwise:
        with builder.nested() as statements:
            sides.append((statements, side(())))
    carried = _Carried(builder, sides[0][1], results)
    pairs = list(zip(*(_parts(values) for _, values in sides), strict=True))
    # An integer that needs nothing from within the branch is chosen after it.
    needs_register = [
        not all(isinstance(part, Linear) and outer.issuperset(part.variables()) for part in pair)
        for pair in pairs
    ]
    for statements, values in sides:
        with builder.nested() as moves:
            carried.set(_parts(values), needs_register)
        statements += moves
    builder.emit(If(test, tuple(sides[0][0]), tuple(sides[1][0])))
    return carried.values(
        [
            carried.register(place) if needs_register[place] else _either(condition, *pair)
            for place, pair in enumerate(pairs)
        ]
    )


def _either(condition: Linear, then: Part, otherwise: Part) -> Linear:
    return chosen(condition, cast(Linear, then), cast(Linear, otherwise))


def _parts(values: Sequence[Value]) -> list[Part]:
    return [
        part for one in values for part in (one.parts if isinstance(one, MemrefValue) else [one])
    ]


class _Carried:
    """Values as their scalar parts, with a variable for each that may be assigned many times.
    Expressions only ever see copies of those, which are assigned once."""

    def __init__(
        self, builder: ProgramBuilder, values: Sequence[Value], kinds: Sequence[Ssa]
    ) -> None:
        self._builder, self._values, self.first = builder, values, _parts(values)
        self._variables: list[Var] = [builder.fresh("c") for _ in self.first]
        self._dtypes = [
            I64 if is_memref(kind.type) else dtype_of(kind.type)
            for value, kind in zip(values, kinds, strict=True)
            for _ in _parts([value])
        ]

    def set(self, parts: Sequence[Part], which: Sequence[bool] | None = None) -> None:
        builder = self._builder
        for place, part in enumerate(parts):
            if which is None or which[place]:
                builder.emit(Assign(self._variables[place], builder.operand(part), builder.line))

    def register(self, place: int) -> Part:
        return self._builder.register(self._variables[place], self._dtypes[place])

    def read(self) -> list[Part]:
        return [self.register(place) for place in range(len(self.first))]

    def after(self, trips: Linear, steps: Sequence[Linear | None]) -> list[Part]:
        return [
            self.register(place) if step is None else cast(Linear, first) + trips * step
            for place, (first, step) in enumerate(zip(self.first, steps, strict=True))
        ]

    def values(self, parts: Sequence[Part]) -> list[Value]:
        rest = iter(parts)
        return [_rebuilt(value, rest) for value in self._values]


def _rebuilt(like: Value, parts: Iterator[Part]) -> Value:
    if isinstance(like, MemrefValue):
        return like.with_parts(*(cast(Linear, next(parts)) for _ in like.parts))
    return next(parts)
