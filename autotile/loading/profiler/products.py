"""Quantised and grouped matrix products."""

from autotile.akg.operators import NZ
from autotile.errors import InputError
from autotile.language.formulas import movement
from autotile.loading.profiler.calls import (
    ProfiledCall,
    ProfiledWorkload,
    computed,
    each,
    library,
    likeliest,
    require_plain,
    together,
)
from autotile.loading.profiler.tensors import ProfiledTensor

_SCALES = {"min": 0.001, "max": 0.02}


def _operands(
    call: ProfiledCall, w: ProfiledTensor
) -> tuple[ProfiledTensor, ProfiledTensor, ProfiledTensor, bool, str | None]:
    """The rows, the weights and the result, whether the weights are transposed, and assumptions."""
    x, y = call.inputs[0].rows, call.result.rows
    require_plain(x, y)
    (_, depth), (_, columns), unpacked = x.shape, y.shape, None
    matrix = w.shape[-2:]
    if w.format == NZ and len(w.shape) >= 4:
        matrix, w = movement.from_fractals(w.term("w")).shape[-2:], w.shaped(*w.shape[:-2])
    if w.format == NZ:
        unpacked = "weights in ND, not FRACTAL_NZ"
    slack = 31 if unpacked else 0

    def fits(*shape: int) -> bool:
        return len(matrix) == 2 and all(
            0 <= a - b <= slack for a, b in zip(matrix, shape, strict=True)
        )

    shapes = {False: (depth, columns), True: (columns, depth)}
    is_transposed, assumed = likeliest((t for t in shapes if fits(*shapes[t])), "transpose_b")
    w = w.shaped(*w.shape[:-2], *shapes[is_transposed])
    return x, w, y, is_transposed, together(assumed, unpacked)


def _scale(x: ProfiledTensor, *shape: int) -> ProfiledTensor:
    """The vendor packs a float32 scale into 64 bits, and may give one for all columns."""
    return ProfiledTensor(shape, x.type_name if x.is_float else "float", "ND", _SCALES)


def _one_matrix(w: ProfiledTensor) -> ProfiledTensor:
    if w.size != w.shape[-2] * w.shape[-1]:
        raise InputError("a batch of quantised weights is not supported")
    return w.shaped(*w.shape[-2:])


def _quantised(call: ProfiledCall) -> ProfiledWorkload:
    a, b, y, is_transposed, assumed = _operands(call, call.take(2)[1])
    (rows, depth), columns, others = a.shape, y.shape[1], call.optional(2)
    inputs = {"a": a, "b": _one_matrix(b)}
    scales = [x for x in others if x.type_name != "int32"]
    bias = next((x for x in others if x.type_name == "int32"), None)
    if len(scales) > 1 and scales[-1].size == rows:
        inputs["row_scale"] = _scale(scales.pop(), rows)
    if scales and y.type_name != "int32":
        inputs["column_scale"] = _scale(scales[0], columns)
        bias = bias or next((x for x in scales[1:] if x.size == columns), None)
    if bias:
        inputs["bias"] = bias.shaped(columns)
    attrs = {"transpose_b": is_transposed, "out_dtype": y.dtype}
    if "column_scale" not in inputs:
        inputs.pop("row_scale", None)
        return ProfiledWorkload(library("matmul", inputs, **attrs), assumed)
    if "row_scale" in inputs and (not bias or bias.is_float):
        return ProfiledWorkload(library("quant_matmul", inputs, **attrs), assumed)
    total = f"sum(a[i, k] * b[{'j, k' if is_transposed else 'k, j'}] for k in range({depth}))"
    if bias and not bias.is_float:
        total = f"({total} + bias[j])"
    total += " * column_scale[j]" + " * row_scale[i]" * ("row_scale" in inputs)
    total += " + bias[j]" if bias and bias.is_float else ""
    return ProfiledWorkload(computed(call, inputs, [f"y[i, j] = {total}"], {"y": y}), assumed)


def _weights_quantised(call: ProfiledCall) -> ProfiledWorkload:
    _, w, scale = call.take(3)
    a, b, y, is_transposed, assumed = _operands(call, w)
    depth, columns = a.shape[1], y.shape[1]
    if scale.size not in (1, columns):
        raise InputError("scales for groups of weights are not supported")
    inputs = {"a": a, "b": _one_matrix(b), "scale": _scale(scale, columns)}
    weight = f"b[{'j, k' if is_transposed else 'k, j'}]"
    line = f"y[i, j] = sum(a[i, k] * {weight} for k in range({depth})) * scale[j]"
    left_out = "no offset or bias" if call.optional(3) else None
    return ProfiledWorkload(computed(call, inputs, [line], {"y": y}), together(assumed, left_out))


def _grouped(call: ProfiledCall) -> ProfiledWorkload:
    _, w = call.take(2)
    others = call.optional(2)
    if len(w.shape) == (4 if w.format == NZ and len(w.shape) > 3 else 2):  # a list of weights
        count = 1 + others.count(w)
        w, others = w.shaped(count, *w.shape), [x for x in others if x != w]
    x, w, y, is_transposed, assumed = _operands(call, w)
    if len(w.shape) != 3 or len(call.outputs) > 1 or x.shape[0] != y.shape[0]:
        raise InputError("only groups of the rows of one tensor are supported")
    count, (rows, depth), columns = w.shape[0], x.shape, y.shape[1]
    used = min(call.sizes.get("rows", rows), rows)
    busy = min(call.sizes.get("experts", count), count, used)
    ends = [min(n + 1, busy) * used // busy for n in range(count)]
    is_even = (used, busy) == (rows, min(count, rows))
    inputs = {
        "x": x,
        "w": w,
        "ends": ProfiledTensor((count,), "int32", "ND", None if is_even else ends),
    }
    is_known = "rows" in call.sizes or "experts" in call.sizes
    assumed = together(
        assumed, f"{used:,} rows spread evenly over {busy:,} experts (--dim rows, --dim experts)"
    )
    per_column = [one for one in others if one.size == count * columns]
    if x.type_name == w.type_name and (x.is_float or y.type_name == "int32"):
        if per_column:
            inputs["bias"] = per_column[0].shaped(count, columns)
        document = library("grouped_matmul", inputs, transpose_b=is_transposed)
        return ProfiledWorkload(document, assumed, is_known)
    weight = f"w[group[i], {'j, k' if is_transposed else 'k, j'}]"
    total = f"sum(x[i, k] * {weight} for k in range({depth}))"
    if scale := next((one for one in per_column if one.type_name != "int32"), None):
        inputs["column_scale"] = _scale(scale, count, columns)
        total += " * column_scale[group[i], j]"
    if scale := next((one for one in others if one.is_float and one.shape == (rows,)), None):
        inputs["row_scale"] = _scale(scale, rows)
        total += " * row_scale[i]"
    lines = (
        f"group[i < {rows}] = min(e if i < ends[e] else {count} for e in range({count}))",
        f"y[i, j] = {total}",
    )
    return ProfiledWorkload(computed(call, inputs, lines, {"y": y}), assumed, is_known)


READERS = {
    **each("QuantBatchMatmul QuantMatmul PpMatMulI8 PpMatMulW8A8", _quantised),
    **each("WeightQuantBatchMatmul", _weights_quantised),
    **each("GroupedMatmul GroupedMatmulWeightNz", _grouped),
}
