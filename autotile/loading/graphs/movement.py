"""What the operators that only move elements compute. Each is a kernel of its own.

In NC1HWC0 a term has one axis more than the node knows of, at the end.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from autotile.base.dtypes import F32
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.syntax import binary
from autotile.language.formulas.terms import Term
from autotile.loading.graphs import resizing
from autotile.loading.graphs.graph import GraphValue, Node, shortest
from autotile.loading.graphs.ports import C0


def operands(node: Node) -> list[GraphValue]:
    if node.op in ("Concat", "GatherAt", "GatherElements", "GatherND", "Rope"):
        return node.operands
    return node.operands[: 2 if node.op == "Gather" and _fixed_span(node) is None else 1]


def keeps_channel_blocks(node: Node) -> bool:
    if node.op == "Concat" and node.axis(0) == 1:
        return all(value.shape[1] % C0 == 0 for value in node.operands)
    if node.op in ("Resize", "Upsample"):
        return resizing.keeps_channels(node)
    return node.op in ("Concat", "Pad") and node.x.shape[:2] == node.y.shape[:2]


def _concatenate(node: Node, *parts: Term) -> list[Term]:
    return [movement.concatenate(parts, node.axis(0))]


def _cropped(x: Term, spans: Mapping[int, range]) -> Term:
    return movement.crop(x, [spans.get(axis, range(n)) for axis, n in enumerate(x.shape)])


def _slice(node: Node, x: Term) -> list[Term]:
    starts, ends = node.argument("starts", 1), node.argument("ends", 2)
    axes = node.argument("axes", 3, range(len(starts)))
    cuts = zip(axes, starts, ends, node.argument("steps", 4, [1] * len(starts)), strict=True)
    return [_cropped(x, {n % len(x.shape): range(x.shape[n])[slice(*cut)] for n, *cut in cuts})]


def _split(node: Node, x: Term) -> list[Term]:
    axis = node.axis(0)
    edges = itertools.accumulate((part.shape[axis] for part in node.outputs), initial=0)
    return [_cropped(x, {axis: range(*span)}) for span in itertools.pairwise(edges)]


def _gather(node: Node, x: Term, positions: Term | None = None) -> list[Term]:
    axis = node.axis(0)
    if positions is None:
        return [movement.reshape(_cropped(x, {axis: _fixed_span(node) or range(0)}), node.y.shape)]
    return [movement.gather(x, _from_start(node, positions), axis)]


def _gather_elements(node: Node, x: Term, positions: Term) -> list[Term]:
    axis, place = node.axis(0), terms.indices(positions.shape)
    element = x[[*place[:axis], _from_start(node, positions)[place], *place[axis + 1 :]]]
    return [Term("gathered", positions.shape, x.dtype, lambda x: x, (element,))]


def _gather_at(node: Node, x: Term, *positions: Term) -> list[Term]:
    """One tensor of subscripts for each leading axis, broadcast against the others."""
    rank, place = max(len(one.shape) for one in positions), terms.indices(node.y.shape)
    wrapped = map(_wrapped, positions, x.shape)
    found = [one[terms.stretched(one.shape, place[:rank])] for one in wrapped]
    return [Term("gathered", node.y.shape, x.dtype, lambda x: x, (x[[*found, *place[rank:]]],))]


def _gather_nd(node: Node, x: Term, places: Term) -> list[Term]:
    if node.attrs.get("batch_dims"):
        raise InputError("batch_dims is not supported")
    *lead, depth = places.shape
    columns = (_cropped(places, {len(lead): range(n, n + 1)}) for n in range(depth))
    return _gather_at(node, x, *(movement.reshape(one, lead) for one in columns))


def _wrapped(positions: Term, extent: int) -> Term:
    return terms.apply("from_start", lambda at: binary("%", at, extent), positions)


def _from_start(node: Node, positions: Term) -> Term:
    known, extent = node.operands[1].array, node.x.shape[node.axis(0)]
    if node.attrs.get("from_start") or (known is not None and (known >= 0).all()):
        return positions
    return _wrapped(positions, extent)


def _rotate(node: Node, x: Term, cos: Term, sin: Term) -> list[Term]:
    last, pairs, is_woven = len(x.shape) - 1, cos.shape[-1], node.attrs["interleaved"]
    turned = range(2 * pairs)
    halves = (turned[::2], turned[1::2]) if is_woven else (turned[:pairs], turned[pairs:])
    real, imaginary = (terms.cast(_cropped(x, {last: half}), F32) for half in halves)
    parts = [
        terms.apply("real", lambda a, b, c, s: a * c - b * s, real, imaginary, cos, sin),
        terms.apply("imaginary", lambda a, b, c, s: b * c + a * s, real, imaginary, cos, sin),
    ]
    if is_woven:
        woven = movement.concatenate([movement.reshape(one, (*one.shape, 1)) for one in parts], -1)
        parts = [movement.reshape(woven, (*x.shape[:-1], len(turned)))]
    if rest := range(len(turned), x.shape[-1]):
        parts.append(_cropped(x, {last: rest}))
    return [movement.concatenate(parts, last)]


def _fixed_span(node: Node) -> range | None:
    """The indices of a Gather, if they are known and make a slice."""
    if (known := node.operands[1].array) is None or not known.size:
        return None
    first, *_ = places = (known.ravel() % node.x.shape[node.axis(0)]).tolist()
    span = range(first, first + len(places))
    return span if list(span) == places else None


def _pad(node: Node, x: Term) -> list[Term]:
    if (mode := node.attrs.get("mode", "constant")) != "constant":
        raise InputError(f"padding by {mode!r} is not supported")
    rank = len(node.x.shape)
    axes = node.argument("axes", 3, range(rank))
    margins = {n % rank: margin for n, margin in zip(axes, node.argument("pads", 1), strict=False)}
    before = [margins.get(axis, 0) for axis in range(len(x.shape))]
    fill = terms.constant(shortest(np.ravel(node.argument("value", 2, 0)).item()), x.dtype)
    return [movement.pad(x, before, _resized(node, x), fill)]


def _resized(node: Node, x: Term) -> terms.Shape:
    pairs: Sequence[tuple[int, int]] = list(zip(node.x.shape, node.y.shape, strict=True))
    changes = {axis: new for axis, (old, new) in enumerate(pairs) if new != old}
    return tuple(changes.get(axis, extent) for axis, extent in enumerate(x.shape))


RULES: Mapping[str, Callable[..., list[Term]]] = {
    "Concat": _concatenate,
    "Expand": lambda node, x: [movement.broadcast(x, node.y.shape)],
    "Gather": _gather,
    "GatherAt": _gather_at,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Pad": _pad,
    "Rope": _rotate,
    "Resize": resizing.resize,
    "Slice": _slice,
    "Split": _split,
    "Tile": lambda node, x: [movement.tile(x, node.y.shape)],
    "Upsample": resizing.resize,
}
