"""The key `ranges`."""

import keyword
from collections.abc import Mapping

from autotile.base import fields
from autotile.base.ranges import Range
from autotile.errors import InputError


def read_range(spec: object) -> Range | None:
    ranges = list(fields.each(spec, _read_range).values())
    if len(ranges) > 1:
        names = " and ".join(one.name for one in ranges)
        raise InputError(
            f"{names} both vary, but a kernel dispatches on one size; fix the others, or make "
            "their product one axis"
        )
    return next(iter(ranges), None)


def read_size(size: Range, given: Mapping[str, object]) -> int:
    """The value in a call such as `at(tokens=64)`."""
    value = fields.entry(fields.mapping(given, [size.name], [size.name]), size.name, fields.integer)
    if not size.least <= value <= size.most:
        raise InputError(f"{size} is {value}, outside its range of {size.least} to {size.most}")
    return value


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
