"""Fused attention. A row tells neither its layout nor its sequences' lengths."""

from typing import NamedTuple

from autotile.base.integers import ceil_div
from autotile.errors import InputError
from autotile.loading.profiler.calls import (
    ProfiledCall,
    ProfiledWorkload,
    each,
    library,
    require_plain,
    together,
)
from autotile.loading.profiler.tensors import ProfiledTensor

CONTEXT, HEAD_SIZE = 1024, 128
"""What is assumed where neither the row nor the user says."""
_WIDEST_HEAD = 256
_MOST_SEQUENCES = 512
"""A step with more tokens than this is taken for a prefill."""


class _Heads(NamedTuple):
    """The queries or the keys, whatever their layout."""

    batch: int
    length: int
    heads: int
    size: int

    def of(self, x: ProfiledTensor, layout: str = "BSND") -> ProfiledTensor:
        middle = (self.length, self.heads) if layout == "BSND" else (self.heads, self.length)
        return x.shaped(self.batch, *middle, self.size)


def _attention(call: ProfiledCall) -> ProfiledWorkload:
    q, k, v = call.take(3)
    require_plain(q, k, v)
    if not (q.is_float and k.is_float):
        raise InputError("quantised queries or keys are not supported")
    if not 2 <= len(q.shape) <= 4 or not 2 <= len(k.shape) == len(v.shape) <= 4:
        raise InputError(f"no layout has queries {list(q.shape)} and keys {list(k.shape)}")
    reading = _by_layout(call)
    if any(
        x.is_float and x.shape[:-1] == q.shape[:-1] and x.shape[-1] < q.shape[-1]
        for x in call.optional(3)
    ):
        assumed = together(reading.assumed, "no separate rotary part of the heads")
        return ProfiledWorkload(reading.document, assumed, is_same_work=False)
    return reading


def _by_layout(call: ProfiledCall) -> ProfiledWorkload:
    q, k = call.take(2)
    if _table(call) or len(k.shape) != len(q.shape) or "paged" in call.op.lower():
        return _paged(call)
    if len(q.shape) == 4:
        return _batched(call) if q.shape[0] == k.shape[0] else _paged(call)
    if _is_packed(call):
        shares_heads = len(q.shape) == 2 or (
            q.shape[2] == k.shape[2] and q.shape[1] % k.shape[1] == 0
        )
        return _packed(call) if shares_heads else _paged(call)
    is_sequence_first = q.shape[1] == k.shape[1] and _statistics(call)[:1] == q.shape[1:2]
    return _batched(call) if is_sequence_first or q.shape[0] == k.shape[0] else _paged(call)


def _table(call: ProfiledCall) -> ProfiledTensor | None:
    return next((x for x in call.optional(3) if x.is_index and len(x.shape) == 2), None)


def _lengths(call: ProfiledCall) -> ProfiledTensor | None:
    return next((x for x in call.optional(3) if x.is_index and len(x.shape) == 1), None)


def _statistics(call: ProfiledCall) -> tuple[int, ...]:
    """The batch, heads and queries of the softmax's maxima, which a kernel for training keeps."""
    return next((y.shape[:3] for y in call.outputs if y.shape[3:] == (8,)), ())


def _is_packed(call: ProfiledCall) -> bool:
    """Whether the tokens of all sequences lie along one axis: TND or TH, and not BSH."""
    q = call.inputs[0]
    if len(q.shape) == 2:
        return True
    return not _statistics(call) and q.shape[2] <= call.sizes.get("head_size", _WIDEST_HEAD)


def _head_size(call: ProfiledCall, hidden: int) -> tuple[int, str | None]:
    """For a layout that has all heads along one axis."""
    if statistics := _statistics(call):
        return max(1, hidden // statistics[1]), None
    if size := call.sizes.get("head_size"):
        return size, None
    size = next((n for n in (HEAD_SIZE, 64, 80, 96) if hidden % n == 0), hidden)
    return size, f"heads of {size} (--dim head_size)"


def _heads_in(hidden: int, size: int) -> int:
    if hidden % size:
        raise InputError(f"{hidden} elements are not whole heads of {size}; see --dim head_size")
    return hidden // size


def _context(call: ProfiledCall, least: int, most: int) -> tuple[int, str | None]:
    context = max(least, min(call.sizes.get("context", CONTEXT), most))
    is_known = "context" in call.sizes
    return context, None if is_known else f"{context:,} keys in each sequence (--dim context)"


def _dense(
    call: ProfiledCall, queries: _Heads, keys: _Heads, width: int, layout: str, *assumed: str | None
) -> ProfiledWorkload:
    """`width` is the size of a head of values."""
    q, k, v = call.take(3)
    has_mask = any(not x.is_index and len(x.shape) > 1 for x in call.optional(3))
    causal = has_mask and 1 < queries.length <= keys.length
    inputs = {
        "q": queries.of(q, layout),
        "k": keys.of(k, layout),
        "v": keys._replace(size=width).of(v, layout),
    }
    document = library("attention", inputs, causal=causal, layout=layout)
    return ProfiledWorkload(document, together(*assumed, "a causal mask" * causal))


def _batched(call: ProfiledCall) -> ProfiledWorkload:
    q, k, v = call.take(3)
    if len(q.shape) == 4:
        layout, assumed = _layout(call)
        order = (0, 1, 2, 3) if layout == "BSND" else (0, 2, 1, 3)
        queries, keys = (_Heads(*(x.shape[n] for n in order)) for x in (q, k))
    else:
        layout, (size, assumed) = "BSND", _head_size(call, q.shape[2])
        order = (0, 1, 2, 3) if _statistics(call)[:1] in ((), q.shape[:1]) else (1, 0, 2, 3)
        queries, keys = (
            _Heads(x.shape[order[0]], x.shape[order[1]], _heads_in(x.shape[2], size), size)
            for x in (q, k)
        )
    guess = None
    if _lengths(call) and queries.length < keys.length:  # a cache, which need not be full
        length = max(queries.length, min(call.sizes.get("context", keys.length), keys.length))
        guess = None if "context" in call.sizes else f"all {length:,} keys are used (--dim context)"
        keys = keys._replace(length=length)
    width = keys.size * v.shape[-1] // k.shape[-1]
    reading = _dense(call, queries, keys, width, layout, assumed, guess)
    return ProfiledWorkload(reading.document, reading.assumed, not guess)


def _layout(call: ProfiledCall) -> tuple[str, str | None]:
    """The keys' heads divide the queries', and are seldom more than the keys."""
    q, k = call.take(2)
    fitting = [n for n in (1, 2) if q.shape[n] % k.shape[n] == 0]
    if statistics := _statistics(call):
        fitting = [n for n in fitting if q.shape[n] == statistics[1]]
    if not fitting:
        raise InputError(f"no layout has queries {list(q.shape)} and keys {list(k.shape)}")
    layout = "BNSD" if min(fitting, key=lambda n: k.shape[n]) == 1 else "BSND"
    return layout, f"the layout {layout}" if len(fitting) > 1 else None


def _packed(call: ProfiledCall) -> ProfiledWorkload:
    q, k, v = call.take(3)
    size, assumed = (q.shape[2], None) if len(q.shape) == 3 else _head_size(call, q.shape[1])
    lengths = _lengths(call)
    batch = min(lengths.size if lengths else call.sizes.get("batch", 1), q.shape[0])
    queries, keys = (
        _Heads(batch, ceil_div(x.shape[0], batch), _heads_in(x.size // x.shape[0], size), size)
        for x in (q, k)
    )
    is_counted = bool(lengths) or "batch" in call.sizes
    split = f"{batch} sequences of equal length" if batch > 1 else None
    split = split if is_counted else "one sequence (--dim batch)"
    reading = _dense(call, queries, keys, size * v.size // k.size, "BSND", assumed, split)
    return ProfiledWorkload(reading.document, reading.assumed, is_counted)


def _paged(call: ProfiledCall) -> ProfiledWorkload:
    (q, k, v), table = call.take(3), _table(call)
    if len(k.shape) < 3:
        raise InputError(f"{list(k.shape)} is no cache of pages")
    assumed = None
    if len(q.shape) == 4:  # a step has fewer new tokens than heads
        size, heads = q.shape[3], max(q.shape[1:3])
    elif len(q.shape) == 3 and _is_packed(call):
        size, heads = q.shape[2], q.shape[1]
    else:
        size, assumed = (k.shape[3], None) if len(k.shape) == 4 else _head_size(call, q.shape[-1])
        heads = _heads_in(q.shape[-1], size)
    count, page = k.shape[0], max(k.shape[1:-1])
    shared, width = _heads_in(k.size // (count * page), size), size * v.size // k.size
    tokens, listed = q.size // (heads * size), table or _lengths(call)
    usual = 1 if tokens == q.shape[0] > _MOST_SEQUENCES else q.shape[0]
    batch = min(listed.shape[0] if listed else call.sizes.get("batch", usual), tokens)
    step = None if listed or "batch" in call.sizes else f"a batch of {batch:,} (--dim batch)"
    new = ceil_div(tokens, batch)
    context, guess = _context(call, new, page * (table.shape[1] if table else count))
    if new > 1:
        queries, keys = _Heads(batch, new, heads, size), _Heads(batch, context, shared, size)
        split = f"{new:,} new tokens in each sequence, keys in one piece"
        reading = _dense(call, queries, keys, width, "BSND", assumed, guess, step, split)
        return ProfiledWorkload(reading.document, reading.assumed, not guess)
    pages = ProfiledTensor((batch, ceil_div(context, page)), "int32", "ND")
    inputs = {
        "q": q.shaped(batch, heads, size),
        "k_cache": k.shaped(count, page, shared, size),
        "v_cache": v.shaped(count, page, shared, width),
        "pages": pages.below(count, distinct=True),
        "lengths": ProfiledTensor((batch,), "int32", "ND", context),
    }
    document = library("paged_attention", inputs)
    return ProfiledWorkload(document, together(assumed, guess, step), not guess)


READERS = each(
    "FusedInferAttentionScore FlashAttentionScore PromptFlashAttention IncreFlashAttention "
    "PagedAttention PagedAttentionMask SelfAttention FlashAttention UnpadFlashAttention "
    "UnpadFlashAttentionEncoder",
    _attention,
)
