"""Operators that depend on the order along an axis: `argmax`, `cumsum` and `top_k`."""

from autotile.base import fields
from autotile.base.dtypes import BOOL, I32
from autotile.base.ranges import Varying
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    axes_of,
    output,
    read_axis,
    require_floats,
)
from autotile.language.tensors import build
from autotile.language.tensors.build import Value
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Ranked, Result, Tensor

MOST_RANKS = 2048
"""Longer lists of records would not fit UB beside those that they are merged with."""


def _argmax(x: Tensor, axis: int) -> Result:
    axes = axes_of(x.shape)
    first = build.reduce("argmax", [axes[axis]], build.read(x, *axes))
    return output([*axes[:axis], *axes[axis + 1 :]], first, I32)


def _cumsum(x: Tensor, axis: int) -> Result:
    axes = axes_of(x.shape)
    earlier = Axis("t", x.shape[axis])
    term = build.read(x, *axes[:axis], earlier, *axes[axis + 1 :])
    so_far = build.compare("le", Index.of(earlier), Index.of(axes[axis]))
    total = build.reduce("sum", [earlier], term, so_far)
    return output(axes, total, I32 if x.dtype is BOOL else x.dtype)


def _top_k(x: Tensor, k: int) -> dict[str, Result]:
    require_floats(x)
    *rows, along = axes = axes_of(x.shape)
    rank, term = Axis("rank", k), build.read(x, *axes)

    def ranked(op: str) -> Value:
        if k == 1:
            return build.reduce(op, [along], term)
        return Value(Ranked(op, (along,), term.expr, Index.of(rank)))

    return {
        "values": output([*rows, rank], ranked("max"), x.dtype),
        "indices": output([*rows, rank], ranked("argmax"), I32),
    }


def _read_k(value: object, x: Tensor) -> int:
    k, length = fields.integer(value), x.shape[read_axis(-1, x)]
    if isinstance(length, Varying):
        raise InputError("top_k runs along the last axis, whose size cannot be in `ranges`")
    if not 1 <= k <= min(length, MOST_RANKS):
        raise InputError(f"must be from 1 to {min(length, MOST_RANKS):,}, not {k:,}")
    return k


_AXIS = Attribute("axis", read_axis, default=-1)

OPERATORS = (
    Operator("argmax", ("x",), _argmax, "reduction", (_AXIS,)),
    Operator("cumsum", ("x",), _cumsum, "scan", (_AXIS,)),
    Operator(
        "top_k",
        ("x",),
        _top_k,
        "scan",
        (Attribute("k", _read_k),),
        example=Example(attrs={"k": 8}, target="ascend910b3"),
    ),
)
