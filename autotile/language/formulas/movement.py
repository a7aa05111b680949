"""Terms that only rearrange elements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from autotile.base.dtypes import FRACTAL
from autotile.errors import InputError
from autotile.language.formulas.syntax import Syntax, all_of, binary, select, within
from autotile.language.formulas.terms import (
    Argument,
    Shape,
    Subscripted,
    Term,
    axis_of,
    common_shape,
    indices,
    placeholders,
    same,
    stretched,
)
from autotile.language.tensors.index import Index


def view(x: Term, shape: Sequence[int], subscripts: Sequence[Index]) -> Term:
    """`x[subscripts]`, where those are written in the `indices` of the new shape."""
    if (tuple(shape), list(subscripts)) == (x.shape, indices(x.shape)):
        return x
    viewed = Term(x.name, tuple(shape), x.dtype, same, (x[subscripts],), value=x.value)
    return merged(viewed) if x.is_view else viewed


def merged(viewed: Term) -> Term:
    """A view as one formula with what it views, for a source that nothing else reads."""
    (element,) = viewed.elements
    source = element.term
    place = dict(zip(placeholders(source.shape), element.subscripts, strict=True))

    def moved(arg: Argument) -> Argument:
        if isinstance(arg, Subscripted):
            return arg.term[list(map(moved, arg.subscripts))]
        return arg.substitute(lambda axis: place.get(axis, Index.of(axis)))  # type: ignore[arg-type,return-value]

    return replace(source, shape=viewed.shape, args=tuple(map(moved, source.args)))


def reshape(x: Term, shape: Sequence[int]) -> Term:
    if math.prod(shape) != x.size:
        raise InputError(f"cannot reshape {list(x.shape)} to {list(shape)}")
    place, subscripts = indices(shape), [Index.of(0)] * len(x.shape)
    for old, new in _runs(x.shape, shape):
        position = Index.of(0)
        for n in new:
            position = position * shape[n] + place[n]
        for n in reversed(old):
            subscripts[n], position = position % x.shape[n], position // x.shape[n]
    return view(x, shape, subscripts)


def _runs(old: Sequence[int], new: Sequence[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements in both shapes."""
    ends = [[math.prod(shape[: n + 1]) for n in range(len(shape))] for shape in (old, new)]
    start = 1
    for stop in sorted(set(ends[0]) & set(ends[1])):
        first, second = ([n for n, end in enumerate(side) if start < end <= stop] for side in ends)
        yield first, second
        start = stop


def broadcast(x: Term, shape: Shape) -> Term:
    if common_shape(x.shape, shape) != shape:
        raise InputError(f"cannot broadcast {list(x.shape)} to {list(shape)}")
    return view(x, shape, stretched(x.shape, indices(shape)))


def tile(x: Term, shape: Shape) -> Term:
    """Repeat `x` along each axis until it has this shape."""
    old = (1,) * (len(shape) - len(x.shape)) + x.shape
    if len(old) != len(shape) or any(new % n for new, n in zip(shape, old, strict=True)):
        raise InputError(f"cannot repeat {list(x.shape)} to {list(shape)}")
    place = [index % n for index, n in zip(indices(shape), old, strict=True)]
    return view(x, shape, stretched(x.shape, place))


def transpose(x: Term, perm: Sequence[int]) -> Term:
    perm = [axis_of(x, axis) for axis in perm]
    if sorted(perm) != list(range(len(x.shape))):
        raise InputError(f"{perm} is no order of the axes of {list(x.shape)}")
    shape = [x.shape[n] for n in perm]
    return view(x, shape, [indices(shape)[perm.index(n)] for n in range(len(perm))])


def swap_last(x: Term) -> Term:
    return transpose(x, [*range(len(x.shape) - 2), -1, -2])


def crop(x: Term, spans: Sequence[range]) -> Term:
    shape = list(map(len, spans))
    place = zip(indices(shape), spans, strict=True)
    return view(x, shape, [index * span.step + span.start for index, span in place])


def pad(x: Term, before: Sequence[int], shape: Sequence[int], fill: Term) -> Term:
    """`x` at the offsets `before` in a tensor of this shape."""
    place = [index - offset for index, offset in zip(indices(shape), before, strict=True)]
    before_start = [index.bounds[0] < 0 for index in place]
    past_end = [index.bounds[1] >= n for index, n in zip(place, x.shape, strict=True)]
    if not any(before_start + past_end):
        return view(x, shape, place)

    def padded(element: Syntax, filler: Syntax, *at: Syntax) -> Syntax:
        tests = (
            within(i, n) if low and high else binary("<=", 0, i) if low else binary("<", i, n)
            for i, n, low, high in zip(at, x.shape, before_start, past_end, strict=True)
            if low or high
        )
        return select(all_of(*tests), element, filler)

    return Term("padded", tuple(shape), x.dtype, padded, (x[place], reshape(fill, ())[()], *place))


def concatenate(parts: Sequence[Term], axis: int) -> Term:
    first, axis = parts[0], axis_of(parts[0], axis)
    if len({(len(x.shape), x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise InputError(f"cannot join {[list(x.shape) for x in parts]} along axis {axis}")
    shape = (*first.shape[:axis], sum(x.shape[axis] for x in parts), *first.shape[axis + 1 :])
    place, starts = indices(shape), [0, *accumulate(x.shape[axis] for x in parts[:-1])]
    elements = (
        x[[*place[:axis], place[axis] - start, *place[axis + 1 :]]]
        for x, start in zip(parts, starts, strict=True)
    )

    def joined(at: Syntax, *choices: Syntax) -> Syntax:
        rest = choices[-1]
        for choice, stop in reversed([*zip(choices, starts[1:], strict=False)]):
            rest = select(binary("<", at, stop), choice, rest)
        return rest

    return Term("joined", shape, first.dtype, joined, (place[axis], *elements))


def gather(x: Term, positions: Term, axis: int) -> Term:
    axis = axis_of(x, axis)
    stop = axis + len(positions.shape)
    shape = (*x.shape[:axis], *positions.shape, *x.shape[axis + 1 :])
    place = indices(shape)
    element = x[[*place[:axis], positions[place[axis:stop]], *place[stop:]]]
    return Term("gathered", shape, x.dtype, lambda x: x, (element,))  # no view: it does work


def from_fractals(x: Term) -> Term:
    """The matrices that FRACTAL_NZ holds as [..., columns / lanes, rows / 16, 16, lanes]."""
    if len(x.shape) < 4:
        raise InputError(f"FRACTAL_NZ has at least four axes, but the shape is {list(x.shape)}")
    *batch, strips, fractals, rows, lanes = x.shape
    shape = (*batch, fractals * rows, strips * lanes)
    *outer, row, column = indices(shape)
    return view(x, shape, [*outer, column // lanes, row // rows, row % rows, column % lanes])


def to_fractals(x: Term, lanes: int = FRACTAL) -> Term:
    """A single row or column stays single, so that it can be broadcast."""
    x = reshape(x, (1,) * (2 - len(x.shape)) + x.shape)
    *batch, rows, columns = x.shape
    height, width = min(rows, FRACTAL), min(columns, lanes)
    if (rows > 1 and rows % FRACTAL) or (columns > 1 and columns % lanes):
        raise InputError(f"{rows} by {columns} is not whole fractals of {FRACTAL} by {lanes}")
    shape = (*batch, columns // width, rows // height, height, width)
    *outer, strip, fractal, row, lane = indices(shape)
    return view(x, shape, [*outer, fractal * height + row, strip * width + lane])
