"""Dynamic shapes: the uses of a run-time size that can be compiled."""

from autotile.base.ranges import Range, Varying
from autotile.errors import InputError
from autotile.language.tensors.graph import nodes
from autotile.language.tensors.index import Index
from autotile.language.tensors.nodes import Computation, Position, Read


def varies(index: Index) -> bool:
    """Whether an index runs over an axis whose extent is known only at run time."""
    return any(isinstance(axis.extent, Varying) for axis in index.axes)


def check_uses(computation: Computation, size: Range) -> None:
    """The classes of tiles are settled at compile time, so no edge but the end may move."""
    for node in nodes(computation):
        if isinstance(node, Position) and isinstance(node.index.constant, Varying):
            raise InputError(f"{size} cannot be an axis that is padded, or that windows slide over")
        if isinstance(node, Read):
            for subscript, extent in zip(node.subscripts, node.tensor.shape, strict=True):
                _check_subscript(node, subscript, extent, size)


def _check_subscript(read: Read, subscript: Index, extent: int, size: Range) -> None:
    low, high = subscript.bounds
    if isinstance(extent, Varying):
        is_whole = any(subscript is Index.of(a) and a.extent == extent for a in subscript.axes)
        if not is_whole and (varies(subscript) or not 0 <= low <= high < size.least):
            raise InputError(
                f"`{read}` shifts, cuts or gathers along {size}; an axis of that size takes an "
                f"index that runs over all of it, or one that stays below {size.least}"
            )
    elif varies(subscript) and not subscript.is_indirect and not 0 <= low <= high < extent:
        raise InputError(f"`{read}` is padded along {size}; it must stay inside at every size")
