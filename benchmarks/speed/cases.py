"""Everyday workloads whose size can be multiplied."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]


def _op(op: str, target: str, *shapes: list[int], **attrs: object) -> Document:
    inputs = {f"x{n}": {"shape": shape, "dtype": "float16"} for n, shape in enumerate(shapes)}
    return {"op": op, "target": target, "inputs": inputs, "attrs": attrs}


FIRST, SECOND = "ascend910", "ascend910b3"
WINDOW = {"stride": [1, 1], "padding": [1, 1, 1, 1]}

# Each takes a scale, and has that scale squared times the elements in its largest input.
VECTOR: dict[str, Callable[[int], Document]] = {
    "add": lambda s: _op("add", SECOND, [1000 * s, 1000 * s], [1000 * s]),
    "gelu": lambda s: _op("gelu", FIRST, [512 * s, 3072 * s]),
    "reduce_sum": lambda s: _op("reduce_sum", SECOND, [1000 * s, 1000 * s], axis=0),
    "softmax": lambda s: _op("softmax", FIRST, [1024 * s * s, 1000]),
    "layer_norm": lambda s: _op("layer_norm", SECOND, [2048 * s * s, 768], [768], [768]),
    "transpose": lambda s: _op("transpose", FIRST, [1000 * s, 1000 * s], perm=[1, 0]),
    "space_to_batch_nd": lambda s: _op(
        "space_to_batch_nd",
        FIRST,
        [s * s, 33, 33, 1024],
        block_shape=[2, 2],
        paddings=[[5, 0], [5, 0]],
    ),
    "max_pool2d": lambda s: _op(
        "max_pool2d", SECOND, [2 * s * s, 112, 112, 64], window=[3, 3], **WINDOW
    ),
}
CUBE: dict[str, Callable[[int], Document]] = {
    # About the largest that is verified whole.
    "matmul, 910": lambda s: _op("matmul", FIRST, [1600 * s, 1600 * s], [1600 * s, 1600 * s]),
    "matmul, 910B": lambda s: _op("matmul", SECOND, [1024 * s, 1024 * s], [1024 * s, 1024 * s]),
    "conv2d, 910": lambda s: _op(
        "conv2d", FIRST, [8 * s * s, 4, 56, 56, 16], [36, 4, 16, 16], kernel=[3, 3], **WINDOW
    ),
    "conv2d, 910B": lambda s: _op(
        "conv2d", SECOND, [8 * s * s, 16, 14, 14, 16], [144, 16, 16, 16], kernel=[3, 3], **WINDOW
    ),
}
CASES = VECTOR | CUBE
