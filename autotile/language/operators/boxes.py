"""Describe each anchor's box by its shift and its stretch, as detectors are trained to predict."""

from autotile.base import fields
from autotile.base.dtypes import I32
from autotile.errors import InputError
from autotile.language.operators.normalization import EPSILON
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    output,
    read_float32,
    require_floats,
)
from autotile.language.operators.windows import require_rank, require_shape
from autotile.language.tensors import build
from autotile.language.tensors.build import Value
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Lookup, Result, Tensor

_RECORD = 8
"""Elements for each box: ymin, xmin, ymax, xmax, and four that are not read."""


def _encode(
    anchors: Tensor,
    boxes: Tensor,
    samples: Tensor,
    scale_factors: tuple[float, ...],
    epsilon: float,
) -> Result:
    _check(anchors, boxes, samples)
    batch, anchor, code = map(Axis, ("batch", "anchor", "code"), (*samples.shape, 4))
    sample = build.read(samples, batch, anchor)

    def extent(field: int, x: Tensor, *record: Index | Axis) -> tuple[Value, Value]:
        """Twice the centre, and the size."""
        low, high = (read_float32(x, *record, n) for n in (field, field + 2))
        return low + high, high - low + epsilon

    shifts, stretches = [], []
    for field in range(2):
        centre, size = extent(field, boxes, batch, Index.of(Lookup(sample.expr)))
        home, unit = extent(field, anchors, anchor)
        shifts.append((centre - home) / unit * (scale_factors[field] / 2))
        stretches.append(build.log(size / unit) * scale_factors[field + 2])
    value, *others = *shifts, *stretches
    for n, other in enumerate(others, start=1):
        value = build.select(build.compare("lt", Index.of(code), n), value, other)
    nearest = build.apply("min", build.apply("max", sample, 0), boxes.shape[1] - 1)
    known = build.select(build.compare("eq", nearest, sample), value, 0)
    return output([batch, anchor, code], known, anchors.dtype)


def _check(anchors: Tensor, boxes: Tensor, samples: Tensor) -> None:
    require_floats(anchors, boxes)
    require_rank(anchors, "A", "8")
    require_rank(boxes, "B", "G", "8")
    require_shape(anchors, (anchors.shape[0], _RECORD), "[A, 8]")
    require_shape(boxes, (*boxes.shape[:2], _RECORD), "[B, G, 8]")
    require_shape(samples, (boxes.shape[0], anchors.shape[0]), "[B, A]")
    if samples.dtype is not I32:
        raise InputError(f"{samples.name!r} must be int32, not {samples.dtype}")


def _read_scale_factors(value: object, _: Tensor) -> tuple[float, ...]:
    factors = () if value is None else fields.sequence(value, fields.number)
    if len(factors) not in (0, 4):
        raise fields.expected("four numbers, for ty, tx, th and tw", value)
    return factors or (1.0,) * 4


_ATTRS = (Attribute("scale_factors", _read_scale_factors, default=None), EPSILON)

OPERATORS = (
    Operator(
        "bounding_box_encode",
        ("anchors", "boxes", "samples"),
        _encode,
        "boxes",
        _ATTRS,
        example=Example([(8732, 8), (2, 50, 8), (2, 8732)], dtypes={"samples": "int32"}),
    ),
)
