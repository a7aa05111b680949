"""The vector work of a decoder layer: norms, rotations, quantisation and the routing to experts."""

from collections.abc import Iterator, Sequence
from functools import partial

from autotile.base.dtypes import F32
from autotile.errors import InputError
from autotile.language.formulas import movement, terms
from autotile.language.formulas.terms import Term
from autotile.loading.profiler.calls import (
    ProfiledCall,
    ProfiledWorkload,
    computed,
    each,
    formula,
    library,
    require_plain,
)
from autotile.loading.profiler.tensors import ProfiledTensor

_SHARES = {"min": 0.01, "max": 1}


def _quantising(value: str, y: ProfiledTensor) -> tuple[list[str], dict[str, ProfiledTensor]]:
    """The lines and outputs that give each row of `value[i, j]` its own scale."""
    lines = [
        f"top[i] = max(abs({value}[i, j]) for j in range({y.shape[1]}))",
        f"y[i, j] = round({value}[i, j] * (127 / max(top[i], 1e-30)))",
        "scale[i] = top[i] / 127",
    ]
    return lines, {"y": y, "scale": ProfiledTensor(y.shape[:1], "float", "ND")}


def _fused_norm(call: ProfiledCall, *, adds: bool, centres: bool = False) -> ProfiledWorkload:
    """The outputs' types tell whether it quantises, and its name how."""
    x, y = call.take(2 + adds)[0].rows, call.result.rows
    require_plain(x)
    width = x.shape[1]
    weights = [w.shaped(width) for w in call.optional(1 + adds) if w.is_float and w.size == width]
    if not weights:
        raise InputError(f"no weights have the {width} elements of a row")
    inputs = {"x": x, **({"residual": call.inputs[1].rows} if adds else {}), "gamma": weights[0]}
    if adds and y.is_float and len(weights) == 1 and not centres:
        return ProfiledWorkload(library("add_rms_norm", inputs))
    lines = ["whole[i, j] = float32(x[i, j])" + " + residual[i, j]" * adds]
    row, outputs = "whole", {"y": y}
    if centres:
        lines += [
            f"mean[i] = sum(whole[i, j] for j in range({width})) / {width}",
            "centred[i, j] = whole[i, j] - mean[i]",
        ]
        row = "centred"
    squares = f"sum({row}[i, j] * {row}[i, j] for j in range({width}))"
    lines.append(f"factor[i] = rsqrt({squares} / {width} + 1e-5)")
    norm = f"{row}[i, j] * factor[i] * gamma[j]"
    if len(weights) > 1:
        inputs["beta"], norm = weights[1], f"{norm} + beta[j]"
    if y.is_float:
        lines.append(f"y[i, j] = {norm}")
    elif "dynamic" in call.op.lower():
        last, outputs = _quantising("norm", y)
        lines += [f"norm[i, j] = {norm}", *last]
    else:
        inputs["step"] = ProfiledTensor((width,), "float", "ND", _SHARES)
        lines.append(f"y[i, j] = round(({norm}) * step[j])")
    if adds:
        lines.append("total[i, j] = whole[i, j]")
        outputs["total"] = x
    return ProfiledWorkload(computed(call, inputs, lines, outputs))


def _dynamic_quant(call: ProfiledCall) -> ProfiledWorkload:
    x = call.inputs[0].rows
    if not (smooth := [w for w in call.optional(1) if w.is_float and w.size == x.shape[1]]):
        return ProfiledWorkload(library("dynamic_quant", {"x": x}))
    lines, outputs = _quantising("smoothed", call.result.rows)
    lines.insert(0, "smoothed[i, j] = float32(x[i, j]) * smooth[j]")
    inputs = {"x": x, "smooth": smooth[0].shaped(x.shape[1])}
    return ProfiledWorkload(computed(call, inputs, lines, outputs))


def _static_quant(call: ProfiledCall) -> ProfiledWorkload:
    inputs, value = {"x": call.take(2)[0].rows}, "float32(x[i, j])"
    for (name, sign), w in zip((("scale", "*"), ("offset", "+")), call.inputs[1:], strict=False):
        inputs[name] = w.shaped(w.size)
        value += f" {sign} {name}[{'j' if w.size > 1 else 0}]"
    outputs = {"y": call.result.rows}
    return ProfiledWorkload(computed(call, inputs, [f"y[i, j] = round({value})"], outputs))


def _swiglu_quant(call: ProfiledCall) -> ProfiledWorkload:
    x, y = call.inputs[0].rows, call.result.rows
    inputs, element, assumed = {"x": x}, "float32(x[i, {0}])", None
    if not x.is_float:
        inputs["column_scale"] = ProfiledTensor(x.shape[1:], "float", "ND", _SHARES)
        inputs["row_scale"] = ProfiledTensor(x.shape[:1], "float", "ND", _SHARES)
        element += " * column_scale[{0}] * row_scale[i]"
        assumed = "one scale for each row and each column"
    half, (last, outputs) = y.shape[1], _quantising("gated", y)
    lines = [
        f"gate[i, j < {half}] = {element.format('j')}",
        f"gated[i, j] = gate[i, j] * sigmoid(gate[i, j]) * {element.format(f'j + {half}')}",
    ]
    return ProfiledWorkload(computed(call, inputs, lines + last, outputs), assumed)


def _rotated(x: Term, cos: Term, sin: Term) -> Term:
    *rows, last = map(range, x.shape)
    half = len(last) // 2
    first, second = (movement.crop(x, [*rows, part]) for part in (last[:half], last[half:]))
    negated = terms.apply("negated", lambda value: value * -1, terms.cast(second, F32))
    turned = movement.concatenate([negated, terms.cast(first, F32)], -1)
    operands = terms.cast(x, F32), cos, turned, sin
    return terms.apply("y", lambda a, c, b, s: a * c + b * s, *operands, dtype=x.dtype)


def _rope(count: int, call: ProfiledCall) -> ProfiledWorkload:
    """`count` tensors are rotated: the queries, and perhaps the keys."""
    *rotated, cos, sin = call.take(count + 2)
    require_plain(*rotated)
    tokens, size = cos.rows.shape
    if len(cos.shape) == 2 and rotated[0].shape[:1] == (tokens,):  # ATB's heads have no axis
        cos, sin = (wave.shaped(tokens, 1, size) for wave in (cos, sin))
        rotated = [x.shaped(tokens, _whole(x.size, tokens * size), size) for x in rotated]
    if size % 2 or not all(x.shape for x in rotated):
        raise InputError("a head has no two halves")

    def define(*operands: Term) -> Sequence[Term]:
        return [_rotated(x, *operands[count:]) for x in operands[:count]]

    return ProfiledWorkload(formula(call, [*rotated, cos, sin], define), "halves are rotated")


def _rope_from_table(call: ProfiledCall) -> ProfiledWorkload:
    positions, q, k, table = call.take(4)
    tokens, (places, size) = q.rows.shape[0], table.rows.shape
    heads = [x.shaped(tokens, _whole(x.size, tokens * size), size) for x in (q, k)]
    inputs = {"at": positions.shaped(tokens).below(places), "table": table.rows}
    half = size // 2

    def lines() -> Iterator[str]:
        for x in "qk":
            own, (cos, sin) = (
                f"float32({x}[t, {x}h, d])",
                (f"table[at[t], d{{{n}}}]" for n in (0, 1)),
            )
            low = f"{own} * {cos} - float32({x}[t, {x}h, d + {half}]) * {sin}"
            high = f"{own} * {cos} + float32({x}[t, {x}h, d - {half}]) * {sin}"
            low, high = low.format("", f" + {half}"), high.format(f" - {half}", "")
            yield f"{x}_out[t, {x}h, d] = {low} if d < {half} else {high}"

    inputs |= dict(zip("qk", heads, strict=True))
    outputs = dict(zip(("q_out", "k_out"), heads, strict=True))
    assumed = "the halves of whole heads are rotated"
    return ProfiledWorkload(computed(call, inputs, lines(), outputs), assumed)


def _whole(size: int, part: int) -> int:
    if size % part:
        raise InputError(f"{size:,} elements are not whole parts of {part:,}")
    return size // part


def _gating(call: ProfiledCall) -> ProfiledWorkload:
    document = library("top_k", {"x": call.inputs[0].rows}, k=call.result.rows.shape[1])
    return ProfiledWorkload(document, "only the choice of experts, not their shares", False)


def _dispatch(call: ProfiledCall) -> ProfiledWorkload:
    x, y = call.inputs[0].rows, call.result.rows
    inputs = {"x": x, "token": ProfiledTensor(y.shape[:1], "int32", "ND").below(x.shape[0])}
    lines, outputs = ["y[i, j] = x[token[i], j]"], {"y": y}
    if x.is_float and not y.is_float:
        lines, outputs = _quantising("row", y)
        lines.insert(0, "row[i, j] = float32(x[token[i], j])")
    document = computed(call, inputs, lines, outputs)
    return ProfiledWorkload(document, "only the rows' copies, not their sorting", False)


def _combine(call: ProfiledCall) -> ProfiledWorkload:
    rows, y = call.inputs[0].rows, call.result.rows
    listed = next((x for x in call.optional(1) if x.is_index), rows.shaped(rows.shape[0]))
    shape = y.shape[0], _whole(listed.size, y.shape[0])
    shares = next((x for x in call.optional(1) if x.is_float and x.size == listed.size), rows)
    inputs = {
        "rows": rows,
        "places": ProfiledTensor(shape, "int32", "ND").below(rows.shape[0], distinct=True),
        "shares": ProfiledTensor(shape, shares.type_name, "ND", _SHARES),
    }
    total = f"sum(shares[t, c] * rows[places[t, c], h] for c in range({shape[1]}))"
    for n, skip in enumerate(x for x in call.optional(1) if x.is_float and x.rows.shape == y.shape):
        inputs[f"skip{n}"] = skip.rows
        total += f" + skip{n}[t, h]"
    return ProfiledWorkload(computed(call, inputs, [f"y[t, h] = {total}"], {"y": y}))


def _group_ends(call: ProfiledCall) -> ProfiledWorkload:
    x, y = call.inputs[0], call.result
    line = f"y[e] = sum(1 if expert[r] <= e else 0 for r in range({x.size}))"
    inputs = {"expert": x.shaped(x.size).below(y.size)}
    return ProfiledWorkload(computed(call, inputs, [line], {"y": y.shaped(y.size)}))


READERS = {
    **each(
        "AddRmsNorm AddRmsNormBias InplaceAddRmsNorm AddRmsNormCast AddRmsNormQuant "
        "AddRmsNormDynamicQuant",
        partial(_fused_norm, adds=True),
    ),
    **each("RmsNormQuant RmsNormDynamicQuant", partial(_fused_norm, adds=False)),
    **each(
        "AddLayerNorm InplaceAddLayerNorm AddLayerNormQuant",
        partial(_fused_norm, adds=True, centres=True),
    ),
    **each("DynamicQuant", _dynamic_quant),
    **each("AscendQuant Quantize QuantPerChannel", _static_quant),
    **each("SwiGluQuant DequantSwigluQuant", _swiglu_quant),
    **each("RotaryMul RotaryPositionEmbedding InterleaveRope", partial(_rope, 1)),
    **each("ApplyRotaryPosEmb Rope", partial(_rope, 2)),
    **each("RopeWithSinCosCache", _rope_from_table),
    **each("MoeGatingTopK MoeGatingTopKSoftmax", _gating),
    **each("MoeInitRouting MoeInitRoutingCustom MoeInitRoutingQuant MoeTokenPermute", _dispatch),
    **each("MoeFinalizeRouting MoeTokenUnpermute", _combine),
    **each("MoeComputeExpertTokens", _group_ends),
}
