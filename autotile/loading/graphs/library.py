"""Nodes that are library operators, and so share their winners with workloads written by hand."""

import math
from collections.abc import Mapping
from typing import Any

from autotile.base.dtypes import F16, DType
from autotile.language.formulas.terms import common_shape
from autotile.language.formulas.writing import spec
from autotile.loading.graphs import arithmetic
from autotile.loading.graphs.graph import Node
from autotile.loading.graphs.ports import C0, Draft, Layout, Port, element_type, plain
from autotile.loading.graphs.rewrites import permutation
from autotile.machine.targets import Target

_UNARY = ("Abs", "Exp", "Log", "Neg", "Relu", "Sigmoid", "Sqrt", "Tanh")
_BINARY = {op: op.lower() for op in ("Add", "Div", "Mul", "Sub")}
_BINARY |= {"Bias": "add", "Sum": "add", "Max": "maximum", "Min": "minimum"}
_NORMS = {"LayerNormalization": ("layer_norm", 3), "RMSNormalization": ("rms_norm", 2)}


def library_draft(
    op: str, inputs: Mapping[str, Port], result: Port, precision: DType, attrs: Mapping[str, Any]
) -> Draft:
    specs = {name: spec(port.term(name, precision)) for name, port in inputs.items()}
    return Draft({"op": op, "inputs": specs, "attrs": attrs}, tuple(inputs.values()), (result,))


def matmul(node: Node, precision: DType, target: Target) -> Draft:
    """Against a single matrix, the batch is just more rows."""
    a, b, *bias = node.operands
    transpose_a, transpose_b = (bool(node.attrs.get(flag)) for flag in ("transA", "transB"))
    left = a.shape if len(a.shape) > 1 else (1, *a.shape)
    right = b.shape if len(b.shape) > 1 else (*b.shape, 1)
    if len(right) == 2 and not transpose_a:
        left = (math.prod(left[:-1]), left[-1])
    rows, columns = left[-1 if transpose_a else -2], right[-2 if transpose_b else -1]
    # A chip that cannot cut rows into fractals as it loads them keeps its matrices in fractals.
    loads_rows = target.has("copy_gm_to_cbuf_multi_nd2nz_b16")
    is_fractal = not loads_rows and min(rows, columns) >= C0 and element_type(a, precision) is F16
    layout: Layout = "FRACTAL_NZ" if is_fractal else "ND"
    inputs = {"a": Port(a.root, left, layout), "b": Port(b.root, right, layout)}
    if bias:
        inputs["bias"] = Port(bias[0].root, (columns,), layout)
    result = Port(node.y, (*common_shape(left[:-2], right[:-2]), rows, columns), layout)
    attrs = {"transpose_a": transpose_a, "transpose_b": transpose_b, "layout": layout}
    return library_draft("matmul", inputs, result, precision, attrs)


def grouped_matmul(node: Node, precision: DType) -> Draft:
    inputs = dict(zip(("x", "w", "ends", "bias"), map(plain, node.operands), strict=False))
    return library_draft("grouped_matmul", inputs, plain(node.y), precision, {})


def transpose(node: Node, precision: DType) -> Draft:
    attrs = {"perm": permutation(node)}
    return library_draft("transpose", {"x": plain(node.x)}, plain(node.y), precision, attrs)


def as_library_operator(node: Node, draft: Draft, precision: DType) -> Draft:
    """The draft of a chain of one node, said more plainly if the library has the operator."""
    has_one_result = [port.value for port in draft.results] == [node.y]
    if not has_one_result or len(draft.inputs) != len(arithmetic.operands(node)):
        return draft
    is_blocked_norm = node.op in _NORMS and draft.results[0].layout != "ND"
    if is_blocked_norm or not (found := _operator(node, precision)):
        return draft
    op, attrs = found
    names = ("x", "gamma", "beta") if node.op in _NORMS else ("x", "y")
    inputs = dict(zip(names, draft.inputs, strict=False))
    return library_draft(op, inputs, draft.results[0], precision, attrs)


def _operator(node: Node, precision: DType) -> tuple[str, dict[str, Any]] | None:
    axes, count = arithmetic.RULES[node.op].axes(node), len(node.operands)
    match node.op:
        case op if op in _UNARY:
            return op.lower(), {}
        case op if op in _BINARY and count == 2:
            return _BINARY[op], {}
        case "Cast":
            return "cast", {"to": element_type(node.y, precision)}
        case "Gelu" if node.attrs.get("approximate") == "tanh":
            return "gelu", {}
        case "Softmax" if len(axes) == 1:
            return "softmax", {"axis": axes[0]}
        case "ReduceSum" | "ReduceMean" | "ReduceMax" | "ReduceMin" as op if axes:
            keep = bool(node.attrs.get("keepdims", True))
            return f"reduce_{op.removeprefix('Reduce').lower()}", {"axis": axes, "keepdims": keep}
        case op if op in _NORMS and count == _NORMS[op][1] and len(axes) == 1:
            is_plain = all(weight.shape == node.x.shape[-1:] for weight in node.operands[1:])
            if is_plain:
                return _NORMS[op][0], {"epsilon": node.attrs.get("epsilon", 1e-5)}
    return None
