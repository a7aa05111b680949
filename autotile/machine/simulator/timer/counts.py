"""Gives the vector instructions that run in count mode the repeats that their mask implies.

The mask and its mode are followed through the body as expressions in the block and loop indices.
A value that has no such expression stays a variable, which the timer takes for data.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

from autotile.base.integers import OPERATORS, Int, Var, equal, evaluate, leaves, less
from autotile.machine.isa.control import COUNT_MODE, SetMaskMode
from autotile.machine.isa.cores import called
from autotile.machine.isa.instructions import INSTRUCTIONS, signature
from autotile.machine.isa.program import (
    CTRL,
    Assign,
    Body,
    Call,
    For,
    If,
    Let,
    Literal,
    Pointer,
    Statement,
)
from autotile.machine.isa.vector import VectorOperation
from autotile.machine.isa.words import WORD_BITS
from autotile.machine.targets import Target

State: TypeAlias = Mapping[Var, Int]
"""Of `CTRL` it holds the bit `COUNT_MODE` alone."""

_COUNT = Var("the mask's count")


@dataclass(slots=True, eq=False)
class CountedCall(Call):
    """For timing only: its `repeat` may be more than the field holds."""

    elements: Int = 0


def with_counted_repeats(body: Body, target: Target) -> Body:
    if not target.has("set_mask_count") or {"set_mask_count", "set_ctrl"}.isdisjoint(called(body)):
        return body
    return _Follower(target).body(body, {CTRL: 0})[0]


class _Follower:
    def __init__(self, target: Target) -> None:
        self._target = target

    def body(self, body: Body, before: State) -> tuple[Body, State]:
        statements: list[Statement] = []
        state = dict(before)
        for statement in body:
            match statement:
                case Let(var, value) | Assign(var, value):
                    state[var] = var if isinstance(value, Literal) else evaluate(value, state)
                case Call():
                    statement = self._call(statement, state)
                case For():
                    statement, state = self._loop(statement, state)
                case If(condition, then, otherwise):
                    then, taken = self.body(then, state)
                    otherwise, skipped = self.body(otherwise, state)
                    statement = If(condition, then, otherwise)
                    state = _merged(evaluate(condition, state), taken, skipped)
            statements.append(statement)
        return tuple(statements), state

    def _call(self, call: Call, state: dict[Var, Int]) -> Call:
        instruction, args = INSTRUCTIONS[call.name], cast(tuple[Any, ...], call.args)
        if isinstance(instruction, SetMaskMode):
            state[CTRL] = instruction.bit
        elif call.name == "set_ctrl":
            state[CTRL] = OPERATORS["&"](evaluate(args[0], state), COUNT_MODE)
        elif call.name == "set_vector_mask":
            low = evaluate(args[1], state)
            state[_COUNT] = low % (1 << WORD_BITS) if isinstance(low, int) else low
        elif isinstance(instruction, VectorOperation) and instruction.obeys_mask and state[CTRL]:
            given = dict(zip(signature(call.name, self._target), args, strict=True))
            dtypes = {name: one.dtype for name, one in given.items() if isinstance(one, Pointer)}
            lanes, repeat = instruction.lanes_in_repeat(dtypes), given["repeat"]
            count = state.get(_COUNT, _COUNT)
            elements = _chosen(state[CTRL], count, repeat * lanes)
            counted = instruction.counted_repeats(count, repeat, lanes)
            given["repeat"] = _chosen(state[CTRL], counted, repeat)
            return CountedCall(call.name, tuple(given.values()), call.line, elements)
        return call

    def _loop(self, loop: For, before: State) -> tuple[For, dict[Var, Int]]:
        var, start, stop = loop.var, evaluate(loop.start, before), evaluate(loop.stop, before)
        body, after = self.body(loop.body, before)
        changed = [name for name in after if after[name] != before.get(name, name)]
        # A variable that the body has changed may change more of them on the next trip.
        while inherited := [name for name in changed if before.get(name, name) is not name]:
            after = self.body(loop.body, {**before, **{name: name for name in inherited}})[1]
            more = [n for n in after if n not in changed and after[n] != before.get(n, n)]
            if not more:
                break
            changed += more

        def after_trips_up_to(index: Int) -> dict[Var, Int]:
            """A trip leaves a known value only if that owes nothing to the trip before."""
            left = {
                name: evaluate(after[name], {var: index - 1})
                if set(changed).isdisjoint(leaves(after[name]))
                else name
                for name in changed
            }
            return _merged(less(start, index), {**before, **left}, before)

        if inherited:
            body = self.body(loop.body, after_trips_up_to(var))[0]
        return For(var, loop.start, loop.stop, body), after_trips_up_to(stop)


def _merged(condition: Int, then: State, otherwise: State) -> dict[Var, Int]:
    return {
        name: _chosen(condition, then.get(name, name), otherwise.get(name, name))
        for name in {**then, **otherwise}
    }


def _chosen(condition: Int, then: Int, otherwise: Int) -> Int:
    if then == otherwise:
        return then
    is_zero: Int = equal(condition, 0)
    return (1 - is_zero) * then + is_zero * otherwise
