"""What matrix products and convolutions share: sums of products, accumulated in 32 bits."""

from collections.abc import Sequence

from autotile.base.dtypes import F32, I8, I32, DType
from autotile.errors import InputError
from autotile.language.tensors import build
from autotile.language.tensors.build import Value
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Tensor


def accumulator_for(a: Tensor, b: Tensor) -> DType:
    if a.dtype is not b.dtype:
        raise InputError(f"{a.name!r} is {a.dtype} but {b.name!r} is {b.dtype}; cast one first")
    if not a.dtype.is_float and a.dtype is not I8:
        raise InputError(f"takes floats or int8, but {a.name!r} is {a.dtype}")
    return F32 if a.dtype.is_float else I32


def result_dtype(x: Tensor) -> DType:
    return x.dtype if x.dtype.is_float else I32


def sum_of_products(over: Sequence[Axis], a: Value, b: Value, accumulator: DType) -> Value:
    return build.reduce("sum", over, build.cast(a, accumulator) * build.cast(b, accumulator))


def as_sums(bias: Tensor, element: Value, accumulator: DType) -> Value:
    if bias.dtype.is_float != accumulator.is_float:
        raise InputError(f"{bias.name!r} is {bias.dtype}, but the sums are {accumulator}")
    return build.cast(element, accumulator)


def joined(axes: Sequence[Axis]) -> Index:
    position = Index.of(0)
    for axis in axes:
        position = position * axis.extent + Index.of(axis)
    return position
