"""int64 as pairs of int32 words, since no vector unit computes in it.

An int64 tensor gains a last axis of two words, the low one first, and keeps its bytes.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from autotile.base.dtypes import BOOL, F32, I32, I64, DType
from autotile.compiler.lowering.graph.nodes import rebuild
from autotile.errors import InputError
from autotile.language.tensors import build
from autotile.language.tensors.build import Operand, Value, cast, compare, connect, select
from autotile.language.tensors.graph import nodes
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import (
    COMPARISONS,
    LOCATING,
    Apply,
    Computation,
    Const,
    Expr,
    Read,
    Reduce,
    Result,
    Stage,
    Tensor,
)
from autotile.language.tensors.prefixes import as_prefix

_WORD = Axis("word", 2)
_LEAST, _GREATEST = map(int, I32.limits)


@dataclass(frozen=True, eq=False)
class WordTensor(Tensor):
    """An int64 tensor, seen as its words."""


class Words(NamedTuple):
    low: Value
    high: Value

    @staticmethod
    def of(number: int) -> "Words":
        low = (number + 2**31) % 2**32 - 2**31
        return Words(cast(low, I32), cast(number >> 32, I32))


def in_words(computation: Computation) -> Computation:
    """The same computation without int64."""
    if I64 not in {x.dtype for x in computation.inputs} | {x.dtype for x in nodes(computation)}:
        return computation
    results = tuple(map(_Narrower().result, computation.results))
    return replace(computation, inputs=tuple(map(_viewed, computation.inputs)), results=results)


def _viewed(tensor: Tensor) -> Tensor:
    return WordTensor(tensor.name, (*tensor.shape, 2), I32) if tensor.dtype is I64 else tensor


class _Narrower:
    def __init__(self) -> None:
        self.narrow, self.words = cache(self._narrow), cache(self._words)
        self.either_word = cache(self._either_word)

    def result(self, result: Result) -> Result:
        is_wide, stage, place = result.stage.dtype is I64, result.stage, result.place
        lowered = self.either_word if is_wide else self.narrow
        return Result(
            _viewed(result.tensor),
            build.stage(stage.name, (*stage.axes, *[_WORD] * is_wide), Value(lowered(stage.body))),
            result.overwrites and _viewed(result.overwrites),
            place and self._read(place, _viewed(place.tensor), *[_WORD] * is_wide),
        )

    def _read(self, read: Read, tensor: Tensor, *word: Axis | int) -> Read:
        subscripts = rebuild(read, self.narrow).indices
        return Read(tensor, (*subscripts, *map(Index.of, word)))

    def _narrow(self, node: Expr) -> Expr:
        """Of a node that is not int64 itself."""
        match node:
            case Read(Stage() as stage):
                body = Value(self.narrow(stage.body))
                return self._read(node, build.stage(stage.name, stage.axes, body))
            case Apply("cast", (source,)) if source.dtype is I64:
                return _narrowed(self.words(source), node.dtype).expr
            case Apply(op, (left, right)) if op in COMPARISONS and left.dtype is I64:
                return build.typed(_compared(op, self.words(left), self.words(right))).expr
            case Reduce(op, over, body) if op in LOCATING and body.dtype is I64:
                best = self.words(Reduce(LOCATING[op], over, body))
                is_best = cast(_compared("eq", self.words(body), best), F32)
                return build.reduce("argmax", over, is_best).expr
            case _ if any(operand.dtype is I64 for operand in node.operands):
                raise _unsupported(node)
        return rebuild(node, self.narrow)

    def _either_word(self, node: Expr) -> Expr:
        """The word that `_WORD` names. What only moves is never taken apart."""
        match node:
            case Read(Stage() as stage):
                body = Value(self.either_word(stage.body))
                return self._read(node, build.stage(stage.name, (*stage.axes, _WORD), body), _WORD)
            case Read(tensor):
                return self._read(node, _viewed(tensor), _WORD)
        return select(compare("lt", Index.of(_WORD), 1), *self.words(node)).expr

    def _words(self, node: Expr) -> Words:
        match node:
            case Const(value):
                return Words.of(int(value))
            case Read(Stage() as stage):
                stages = (build.stage(stage.name, stage.axes, w) for w in self.words(stage.body))
                return Words(*(Value(self._read(node, one)) for one in stages))
            case Read(tensor):
                return Words(*(Value(self._read(node, _viewed(tensor), n)) for n in (0, 1)))
            case Apply("cast", (source,)):
                return _widened(Value(self.narrow(source)))
            case Apply("select", (test, *branches)):
                return _chosen(Value(self.narrow(test)), *map(self.words, branches))
            case Apply(op, args) if op in _OPERATIONS:
                return _OPERATIONS[op](*map(self.words, args))
            case Reduce("sum", over) if prefix := as_prefix(node):
                where = compare(
                    "ge" if prefix.is_suffix else "le", Index.of(prefix.axis), prefix.edge
                )
                return _summed(over, self.words(prefix.term), where)
            case Reduce("sum", over, body) if type(node) is Reduce:
                return _summed(over, self.words(body))
            case Reduce("max" | "min" as op, over, body) if type(node) is Reduce:
                low, high = self.words(body)
                best = build.reduce(op, over, high)
                lows = build.reduce(op, over, _flipped(low), compare("eq", high, best))
                return Words(_flipped(lows), best)
        raise _unsupported(node)


def _unsupported(node: Expr) -> InputError:
    what = getattr(node, "op", type(node).__name__.lower())
    return InputError(f"{what} is not supported on int64; cast to int32 first")


def _do(op: str, *operands: Operand) -> Value:
    return build.typed(build.apply(op, *operands))


def _wordwise(op: str, *operands: Words) -> Words:
    return Words(*(_do(op, *words) for words in zip(*operands, strict=True)))


def _sign(word: Value) -> Value:
    """-1 where its top bit is set, and else 0."""
    return _do("max", _do("min", word, 0), -1)


def _flipped(word: Value) -> Value:
    """With its top bit flipped: signed order is then the word's unsigned order."""
    return word + _LEAST


def _chosen(test: Operand, then: Words, otherwise: Words) -> Words:
    return Words(*(select(test, *words) for words in zip(then, otherwise, strict=True)))


def _compared(op: str, left: Words, right: Words) -> Operand:
    if op in ("eq", "ne"):
        return compare(op, _do("bit_or", left.low - right.low, left.high - right.high), 0)
    by_low = compare(op, _flipped(left.low), _flipped(right.low))
    ties = connect("and", [compare("eq", left.high, right.high), by_low])
    return connect(
        "or", [compare("lt" if op in ("lt", "le") else "gt", left.high, right.high), ties]
    )


def _add(left: Words, right: Words) -> Words:
    low = left.low + right.low
    lost = _do("bit_and", _do("bit_or", left.low, right.low), _do("invert", low))
    carry = _sign(_do("bit_or", _do("bit_and", left.low, right.low), lost))
    return Words(low, left.high + right.high - carry)


def _sub(left: Words, right: Words) -> Words:
    return _wordwise("invert", _add(_wordwise("invert", left), right))


def _neg(x: Words) -> Words:
    return _sub(Words.of(0), x)


def _mul(left: Words, right: Words) -> Words:
    """The low words' product is made of their halves', which fit a word."""
    (a, b), (c, d) = ((_bits(x.low, 0, 16), _bits(x.low, 16, 16)) for x in (left, right))
    total = Words(a * c, b * d + left.low * right.high + left.high * right.low)
    for middle in (a * d, b * c):
        total = _add(total, Words(_do("shift_left", middle, 16), _bits(middle, 16, 16)))
    return total


def _bits(word: Value, start: int, count: int) -> Value:
    shifted = _do("shift_right", word, start) if start else word
    return _do("bit_and", shifted, 2 ** min(count, 32 - start) - 1)


def _logical_right(word: Value, distance: Value) -> Value:
    top = _do("bit_and", _sign(word), _do("shift_left", 1, _do("sub", 31, distance)))
    return _do("bit_or", _do("shift_right", _do("bit_and", word, _GREATEST), distance), top)


def _distance(x: Words) -> Value:
    """From 0 to 127, where a negative distance is as far as any."""
    return _do("bit_and", _do("min", _do("max", _narrowed(x, I32), -1), 64), 127)


def _shift_left(x: Words, distance: Words) -> Words:
    """A word that is shifted by less than 0, or by 32 or more, is 0."""
    by = _distance(distance)
    carried = _logical_right(x.low, _do("sub", 32, by)), _do("shift_left", x.low, by - 32)
    high = _do("bit_or", _do("shift_left", x.high, by), _do("bit_or", *carried))
    return Words(_do("shift_left", x.low, by), high)


def _shift_right(x: Words, distance: Words) -> Words:
    by = _distance(distance)
    near = _do("bit_or", _logical_right(x.low, by), _do("shift_left", x.high, _do("sub", 32, by)))
    low = select(compare("lt", by, 32), near, _do("shift_right", x.high, by - 32))
    return Words(low, _do("shift_right", x.high, by))


def _summed(over: tuple[Axis, ...], terms: Words, where: Operand = True) -> Words:
    """The low words are summed in fields so narrow that none overflows."""
    width = 31 - math.prod(int(axis.extent) for axis in over).bit_length()
    if width < 1:
        raise InputError("a sum of int64 takes fewer than 2**30 terms")
    total = Words(cast(0, I32), build.reduce("sum", over, terms.high, where))
    for start in range(0, 32, width):
        field = build.reduce("sum", over, _bits(terms.low, start, width), where)
        carried = _do("shift_right", field, 32 - start)
        total = _add(total, Words(_do("shift_left", field, start), carried))
    return total


def _narrowed(x: Words, dtype: DType) -> Value:
    if dtype is BOOL:
        return cast(_do("bit_or", *x), BOOL)
    if dtype.is_float:  # the low word counts as signed, so that small negative numbers are exact
        upper = cast(x.high, F32) - cast(_sign(x.low), F32)
        return cast(upper * 2.0**32 + cast(x.low, F32), dtype)
    fits = compare("eq", x.high, _sign(x.low))
    return cast(select(fits, x.low, _do("sub", _GREATEST, _sign(x.high))), dtype)


def _widened(x: Value) -> Words:
    if not x.expr.dtype.is_float:
        return Words(cast(x, I32), _sign(cast(x, I32)))
    x = cast(x, F32)
    rest, fields = _do("abs", x), []
    for unit in (2.0**32, 2.0**16, 1.0):
        field = _do("floor", rest * (1 / unit))
        rest = rest - field * unit
        fields.append(cast(field, I32))
    size = Words(fields[1] * 2**16 + fields[2], fields[0])
    whole = _chosen(compare("lt", x, 0), _neg(size), size)
    least, greatest = (Words.of(int(end)) for end in I64.limits)
    whole = _chosen(compare("le", x, -(2.0**63)), least, whole)
    return _chosen(compare("ge", x, 2.0**63), greatest, whole)


_OPERATIONS: Mapping[str, Callable[..., Words]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "neg": _neg,
    "abs": lambda x: _chosen(compare("lt", x.high, 0), _neg(x), x),
    "max": lambda left, right: _chosen(_compared("lt", left, right), right, left),
    "min": lambda left, right: _chosen(_compared("lt", left, right), left, right),
    "shift_left": _shift_left,
    "shift_right": _shift_right,
    **{op: partial(_wordwise, op) for op in ("bit_and", "bit_or", "bit_xor", "invert")},
}
