"""Windows that slide over padded images: what pools, patches and convolutions share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from autotile.base import fields
from autotile.errors import InputError
from autotile.language.operators.operator import Attribute
from autotile.language.tensors import build
from autotile.language.tensors.build import Operand
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Tensor

Sizes: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class WindowAxis:
    """How a window moves along one direction of an image that is `extent` long."""

    extent: int
    tap: Axis
    window: Axis
    stride: int
    before: int
    dilation: int

    def source(self, window: Index | Axis, tap: Index | Axis | int) -> Index:
        return Index.of(window) * self.stride + Index.of(tap) * self.dilation - self.before

    @property
    def pixel(self) -> Index:
        return self.source(self.window, self.tap)

    @property
    def inside(self) -> Operand:
        return within(self.pixel, self.extent)


def slides(
    image: Sizes, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes = (1, 1)
) -> tuple[WindowAxis, WindowAxis]:
    """Down the rows, with the axes kh and oh, and along the columns, with kw and ow."""

    def slide(n: int, letter: str) -> WindowAxis:
        before, after = padding[2 * n : 2 * n + 2]
        span, padded = (kernel[n] - 1) * dilation[n] + 1, before + image[n] + after
        if span > padded:
            raise InputError(
                f"a window spans {span} {('rows', 'columns')[n]}, "
                f"but the image has only {padded} with its padding"
            )
        windows = Axis(f"o{letter}", (padded - span) // stride[n] + 1)
        return WindowAxis(
            image[n], Axis(f"k{letter}", kernel[n]), windows, stride[n], before, dilation[n]
        )

    return slide(0, "h"), slide(1, "w")


def within(index: Index, extent: int) -> Operand:
    return build.connect("and", [build.compare("ge", index, 0), build.compare("lt", index, extent)])


def padded(x: Tensor, subscripts: Sequence[Index | Axis], fill: float = 0) -> build.Value:
    """An element of `x`, or `fill` where the subscripts leave it."""
    inside = map(within, map(Index.of, subscripts), x.shape)
    return build.select(build.connect("and", inside), build.read(x, *subscripts), fill)


def require_rank(x: Tensor, *axes: str) -> None:
    if len(x.shape) != len(axes):
        raise InputError(f"{x.name!r} must be [{', '.join(axes)}], not {list(x.shape)}")


def require_shape(x: Tensor, shape: Sizes, meaning: str) -> None:
    if x.shape != shape:
        raise InputError(f"{x.name!r} must be {meaning}, here {list(shape)}, not {list(x.shape)}")


def read_pair(value: object, _: Tensor) -> Sizes:
    pair = fields.one_or_more(value, fields.positive)
    if len(pair) > 2:
        raise fields.expected("[height, width], or one number for both", value)
    return pair if len(pair) == 2 else pair * 2


def _read_padding(value: object, _: Tensor) -> Sizes:
    match fields.literal(value):
        case [_, _, _, _] as sides:
            return tuple(fields.integer(side, least=0) for side in sides)
        case int() as every_side:
            return (fields.integer(every_side, least=0),) * 4
    raise fields.expected("[top, bottom, left, right], or one number for all", value)


KERNEL = Attribute("kernel", read_pair)
STRIDE = Attribute("stride", read_pair)
PADDING_ATTRIBUTE = Attribute("padding", _read_padding, 0, is_size=True)
WINDOW = (KERNEL, STRIDE, PADDING_ATTRIBUTE)

THREE_BY_THREE = {"kernel": [3, 3], "stride": [1, 1], "padding": [1, 1, 1, 1]}
"""The attributes of examples."""
