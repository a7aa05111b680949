"""Resize to the nearest pixel. Along each axis, pixel i is read from floor(slope * i + offset)."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from autotile.base import limits
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.terms import Term, indices
from autotile.loading.graphs.graph import Node

_HALF = Fraction(1, 2)
_ROUNDINGS: Mapping[str, Callable[[int, int], int]] = {
    "floor": lambda n, d: n // d,
    "ceil": lambda n, d: -(-n // d),
    "round_prefer_floor": lambda n, d: -((d - 2 * n) // (2 * d)),
    "round_prefer_ceil": lambda n, d: (2 * n + d) // (2 * d),
}
"""Of the fraction n / d."""


class _SourcePixels(NamedTuple):
    """Where the result's pixels lie in the input, along one axis."""

    slope: Fraction
    sources: list[int | None]
    """The nearest pixel to each. None stands for the extrapolation value."""


def resize(node: Node, x: Term) -> list[Term]:
    fill = terms.constant(node.attrs.get("extrapolation_value", 0), x.dtype)
    for axis, line in enumerate(_lines(node)):
        if line.sources != [*range(node.x.shape[axis])]:
            x = _resampled(x, axis, line, fill)
    return [x]


def keeps_channels(node: Node) -> bool:
    return _lines(node)[1].sources == [*range(node.x.shape[1])]


def _lines(node: Node) -> list[_SourcePixels]:
    """In exact arithmetic, on the float32 that the file holds: 2.2 is a little above 11 / 5."""
    if (mode := node.attrs.get("mode", "nearest")) != "nearest":
        raise InputError(f"resizing by {mode!r} is not supported")
    rank, is_early = len(node.x.shape), node.opset < 11
    coordinates = node.attrs.get("coordinate_transformation_mode", "half_pixel")
    axes = [axis % rank for axis in node.attrs.get("axes", range(rank))]
    scales, crops = _scales(node, axes), {}
    if is_cropped := coordinates == "tf_crop_and_resize":
        roi = [*map(Fraction, node.argument("roi", 1, ()))]
        crops = dict(zip(axes, zip(roi, roi[len(axes) :], strict=False), strict=False))
    lines = []
    for axis, (old, new) in enumerate(zip(node.x.shape, node.y.shape, strict=True)):
        limits.check("pixels along an axis", new, limits.RESIZED_PIXELS)
        scale, crop = scales.get(axis, Fraction(1)), crops.get(axis, (Fraction(0), Fraction(1)))
        mode, rounding = coordinates, node.attrs.get("nearest_mode", "round_prefer_floor")
        if is_early or (scale == 1 and new == old and axis not in crops):
            mode, rounding = "asymmetric", "ceil" if scale < 1 else "floor"
        if rounding not in _ROUNDINGS:
            raise InputError(f"the nearest_mode {rounding!r} is not supported")
        slope, offset = _placement(mode, old, new, scale, crop)
        unit = math.lcm(slope.denominator, offset.denominator)
        places = itertools.islice(itertools.count(int(offset * unit), int(slope * unit)), new)
        sources = [
            None
            if is_cropped and not 0 <= place <= (old - 1) * unit
            else min(max(_ROUNDINGS[rounding](place, unit), 0), old - 1)
            for place in places
        ]
        lines.append(_SourcePixels(slope, sources))
    return lines


def _scales(node: Node, axes: Sequence[int]) -> dict[int, Fraction]:
    if given := node.argument("scales", 1 if node.opset < 11 else 2):
        if len(given) != len(axes) or not all(0 < scale < math.inf for scale in given):
            raise InputError(f"expected a positive scale for each of {len(axes)} axes")
        return dict(zip(axes, map(Fraction, given), strict=True))
    policy = node.attrs.get("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return {axis: Fraction(node.y.shape[axis], node.x.shape[axis]) for axis in axes}
    sizes = zip(node.argument("sizes", 3), axes, strict=True)
    ratios = [Fraction(size, node.x.shape[axis]) for size, axis in sizes]
    return dict.fromkeys(axes, min(ratios) if policy == "not_larger" else max(ratios))


def _placement(
    mode: str, old: int, new: int, scale: Fraction, crop: tuple[Fraction, Fraction]
) -> tuple[Fraction, Fraction]:
    """The slope and the offset of a `coordinate_transformation_mode`."""
    step, zero, (start, end) = 1 / scale, Fraction(0), crop
    match mode:
        case "asymmetric":
            return step, zero
        case "align_corners" | "pytorch_half_pixel" if new == 1:
            return zero, zero
        case "align_corners":
            return Fraction(old - 1, new - 1), zero
        case "half_pixel" | "pytorch_half_pixel":
            return step, step / 2 - _HALF
        case "half_pixel_symmetric":
            return step, step / 2 - _HALF + (old - new * step) / 2
        case "tf_half_pixel_for_nn":
            return step, step / 2
        case "tf_crop_and_resize" if new == 1:
            return zero, (start + end) * (old - 1) / 2
        case "tf_crop_and_resize":
            return (end - start) * (old - 1) / (new - 1), start * (old - 1)
    raise InputError(f"the coordinate_transformation_mode {mode!r} is not supported")


def _resampled(x: Term, axis: int, line: _SourcePixels, fill: Term) -> Term:
    """One view where a subscript fits all pixels. Margins, in which the line has left the input,
    are views of their own."""
    parts = []
    for run in _runs(line, x.shape[axis] - 1):
        shape = (*x.shape[:axis], len(run), *x.shape[axis + 1 :])
        if fit := _fitted(run, line.slope):
            place, (factor, offset, divisor) = indices(shape), fit
            place[axis] = (place[axis] * factor + offset) // divisor
            parts.append(movement.view(x, shape, place))
        else:
            parts.append(movement.broadcast(fill, shape))
    return movement.concatenate(parts, axis) if parts[1:] else parts[0]


def _runs(line: _SourcePixels, last: int) -> list[list[int | None]]:
    if _fitted(line.sources, line.slope):
        return [line.sources]
    runs = itertools.groupby(line.sources, lambda pixel: (pixel is None, pixel == 0, pixel == last))
    return [list(run) for _, run in runs]


def _fitted(sources: Sequence[int | None], slope: Fraction) -> tuple[int, int, int] | None:
    """Small p, q and d for which source i is (p * i + q) // d, if there are any."""
    pixels = [pixel for pixel in sources if pixel is not None]
    if len(pixels) < len(sources):
        return None
    if pixels[0] == pixels[-1]:
        return 0, pixels[0], 1
    for bits in range(6, slope.denominator.bit_length() + 7):
        p, d = slope.limit_denominator(2**bits).as_integer_ratio()
        offsets = [pixel * d - p * i for i, pixel in enumerate(pixels)]
        if max(offsets) < min(offsets) + d:
            return p, max(offsets), d
    return None
