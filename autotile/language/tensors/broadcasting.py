"""NumPy's rule of broadcasting, also for extents that are known only at run time."""

from collections.abc import Sequence
from itertools import zip_longest

from autotile.language.tensors.index import Axis


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...] | None:
    """None if they do not broadcast."""
    columns = list(zip_longest(*map(reversed, shapes), fillvalue=1))[::-1]
    if any(len(set(column) - {1}) > 1 for column in columns):
        return None
    return tuple(map(max, columns))


def broadcast_subscripts(shape: Sequence[int], axes: Sequence[Axis]) -> list[Axis | int]:
    """Those with which a tensor of this shape is read at a point of `axes`."""
    aligned = zip(axes[len(axes) - len(shape) :], shape, strict=True)
    return [axis if axis.extent == extent else 0 for axis, extent in aligned]
