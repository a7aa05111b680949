"""Tasks that only move elements: gathers, scatters, slices, joins and fills."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.terms import Term
from autotile.loading.profiler.calls import (
    ProfiledCall,
    ProfiledWorkload,
    computed,
    each,
    formula,
    library,
    likeliest,
    require_plain,
    wide,
)
from autotile.loading.profiler.tensors import ProfiledTensor


def _gather(call: ProfiledCall) -> ProfiledWorkload:
    (x, at), shape = call.take(2), call.result.shape
    require_plain(x)
    fitting = (
        n
        for n in range(len(x.shape))
        if wide((*x.shape[:n], *at.shape, *x.shape[n + 1 :])) == wide(shape)
    )
    axis, assumed = likeliest(fitting, "axis")
    operands = x, at.below(x.shape[axis])
    return ProfiledWorkload(formula(call, operands, partial(movement.gather, axis=axis)), assumed)


def _index(call: ProfiledCall) -> ProfiledWorkload:
    """The lists of indices come last, after two that describe them."""
    x, at = call.take(2)[0], call.inputs[-1]
    if len(call.inputs) <= 4:
        return _gather(ProfiledCall(call.op, [x, at], call.outputs))
    return _gather_rows(call, x, at.size, at)


def _gather_nd(call: ProfiledCall) -> ProfiledWorkload:
    x, at = call.take(2)
    return _gather_rows(call, x, at.rows.shape[0], at)


def _gather_rows(
    call: ProfiledCall, x: ProfiledTensor, count: int, at: ProfiledTensor
) -> ProfiledWorkload:
    table = _in_rows(x, call.result.size // count)
    inputs = {"x": table, "at": at.shaped(count).below(table.shape[0])}
    y = call.result.shaped(count, table.shape[1])
    document = computed(call, inputs, ["y[i, j] = x[at[i], j]"], {"y": y})
    return ProfiledWorkload(document, "one index for all the leading axes")


def _in_rows(x: ProfiledTensor, width: int) -> ProfiledTensor:
    require_plain(x)
    if not width or x.size % width:
        raise InputError(f"{list(x.shape)} is not whole rows of {width:,} elements")
    return x.shaped(x.size // width, width)


def _along(x: ProfiledTensor, at: ProfiledTensor) -> tuple[int, str, str, str | None]:
    """For indices of single elements: their axis, the subscripts of both, and the assumption."""
    if not len(x.shape) == len(at.shape) > 0:
        raise InputError(f"the indices {list(at.shape)} have not the rank of {list(x.shape)}")
    axes = range(len(x.shape))[::-1]
    axis, assumed = likeliest([n for n in axes if x.shape[n] != at.shape[n]] or axes, "axis")
    own = [f"i{n}" for n in range(len(x.shape))]
    place = ", ".join(own)
    return axis, place, ", ".join([*own[:axis], f"at[{place}]", *own[axis + 1 :]]), assumed


def _gather_elements(call: ProfiledCall) -> ProfiledWorkload:
    x, at = call.take(2)
    axis, place, source, assumed = _along(x, at)
    inputs, y = {"x": x, "at": at.below(x.shape[axis])}, x.shaped(*at.shape)
    return ProfiledWorkload(
        computed(call, inputs, [f"y[{place}] = x[{source}]"], {"y": y}), assumed
    )


def _scatter_elements(call: ProfiledCall) -> ProfiledWorkload:
    x, at, new = call.take(3)
    axis, place, destination, assumed = _along(x, at)
    inputs = {"x": x, "at": at.below(x.shape[axis], distinct=True), "new": new.shaped(*at.shape)}
    document = computed(call, inputs, [f"y[{destination}] = new[{place}]"], {"y": "x"})
    return ProfiledWorkload(document, assumed)


def _rows_written(
    x: ProfiledTensor, at: ProfiledTensor, new: ProfiledTensor, count: int
) -> ProfiledWorkload:
    rows = _in_rows(new, new.size // count)
    cache = _in_rows(x, rows.shape[1])
    slots = at.shaped(count).below(cache.shape[0], distinct=True)
    return ProfiledWorkload(library("scatter_rows", {"cache": cache, "rows": rows, "slots": slots}))


def _scatter_update(call: ProfiledCall) -> ProfiledWorkload:
    x, at, new = call.take(3)
    return _rows_written(x, at, new, at.size)


def _scatter_nd(call: ProfiledCall) -> ProfiledWorkload:
    x, at, new = call.take(3)
    return _rows_written(x, at, new, at.rows.shape[0])


def _scatter(call: ProfiledCall) -> ProfiledWorkload:
    """Each sequence's new positions go into its own part of a cache."""
    x, at, new = call.take(3)
    if len(at.shape) == len(x.shape):
        return _scatter_elements(call)
    pairs = list(enumerate(zip(x.shape, new.shape, strict=False)))
    axis = max((n for n, (whole, part) in pairs if whole != part), default=0)
    return _rows_written(x, at, new, math.prod(new.shape[: axis + 1]))


def _index_put(call: ProfiledCall) -> ProfiledWorkload:
    (x, new, _), at = call.take(3), call.inputs[-1]
    if new.size < at.size:  # one value for all the places
        new = new.shaped(at.size, *x.shape[max(1, len(call.inputs) - 4) :])
    written = _rows_written(x, at, new, at.size)
    return ProfiledWorkload(written.document, "whole rows are replaced")


def _cache_write(call: ProfiledCall) -> ProfiledWorkload:
    """CANN and ATB order the inputs differently, but both have keys before values."""
    slots = next((x for x in call.optional(0) if x.is_index), None)
    data = [x for x in call.optional(0) if not x.is_index]
    if slots is None or len(data) not in (2, 4):
        raise InputError("expected keys, perhaps values, their caches and the slots")
    largest = max(len(x.shape) for x in data), max(x.shape[0] for x in data)
    caches = [x for x in data if len(x.shape) == largest[0]]
    caches = caches if len(caches) < len(data) else [x for x in data if x.shape[0] == largest[1]]
    new = [x for x in data if x not in caches]
    if len(new) != len(caches):
        raise InputError("the shapes do not tell the caches from their new rows")
    if len(new) == 1:
        return _rows_written(caches[0], slots, new[0], slots.size)
    inputs = {}
    for name, rows, cache in zip("kv", new, caches, strict=True):
        inputs[name] = _in_rows(rows, rows.size // slots.size)
        inputs[f"{name}_cache"] = _in_rows(cache, inputs[name].shape[1])
    inputs["slots"] = slots.shaped(slots.size).below(inputs["k_cache"].shape[0], distinct=True)
    across = "dd" if inputs["k"].shape == inputs["v"].shape else "de"
    lines = (f"{x}_out[slots[t], {d}] = {x}[t, {d}]" for x, d in zip("kv", across, strict=True))
    return ProfiledWorkload(computed(call, inputs, lines, {"k_out": "k_cache", "v_out": "v_cache"}))


def _slice(call: ProfiledCall) -> ProfiledWorkload:
    x, shape = call.inputs[0], call.result.shape
    require_plain(x)
    kept, spans = list(shape), list[range]()
    for n, extent in reversed(list(enumerate(x.shape))):  # an axis may have been dropped
        is_kept = kept and (kept[-1] <= extent or len(kept) > n)
        spans.insert(0, range(min(kept.pop(), extent) if is_kept else 1))
    document = formula(call, [x], lambda term: _copied(movement.crop(term, spans)))
    return ProfiledWorkload(document, "a slice from the start, in steps of 1")


def _strided_copy(call: ProfiledCall) -> ProfiledWorkload:
    document = formula(call, [call.result.shaped(call.result.size)], _copied)
    return ProfiledWorkload(document, "a copy without strides", is_same_work=False)


def _copied(x: Term) -> Term:
    return terms.apply("y", terms.same, x)


def _joining_axis(whole: ProfiledTensor, parts: Sequence[ProfiledTensor]) -> int:
    require_plain(whole)
    fitting = (
        n
        for n, extent in enumerate(whole.shape)
        if all(len(x.shape) == len(whole.shape) for x in parts)
        and sum(x.shape[n] for x in parts) == extent
    )
    return likeliest(fitting, "axis")[0]


def _split(call: ProfiledCall) -> ProfiledWorkload:
    x = max(call.inputs, key=lambda one: (one.type_name == call.result.type_name, one.size))
    axis = _joining_axis(x, call.outputs)
    ends = list(accumulate((y.shape[axis] for y in call.outputs), initial=0))
    spans = list(map(range, x.shape))

    def define(term: Term) -> list[Term]:
        parts = map(range, ends, ends[1:])
        return [_copied(movement.crop(term, [*spans[:axis], p, *spans[axis + 1 :]])) for p in parts]

    return ProfiledWorkload(formula(call, [x], define))


def _concatenate(call: ProfiledCall) -> ProfiledWorkload:
    y = call.result
    parts = [x for x in call.inputs if (x.type_name, len(x.shape)) == (y.type_name, len(y.shape))]
    if sum(x.size for x in parts) == y.size + 1:  # the axis is an input too
        parts.remove(min(parts, key=lambda x: x.size))
    axis = _joining_axis(y, parts)
    return ProfiledWorkload(formula(call, parts, lambda *xs: movement.concatenate(xs, axis)))


def _stack(call: ProfiledCall) -> ProfiledWorkload:
    x, shape = call.inputs[0], call.result.shape
    fitting = (n for n in range(len(shape)) if (*shape[:n], *shape[n + 1 :]) == x.shape)
    axis, assumed = likeliest(fitting, "axis")
    parts = [one.shaped(*x.shape[:axis], 1, *x.shape[axis:]) for one in call.inputs]
    return ProfiledWorkload(
        formula(call, parts, lambda *xs: movement.concatenate(xs, axis)), assumed
    )


def _pad(call: ProfiledCall) -> ProfiledWorkload:
    x, y = call.inputs[0], call.result
    if len(x.shape) != len(y.shape):
        raise InputError(f"cannot pad {list(x.shape)} to {list(y.shape)}")

    def define(term: Term) -> Term:
        return _copied(movement.pad(term, [0] * len(y.shape), y.shape, terms.constant(0, y.dtype)))

    return ProfiledWorkload(formula(call, [x], define), "zeros at the end")


def _fill(call: ProfiledCall) -> ProfiledWorkload:
    y = call.result.shaped(call.result.size)
    return ProfiledWorkload(computed(call, {"value": y.shaped()}, ["y[i] = value"], {"y": y}))


def _range(call: ProfiledCall) -> ProfiledWorkload:
    y = call.result.shaped(call.result.size)
    return ProfiledWorkload(computed(call, {"start": y.shaped()}, ["y[i] = start + i"], {"y": y}))


READERS = {
    **each("Gather Embedding IndexSelect", _gather),
    **each("Index", _index),
    **each("GatherNd", _gather_nd),
    **each("GatherElements", _gather_elements),
    **each("ScatterElements", _scatter_elements),
    **each("ScatterUpdate InplaceUpdate IndexCopy InplaceIndexCopy", _scatter_update),
    **each("ScatterNdUpdate TensorScatterUpdate", _scatter_nd),
    **each("Scatter", _scatter),
    **each("IndexPut IndexPutImpl", _index_put),
    **each("ReshapeAndCache ReshapeAndCacheSiso ScatterPaKvCache ScatterPaCache", _cache_write),
    **each("Slice StridedSlice", _slice),
    **each("AsStrided", _strided_copy),
    **each("Split SplitV", _split),
    **each("Concat", _concatenate),
    **each("Pack", _stack),
    **each("Pad", _pad),
    **each("Fill Fills ZerosLike OnesLike", _fill),
    **each("Range", _range),
}
