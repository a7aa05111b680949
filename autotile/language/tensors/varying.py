"""Dynamic shapes: the uses of a run-time size that can be compiled."""

from autotile.base.ranges import Varying, at_sizes, corners_of, limits_of
from autotile.errors import InputError
from autotile.language.tensors.graph import nodes
from autotile.language.tensors.index import Axis, Index, Quotient
from autotile.language.tensors.nodes import Computation, Read


def varies(index: Index) -> bool:
    """Whether an index has a run-time size in it, or runs over an axis of such a size."""
    numbers = (index.constant, *(axis.extent for axis in index.axes))
    return any(isinstance(number, Varying) for number in numbers)


def check_uses(computation: Computation) -> None:
    """The classes of tiles are settled at compile time, so no edge but the end may move."""
    for result in computation.results:
        for extent in result.tensor.shape:
            if isinstance(extent, Varying) and _shrinks(extent):
                raise InputError(
                    f"{result.tensor.name!r} would have an extent of {extent}, which shrinks as a "
                    "size grows; a window's size cannot be in `ranges`"
                )
    for node in nodes(computation):
        if isinstance(node, Read):
            for subscript, extent in zip(node.subscripts, node.tensor.shape, strict=True):
                _check_subscript(node, subscript, extent)


def _shrinks(extent: Varying) -> bool:
    """Room is reserved for the value at the largest sizes."""
    return any(at_sizes(extent, corner) > int(extent) for corner in corners_of(extent.ranges))


def _is_whole(subscript: Index, extent: Varying) -> bool:
    """Whether it runs from 0 to the end of `extent` at every size, as `j` or `j // 16` can."""
    match [term for term in subscript.terms if Index.of(term[0]).bounds != (0, 0)]:
        case [(Axis() as axis, 1)] if not subscript.constant:
            return bool(axis.extent == extent)
        case [(Quotient(dividend, divisor), 1)] if not subscript.constant:
            return _is_whole(dividend, extent * divisor)
    return False


def _check_subscript(read: Read, subscript: Index, extent: int) -> None:
    low, high = subscript.limits
    least = limits_of(extent)[0]
    if subscript.is_indirect:
        return
    if isinstance(extent, Varying):
        if not _is_whole(subscript, extent) and (varies(subscript) or not 0 <= low <= high < least):
            raise InputError(
                f"`{read}` shifts or cuts along {extent}; an axis of that size takes an "
                f"index that runs over all of it, or one that stays below {least}"
            )
    elif varies(subscript) and not 0 <= low <= high < extent:
        size = next(
            n
            for n in (*(a.extent for a in subscript.axes), subscript.constant)
            if isinstance(n, Varying)
        )
        raise InputError(f"`{read}` is padded along {size}; it must stay inside at every size")
