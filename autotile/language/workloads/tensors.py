"""The keys of a workload that declare tensors: `inputs` and `outputs`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from autotile.base import fields, limits
from autotile.base.aliases import Numeric
from autotile.base.dtypes import DType, parse_dtype
from autotile.base.ranges import Ranges, Varying
from autotile.errors import InputError, suggest
from autotile.language.tensors.limits import MAX_TENSORS, check_shape
from autotile.language.tensors.nodes import Result, Tensor
from autotile.language.tensors.parser import Output
from autotile.language.workloads.values import Values


def read_inputs(spec: object, sizes: Ranges = ()) -> tuple[Tensor, ...]:
    limits.check("inputs", len(fields.mapping(spec)), MAX_TENSORS)
    return tuple(fields.each(spec, partial(_read_input, sizes=sizes)).values())


def read_values(spec: object, inputs: Sequence[Tensor]) -> dict[str, Values]:
    """Of those inputs that have any."""
    by_name = {tensor.name: tensor for tensor in inputs}

    def read(name: str, entry: object) -> Values | None:
        reader = partial(Values.from_spec, shape=by_name[name].shape, dtype=by_name[name].dtype)
        return fields.optional(fields.mapping(entry), "values", reader, None)

    return {name: values for name, values in fields.each(spec, read).items() if values}


def read_outputs(spec: object, inputs: Sequence[Tensor], sizes: Ranges = ()) -> dict[str, Output]:
    outputs = fields.each(spec, lambda _, entry: _read_output(entry, inputs, sizes))
    for tensor, writers in Counter(output.overwrites for output in outputs.values()).items():
        if tensor and writers > 1:
            raise InputError(f"{writers} outputs overwrite {tensor.name!r}")
    return outputs


def input_spec(tensor: Tensor, values: Values | None = None) -> dict[str, Any]:
    shape = [str(n) if isinstance(n, Varying) else n for n in tensor.shape]
    held = {"values": values.to_spec()} if values else {}
    return {"shape": shape, "dtype": tensor.dtype.value, **held}


def output_spec(result: Result) -> dict[str, Any]:
    overwrites = {"overwrites": result.overwrites.name} if result.overwrites else {}
    return input_spec(result.tensor) | overwrites


def _read_input(name: str, spec: object, sizes: Ranges) -> Tensor:
    entry = fields.mapping(spec, ("shape", "dtype", "values"), required=("shape", "dtype"))
    shape = fields.entry(entry, "shape", partial(read_shape, sizes=sizes))
    return Tensor(name, shape, fields.entry(entry, "dtype", _read_dtype))


def _read_output(spec: object, inputs: Sequence[Tensor], sizes: Ranges) -> Output:
    if "values" in fields.mapping(spec):
        raise InputError("values: only an input has them; a result holds what `compute` gives it")
    entry = fields.mapping(spec, ("shape", "dtype", "overwrites"))
    shape = fields.optional(entry, "shape", partial(read_shape, sizes=sizes), None)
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


def read_shape(value: object, sizes: Ranges) -> tuple[int, ...]:
    named = {size.name: size for size in sizes}

    def read_extent(extent: object) -> Numeric:
        if not (isinstance(extent, str) and extent.isidentifier()):
            return fields.integer(extent)
        if extent in named:
            return named[extent]
        hint = suggest(extent, named) if named else f"add `ranges: {{{extent}: [1, 8192]}}`"
        raise InputError(f"{extent!r} is neither a number nor a size in `ranges`; {hint}")

    shape = fields.sequence(value, read_extent)
    if any(extent < 1 for extent in shape):
        raise InputError(f"every extent must be at least 1, got {list(shape)}")
    check_shape(shape)
    return shape


def _read_dtype(value: object) -> DType:
    return parse_dtype(fields.text(value))
