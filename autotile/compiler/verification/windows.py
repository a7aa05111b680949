"""Data under which a reduction that is too long to run has few terms that matter.

The inputs hold their values in windows along each long axis, and elsewhere a background that adds
nothing: 0 for a sum, a low value for a maximum or a softmax. Trips that load only background are
left out, and the result is still that of the whole program.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.verification.inputs import Inputs
from autotile.compiler.verification.points import Domains, Points
from autotile.compiler.verification.sampling import ByteRanges
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Expr, Read, Reduce, Tensor
from autotile.language.tensors.reference import evaluate_at
from autotile.language.workloads.values import UniformValues

_BACKGROUNDS = 0, -10_000, 10_000, 1
_UNCHANGED, _CLOSE = 1e-9, 1e-4
_INNER_WINDOWS = 4


class NotNeutral(Exception):
    """The background has turned out to count, so the run shows nothing."""


def windows(nodes: Iterable[Expr], terms: int, inner: int = _INNER_WINDOWS) -> dict[Axis, Array]:
    """The positions to keep of long axes, so that no reduction has more than about `terms`."""
    counts: dict[Axis, int] = {}
    for node in (node for node in nodes if isinstance(node, Reduce)):
        kept = {axis: counts.get(axis, axis.most) for axis in node.over}
        while math.prod(kept.values()) > terms and max(kept.values()) > 2:
            longest = max(kept, key=kept.__getitem__)
            counts[longest] = kept[longest] = max(kept[longest] // 2, 2)
    return {axis: _positions(axis.most, count, inner) for axis, count in counts.items()}


def _widened(domains: Domains) -> dict[Axis, Array]:
    """With the positions next to each window, and a few far from any."""

    def wider(axis: Axis, kept: Array) -> Array:
        far = np.linspace(0, axis.extent - 1, min(len(kept) // 4, 64)).astype(np.int64)
        return np.unique(np.r_[kept - 1, kept, kept + 1, far].clip(0, axis.extent - 1))

    return {axis: wider(axis, kept) for axis, kept in domains.items()}


def foreground(every: Sequence[Points]) -> dict[Tensor, ByteRanges]:
    """The elements that the kept terms read. Where a tensor is read in several ways, each must
    keep an element, or it would also enter terms that are left out."""
    kept: defaultdict[Tensor, defaultdict[str, list[ByteRanges]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for points in every:
        form, domains, _ = points.layout
        for read in (node for node in form.nodes if isinstance(node, Read)):
            is_gather = any(index.is_indirect for index in read.indices)
            if not (is_gather or read.axes.isdisjoint(points.reduced)):
                way = str(
                    [str(i) if i.axes & points.reduced.keys() else "" for i in read.subscripts]
                )
                kept[read.tensor][way].append(_elements(read, domains))

    def shared(ways: Iterable[list[ByteRanges]], size: int) -> ByteRanges:
        return ByteRanges.union(ByteRanges.union(way).complement(size) for way in ways).complement(
            size
        )

    return {t: shared(ways.values(), t.size * t.dtype.size) for t, ways in kept.items()}


def terms_of_short_reductions(every: Sequence[Points]) -> Iterator[tuple[Tensor, ByteRanges]]:
    """No background is known to suit those, so a sample must load all that they read."""
    for points in every:
        form, domains, _ = points.layout
        for read in (node for node in form.nodes if isinstance(node, Read)):
            if read.axes.isdisjoint(points.reduced) and not read.axes.issubset(form.axes):
                yield read.tensor, _elements(read, domains)


def with_background(inputs: Inputs, every: Sequence[Points]) -> Inputs | None:
    """The first background whose terms leave the reference as it is, if there is one."""

    def is_neutral(data: Inputs, points: Points) -> bool:
        wider = replace(points, reduced=_widened(points.reduced))

        narrow, wide = points.values(data, wide=True), wider.values(data, wide=True)
        typical = np.abs(np.where(np.isfinite(narrow), narrow, 0)).mean()
        return np.allclose(narrow, wide, _UNCHANGED, _UNCHANGED * typical)

    variants = [inputs, *_with_positive_factors(inputs)]
    tried = (replace(data, background=value) for data in variants for value in _BACKGROUNDS)
    return next((data for data in tried if all(is_neutral(data, one) for one in every)), None)


def is_background_to_blame(
    points: Points, got: Array, want: Array, inputs: Inputs, budget: float
) -> bool:
    """Whether it counts in the element that is furthest off. Under a mask, it may in some alone."""
    with np.errstate(invalid="ignore"):
        errors = np.nan_to_num(np.abs(got.astype(float) - want.astype(float)), nan=np.inf)
    narrow = replace(points, indices=points.indices[[errors.argmax()]])
    whole = replace(narrow, reduced={})
    if errors.max() <= _CLOSE * np.abs(want.astype(float)).mean() or whole.work() > budget:
        return False
    kept, every = (one.values(inputs, wide=True) for one in (narrow, whole))
    return not np.allclose(kept, every, _CLOSE, 0)


def _with_positive_factors(inputs: Inputs) -> Iterator[Inputs]:
    """A low key gives a low score only if no element of the query is negative."""
    changed = {
        tensor: UniformValues(values.high / 8, values.high)
        for tensor, values in inputs.values.items()
        if tensor not in inputs.foreground and tensor.dtype.is_float
        if type(values) is UniformValues and values.low < 0 < values.high
    }
    if changed:
        yield replace(inputs, values={**inputs.values, **changed})


def _positions(extent: int, count: int, inner: int) -> Array:
    """A quarter at each end, and the rest in windows between."""
    end, width = max(count // 4, 1), count // (2 * inner)
    starts = np.random.default_rng(0).integers(extent - width, size=inner)
    between = np.add.outer(starts, np.arange(width)).ravel()
    return np.unique(np.r_[np.arange(end), between, np.arange(extent - end, extent)])


def _elements(read: Read, domains: Domains) -> ByteRanges:
    fetched = []

    def note(tensor: Tensor, indices: Array) -> Array:
        fetched.append(indices)
        return np.zeros(len(indices), tensor.dtype.numpy)

    evaluate_at(read, sorted(read.axes, key=str), note, domains)
    return ByteRanges.of_elements(np.concatenate(fetched), read.dtype.size)
