"""Unfold an image into its windows, and fold windows back into an image."""

from autotile.base.integers import ceil_div
from autotile.language.operators.operator import Attribute, Example, Operator, output
from autotile.language.operators.windows import (
    THREE_BY_THREE,
    WINDOW,
    Sizes,
    WindowAxis,
    padded,
    read_pair,
    require_rank,
    require_shape,
    slides,
)
from autotile.language.tensors import build
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor


def _im2col(x: Tensor, kernel: Sizes, stride: Sizes, padding: Sizes) -> Result:
    require_rank(x, "N", "C1", "H", "W", "C0")
    n, c1, h, w, c0 = map(Axis, ("n", "c1", "h", "w", "c0"), x.shape)
    down, across = slides((h.extent, w.extent), kernel, stride, padding)
    pixel = padded(x, [n, c1, down.pixel, across.pixel, c0])
    return output([n, c1, down.tap, across.tap, down.window, across.window, c0], pixel, x.dtype)


def _col2im(x: Tensor, kernel: Sizes, stride: Sizes, padding: Sizes, output_size: Sizes) -> Result:
    require_rank(x, "N", "C1", "KH", "KW", "OH", "OW", "C0")
    n, c1, c0 = Axis("n", x.shape[0]), Axis("c1", x.shape[1]), Axis("c0", x.shape[-1])
    down, across = slides(output_size, kernel, stride, padding)
    shape = (*x.shape[:2], *kernel, down.window.extent, across.window.extent, c0.extent)
    require_shape(x, shape, "[N, C1, KH, KW, OH, OW, C0]")
    h, w = map(Axis, "hw", output_size)
    (back_h, kh, oh), (back_w, kw, ow) = _overlaps(h, down), _overlaps(w, across)
    total = build.reduce("sum", [back_h, back_w], padded(x, [n, c1, kh, kw, oh, ow, c0]))
    return output([n, c1, h, w, c0], total, x.dtype)


def _overlaps(pixel: Axis, slide: WindowAxis) -> tuple[Axis, Index, Index]:
    """The windows over a pixel are the last that starts at or before it, and a few further back:
    an axis that counts back through them, then the tap and the window at each step."""
    back = Axis(f"{pixel}_back", ceil_div(slide.tap.extent, slide.stride))
    position, steps = Index.of(pixel) + slide.before, Index.of(back)
    return back, position % slide.stride + steps * slide.stride, position // slide.stride - steps


_OUTPUT_SIZE = Attribute("output_size", read_pair, is_size=True)

OPERATORS = (
    Operator(
        "im2col",
        ("x",),
        _im2col,
        "patches",
        WINDOW,
        example=Example([(2, 4, 14, 14, 16)], THREE_BY_THREE),
    ),
    Operator(
        "col2im",
        ("x",),
        _col2im,
        "patches",
        (*WINDOW, _OUTPUT_SIZE),
        example=Example([(2, 4, 3, 3, 14, 14, 16)], {**THREE_BY_THREE, "output_size": [14, 14]}),
    ),
)
