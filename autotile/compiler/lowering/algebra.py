"""Rewrite sums into the forms that the cube and gathers take, however they are spelt.

sum(a * s * b if seen else 0)          sum((a if seen else 0) * b) * s
sum(a * b + c * d)                     sum(a * b) + sum(c * d)
sum(a * (b if j < 64 else c))          sum(a * b) up to 64, and sum(a * c) from there
sum((v == label) * table[v])           table[label]
x * (j <= i)                           x if j <= i else 0
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from autotile.base.dtypes import BOOL, F16, F32, FRACTAL, I8, I32, DType
from autotile.compiler.lowering.cube.contraction import as_product, may_round_factors
from autotile.compiler.lowering.cube.groups import as_grouped_product
from autotile.compiler.lowering.cube.operands import as_access, uncast
from autotile.compiler.lowering.graph.conditions import negated, simplify, within, without_idle_axes
from autotile.compiler.lowering.graph.factors import Factor, cast, unless, where
from autotile.compiler.lowering.graph.nodes import (
    Write,
    Writes,
    as_index,
    nodes_of,
    rewrite,
    substituted,
)
from autotile.compiler.lowering.mixed.softmax import as_softmax_product
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index, volume
from autotile.language.tensors.nodes import Apply, Const, Expr, Position, Read, Reduce, Tensor
from autotile.language.tensors.prefixes import as_prefix
from autotile.language.tensors.varying import varies
from autotile.machine.targets import Target

FEWEST_CLASSES = 32
"""A shorter one-hot sum costs less than a gather."""

MOST_PARTS = 4
"""Of a concatenation of products. Each takes a launch."""

MOST_INT8_TERMS = 2**17 - 1
"""So many products of int8 cannot wrap in int32."""


def with_gathers(writes: Writes) -> Writes:
    """A sum of which one term is chosen by data reads only that term."""

    def gathered(node: Expr) -> Expr:
        if not (_is_sum(node) and isinstance(node, Reduce) and len(node.over) == 1):
            return node
        (axis,), factors = node.over, list(_factors(node.body))
        if axis.most < FEWEST_CLASSES or any(isinstance(x, Reduce) for x in walk([node.body])):
            return node
        for factor in factors:
            if factor.op == "where" and (chosen := _chosen(factor.value, axis)):
                term = _multiplied([one for one in factors if one is not factor], node.dtype)
                term = substituted(term, {axis: chosen})
                if not _is_zero_outside(term, chosen, axis):
                    term = where([within(chosen, axis.extent)], term)
                return term if term.axes == node.axes else node
        return node

    return rewrite(writes, gathered)


def with_products(
    writes: Writes,
    target: Target,
    in_place: Collection[Tensor],
    *,
    online: bool,
    group_ends: Collection[Tensor],
) -> Writes:
    """With `online`, the second product of attention is left to its own pattern."""
    may_round = may_round_factors(writes)

    def copies(node: Expr) -> tuple[int, int] | None:
        """How wide the cube's operands are, and how many must be computed first."""
        found = as_product(node, target, may_round=may_round) or as_grouped_product(
            node, group_ends, target, may_round=may_round
        )
        if not found:
            return None
        return found.factors[0].dtype.size, sum(not as_access(x) for x in found.factors)

    def regrouped(node: Expr) -> Expr:
        if not (_is_sum(node) and isinstance(node, Reduce)):
            return node
        softmax = as_softmax_product(node, target, may_round=may_round)
        if softmax and online:
            return node
        if (whole := rearranged(node)) and any(map(copies, walk([whole]))):
            return whole
        best: Expr = node
        least = copies(node)
        # Weights of at most 1 are rounded for the cube, as they are when the softmax is online.
        is_bounded = softmax and softmax.weights.top in walk([node])
        rounded = softmax.dtype if softmax and is_bounded else None
        for product, scales in _as_two_factors(node, rounded, may_round=may_round, target=target):
            if (cost := copies(product)) and (not least or cost < least):
                best, least = _multiplied([Factor("mul", product), *scales], node.dtype), cost
        return best

    def rearranged(node: Reduce) -> Expr | None:
        match uncast(node.body):
            case Reduce("sum", over, body) as inner if _is_sum(inner):
                both = Reduce("sum", (*node.over, *over), body)
                return both if {*over}.isdisjoint(node.over) and copies(both) else None
            case Apply("cast", (Apply("mul", dtype=DType.FLOAT32) as product,), DType.BFLOAT16):
                return regrouped(Reduce("sum", node.over, product))  # more precision than asked
            case Apply("add" | "sub" as op, args, dtype) if dtype.size > 1:
                sums = [Reduce("sum", node.over, cast(arg, node.dtype)) for arg in args]
                parts = tuple(regrouped(without_idle_axes(one)) for one in sums)
                rest = (x for x in walk(parts) if x in sums and not copies(x))
                is_less = all(x.operands[0].axes < node.body.axes for x in rest)
                return Apply(op, parts, node.dtype) if is_less else None
        return None

    regrouped_writes = rewrite(rewrite(writes, _unmultiplied), regrouped)
    if len(writes) > 1 or writes[0].access.tensor in in_place:
        return regrouped_writes
    parts = tuple(islice(_concatenated(*regrouped_writes), MOST_PARTS + 1))
    if len(parts) in (1, MOST_PARTS + 1):
        return regrouped_writes
    parts = rewrite(parts, regrouped)
    return parts if any(map(copies, nodes_of(parts))) else regrouped_writes


def _concatenated(write: Write) -> Iterator[Write]:
    """A write for each stretch of a result in which one sum, or one operand of it, is chosen."""
    sums = [node for node in nodes_of([write]) if isinstance(node, Reduce)]
    summed, bound = set(walk(sums)), {axis for node in sums for axis in node.over}
    for node in nodes_of([write]) if not write.access.guards else ():
        match node:
            case Apply("select", (Apply("ge", (Position(index), Const(0))), *branches)):
                is_near = node in summed or any(x in sums for x in walk(branches))
                if not is_near or any(isinstance(branch, Const) for branch in branches):
                    continue
                (axis, slope), *others = index.terms
                if others or axis not in write.axes or axis in bound or varies(index):
                    continue
                assert isinstance(axis, Axis)
                cut = -index.constant if slope > 0 else index.constant + 1
                if abs(slope) == 1 and cut % FRACTAL == axis.extent % FRACTAL == 0:
                    for start, stop in (0, cut), (cut, axis.extent):
                        part = Axis(f"{axis} from {start}", stop - start)
                        (own,) = rewrite((write,), lambda x: x, {axis: Index.of(part) + start})
                        axes = tuple(part if one is axis else one for one in write.axes)
                        yield from _concatenated(*simplify((replace(own, axes=axes),)))
                    return
    yield write


def _is_sum(node: Expr) -> bool:
    return type(node) is Reduce and node.op == "sum" and not as_prefix(node)


def _as_two_factors(
    node: Reduce, rounded: DType | None, *, may_round: bool, target: Target
) -> Iterator[tuple[Reduce, list[Factor]]]:
    """A sum of products of two operands, and the factors that the sum does not run over. First
    with those that hold a reduction left in an operand, where they share its loads."""
    factors, over = list(_factors(node.body)), set(node.over)
    for keeps_reductions in (True, False):
        inside, scales = list[Factor](), list[Factor]()
        for one in factors:
            stays = keeps_reductions and any(isinstance(x, Reduce) for x in walk([one.value]))
            (inside if stays or one.value.axes & over else scales).append(one)
        if sides := _sides(inside, over):
            dtype = _operand_type(sides, node, may_round=may_round, target=target)
            total = node.dtype if dtype.is_float else I32
            operands = (
                _multiplied(x, rounded if rounded and len(x) == 1 else dtype) for x in sides
            )
            a, b = (cast(cast(operand, rounded or dtype), total) for operand in operands)
            yield Reduce("sum", node.over, Apply("mul", (a, b), total)), scales


def _sides(factors: Sequence[Factor], over: set[Axis]) -> list[list[Factor]] | None:
    """Two of the factors have all axes between them. Any other joins the smaller that has its axes.
    A condition joins both if it can: what it hides may be no number."""
    values = [one.value for one in factors if one.op == "mul"]
    widest = dict.fromkeys(x.axes for x in values if not any(x.axes < y.axes for y in values))
    if len(widest) != 2 or not all(axes >= over for axes in widest):
        return None
    sides: dict[frozenset[Axis], list[Factor]] = {axes: [] for axes in widest}
    for one in factors:
        if not (takers := sorted((axes for axes in sides if one.value.axes <= axes), key=volume)):
            return None
        for axes in takers if one.op == "where" else takers[:1]:
            sides[axes].append(one)
    return list(sides.values())


def _operand_type(
    sides: Sequence[Sequence[Factor]], node: Reduce, *, may_round: bool, target: Target
) -> DType:
    """The narrowest that loses nothing, or with `may_round`, no more than the factors' own."""
    values = [[one.value for one in side if one.op != "where"] for side in sides]
    values = [side if len(side) > 1 else list(map(_unwidened, side)) for side in values]
    are_single = all(len(side) == 1 for side in values)
    dtypes = {value.dtype for side in values for value in side}
    if dtypes == {I8} and are_single and volume(node.over) <= MOST_INT8_TERMS:
        return I8
    floats = {dtype for dtype in dtypes if dtype.size > 1} or {F16}
    is_exact = are_single and all(isinstance(side[0], Read) for side in values)
    if len(floats) == 1 and (dtype := floats.pop()).is_float and (may_round or is_exact):
        return dtype if node.dtype is F32 and target.has("mad", dtype) else node.dtype
    return node.dtype


def _factors(value: Expr) -> Iterator[Factor]:
    """Each in the type in which it is multiplied. A product of bytes saturates, and stays whole."""
    match _unwidened(value):
        case _ if condition := _indicated(value):
            yield Factor("where", condition)
        case Apply("mul", args, dtype) if dtype.size > 1:
            for arg in args:
                yield from _factors(arg)
        case Apply("div", (dividend, divisor)):
            yield from (*_factors(dividend), Factor("div", divisor))
        case Apply("neg", (operand,), dtype) if dtype.size > 1:
            yield from (*_factors(operand), Factor("mul", Const(-1, dtype)))
        case inner if chosen := unless(inner, lambda fill: fill == 0):
            yield from (*_factors(chosen[0]), *(Factor("where", one) for one in chosen[1]))
        case _:
            yield Factor("mul", value)


def _unwidened(value: Expr) -> Expr:
    match value := uncast(value):
        case Apply("cast", (source,), dtype) if dtype.is_float and uncast(source).dtype.size == 1:
            return uncast(source)
    return value


def _multiplied(factors: Sequence[Factor], dtype: DType) -> Expr:
    values = sorted((one for one in factors if one.op != "where"), key=lambda one: one.op == "div")
    if not values or values[0].op == "div":
        values.insert(0, Factor("mul", Const(1, dtype)))
    product = _converted(values[0].value, dtype)
    for op, value in values[1:]:
        product = Apply(op, (product, _converted(value, dtype)), dtype)
    return where([one.value for one in factors if one.op == "where"], product)


def _converted(value: Expr, dtype: DType) -> Expr:
    value = _unwidened(value)
    return Const(value.value, dtype) if isinstance(value, Const) else cast(value, dtype)


def _indicated(value: Expr) -> Expr | None:
    """The comparison of which `value` is the truth, as 1 or 0."""
    match value:
        case Apply("cast", (inner,)) if value.dtype is not BOOL:
            return _indicated(inner)
        case Apply("select", (condition, Const(1), Const(0))):
            return condition
        case Apply("select", (condition, Const(0), Const(1))):
            return negated(condition)
        case Apply("sub", (Const(1), inner)) if opposite := _indicated(inner):
            return negated(opposite)
    return value if isinstance(value, Apply) and value.dtype is BOOL else None


def _unmultiplied(node: Expr) -> Expr:
    """A mask on indices becomes a choice, and a sum of two choices that exclude each other one."""
    match node:
        case Apply("mul", args):
            for value, weight in args, args[::-1]:
                condition = _indicated(weight)
                if condition and not any(isinstance(one, Read) for one in walk([condition])):
                    return where([condition], value)
        case Apply("cast", (Apply("select", (test, Const(x), Const(y))),), DType.FLOAT32):
            return Apply("select", (test, Const(float(x), F32), Const(float(y), F32)), F32)
        case Apply("add" | "sub" as op, (left, right)):
            match uncast(left), uncast(right):
                case _, Apply("select", (test, Const(depth), Const(0))) if op == "sub":
                    fill = where([test], Const(-depth, node.dtype))
                    return _unmultiplied(Apply("add", (left, fill), node.dtype))
                case Apply("select", (test, a, Const(0))), Apply("select", (other, b, Const(0))):
                    if op == "add" and other is negated(test):
                        choices = (_converted(one, node.dtype) for one in (a, b))
                        return Apply("select", (test, *choices), node.dtype)
    return node


def _chosen(condition: Expr, axis: Axis) -> Index | None:
    """The element of an integer tensor that `condition` compares `axis` with."""
    if isinstance(condition, Apply) and condition.op == "eq":
        for own, other in condition.args, condition.args[::-1]:
            if own is Position(Index.of(axis)) and axis not in other.axes:
                return None if isinstance(other, Position | Const) else as_index(other)
    return None


def _is_zero_outside(term: Expr, index: Index, axis: Axis) -> bool:
    """Whether it is a plain gather, which gives 0 where `index` leaves the axis."""
    read = uncast(term)
    pairs = zip(read.subscripts, read.tensor.shape, strict=True) if isinstance(read, Read) else ()
    return any(subscript is index and extent == axis.extent for subscript, extent in pairs)
