"""A user's Triton kernel or host function, with its arguments. Nothing here runs that code."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

from autotile.base import fields, limits
from autotile.base.dtypes import DTYPE_NAMES, DType
from autotile.base.ranges import Point, Ranges, limits_of
from autotile.errors import InputError, unsupported
from autotile.language.tensors.limits import MAX_ELEMENTS, MAX_TENSORS
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import grids
from autotile.language.workloads.dataflow import steering_parameters
from autotile.language.workloads.definition import Definition, plain
from autotile.language.workloads.sources import Function
from autotile.language.workloads.tensors import input_spec, read_shape
from autotile.language.workloads.values import Values
from autotile.machine.targets import Target
from autotile.machine.targets.tools import SECOND_GENERATION_DEFAULT, serves

Scalar: TypeAlias = "bool | int | float | str | tuple[Scalar, ...] | None"
"""Text such as `tl.bfloat16` or `torch.float32` stands for that dtype, and `inf` for infinity."""

DTYPES = {str(dtype): dtype for dtype in DType} | DTYPE_NAMES


@dataclass(frozen=True)
class TensorArgument:
    tensor: Tensor
    strides: tuple[int, ...] | None
    """In elements. None if it is row-major, without gaps."""
    values: Values | None

    def to_spec(self, with_values: bool = True) -> dict[str, Any]:
        strides = {"strides": list(self.strides)} if self.strides else {}
        return input_spec(self.tensor, self.values if with_values else None) | strides


@dataclass(frozen=True)
class TritonCall(Definition):
    backend = "triton"
    least_knob = 0

    op: str
    function: Function
    args: Mapping[str, "TensorArgument | Scalar"] = field(hash=False)
    grid: tuple[str, ...] | None
    """An expression for each axis. None for a host function."""
    sizes: Ranges
    attrs: Mapping[str, Scalar] = field(compare=False, repr=False)
    values: Mapping[str, Values] = field(compare=False, repr=False)
    argv: tuple[str, ...] = ()
    """The command line of a file that reads one when it is imported."""
    scalar_spelling: str = field(default="", repr=False)
    """Python takes 1, 1.0 and True for equal, but Triton compiles a kernel for each."""

    @classmethod
    def from_keys(cls, keys: Mapping[str, object], sizes: Ranges, base: Path | None) -> Self:
        function = fields.entry(keys, "triton", partial(Function.from_spec, base=base))
        grid = fields.optional(keys, "grid", grids.read_grid, None)
        read = partial(read_argument, sizes=sizes, library="tl" if grid else "torch")
        args = fields.entry(keys, "args", partial(fields.each, read=read))
        limits.check("args", len(args), MAX_TENSORS)
        op = fields.optional(keys, "op", fields.text, function.name)
        attrs = {name: x for name, x in args.items() if not isinstance(x, TensorArgument)}
        values = {
            k: x.values for k, x in args.items() if isinstance(x, TensorArgument) and x.values
        }
        argv = fields.optional(keys, "argv", partial(fields.sequence, item=str), ())
        spelling = repr(sorted(attrs.items()))
        call = cls(op, function, args, grid, sizes, attrs, values, argv, spelling)
        for size in (s for s in sizes if not any(s.is_in(t.shape) for t in call.inputs)):
            raise InputError(f"ranges: no tensor's shape has {size}, as in `[{size}, 4096]`")
        return call

    @property
    def tensors(self) -> dict[str, TensorArgument]:
        return {name: one for name, one in self.args.items() if isinstance(one, TensorArgument)}

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """All its tensors: which of them it writes is known only to the compiler."""
        return tuple(one.tensor for one in self.tensors.values())

    @property
    def steering(self) -> set[str]:
        """The tensors whose contents may change its time. Timing is shown no other's `values`."""
        kernel = self.function.definition() if self.grid else None
        return set(self.tensors) & steering_parameters(kernel) if kernel else set(self.tensors)

    def default_target(self, consumer: str | None) -> str:
        return SECOND_GENERATION_DEFAULT

    def check_target(self, target: Target) -> None:
        check_chip(target)

    def to_dict(self) -> dict[str, Any]:
        args = {name: one.to_spec() for name, one in self.tensors.items()} | plain(self.attrs)
        return {
            "op": self.op,
            "triton": str(self.function),
            "args": {name: args[name] for name in self.args},
            "grid": self.grid and ", ".join(self.grid),
            "argv": list(self.argv) or None,
        }

    def to_dict_at(self, point: Point) -> dict[str, Any]:
        document, grid = self.to_dict(), self.grid
        for key, spec in document["args"].items():
            if isinstance(spec, dict):
                spec["shape"] = [point.get(extent, extent) for extent in spec["shape"]]
            elif grids.follows(spec, *point):
                document["args"][key] = grids.evaluate(spec, point)
        for name, size in point.items():
            grid = grid and tuple(grids.with_value(x, name, size) for x in grid)
        return document | {"grid": grid and list(grid)}

    def identity(self) -> dict[str, Any]:
        """Where the file lies is no part of it, but what it says is."""
        steering = self.steering
        return {
            "op": self.op,
            "triton": [self.function.name, self.function.digest()],
            "tensors": {name: x.to_spec(name in steering) for name, x in self.tensors.items()},
            "attrs": plain(self.attrs),
            "grid": plain(self.grid),
        }

    def family(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "triton": self.function.name,
            "tensors": [[len(tensor.shape), tensor.dtype.value] for tensor in self.inputs],
        }


def check_chip(target: Target) -> None:
    if not serves("triton", target):
        raise InputError(
            f"target: Triton does not serve {target.name}, a chip of the first generation; "
            f"choose a 910B, such as {SECOND_GENERATION_DEFAULT}"
        )


def read_argument(
    name: str, spec: object, sizes: Ranges, library: str
) -> "TensorArgument | Scalar":
    """`library` is the one whose dtypes the function takes."""
    if not isinstance(spec, Mapping):
        is_dtype = "type" in name.lower() and isinstance(spec, str) and spec.lower() in DTYPES
        return f"{library}.{_read_dtype(spec)}" if is_dtype else _read_scalar(spec)
    entry = fields.mapping(spec, ("shape", "dtype", "values", "strides"), required=["dtype"])
    dtype = fields.entry(entry, "dtype", _read_dtype)
    if len(entry) == 1:
        return f"{library}.{dtype}"
    shape = fields.entry(entry, "shape", partial(read_shape, sizes=sizes))
    tensor = Tensor(name, shape, dtype)
    strides = fields.optional(entry, "strides", partial(_read_strides, tensor=tensor), None)
    read_values = partial(Values.from_spec, shape=shape, dtype=dtype)
    return TensorArgument(tensor, strides, fields.optional(entry, "values", read_values, None))


def _read_scalar(spec: object) -> Scalar:
    if isinstance(spec, str):
        is_number = type(fields.literal(spec)) is float  # YAML takes 1e-5 for text
        return _read_scalar(fields.literal(spec)) if is_number else fields.text(spec)
    match value := fields.literal(spec):
        case None | bool():
            return value
        case int():
            return fields.integer(value)
        case float() if not math.isnan(value):
            return str(value) if math.isinf(value) else value
        case list() | tuple():
            return fields.sequence(value, _read_scalar)
    raise fields.expected("a tensor, a number, text, true, false or null", spec)


def _read_strides(spec: object, tensor: Tensor) -> tuple[int, ...] | None:
    strides = fields.sequence(spec, partial(fields.integer, least=0))
    if len(strides) != len(tensor.shape):
        raise fields.expected(f"one for each of the {len(tensor.shape)} axes", spec)
    pairs = zip(tensor.shape, strides, strict=True)
    if sum((limits_of(extent)[1] - 1) * step for extent, step in pairs) >= MAX_ELEMENTS:
        raise InputError("they reach beyond the limit of 2**48 elements")
    return None if strides == tensor.strides else strides


def _read_dtype(spec: object) -> DType:
    name = fields.text(spec).lower().removeprefix("torch.").removeprefix("tl.")
    if name not in DTYPES:
        raise InputError(f"unknown dtype {spec!r}; {unsupported(name, DTYPES)}")
    return DTYPES[name]
