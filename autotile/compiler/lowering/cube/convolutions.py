"""Bring the operands of a convolution, in whatever layout, into the blocks that load3d unfolds.

    sum(x[n, c, i + r, j + s] * w[o, c, r, s])
    sum(image[n, c1, i + r, j + s, c0] * filters[c1, r, s, o, c0])

The image is copied once, where its windows would hold each pixel once for every tap.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from autotile.base.dtypes import FRACTAL
from autotile.base.integers import ceil_div
from autotile.base.ranges import Varying
from autotile.compiler.lowering.cube.contraction import Product
from autotile.compiler.lowering.cube.operands import as_image
from autotile.compiler.lowering.graph.conditions import simplify, within
from autotile.compiler.lowering.graph.factors import cast, unless, where
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Write, Writes, rewrite, substituted
from autotile.language.tensors.graph import walk
from autotile.language.tensors.index import Axis, Index, volume
from autotile.language.tensors.nodes import Apply, Const, Expr, Position, Read, Reduce, Tensor
from autotile.machine.isa.program import L1
from autotile.machine.targets import Target

SHORTEST_RUN = 8
"""Windows that do not overlap are copied as they are, if their rows have this many pixels."""


class Convolution(NamedTuple):
    """`copies` prepare the operands of `product`, which stands for the one that was written."""

    copies: Writes
    product: Product


class _Direction(NamedTuple):
    """Two axes that a factor has only as `window * stride + tap * dilation`."""

    window: Axis
    tap: Axis
    stride: int
    dilation: int

    @property
    def pixel(self) -> Index:
        return Index.sum([(self.window, self.stride), (self.tap, self.dilation)])

    @property
    def span(self) -> int:
        return (self.tap.most - 1) * self.dilation + 1


def as_convolution(found: Product, target: Target, label: int) -> Convolution | None:
    """None if the cube can load the image as it lies, or a copy of the windows costs no more. The
    names of the workspaces end in `label`."""
    over = found.node.over
    if found.groups or any(as_image(factor, over, target) for factor in found.factors):
        return None
    for image, filters in found.factors, found.factors[::-1]:
        directions = list(_directions(image, filters, over))
        overlap = any(one.stride < one.span for one in directions)
        if overlap or any(
            one.stride > 1 and one.tap.most < SHORTEST_RUN for one in directions[-1:]
        ):
            return _blocked(found.node, image, filters, directions, target, label)
    return None


def _directions(image: Expr, filters: Expr, over: Sequence[Axis]) -> Iterator[_Direction]:
    """Outermost first."""
    indices = list(dict.fromkeys(index for node in walk([image]) for index in node.indices))
    # An axis that a reduction inside binds again cannot give way to a pixel's.
    taken = {axis for node in walk([image]) if isinstance(node, Reduce) for axis in node.over}
    for index in indices:
        windows, taps = index.axes - filters.axes - taken, index.axes.intersection(over) - taken
        if len(windows) != 1 or len(taps) != 1:
            continue
        (window,), (tap,) = windows, taps
        unit = math.gcd(*(steps := (index.factor(window), index.factor(tap))))
        if steps[0] * steps[1] <= 0 or any(isinstance(a.extent, Varying) for a in (window, tap)):
            continue
        found = _Direction(window, tap, *(abs(step) // unit for step in steps))
        if all(_follows(other, found) for other in indices):
            taken |= {window, tap}
            yield found


def _follows(index: Index, direction: _Direction) -> bool:
    window, tap, stride, dilation = direction
    is_apart = index.axes.isdisjoint((window, tap))
    in_step = index.factor(window) * dilation == index.factor(tap) * stride
    return is_apart or (index.is_affine and in_step)


def _blocked(
    node: Reduce,
    image: Expr,
    filters: Expr,
    directions: Sequence[_Direction],
    target: Target,
    label: int,
) -> Convolution | None:
    if len(directions) == 1:  # a sequence is an image of one column, so that tiles can cut it
        directions = [*directions, _Direction(Axis("one window", 1), Axis("one tap", 1), 1, 1)]
    taps, lanes = [one.tap for one in directions], image.dtype.lanes
    others = [axis for axis in node.over if axis not in taps]
    channel = max(others, key=lambda axis: axis.most, default=Axis("one channel", 1))
    serial = [axis for axis in others if axis is not channel]
    least_tile = volume(taps[-2:]) * FRACTAL * lanes * image.dtype.size
    if isinstance(channel.extent, Varying) or 4 * least_tile > target.memories[L1]:
        return None
    plane = Axis(f"{channel} plane {label}", ceil_div(channel.extent, lanes))
    lane = Axis(f"{channel} lane {label}", lanes)

    def copy(stem: str, value: Expr, axes: Sequence[Axis]) -> Write:
        """Spare lanes are 0 in both operands."""
        position = Index.of(plane) * lanes + Index.of(lane)
        value = where([within(position, channel.extent)], substituted(value, {channel: position}))
        tensor = Tensor(f"{stem} {label}", tuple(axis.extent for axis in axes), value.dtype)
        return Write(GlobalAccess.at(tensor, map(Index.of, axes)), tuple(axes), value)

    pixels, places = _as_pixels(image, directions)
    batch = _ordered(pixels, {*places, channel})
    *planes, down, across = places
    image_copy = copy("image", pixels, [*batch, *planes, plane, down, across, lane])
    shared = _ordered(filters, {*(filters.axes - image.axes), channel, *taps[-2:]})
    own = _ordered(filters, image.axes)
    filters_copy = copy("filters", filters, [*shared, plane, *taps[-2:], *own, lane])

    windows, weights = (
        Read(write.access.tensor, tuple(places.get(a, Index.of(a)) for a in write.axes))
        for write in (image_copy, filters_copy)
    )
    over = (*serial, *taps[:-2], plane, *taps[-2:], lane)
    if not as_image(windows, over, target):
        return None
    terms = Apply("mul", (cast(windows, node.dtype), cast(weights, node.dtype)), node.dtype)
    product = Product(Reduce("sum", over, terms), (windows, weights))
    return Convolution(simplify((image_copy, filters_copy)), product)


def _as_pixels(image: Expr, directions: Sequence[_Direction]) -> tuple[Expr, Mapping[Axis, Index]]:
    """`image` over an axis of pixels for each direction, and where on it a window's tap lies. Zeros
    around the last two directions are left out, since load3d makes them."""
    value, conditions = image, tuple[Expr, ...]()
    while chosen := unless(value, lambda fill: fill == 0):
        value, conditions = chosen[0], (*conditions, *chosen[1])
    places: dict[Axis, Index] = {}
    for one in directions:
        last = one.pixel.bounds[1]
        low, high = _unpadded(one, value, conditions) if one in directions[-2:] else (0, last)
        places[Axis(f"{one.window} pixel", high + 1 - low)] = one.pixel - low

    def along_pixels(index: Index) -> Index:
        for one, (axis, place) in zip(directions, places.items(), strict=True):
            index += (Index.of(axis) - place) * (index.factor(one.window) // one.stride)
        return index

    def moved(node: Expr) -> Expr:
        if isinstance(node, Read):
            return Read(node.tensor, tuple(map(along_pixels, node.subscripts)))
        return Position(along_pixels(node.index)) if isinstance(node, Position) else node

    nowhere = GlobalAccess.of(Tensor("", (), image.dtype), Index.of(0))
    (write,) = rewrite((Write(nowhere, (), where(conditions, value)),), moved)
    return write.value, places


def _unpadded(direction: _Direction, value: Expr, conditions: Sequence[Expr]) -> tuple[int, int]:
    """The first and the last pixel that `conditions` leave, but within a window of each end."""
    pixel, last = direction.pixel, direction.pixel.bounds[1]
    # Pixels that no window reaches are copied too, if that makes the rows whole.
    reads = (node for node in walk([value]) if isinstance(node, Read))
    subscripts = (pair for x in reads for pair in zip(x.subscripts, x.tensor.shape, strict=True))
    ends = [int(n) - 1 - index.constant for index, n in subscripts if index.terms == pixel.terms]
    low, high = 0, min(max(min(ends, default=last), last), last + direction.stride - 1)
    for condition in conditions:
        match condition:
            case Apply("ge", (Position(index), Const(0))) if index.terms == pixel.terms:
                low = max(low, -index.constant)
            case Apply("ge", (Position(index), Const(0))) if index.terms == (-pixel).terms:
                high = min(high, index.constant)
    low = min(low, direction.span - 1, last)
    return low, max(high, last + 1 - direction.span, low)


def _ordered(value: Expr, apart_from: set[Axis] | frozenset[Axis]) -> list[Axis]:
    """Its other axes, as its reads have them."""
    terms = (index.terms for node in walk([value]) for index in node.indices)
    met = [atom for some in terms for atom, _ in sorted(some, key=lambda term: -abs(term[1]))]
    axes = sorted(value.axes - apart_from, key=str)
    return sorted(axes, key=lambda axis: met.index(axis) if axis in met else -1)
