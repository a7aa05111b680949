"""Attention, as it is defined. The compiler finds the online softmax in it."""

import math
from typing import TypeVar

from autotile.base import fields
from autotile.base.dtypes import F32
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    output,
    require_floats,
)
from autotile.language.operators.windows import require_rank, require_shape
from autotile.language.tensors import build
from autotile.language.tensors.build import Value, define
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor

T = TypeVar("T")


def _attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float, layout: str) -> Result:
    def laid_out(batch: T, position: T, head: T, depth: T) -> tuple[T, ...]:
        middle = (position, head) if layout == "BSND" else (head, position)
        return batch, *middle, depth

    require_floats(q, k, v)
    for tensor in (q, k, v):
        require_rank(tensor, *layout)
        if tensor.dtype is not q.dtype:
            raise InputError(f"{q.name!r} is {q.dtype} but {tensor.name!r} is {tensor.dtype}")
    b, i, h, d = map(Axis, "bihd", laid_out(*q.shape))
    _, keys, shared, width = *laid_out(*k.shape)[:3], v.shape[-1]
    j, e = Axis("j", keys), Axis("e", width)
    require_shape(k, laid_out(b.extent, keys, shared, d.extent), f"the B and D of {q.name!r}")
    require_shape(v, laid_out(b.extent, keys, shared, width), f"the B, S and N of {k.name!r}")
    if h.extent % shared:
        raise InputError(f"{shared} heads of keys cannot be shared by {h.extent} of queries")
    group = Index.of(h) // (h.extent // shared)

    def element(x: Tensor, position: Axis, head: Index, depth: Axis) -> Value:
        place = laid_out(Index.of(b), Index.of(position), head, Index.of(depth))
        return build.cast(build.read(x, *place), F32)

    score = build.reduce("sum", [d], element(q, i, Index.of(h), d) * element(k, j, group, d))
    is_seen = build.compare("le", Index.of(j), Index.of(i) + keys - i.extent) if causal else True
    score = define("score", [b, h, i, j], build.select(is_seen, score * scale, -math.inf))
    top = define("top", [b, h, i], build.reduce("max", [j], score))
    weight = define("weight", [b, h, i, j], build.select(is_seen, build.exp(score - top), 0))
    total = build.reduce("sum", [j], weight)  # at least 1, unless the query sees no key
    share = define("share", [b, h, i], 1 / build.typed(build.apply("max", total, 0.5)))
    rounded = build.cast(build.cast(weight, v.dtype), F32)
    weighted = build.reduce("sum", [j], rounded * element(v, j, group, e))
    return output(laid_out(b, i, h, e), weighted * share, q.dtype)


def _read_scale(value: object, q: Tensor) -> float:
    return fields.number(math.prod(q.shape[-1:]) ** -0.5 if value is None else value)


OPERATORS = (
    Operator(
        "attention",
        ("q", "k", "v"),
        _attention,
        "derived",
        (
            Attribute("causal", lambda value, _: fields.boolean(value), False),
            Attribute("scale", _read_scale, None, is_size=True),
            Attribute("layout", lambda x, _: fields.choice(x, ("BSND", "BNSD"), "layout"), "BSND"),
        ),
        example=Example([(1, 512, 8, 128)], {"causal": True}),
    ),
)
