"""Kernels that take a tensor from the layout in which it was written to the one that is read."""

import math
from collections.abc import Iterable, Iterator

from autotile.base.dtypes import DType
from autotile.language.formulas import movement, terms
from autotile.language.formulas.terms import Term
from autotile.language.formulas.writing import describe
from autotile.loading.graphs.graph import GraphValue
from autotile.loading.graphs.ports import C0, Draft, Port, plain


def layout_changes(
    read: Iterable[Port], written: Iterable[Port], precision: DType
) -> Iterator[Draft]:
    """Weights are packed once, before the model runs, and need none."""
    held: dict[GraphValue, list[Port]] = {port.value: [port] for port in written}
    for port in read:
        forms = held.setdefault(port.value, [plain(port.value)])
        if port.value.is_constant or any(_alike(port, form) for form in forms):
            continue
        if not (rows := next(filter(_is_plain, forms), None)):
            forms.append(rows := Port(port.value, forms[0].shape))
            yield _change(forms[0], rows, precision)
        if not _is_plain(port):
            forms.append(port)
            yield _change(Port(rows.value, port.shape), port, precision)


def _is_plain(port: Port) -> bool:
    """Whether its elements lie in the order of the tensor's own, with no gaps."""
    if port.layout == "NC1HWC0":
        return port.lanes == 1 or (port.shape[1] % C0 == 0 and math.prod(port.shape[2:]) == 1)
    return port.layout == "ND"


def _alike(one: Port, other: Port) -> bool:
    if _is_plain(one) or _is_plain(other):
        return _is_plain(one) and _is_plain(other)
    return one.layout == other.layout and _order(one) == _order(other)


def _order(port: Port) -> tuple[int, ...]:
    if port.layout == "NC1HWC0":
        return port.shape[1], math.prod(port.shape[2:])
    return port.shape[-2:]


def _change(source: Port, result: Port, precision: DType) -> Draft:
    x = source.term("x", precision)
    y = _packed(x, result) if source.layout == "ND" else _unpacked(x, source)
    op = f"{source.layout}_to_{result.layout}".lower()
    return Draft({"op": op, **describe({"x": x}, {"y": y})}, (source,), (result,))


def _in_blocks(x: Term, axis: int) -> Term:
    """An axis, filled up with zeros and cut into two."""
    before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    whole = (*before, extent + -extent % C0, *after)
    padded = movement.pad(x, [0] * len(whole), whole, terms.constant(0, x.dtype))
    return movement.reshape(padded, (*before, whole[axis] // C0, C0, *after))


def _packed(x: Term, port: Port) -> Term:
    rank = len(x.shape)
    if port.layout == "NC1HWC0":
        blocks = movement.transpose(_in_blocks(x, 1), [0, 1, *range(3, rank + 1), 2])
    elif port.layout == "FRACTAL_Z":
        blocks = movement.transpose(_in_blocks(_in_blocks(x, 1), 0), [2, 4, 5, 0, 1, 3])
    elif rank == 1:
        blocks = _in_blocks(x, 0)
    else:
        fractals = _in_blocks(_in_blocks(x, rank - 1), rank - 2)
        blocks = movement.transpose(fractals, [*range(rank - 2), -2, -4, -3, -1])
    return movement.reshape(blocks, port.packed_shape)


def _unpacked(x: Term, port: Port) -> Term:
    if port.layout == "NC1HWC0":
        lanes_first = movement.transpose(x, [0, 1, -1, *range(2, len(port.shape))])
        whole = movement.reshape(
            lanes_first, (x.shape[0], x.shape[1] * x.shape[-1], *port.shape[2:])
        )
    else:
        whole = movement.from_fractals(x)
    return movement.crop(whole, list(map(range, port.shape)))
