"""Attention, as it is defined. The compiler finds the online softmax in it."""

import math
from collections.abc import Sequence
from typing import TypeVar

from autotile.base import fields
from autotile.base.dtypes import F32, I32
from autotile.base.ranges import Varying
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
from autotile.language.tensors.build import Operand, Value, define
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Lookup, Result, Tensor

T = TypeVar("T")


def _attention(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float, layout: str, window: int | None
) -> Result:
    def laid_out(batch: T, position: T, head: T, depth: T) -> tuple[T, ...]:
        middle = (position, head) if layout == "BSND" else (head, position)
        return batch, *middle, depth

    _require_one_dtype(q, k, v)
    for tensor in (q, k, v):
        require_rank(tensor, *layout)
    b, i, h, d = map(Axis, "bihd", laid_out(*q.shape))
    _, keys, shared, width = *laid_out(*k.shape)[:3], v.shape[-1]
    j, e = Axis("j", keys), Axis("e", width)
    require_shape(k, laid_out(b.extent, keys, shared, d.extent), f"the B and D of {q.name!r}")
    require_shape(v, laid_out(b.extent, keys, shared, width), f"the B, S and N of {k.name!r}")
    group = _group(h, shared)

    def element(x: Tensor, position: Axis, head: Index, depth: Axis) -> Value:
        return build.read(x, *laid_out(Index.of(b), Index.of(position), head, Index.of(depth)))

    score = _dot(element(q, i, Index.of(h), d), element(k, j, group, d), d) * scale
    own = Index.of(i) + keys - i.extent
    is_seen = build.compare("le", Index.of(j), own) if causal else True
    if window:
        if not causal:
            raise InputError("`window` goes with `causal: true`")
        is_seen = build.connect("and", [is_seen, build.compare("gt", Index.of(j), own - window)])
    attended = _attended([b, h, i], j, score, is_seen, element(v, j, group, e))
    return output(laid_out(b, i, h, e), attended, q.dtype)


def _paged_attention(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, pages: Tensor, lengths: Tensor, scale: float
) -> Result:
    _require_one_dtype(q, k_cache, v_cache)
    require_rank(q, *"BHD")
    require_rank(k_cache, "pages", "page", "Hkv", "D")
    require_rank(v_cache, "pages", "page", "Hkv", "Dv")
    require_rank(pages, "B", "n")
    (b, h, d), (count, page, shared, _) = map(Axis, "bhd", q.shape), k_cache.shape
    require_shape(k_cache, (count, page, shared, d.extent), f"the D of {q.name!r}")
    require_shape(
        v_cache, (count, page, shared, v_cache.shape[3]), f"the pages of {k_cache.name!r}"
    )
    require_shape(pages, (b.extent, pages.shape[1]), f"the B of {q.name!r}")
    require_shape(lengths, (b.extent,), f"the B of {q.name!r}")
    for table in pages, lengths:
        if table.dtype is not I32:
            raise InputError(f"{table.name!r} must be int32, not {table.dtype}")
    # An entry's one query is the rows of its products.
    i, j, e = Axis("i", 1), Axis("j", pages.shape[1] * page), Axis("e", v_cache.shape[3])
    number = Index.of(Lookup(build.read(pages, b, Index.of(j) // page).expr))
    place = number, Index.of(j) % page, _group(h, shared)
    score = _dot(build.read(q, b, h, Index.of(d) + Index.of(i)), build.read(k_cache, *place, d), d)
    is_seen = build.compare("lt", Index.of(j), build.read(lengths, b))
    value = build.select(is_seen, build.read(v_cache, *place, e), 0)  # the rest may be anything
    attended = _attended([b, h, i], j, score * scale, is_seen, value)
    return output((b, i, h, e), attended, q.dtype, (b.extent, h.extent, e.extent))


def _attended(rows: Sequence[Axis], j: Axis, score: Value, is_seen: Operand, value: Value) -> Value:
    score = define("score", [*rows, j], build.select(is_seen, score, -math.inf))
    top = define("top", rows, build.reduce("max", [j], score))
    weight = define("weight", [*rows, j], build.select(is_seen, build.exp(score - top), 0))
    total = build.reduce("sum", [j], weight)  # at least 1, unless the query sees no key
    share = define("share", rows, 1 / build.typed(build.apply("max", total, 0.5)))
    return _dot(build.cast(weight, value.expr.dtype), value, j) * share


def _dot(left: Value, right: Value, over: Axis) -> Value:
    return build.reduce("sum", [over], build.cast(left, F32) * build.cast(right, F32))


def _group(h: Axis, shared: int) -> Index:
    if any(isinstance(heads, Varying) for heads in (h.extent, shared)) and h.extent != shared:
        raise InputError("heads that share their keys cannot be in `ranges`")
    if h.extent % shared:
        raise InputError(f"{shared} heads of keys cannot be shared by {h.extent} of queries")
    return Index.of(h) // (h.most // int(shared))


def _require_one_dtype(q: Tensor, *others: Tensor) -> None:
    require_floats(q, *others)
    for tensor in others:
        if tensor.dtype is not q.dtype:
            raise InputError(f"{q.name!r} is {q.dtype} but {tensor.name!r} is {tensor.dtype}")


def _read_scale(value: object, q: Tensor) -> float:
    if value is None and any(isinstance(depth, Varying) for depth in q.shape[-1:]):
        raise InputError(f"it must be given, since the heads' size, {q.shape[-1]}, is in `ranges`")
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
            Attribute("window", lambda x, _: x if x is None else fields.positive(x), None),
        ),
        example=Example([(1, 512, 8, 128)], {"causal": True}),
    ),
    Operator(
        "paged_attention",
        ("q", "k_cache", "v_cache", "pages", "lengths"),
        _paged_attention,
        "derived",
        (Attribute("scale", _read_scale, None, is_size=True),),
        example=Example(
            [(8, 32, 128), (64, 128, 8, 128), (64, 128, 8, 128), (8, 8), (8,)],
            dtypes={"pages": "int32", "lengths": "int32"},
        ),
    ),
)
