"""Convolutions and pools, in NC1HWC0. One over a sequence is one over an image of one row."""

from dataclasses import dataclass, replace
from typing import Any

from autotile.base.dtypes import F32, I32, DType
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.syntax import Syntax, all_of, binary, select, unary, within
from autotile.language.formulas.terms import Shape, Subscripted, Term, indices
from autotile.language.formulas.writing import describe
from autotile.language.tensors.index import Axis, Index
from autotile.loading.graphs.graph import GraphValue, Node
from autotile.loading.graphs.library import library_draft
from autotile.loading.graphs.ports import C0, Draft, Port


@dataclass(frozen=True)
class _Window:
    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: Shape
    """Top, bottom, left and right."""
    overhangs: bool
    """Whether `ceil_mode` has added to the padding."""


def convolution(node: Node, precision: DType) -> Draft:
    x, w = node.operands[:2]
    window, groups = _window(node, w.shape[2:]), node.attrs.get("group", 1)
    if x.shape[1] != groups * w.shape[1] or groups < 1 or w.shape[0] % groups:
        raise InputError(
            f"{groups} groups of the filters {list(w.shape)} do not fit {list(x.shape)}"
        )
    if 1 < groups == x.shape[1] == w.shape[0]:
        taps = Port(w.root, (1, groups, *window.kernel), "NC1HWC0")
        return _windowed_sum("conv2d", node, window, precision, taps)
    filters = Port(w.root, (*w.shape[:2], *window.kernel), "FRACTAL_Z")
    attrs = {key: getattr(window, key) for key in ("kernel", "stride", "padding", "dilation")}
    ports = [_image(x), filters, _image(node.y)]
    if groups > 1:
        attrs["groups"] = groups
        if w.shape[1] % C0 or w.shape[0] // groups % C0:  # a block would hold several groups
            attrs["layout"], ports = "NCHW", [replace(port, layout="ND") for port in ports]
    return library_draft("conv2d", {"x": ports[0], "w": ports[1]}, ports[2], precision, attrs)


def pool(node: Node, precision: DType) -> Draft:
    window = _window(node, tuple(node.attrs["kernel_shape"]))
    if window.dilation != (1, 1):
        raise InputError("pools with dilation are not supported")
    op = "max_pool2d" if node.op == "MaxPool" else "avg_pool2d"
    is_padded = any(node.attrs.get("pads", ())) or node.attrs.get("auto_pad", "").startswith("SAME")
    if node.attrs.get("count_include_pad") and is_padded:
        if window.overhangs:
            raise InputError("ceil_mode together with count_include_pad is not supported")
        return _windowed_sum(op, node, window, precision)
    attrs: dict[str, Any] = {"window": window.kernel, "stride": window.stride}
    attrs |= {"padding": window.padding, "layout": "NC1HWC0"}
    return library_draft(op, {"x": _image(node.x)}, _image(node.y), precision, attrs)


def positions_of_maxima(node: Node, precision: DType) -> Draft:
    """MaxPool's second output, from its input and its first: the least flat index that holds it."""
    window = _window(node, tuple(node.attrs["kernel_shape"]))
    source, maxima, result = (
        replace(_image(value), layout="ND") for value in (*node.operands, node.y)
    )
    x, top = source.term("x", precision), maxima.term("top", precision)
    if x.size > I32.limits[1]:
        raise InputError("its indices do not fit int32")
    (*_, channels, height, width), place = x.shape, indices(top.shape)
    taps = tuple(map(Axis, ("#down", "#across"), window.kernel))
    row, column = (
        pixel - margin
        for pixel, margin in zip(_pixel(window, place[2:], taps), window.padding[::2], strict=True)
    )
    in_plane = column * height + row if node.attrs.get("storage_order") else row * width + column
    flat = (place[0] * channels + place[1]) * (height * width) + in_plane

    def position(at: Syntax, pixel: Syntax, greatest: Syntax, i: Syntax, j: Syntax) -> Syntax:
        found = select(binary("==", pixel, greatest), unary(I32, at), x.size)
        return select(all_of(within(i, height), within(j, width)), found, x.size)

    args = (flat, x[[*place[:2], row, column]], top[place], row, column)
    first = Term("y", top.shape, I32, position, args, "min", taps)
    document = {"op": "max_pool_indices", **describe({"x": x, "top": top}, {"y": first})}
    return Draft(document, (source, maxima), (result,))


def _image(value: GraphValue) -> Port:
    images, channels, *pixels = value.shape
    return Port(value.root, (images, channels, *_pair(pixels, 1)), "NC1HWC0")


def _pair(values: Any, fill: int) -> Shape:
    return (fill, fill, *values)[-2:]


def _window(node: Node, kernel: Shape) -> _Window:
    if len(kernel) not in (1, 2):
        raise InputError(f"windows over {len(kernel)} axes are not supported")
    pads, mode = node.attrs.get("pads", ()), node.attrs.get("auto_pad", "NOTSET")
    stride, dilation = (_pair(node.attrs.get(key, ()), 1) for key in ("strides", "dilations"))
    befores, afters = _pair(pads[: len(kernel)], 0), _pair(pads[len(kernel) :], 0)
    kernel, padding, overhangs = _pair(kernel, 1), list[int](), False
    for n, (before, after) in enumerate(zip(befores, afters, strict=True)):
        extent, windows = (_image(value).shape[2 + n] for value in (node.x, node.y))
        needed = max(0, (windows - 1) * stride[n] + (kernel[n] - 1) * dilation[n] + 1 - extent)
        if mode.startswith("SAME"):
            before = (needed + (mode == "SAME_LOWER")) // 2
            after = needed - before
        if node.attrs.get("ceil_mode"):
            overhangs, after = overhangs or needed - before > after, max(0, needed - before)
        padding += [before, after]
    return _Window(kernel, stride, dilation, tuple(padding), overhangs)


def _windowed_sum(
    op: str, node: Node, window: _Window, precision: DType, weights: Port | None = None
) -> Draft:
    """Channel by channel on the vector unit: each window's weighted sum, or else its mean."""
    source, result = _image(node.x), _image(node.y)
    inputs = {"x": source.term("x", precision)}
    taps = tuple(map(Axis, ("#down", "#across"), window.kernel))
    n, c1, *corner, c0 = indices(result.packed_shape)
    args = [_tapped(inputs["x"], window, [n, c1, *corner, c0], taps)]
    share = 1 / (window.kernel[0] * window.kernel[1])
    if weights:
        inputs["weight"] = weights.term("weight", precision)
        args.append(inputs["weight"][[Index.of(0), c1, *map(Index.of, taps), c0]])

    def weighted(pixel: Syntax, weight: Syntax | float = share) -> Syntax:
        return unary(F32, pixel) * weight

    total = Term("y", result.packed_shape, F32, weighted, tuple(args), "sum", taps)
    document = {"op": op, **describe(inputs, {"y": replace(total, dtype=precision)})}
    return Draft(document, (source, weights) if weights else (source,), (result,))


def _tapped(x: Term, window: _Window, place: list[Index], taps: tuple[Axis, ...]) -> Subscripted:
    (top, bottom, left, right), (n, c1, height, width, c0) = window.padding, x.shape
    shape = (n, c1, top + height + bottom, left + width + right, c0)
    padded = movement.pad(x, (0, 0, top, left, 0), shape, terms.constant(0, x.dtype))
    return padded[[*place[:2], *_pixel(window, place[2:4], taps), place[4]]]


def _pixel(window: _Window, corner: list[Index], taps: tuple[Axis, ...]) -> list[Index]:
    """In the padded image."""
    steps = zip(corner, window.stride, taps, window.dilation, strict=True)
    return [start * stride + Index.of(tap) * gap for start, stride, tap, gap in steps]
