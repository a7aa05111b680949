"""The class of library operators, and the helpers that their definitions share."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from autotile.base import fields
from autotile.base.dtypes import F32, DType
from autotile.errors import InputError
from autotile.language.tensors import build
from autotile.language.tensors.build import Operand
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Computation, Result, Tensor

REQUIRED = object()


@dataclass(frozen=True)
class Attribute:
    """An operator's attribute. `read` checks a value against the first input, and gives its one
    canonical spelling."""

    name: str
    read: Callable[[object, Tensor], Any]
    default: object = REQUIRED
    is_size: bool = False
    """Whether it changes with the shapes, as paddings do, and leaves the kernel's form alone."""
    is_implied: bool = False
    """Whether it is left out at its default, so that adding it changes no key in a store."""


STORAGE_SCOPE = Attribute(
    "storage_scope", lambda value, _: fields.choice(value, ("global", "ub"), "scope"), "global"
)
"""It says where tensors are kept, not what they hold, so `define` does not get it."""


@dataclass(frozen=True)
class Example:
    """A typical use, which `autotile init` writes out."""

    shapes: Sequence[Sequence[int]] = ((512, 1024),)
    """One for each input, or one for all."""
    attrs: Mapping[str, object] = field(default_factory=dict)
    dtypes: Mapping[str, str] = field(default_factory=dict)
    """Of the inputs that are not float16."""
    target: str | None = None
    """A chip that can run it, if the default one cannot."""


@dataclass(frozen=True)
class Operator:
    """A library operator. `define` takes the inputs in order, then the attributes by name."""

    name: str
    inputs: tuple[str, ...]
    define: Callable[..., Result | Mapping[str, Result]]
    """Several results come with their names."""
    space: str
    """The stem of its file in `search_spaces/`."""
    attrs: tuple[Attribute, ...] = ()
    optional: tuple[str, ...] = ()
    """Further inputs, which may be left out."""
    example: Example = field(default_factory=Example)

    def check_inputs(self, inputs: Sequence[Tensor]) -> None:
        counts = range(len(self.inputs), len(self.inputs + self.optional) + 1)
        if len(inputs) not in counts:
            wanted = f"{' or '.join(map(str, counts))} ({', '.join(self.inputs + self.optional)})"
            raise InputError(f"{self.name} takes {wanted}, got {len(inputs)}")

    def read_attrs(self, given: object, inputs: Sequence[Tensor]) -> dict[str, Any]:
        required = [attr.name for attr in self.attrs if attr.default is REQUIRED]
        values = fields.mapping(given, [attr.name for attr in self.attrs], required)
        attrs = {}
        for attr in self.attrs:
            with fields.at(attr.name):
                attrs[attr.name] = attr.read(values.get(attr.name, attr.default), inputs[0])
            if attr.is_implied and attrs[attr.name] == attr.default:
                del attrs[attr.name]
        return attrs

    def _hint_at_order(self, inputs: Sequence[Tensor]) -> str:
        """Tools that write YAML or JSON often sort the keys."""
        given = [tensor.name for tensor in inputs]
        own = list(self.inputs + self.optional)[: len(given)]
        if given == own or set(given) != set(own):
            return ""
        return f"; inputs count in the order written, {', '.join(given)}, not as {', '.join(own)}"

    def computation(self, inputs: Sequence[Tensor], attrs: Mapping[str, Any]) -> Computation:
        arguments = dict(attrs)
        on_chip = arguments.pop(STORAGE_SCOPE.name, None) == "ub"
        try:
            defined = self.define(*inputs, **arguments)
        except InputError as error:
            raise InputError(f"{error}{self._hint_at_order(inputs)}") from None
        taken, results = {tensor.name for tensor in inputs}, []
        for own, result in ({"y": defined} if isinstance(defined, Result) else defined).items():
            names = itertools.chain([own, "out"], (f"out{n}" for n in itertools.count(2)))
            taken.add(name := next(name for name in names if name not in taken))
            stage = build.stage(name, result.stage.axes, build.Value(result.stage.body))
            tensor = Tensor(name, result.tensor.shape, stage.dtype)
            results.append(replace(result, tensor=tensor, stage=stage))
        return Computation(tuple(inputs), tuple(results), on_chip)


def axes_of(shape: Sequence[int]) -> tuple[Axis, ...]:
    return tuple(map(Axis, "ijklmnop", shape))


def read_float32(tensor: Tensor, *subscripts: Index | Axis | int) -> build.Value:
    return build.cast(build.read(tensor, *subscripts), F32)


def output(
    axes: Sequence[Axis], body: Operand, dtype: DType, shape: Sequence[int] | None = None
) -> Result:
    return build.result(build.stage("y", axes, build.cast(body, dtype)), shape)


def read_axis(value: object, x: Tensor) -> int:
    axis, rank = fields.integer(value), len(x.shape)
    if not -rank <= axis < rank:
        raise InputError(f"the shape {list(x.shape)} has no axis {axis}")
    return axis % rank


def require_floats(*tensors: Tensor) -> None:
    for tensor in tensors:
        if not tensor.dtype.is_float:
            raise InputError(f"takes floats, but {tensor.name!r} is {tensor.dtype}; cast it first")
