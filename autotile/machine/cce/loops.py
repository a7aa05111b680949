"""Reads the head of a `for` loop."""

from collections.abc import Collection
from itertools import product
from typing import NamedTuple

from autotile.base.integers import Int, ceil_div, maximum
from autotile.errors import InputError
from autotile.machine.cce.aggregates import scalars
from autotile.machine.cce.evaluation import CEvaluator
from autotile.machine.cce.syntax import (
    Node,
    as_assignment,
    c_ast,
    descendants,
    is_within,
    name_of,
    names_in,
    quoted,
)
from autotile.machine.cce.types import Aggregate, Floating

_MOST_UNROLLED = 256


class Counting(NamedTuple):
    """A counted loop: `name` goes from `first` in steps of `step`, and stops short of `limit`."""

    name: str
    first: Int
    limit: Int
    step: int

    @property
    def trips(self) -> Int:
        span = self.limit - self.first if self.step > 0 else self.first - self.limit
        trips: Int = ceil_div(maximum(span, 0), abs(self.step))
        return trips


def counting(loop: Node, evaluator: CEvaluator, changed: Collection[str]) -> Counting:
    """`changed` are the variables that the body sets."""
    match loop.init, loop.cond, as_assignment(loop.next):
        case (
            c_ast.DeclList(decls=[c_ast.Decl(name=name, init=first)])
            | c_ast.Assignment(op="=", lvalue=c_ast.ID(name=name), rvalue=first),
            c_ast.BinaryOp(op="<" | "<=" | ">" | ">=" as test, left=c_ast.ID(name=tested)),
            (c_ast.ID(name=stepped), "+" | "-" as sign, stride),
        ) if name == tested == stepped and first:
            inputs = {*names_in(loop.cond.right), *names_in(stride), *names_in(first)} - {name}
            pairs = product((name, *inputs), changed)
            is_changed = any(is_within(*pair) or is_within(*pair[::-1]) for pair in pairs)
            if name in names_in(loop.cond.right) or is_changed:
                raise InputError("the loop changes its own counter, bounds or step")
            step = evaluator.integer(stride) * int(f"{sign}1")
            if not isinstance(step, int) or step * (1 if "<" in test else -1) <= 0:
                raise InputError("the loop's step must be a constant, toward its bound")
            limit = evaluator.integer(loop.cond.right) + {"<=": 1, ">=": -1}.get(test, 0)
            return Counting(name, evaluator.integer(first), limit, step)
    raise InputError(f"cannot read {quoted(loop)}; loops are like `for (int i = a; i < b; i += c)`")


def is_unrolled(
    loop: Node, head: Counting, evaluator: CEvaluator, changed: Collection[str]
) -> bool:
    """Whether it is short, and its counter selects within a local array that it fills or that holds
    floats. Trip by trip the subscript is a constant, so that a member can be of any type."""
    if not isinstance(head.trips, int) or head.trips > _MOST_UNROLLED:
        return False
    for node in descendants(loop.stmt):
        if isinstance(node, c_ast.ArrayRef) and head.name in names_in(node.subscript):
            name = name_of(node) or ""
            ctype = evaluator.variables[name].ctype if name in evaluator.variables else None
            if isinstance(ctype, Aggregate):
                types = scalars(name, ctype).values()
                if name in changed or any(isinstance(one, Floating) for one in types):
                    return True
    return False
