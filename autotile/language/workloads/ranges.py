"""The key `ranges`."""

import keyword
from collections.abc import Mapping, Sequence

from autotile.base import fields
from autotile.base.ranges import Point, Range, Ranges
from autotile.errors import InputError
from autotile.language.tensors.nodes import Tensor

MOST_SIZES = 2


def read_ranges(spec: object) -> Ranges:
    """In the order of their names."""
    ranges = fields.each(spec, _read_range)
    if len(ranges) > MOST_SIZES:
        raise InputError(
            f"{', '.join(ranges)} all vary, but a kernel dispatches on at most {MOST_SIZES} sizes; "
            "fix the others, or make their product one axis"
        )
    return tuple(sorted(ranges.values(), key=str))


def in_dispatch_order(ranges: Ranges, inputs: Sequence[Tensor]) -> Ranges:
    """As they first appear in the inputs' shapes: a mapping may lose its order on its way."""
    extents = [*(n for tensor in inputs for n in tensor.shape), *ranges]
    return tuple(sorted(ranges, key=lambda size: extents.index(size)))


def read_point(ranges: Ranges, given: Mapping[str, object]) -> Point:
    """The values in a call such as `at(tokens=64)`."""
    names = [size.name for size in ranges]
    entries = fields.mapping(given, names, names)
    point = {name: fields.entry(entries, name, fields.integer) for name in names}
    for size, value in zip(ranges, point.values(), strict=True):
        if not size.least <= value <= size.most:
            raise InputError(f"{size} is {value}, outside its range of {size.least} to {size.most}")
    return point


def _read_range(name: str, spec: object) -> Range:
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        raise InputError("a size needs a name that C and Python take, such as `tokens`")
    if isinstance(spec, Mapping):
        limits = fields.mapping(spec, ("min", "max"), required=("min", "max"))
        spec = [limits["min"], limits["max"]]
    if not isinstance(ends := fields.literal(spec), list | tuple) or len(ends) != 2:
        raise fields.expected("the least and the largest size, such as [1, 8192]", spec)
    least, most = map(fields.positive, ends)
    if least > most:
        raise InputError(f"the least size, {least}, is above the largest, {most}")
    return Range(name, least, most)
