"""Turns the syntax of one `compute` expression into calls to `build`."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from autotile.base.aliases import Numeric
from autotile.base.dtypes import DTYPE_NAMES, I32, I64, DType
from autotile.base.ranges import Ranges
from autotile.errors import InputError, suggest, unsupported
from autotile.language.tensors import build
from autotile.language.tensors.build import Operand, Value
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.limits import MAX_ELEMENTS, MAX_INDICES
from autotile.language.tensors.nodes import COMBINING, LOCATING, Tensor
from autotile.language.tensors.primitives import CALLED, PRIMITIVES, SIGNS

_REDUCTIONS = (*COMBINING, *LOCATING)
_FUNCTIONS = tuple(dict.fromkeys((*CALLED, *_REDUCTIONS, *DTYPE_NAMES)))
_LARGEST_INDEX = 2**53


def quote(node: ast.AST) -> str:
    source = ast.unparse(node).partition("\n")[0]
    return f"`{source}`" if len(source) <= 80 else f"`{source[:77]}...`"


def subscripts_of(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


@dataclass(frozen=True)
class LineScope:
    """The meanings of names at one place in a line."""

    tensors: Mapping[str, Tensor]
    constants: Mapping[str, float]
    indices: Mapping[str, Index]
    sizes: Ranges = ()
    in_subscript: bool = False

    def operand(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant(int() | float() as number):
                if isinstance(number, int) and number.bit_length() > 128:
                    raise InputError("a constant is beyond the range of float32")
                return number if abs(number) <= 2**63 else float(number)
            case ast.Name(name):
                return self._name(name)
            case ast.Subscript():
                tensor, subscripts = self.element(node)
                return self._read(tensor, list(map(self.subscript, subscripts)))
            case ast.UnaryOp(ast.UAdd(), inner):
                return self.operand(inner)
            case ast.UnaryOp(ast.Not(), inner):
                return build.negate(self.operand(inner))
            case ast.UnaryOp(sign, inner):
                return build.apply(SIGNS[type(sign)], self.operand(inner))
            case ast.BinOp(left, _, right):
                return self._binary(node, self.operand(left), self.operand(right))
            case ast.BoolOp(connective, values):
                return build.connect(SIGNS[type(connective)], list(map(self.operand, values)))
            case ast.Compare(first, tests, rest) if all(type(t) in SIGNS for t in tests):
                ops = [SIGNS[type(test)] for test in tests]
                sides = list(map(self.operand, [first, *rest]))
                return build.connect("and", map(build.compare, ops, sides, sides[1:]))
            case ast.IfExp(test, then, otherwise):
                return build.select(self.operand(test), self.operand(then), self.operand(otherwise))
            case ast.Call(ast.Name(name), args, []):
                return self._call(name, args)
            case ast.Call(ast.Attribute(attr=name)):
                raise InputError(
                    f"unknown function {quote(node.func)}; {unsupported(name, _FUNCTIONS)}"
                )
        raise InputError(f"{quote(node)} is not supported")

    def element(self, node: ast.Subscript) -> tuple[Tensor, list[ast.expr]]:
        """The tensor that `node` reads, and a subscript for each of its axes."""
        if not isinstance(node.value, ast.Name):
            raise InputError(f"{quote(node)} is not supported; write a read as `name[i, j]`")
        name, subscripts = node.value.id, subscripts_of(node)
        if name not in self.tensors:
            raise InputError(
                f"{name!r} is neither an input nor an earlier line; {suggest(name, self.tensors)}"
            )
        tensor = self.tensors[name]
        if len(subscripts) != len(tensor.shape):
            raise InputError(
                f"{quote(node)} needs a subscript for each axis of the shape {list(tensor.shape)}"
            )
        return tensor, subscripts

    def varying_extent(self, node: ast.expr) -> Numeric | None:
        """The extent that `node` names, if it is a size that is known only at run time."""
        name = node.id if isinstance(node, ast.Name) else None
        return next((size for size in self.sizes if size.name == name), None)

    def _name(self, name: str) -> Operand:
        if extent := self.varying_extent(ast.Name(name)):
            return build.size(extent)
        if name in self.indices:
            return self.indices[name]
        if name in self.tensors:
            if shape := self.tensors[name].shape:
                raise InputError(f"{name!r} has the shape {list(shape)}, so it needs subscripts")
            return self._read(self.tensors[name], [])
        if name == "inf":
            return math.inf
        raise InputError(f"unknown name {name!r}; {suggest(name, [*self.indices, *self.tensors])}")

    def _read(self, tensor: Tensor, subscripts: list[Index]) -> Operand:
        if tensor.name in self.constants:
            return self.constants[tensor.name]
        if self.in_subscript and tensor.dtype in (I32, I64):
            return build.lookup(build.read(tensor, *subscripts))
        return build.read(tensor, *subscripts)

    def subscript(self, node: ast.expr) -> Index:
        if not isinstance(node, ast.Slice):
            operand = replace(self, in_subscript=True).operand(node)
            if index := build.as_index(operand):
                return index
        raise InputError(
            f"{quote(node)} cannot be a subscript; subscripts add and subtract indices, whole "
            "numbers and elements of int32 or int64 tensors, and use * // % with constants"
        )

    def _binary(self, node: ast.BinOp, left: Operand, right: Operand) -> Operand:
        match node.op:
            case ast.Pow():
                value = build.power(left, right)
            case ast.FloorDiv() | ast.Mod():
                index, divisor = build.as_index(left), build.as_index(right)
                if not index or not divisor or divisor.terms or divisor.constant < 1:
                    raise InputError(
                        f"{quote(node)}: // and % divide an index by a positive whole constant"
                    )
                by = divisor.constant
                value = build.remainder(index, by) if isinstance(node.op, ast.Mod) else index // by
                value = value if value.terms else value.constant
            case op if type(op) in SIGNS:
                value = build.apply(SIGNS[type(op)], left, right)
            case _:
                raise InputError(f"{quote(node)} is not supported")
        if isinstance(value, Index):
            sizes = (*value.bounds, *(factor for _, factor in value.terms))
            if max(map(abs, sizes)) > _LARGEST_INDEX * (2**9 if value.is_indirect else 1):
                raise InputError(f"{quote(node)} is too large for an index")
        return value

    def _call(self, name: str, args: list[ast.expr]) -> Operand:
        if name not in _FUNCTIONS:
            raise InputError(f"unknown function {name!r}; {unsupported(name, _FUNCTIONS)}")
        match args:
            case [ast.GeneratorExp(body, clauses) | ast.ListComp(body, clauses)] if (
                name in _REDUCTIONS
            ):
                return self._reduction(name, body, clauses)
            case [_, _, *_] if name in ("max", "min"):
                operands = list(map(self.operand, args))
                return functools.reduce(functools.partial(build.apply, name), operands)
            case [arg] if name in DTYPE_NAMES:
                operand = self.operand(arg)
                stays_index = (
                    self.in_subscript and name in (I32, I64) and isinstance(operand, Index)
                )
                return operand if stays_index else build.cast(operand, DTYPE_NAMES[name])
            case _ if name in CALLED and len(args) == PRIMITIVES[name].arity:
                return build.apply(name, *map(self.operand, args))
        if name not in _REDUCTIONS:
            raise InputError(f"{name} takes one argument, not {len(args)}")
        pair = "two arguments or " if name in ("max", "min") else ""
        raise InputError(f"{name} takes {pair}`for` clauses, as in {name}(x[i] for i in range(8))")

    def _reduction(self, op: str, body: ast.expr, clauses: list[ast.comprehension]) -> Value:
        scope = self
        over: dict[str, Axis] = {}
        tests: list[Operand] = []
        if op in LOCATING and len(clauses) > 1:
            raise InputError(f"{op} gives one index, so it takes one `for` clause")
        for clause in clauses:
            match clause:
                case ast.comprehension(ast.Name(name), ast.Call(ast.Name("range"), args, []), ifs):
                    start, step, extent = scope._range(args)
                case _:
                    raise InputError(f"expected `for index in range(...)`, got {quote(clause)}")
            if name in over:
                raise InputError(f"one reduction runs over {name!r} twice")
            over[name] = Axis(name, extent)
            index = Index.of(over[name]) * step + start
            scope = replace(scope, indices={**scope.indices, name: index})
            if len(scope.indices) > MAX_INDICES:
                raise InputError(f"more than {MAX_INDICES} indices are in use at once")
            tests += map(scope.operand, ifs)
        if math.prod(axis.extent for axis in over.values()) > MAX_ELEMENTS:
            raise InputError("a reduction runs over more than the limit of 2**48 elements")
        term = scope._summand(body) if op == "sum" else scope.operand(body)
        value = build.reduce(op, over.values(), term, build.connect("and", tests))
        if op in LOCATING and step != 1:
            value *= step
        return value + start if op in LOCATING and start else value

    def _summand(self, body: ast.expr) -> Operand:
        """The body of a sum, with its products formed in the sum's type. Only those of integers
        need casts for that: floats are never rounded but by a cast."""
        operand = functools.cache(self.operand)

        def term(node: ast.expr, dtype: DType | None, is_factor: bool = False) -> Operand:
            match node:
                case ast.BinOp(left, ast.Mult() | ast.Pow(), right):
                    factors = [term(side, dtype, is_factor=True) for side in (left, right)]
                    product = self._binary(node, *factors)
                    if dtype and isinstance(product, Value) and build.is_integer(product):
                        wide = (build.cast(x, dtype) if build.is_integer(x) else x for x in factors)
                        return self._binary(node, *wide)
                    return product
                case ast.BinOp(left, ast.Add() | ast.Sub(), right) if not is_factor:
                    return self._binary(node, term(left, dtype), term(right, dtype))
                case ast.BinOp(left, ast.Div(), right):
                    return self._binary(node, term(left, dtype, is_factor=True), operand(right))
                case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, inner):
                    value = term(inner, dtype, is_factor)
                    return build.apply("neg", value) if isinstance(sign, ast.USub) else value
                case ast.IfExp(test, then, otherwise):
                    branches = (term(branch, dtype, is_factor) for branch in (then, otherwise))
                    return build.select(operand(test), *branches)
            return operand(node)

        return term(body, build.sum_type(term(body, None)))

    def _range(self, args: list[ast.expr]) -> tuple[int, int, int]:
        """Its start, its step and its length."""
        if len(args) == 1 and (extent := self.varying_extent(args[0])):
            return 0, 1, extent
        limits = [build.as_index(self.operand(arg)) for arg in args]
        numbers = [limit.constant for limit in limits if limit and not limit.terms]
        written = f"range({', '.join(map(ast.unparse, args))})"
        if len(numbers) < len(args) or not 1 <= len(args) <= 3:
            raise InputError(
                f"`{written}` needs one to three whole constants; for a limit that varies, "
                "add a condition, as in `for k in range(8) if k <= i`"
            )
        if numbers[2:] == [0] or not (span := range(*numbers)):
            raise InputError(f"`{written}` is empty")
        return span.start, span.step, len(span)
