"""The words that describe a kernel sliding over an image, and the pixels that they select."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.errors import ExecutionError
from autotile.machine.isa.words import Bits, Word

FMATRIX = Word(
    width=Bits(15, 0, least=1, most=32767),
    height=Bits(31, 16, least=1, most=32767),
    pad_left=Bits(39, 32),
    pad_right=Bits(47, 40),
    pad_top=Bits(55, 48),
    pad_bottom=Bits(63, 56),
)
"""The image, for `set_fmatrix` and `set_fcol2img`."""

PADDING = Word(value=Bits(31, 0))
"""The bits of a pixel outside the image. An 8-bit value goes in both of the low bytes."""

XM = Word(
    c1=Bits(11, 0),
    fetch_w=Bits(23, 16, most=254),
    fetch_h=Bits(31, 24, most=254),
    left=Bits(47, 32, least=-255, most=32767),
    top=Bits(63, 48, least=-255, most=32767),
)
"""The first tap, and the corner of the first window."""

XT = Word(
    stride_w=Bits(5, 0, least=1),
    stride_h=Bits(11, 6, least=1),
    kernel_w=Bits(19, 12, least=1),
    kernel_h=Bits(27, 20, least=1),
    dilation_w=Bits(35, 28, least=1),
    dilation_h=Bits(43, 36, least=1),
    jump=Bits(51, 44, most=127),
    mode=Bits(52, 52),
    repeat=Bits(63, 56),
)
"""The kernel, and how the repeats advance."""

NEXT_TAP, NEXT_WINDOWS = range(2)
"""The values of `mode`."""

IN_PADDING, NO_WINDOW = -1, -2
"""In place of a pixel's number."""


class Sweep(NamedTuple):
    """The kernel's way along one axis of the image."""

    size: int
    pad_before: int
    pad_after: int
    kernel: int
    stride: int
    dilation: int

    def windows_from(self, corner: int) -> int:
        """How many windows there are from this one to the edge."""
        last = self.size + self.pad_after - (self.kernel - 1) * self.dilation - 1
        return (last - corner) // self.stride + 1

    @property
    def windows(self) -> int:
        return self.windows_from(-self.pad_before)


@dataclass(frozen=True)
class ImageWindows:
    """An image [C1, H, W] as a matrix: a row for each window, a column for each tap (c1, h, w)."""

    down: Sweep
    across: Sweep

    @classmethod
    def of(cls, fmatrix: int, kernel: Mapping[str, int]) -> "ImageWindows":
        """`kernel` has the strides, sizes and dilations, named as in Xt."""
        image = FMATRIX.unpack(fmatrix)
        down, across = (
            Sweep(
                *(image[field] for field in fields),
                *(kernel[f"{field}_{axis}"] for field in ("kernel", "stride", "dilation")),
            )
            for axis, fields in (
                ("h", ("height", "pad_top", "pad_bottom")),
                ("w", ("width", "pad_left", "pad_right")),
            )
        )
        for sweep in (down, across):
            if not (sweep.kernel and sweep.stride and sweep.dilation):
                raise ExecutionError("the kernel's sizes, strides and dilations must be at least 1")
            if sweep.windows < 1:
                raise ExecutionError("the kernel is larger than the padded image")
        return cls(down, across)

    @property
    def windows(self) -> int:
        return self.down.windows * self.across.windows

    @property
    def first_corner(self) -> tuple[int, int]:
        return -self.down.pad_before, -self.across.pad_before

    def tap(self, c1: int, h: int, w: int) -> int:
        if h >= self.down.kernel or w >= self.across.kernel:
            raise ExecutionError(f"the tap ({h}, {w}) is outside the kernel")
        return (c1 * self.down.kernel + h) * self.across.kernel + w

    def pixels(self, corner: tuple[int, int], windows: Array, taps: Array) -> Array:
        """The number of each pixel, [windows, taps]. Windows count from the one at `corner`."""
        down, across, (top, left) = self.down, self.across, corner
        in_first_row = across.windows_from(left)
        if top < -down.pad_before or left < -across.pad_before or in_first_row < 1:
            raise ExecutionError(f"no window has its corner at ({top}, {left})")
        row, column = np.divmod(windows[:, None] - in_first_row + across.windows, across.windows)
        corners_w = np.where(
            row > 0,
            column * across.stride - across.pad_before,
            windows[:, None] * across.stride + left,
        )
        plane, tap_h = np.divmod(taps // across.kernel, down.kernel)
        h = top + row * down.stride + tap_h * down.dilation
        w = corners_w + taps % across.kernel * across.dilation
        inside = (h >= 0) & (h < down.size) & (w >= 0) & (w < across.size)
        pixels = np.where(inside, (plane * down.size + h) * across.size + w, IN_PADDING)
        return np.where(row < down.windows_from(top), pixels, NO_WINDOW)
