"""The keys of a workload that declare tensors: `inputs` and `outputs`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from autotile import fields
from autotile.dtypes import DType, parse_dtype
from autotile.errors import InputError, suggest
from autotile.tensors.limits import check_shape
from autotile.tensors.nodes import Result, Tensor
from autotile.tensors.parser import Output


def read_inputs(spec: object) -> tuple[Tensor, ...]:
    inputs = tuple(fields.each(spec, _read_input).values())
    if not inputs:
        raise InputError("expected at least one, such as `x: {shape: [8, 64], dtype: float16}`")
    return inputs


def read_outputs(spec: object, inputs: Sequence[Tensor]) -> dict[str, Output]:
    outputs = fields.each(spec, lambda _, entry: _read_output(entry, inputs))
    for tensor, writers in Counter(output.overwrites for output in outputs.values()).items():
        if tensor and writers > 1:
            raise InputError(f"{writers} outputs overwrite {tensor.name!r}")
    return outputs


def input_spec(tensor: Tensor) -> dict[str, Any]:
    return {"shape": list(tensor.shape), "dtype": tensor.dtype.value}


def output_spec(result: Result) -> dict[str, Any]:
    overwrites = {"overwrites": result.overwrites.name} if result.overwrites else {}
    return input_spec(result.tensor) | overwrites


def _read_input(name: str, spec: object) -> Tensor:
    entry = fields.mapping(spec, ("shape", "dtype"), required=("shape", "dtype"))
    shape = fields.entry(entry, "shape", _read_shape)
    return Tensor(name, shape, fields.entry(entry, "dtype", _read_dtype))


def _read_output(spec: object, inputs: Sequence[Tensor]) -> Output:
    entry = fields.mapping(spec, ("shape", "dtype", "overwrites"))
    shape = fields.optional(entry, "shape", _read_shape, None)
    dtype = fields.optional(entry, "dtype", _read_dtype, None)
    name = fields.optional(entry, "overwrites", fields.text, None)
    if name is None:
        return Output(shape, dtype)
    by_name = {tensor.name: tensor for tensor in inputs}
    if not (old := by_name.get(name)):
        raise InputError(f"overwrites: {name!r} is not an input; {suggest(name, by_name)}")
    if shape not in (None, old.shape) or dtype not in (None, old.dtype):
        raise InputError(
            f"overwrites {name!r}, so it needs the shape {list(old.shape)} and dtype {old.dtype}"
        )
    return Output(old.shape, old.dtype, old)


def _read_shape(value: object) -> tuple[int, ...]:
    shape = fields.sequence(value, fields.integer)
    if any(extent < 1 for extent in shape):
        raise InputError(f"every extent must be at least 1, got {list(shape)}")
    check_shape(shape)
    return shape


def _read_dtype(value: object) -> DType:
    return parse_dtype(fields.text(value))
