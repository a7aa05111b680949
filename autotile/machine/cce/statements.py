"""Reads the body of a function."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from autotile.base.integers import Int, Var
from autotile.errors import AutotileError, InputError, misspelt
from autotile.machine.cce.evaluation import CEvaluator, Variable, in_ub
from autotile.machine.cce.findings import SourceError
from autotile.machine.cce.intrinsics import read_call, scalar
from autotile.machine.cce.loops import Counting, counting, is_unrolled
from autotile.machine.cce.syntax import Node, as_assignment, assigned, c_ast, quoted, statements_of
from autotile.machine.cce.values import Stray, Value
from autotile.machine.cce.variables import Variables
from autotile.machine.isa.instructions import INSTRUCTIONS
from autotile.machine.isa.program import Body, ElementStore, For, If, Statement


@contextmanager
def located(node: Node) -> Iterator[None]:
    try:
        yield
    except SourceError:
        raise
    except AutotileError as error:
        raise SourceError(node.coord.line, str(error)) from None


class BodyReader:
    def __init__(self, evaluator: CEvaluator, variables: Variables, is_printed: bool) -> None:
        self._evaluator, self._variables = evaluator, variables
        self._is_reached, self._is_printed = True, is_printed

    def block(self, nodes: Sequence[Node], leave: type | None = None) -> Body:
        """`leave` is the jump, `return` or `continue`, that goes to the end of this block."""
        with self._variables.scope():
            return tuple(self._statements(nodes, leave))

    def _statements(self, nodes: Sequence[Node], leave: type | None) -> Iterator[Statement]:
        for position, node in enumerate(nodes, 1):
            is_last = position == len(nodes)
            with located(node):
                if type(node) is leave and is_last and not getattr(node, "expr", None):
                    return
                if _leaves_early(node, leave):
                    rest = c_ast.Compound(nodes[position:])
                    yield from self._branch(c_ast.If(node.cond, node.iftrue, rest), leave)
                    return
                yield from self.statement(node, leave if is_last else None)

    def statement(self, node: Node, leave: type | None = None) -> Sequence[Statement]:
        match node:
            case c_ast.FuncCall(name=c_ast.ID(name=name)):
                return (self._call(name, node),)
            case c_ast.Decl():
                self._evaluator.define_types(node)
                return self._variables.declare(node) if node.name else ()
            case c_ast.Typedef():
                self._evaluator.define_types(node)
                return ()
            case c_ast.For():
                return self._loop(node)
            case c_ast.If():
                return self._branch(node, leave)
            case c_ast.Compound():
                return self.block(statements_of(node), leave)
            case c_ast.DoWhile(cond=c_ast.Constant(value="0")):
                return self.block(statements_of(node.stmt))
            case c_ast.EmptyStatement():
                return ()
        if assignment := as_assignment(node):
            return self._assign(*assignment)
        raise InputError(f"cannot read {quoted(node)}")

    def _call(self, name: str, node: Node) -> Statement:
        evaluator = self._evaluator
        if name not in INSTRUCTIONS:
            meant = misspelt(name, evaluator.arithmetic.target.instructions)
            hint = f"; did you mean {meant!r}?" if meant else "; it is not supported"
            raise InputError(f"unknown intrinsic {name!r}{hint}")
        try:
            values = [evaluator.value(one) for one in (node.args.exprs if node.args else ())]
            return read_call(name, values, node.coord.line, evaluator.arithmetic)
        except AutotileError as error:
            raise InputError(f"{name}: {error}") from None

    def _assign(self, target: Node, op: str, source: Node) -> Sequence[Statement]:
        evaluator = self._evaluator
        value: Value = evaluator.value(c_ast.BinaryOp(op, target, source) if op else source)
        if candidates := evaluator.candidates(target):
            return self._variables.assign_among(candidates, value)
        place = evaluator.place(target)
        if isinstance(place, Stray) and not self._is_reached:
            return ()  # AKG reports overflows to the runtime so, and get_status() flags none
        pointer = in_ub(place)
        return (ElementStore(pointer, scalar(value, pointer.dtype), target.coord.line),)

    def _loop(self, node: Node) -> Sequence[Statement]:
        variables, changed = self._variables, self._changed(node.stmt)
        head = counting(node, self._evaluator, changed)
        if is_unrolled(node, head, self._evaluator, changed):
            statements = list(self._unrolled(node.stmt, head))
        else:
            statements = [*variables.into_registers(changed), self._rolled(node.stmt, head)]
        if not isinstance(node.init, c_ast.DeclList):
            statements += variables.assign(head.name, head.first + head.trips * head.step)
        return statements

    def _changed(self, node: Node) -> list[str]:
        return list(filter(None, map(self._evaluator.changed_by, assigned(node))))

    def _unrolled(self, node: Node, head: Counting) -> Iterator[Statement]:
        for trip in range(cast(int, head.trips)):
            with self._variables.scope():
                self._evaluator.variables[head.name] = Variable(head.first + trip * head.step)
                yield from self.block(statements_of(node), c_ast.Continue)

    def _rolled(self, node: Node, head: Counting) -> For:
        variables = self._variables
        name, first, limit, step = head
        counter = Var(name)
        start, stop = (first, limit) if step == 1 else (0, head.trips)
        variables.count(counter, start, stop)
        with variables.scope():
            value = counter if step == 1 else counter * step + first
            self._evaluator.variables[name] = Variable(value)
            is_idle = self._is_printed and isinstance(head.trips, int) and head.trips < 1
            body = () if is_idle else self.block(statements_of(node), c_ast.Continue)
        return For(counter, start, stop, body)

    def _branch(self, node: Node, leave: type | None) -> Sequence[Statement]:
        registers = self._variables.into_registers(self._changed(node))
        condition = self._evaluator.integer(node.cond)
        then = self._side(node.iftrue, condition, True, leave)
        return (*registers, If(condition, then, self._side(node.iffalse, condition, False, leave)))

    def _side(self, node: Node, condition: Int, holds: bool, leave: type | None) -> Body:
        if self._is_printed and isinstance(condition, int) and bool(condition) != holds:
            return ()  # for another size, so its operands need not make sense at this one
        was_reached = self._is_reached
        self._is_reached &= not isinstance(condition, int) or bool(condition) == holds
        body = self.block(statements_of(node), leave)
        self._is_reached = was_reached
        return body


def _leaves_early(node: Node, leave: type | None) -> bool:
    """Whether it is `if (...) { ...; leave; }`, to which all that follows is the `else`."""
    if not isinstance(node, c_ast.If) or node.iffalse:
        return False
    return any(type(last) is leave for last in statements_of(node.iftrue)[-1:])
