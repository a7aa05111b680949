"""Leave most of the work out of a program whose tiling is not known."""

from dataclasses import replace

from autotile.integers import Int, Var, either, leaves, less
from autotile.isa.program import BLOCK_IDX, GM, Body, Call, For, If, Pointer, Program, Statement

ENDS = 2
"""Trips kept at each end of a loop: one for each of two buffers."""


def thinned(program: Program) -> Program:
    """Its first and last blocks, and the ends of the outermost loops that step through a result."""
    launches = (
        replace(one, body=(If(_at_ends(BLOCK_IDX, 0, one.blocks, 1), _thinned(one.body)),))
        for one in program.launches
    )
    return replace(program, launches=tuple(launches))


def steps_left(body: Body, thins: bool = True) -> int:
    """About how many statements a block of the thinned program runs."""

    def steps(statement: Statement) -> int:
        match statement:
            case For(var, int(start), int(stop), inner) if thins and _stores_along(var, inner):
                trips = min(stop - start, 2 * ENDS + 1)
                return trips * steps_left(inner, trips == stop - start)
            case For(_, start, stop, inner):
                trips = stop - start if isinstance(start, int) and isinstance(stop, int) else 1
                return trips * steps_left(inner, False)
            case If(_, then, otherwise):
                return max(steps_left(then, thins), steps_left(otherwise, thins))
        return 1

    return sum(map(steps, body))


def _thinned(body: Body) -> Body:
    def thin(statement: Statement) -> Statement:
        match statement:
            case For(var, int(start), int(stop), inner) if _stores_along(var, inner):
                if stop - start > 2 * ENDS + 1:
                    # An even number is skipped, so that flags and buffers keep their turns.
                    kept = _at_ends(var, start, stop - (stop - start) % 2, ENDS)
                    return For(var, start, stop, (If(kept, inner),))
                return For(var, start, stop, _thinned(inner))
            case If(condition, then, otherwise):
                return If(condition, _thinned(then), _thinned(otherwise))
        return statement

    return tuple(map(thin, body))


def _at_ends(var: Var, start: int, stop: int, count: int) -> Int:
    condition: Int = either(less(var, start + count), less(stop - count - 1, var))
    return condition


def _stores_along(var: Var, body: Body) -> bool:
    def stores(statement: Statement) -> bool:
        match statement:
            case Call(args=(Pointer(buffer, _, offset), *_)):
                return buffer.memory == GM and any(leaf is var for leaf in leaves(offset))
            case For():
                return _stores_along(var, statement.body)
            case If():
                return _stores_along(var, statement.then + statement.otherwise)
        return False

    return any(map(stores, body))
