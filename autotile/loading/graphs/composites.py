"""Operators that are spelt out, so that they fuse as a user's own spelling of them does."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from autotile.errors import InputError
from autotile.language.formulas.terms import common_shape
from autotile.loading.graphs.graph import GraphValue, Node
from autotile.loading.graphs.spelling import Spelling, literal


def spelt_out(node: Node) -> list[Node]:
    if node.fault or not (spell := _COMPOSITES.get(node.op)):
        return [node]
    try:
        spell(spelling := Spelling(node.name), node)
    except InputError as error:
        return [replace(node, fault=str(error))]
    return spelling.nodes


def _attention(out: Spelling, node: Node) -> None:
    """Operands are [..., heads, positions, depth] or [batch, positions, heads * depth]."""
    if node.optional(6) or any(value.name for value in node.outputs[3:]):
        raise InputError(
            "attention with padded keys, or with its scores as a result, is not supported"
        )
    q, k, v = node.operands[:3]
    if heads := len(q.shape) == 3 and node.attrs.get("q_num_heads"):
        q, k, v = (
            out.transpose(out.reshape(x, *x.shape[:2], n, x.shape[2] // n), 0, 2, 1, 3)
            for x, n in zip((q, k, v), (heads, *[node.attrs["kv_num_heads"]] * 2), strict=True)
        )
    new_keys = k.shape[-2]
    k, v = _after_past(out, node, k, 1), _after_past(out, node, v, 2)
    k, v = _shared(out, k, q), _shared(out, v, q)
    batch = common_shape(q.shape[:-2], k.shape[:-2])
    scores = out.new("MatMul", q, k, shape=(*batch, q.shape[-2], k.shape[-2]), transB=1)
    scale = node.attrs.get("scale")
    scores = out.new(
        "Mul", scores, literal(q.shape[-1] ** -0.5 if scale is None else scale, q.type)
    )
    if cap := node.attrs.get("softcap"):
        bent = out.new("Tanh", out.new("Div", scores, literal(cap, q.type)))
        scores = out.new("Mul", bent, literal(cap, q.type))
    if (mask := node.optional(3)) and mask.type == "bool":
        scores = out.new("Where", mask, scores, literal(-math.inf, q.type), type=q.type)
    elif mask:
        scores = out.new("Add", scores, mask)
    if node.attrs.get("is_causal"):
        scores = out.new("Causal", scores, past=k.shape[-2] - new_keys)
    y = out.new("MatMul", out.new("Softmax", scores), v, shape=(*batch, q.shape[-2], v.shape[-1]))
    out.write("Reshape", [out.transpose(y, 0, 2, 1, 3) if heads else y], node.y)


def _after_past(out: Spelling, node: Node, new: GraphValue, output: int) -> GraphValue:
    if past := node.optional(3 + output):
        shape = (*new.shape[:2], past.shape[2] + new.shape[2], new.shape[3])
        new = out.new("Concat", past, new, shape=shape, axis=2)
    if node.outputs[output:] and node.outputs[output].name:
        out.write("Reshape", [new], node.outputs[output])
    return new


def _shared(out: Spelling, x: GraphValue, q: GraphValue) -> GraphValue:
    """Each of its heads, once for each head of `q` that reads it."""
    if min(len(x.shape), len(q.shape)) < 3 or not 1 < x.shape[-3] < q.shape[-3]:
        return x
    (*batch, heads, positions, depth), readers = x.shape, q.shape[-3]
    single = out.reshape(x, *batch, heads, 1, positions, depth)
    copies = out.new("Expand", single, shape=(*batch, heads, readers // heads, positions, depth))
    return out.reshape(copies, *batch, readers, positions, depth)


def _rotary_embedding(out: Spelling, node: Node) -> None:
    x, *waves = node.operands[:3]
    if positions := node.optional(3):
        waves = [
            out.new("Gather", w, positions, shape=(*positions.shape, w.shape[1])) for w in waves
        ]
    batch, tokens, pairs = waves[0].shape
    if len(x.shape) == 3:
        heads = node.attrs["num_heads"]
        x, spread = out.reshape(x, *x.shape[:2], heads, x.shape[2] // heads), (batch, tokens, 1)
    else:
        spread = (batch, 1, tokens)
    waves = [out.reshape(wave, *spread, pairs) for wave in waves]
    y = out.new("Rope", x, *waves, shape=x.shape, interleaved=node.attrs.get("interleaved", 0))
    out.write("Reshape", [y], node.y)


def _quantised_product(out: Spelling, node: Node) -> None:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = node.operands
    sums = out.new("MatMulInteger", a, b, a_zero, b_zero, shape=node.y.shape, type="int32")
    if len(a_scale.shape) == 1:
        a_scale = out.reshape(a_scale, a_scale.size, 1)
    scaled = out.new("Mul", out.new("Mul", out.cast(sums, a_scale.type), a_scale), b_scale)
    out.write("QuantizeLinear", [scaled, y_scale, y_zero], node.y)


def _top_k(out: Spelling, node: Node) -> None:
    """The chip ranks along the last axis, largest first, and gives 32-bit indices."""
    x, values, positions = node.x, *node.outputs
    perm = list(range(len(x.shape)))
    perm[node.axis(-1)], perm[-1] = perm[-1], perm[node.axis(-1)]

    def signed(value: GraphValue) -> GraphValue:
        return value if node.attrs.get("largest", 1) else out.new("Neg", value)

    rows, shape = signed(out.transpose(x, *perm)), [values.shape[n] for n in perm]
    best, places = (out.value([rows], shape, kind) for kind in (None, "int32"))
    out.write("Ranking", [rows], best, places)
    out.write("Reshape", [out.transpose(signed(best), *perm)], values)
    out.write("Cast", [out.transpose(places, *perm)], positions)


_COMPOSITES: Mapping[str, Callable[[Spelling, Node], None]] = {
    "Attention": _attention,
    "QLinearMatMul": _quantised_product,
    "RotaryEmbedding": _rotary_embedding,
    "TopK": _top_k,
}
