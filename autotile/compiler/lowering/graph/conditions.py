"""Conditions on indices: decide those that can be decided, and turn padding into guarded loads."""

from fractions import Fraction

from autotile.base.dtypes import BF16, BOOL, F16, I32, DType
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.nodes import (
    GlobalAccess,
    Guard,
    Load,
    Scan,
    Writes,
    as_index,
    rewrite,
)
from autotile.language.tensors.index import Index
from autotile.language.tensors.nodes import (
    COMPARISONS,
    LOCATING,
    Apply,
    Const,
    Expr,
    Position,
    Ranked,
    Read,
    Reduce,
    Size,
)
from autotile.language.tensors.varying import varies


def within(index: Index, extent: int) -> Expr:
    return Apply("and", (not_negative(index), not_negative(extent - 1 - index)), BOOL)


def not_negative(index: Index) -> Expr:
    low, high = index.limits
    if low >= 0 or high < 0:
        return Const(int(low >= 0), BOOL)
    return Apply("ge", (Position(index), Const(0, I32)), BOOL)


def simplify(writes: Writes) -> Writes:
    """Write every comparison of indices as `index >= 0`, and drop what cannot happen."""
    return rewrite(writes, _simplify)


def flatten_reads(writes: Writes) -> Writes:
    """Give each read a flat address, and a guard for each subscript that can leave its tensor."""

    def flatten(node: Expr) -> Expr:
        if not isinstance(node, Read):
            return node
        return Load(GlobalAccess.at(node.tensor, node.subscripts), 0)

    return rewrite(writes, flatten)


def inline_padding(writes: Writes) -> Writes:
    """`x[j - 1] if j >= 1 else 0` becomes one load, which copies less and fills the rest."""

    filled: set[Expr] = set()

    def pad(node: Expr) -> Expr:
        match node:
            case Apply("select", (condition, chosen, Const() as fill)):
                return _padded(chosen, condition, fill, filled) or node
            case Apply("select", (condition, Const() as fill, chosen)):
                return _padded(chosen, negated(condition), fill, filled) or node
        return node

    return rewrite(writes, pad)


def _padded(value: Expr, condition: Expr, fill: Const, filled: set[Expr]) -> Expr | None:
    """`filled` collects the loads made here. Unless a subscript is looked up, the fill of any other
    is never seen: some condition further out keeps its read inside the tensor."""
    if isinstance(value, Apply) and value.op == "cast" and fill.value == 0:
        inner = _padded(value.args[0], condition, fill, filled)
        return inner and Apply("cast", (inner,), value.dtype)
    guards = _guards(condition)
    if guards is None or not isinstance(value, Load):
        return None
    if value.dtype in (F16, BF16) and not value.dtype.holds(fill.value):
        return None  # the padding would be rounded, where a select keeps its digits
    access = value.access
    if not all(guard.index.is_affine and guard.index.axes <= value.axes for guard in guards):
        return None
    if any(varies(guard.index) for guard in guards):  # classes of tiles would depend on the size
        return None
    padded = GlobalAccess.of(access.tensor, access.address, (*guards, *access.guards))
    if _is_box(access) and not _is_box(padded):
        return None  # as under a triangular mask: a select beats a copy for each element
    implied = set(padded.guards) == set(
        GlobalAccess.of(access.tensor, access.address, guards).guards
    )
    is_seen = value in filled or any(guard.index.is_indirect for guard in access.guards)
    if is_seen and not implied and value.fill != fill.value:
        return None
    filled.add(load := _simplify(Load(padded, fill.value)))
    return load


def _is_box(access: GlobalAccess) -> bool:
    """Whether each guard cuts the tensor along a direction of its own."""
    axes = [axis for guard in access.guards for axis in guard.index.axes]
    slopes = (
        {
            Fraction(int(access.address.factor(a)), guard.index.factor(a) or 1)
            for a in guard.index.axes
        }
        for guard in access.guards
    )
    return len(axes) == len(set(axes)) and all(len(slope) < 2 for slope in slopes)


def _guards(condition: Expr) -> list[Guard] | None:
    match condition:
        case Apply("ge", (Position(index), Const(0))):
            return [Guard(index, 0, index.bounds[1])]
        case Apply("and", (left, right)):
            first, second = _guards(left), _guards(right)
            return first + second if first and second else None
    return None


def negated(condition: Expr) -> Expr:
    match condition:
        case Const(value):
            return Const(int(not value), BOOL)
        case Apply("not", (operand,)):
            return operand
        case Apply("ge", (Position(index), Const(0))):
            return not_negative(-index - 1)
        case Apply("and" | "or" as op, operands):
            return Apply("or" if op == "and" else "and", tuple(map(negated, operands)), BOOL)
    return Apply("not", (condition,), BOOL)


def _simplify(node: Expr) -> Expr:
    match node:
        case Position(index) if not index.terms:
            return number(index.constant, I32)
        case Load() if node.access.is_empty:
            return Const(node.fill, node.dtype)
        case Apply("select", (Const(taken), chosen, other)):
            return chosen if taken else other
        case Apply("not", (operand,)):
            return negated(operand)
        case Apply("and" | "or" as op, (Const() as known, other) | (other, Const() as known)):
            return other if bool(known.value) == (op == "and") else known
        case Apply(op, args) if all(map(_is_index, args)):
            return _on_indices(op, *map(_index, args)) or node
        case Reduce():
            return without_idle_axes(node)
    return node


def _is_index(node: Expr) -> bool:
    return isinstance(node, Position | Const | Size) and node.dtype is I32


def _index(node: Expr) -> Index:
    return Index.of(node.extent) if isinstance(node, Size) else as_index(node)


def _on_indices(op: str, left: Index, right: Index | None = None) -> Expr | None:
    if right is None:
        return None
    if op in COMPARISONS:
        at_least, at_most = not_negative(left - right), not_negative(right - left)
        same = _simplify(Apply("and", (at_least, at_most), BOOL))
        held = {"ge": at_least, "le": at_most, "eq": same}
        opposite = {"lt": at_least, "gt": at_most, "ne": same}
        return held[op] if op in held else negated(opposite[op])
    is_scaled = not any(isinstance(side.constant, Varying) for side in (left, right))
    if op in ("add", "sub"):
        result = left + right if op == "add" else left - right
    elif op == "mul" and not (left.terms and right.terms) and is_scaled:
        result = left * right.constant if left.terms else right * left.constant
    else:
        return None
    wraps = result.limits[0] < I32.limits[0] or result.limits[1] > I32.limits[1]
    return None if wraps else _simplify(Position(result))


def without_idle_axes(node: Reduce) -> Expr:
    if isinstance(node, Scan | Ranked):
        return node
    over = tuple(axis for axis in node.over if axis in node.body.axes)
    if node.op in LOCATING:
        return node if over else Const(0, I32)
    value = Reduce(node.op, over, node.body) if over else node.body
    for axis in node.over:
        if node.op == "sum" and axis not in over and axis.extent > 1:
            value = Apply("mul", (value, number(axis.extent, node.dtype)), node.dtype)
    return value


def number(extent: int, dtype: DType) -> Expr:
    if not isinstance(extent, Varying):
        return Const(extent, dtype)
    return Size(extent) if dtype is I32 else Apply("cast", (Size(extent),), dtype)
