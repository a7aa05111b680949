"""A computation in tensor expressions: a library operator, or the user's own `compute`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self, TypeAlias

from autotile.base import fields
from autotile.base.dtypes import I64
from autotile.base.ranges import Point, Ranges
from autotile.errors import InputError, unsupported
from autotile.language.operators import OPERATORS
from autotile.language.tensors import graph
from autotile.language.tensors.contractions import factors
from autotile.language.tensors.groups import row_groups_in
from autotile.language.tensors.limits import check_shape
from autotile.language.tensors.nodes import (
    COMPARISONS,
    Apply,
    Computation,
    Position,
    Read,
    Reduce,
    Tensor,
)
from autotile.language.tensors.parser import outline, parse, with_sizes
from autotile.language.tensors.varying import check_uses
from autotile.language.workloads.definition import Definition, plain
from autotile.language.workloads.options import Switches
from autotile.language.workloads.tensors import (
    input_spec,
    output_spec,
    read_inputs,
    read_outputs,
    read_values,
)
from autotile.language.workloads.values import Listed, Values
from autotile.machine.targets import Target
from autotile.machine.targets.tools import default_target


@dataclass(frozen=True)
class Expressions(Definition):
    backend = "native"
    least_knob = 1

    op: str
    attrs: Mapping[str, Any] = field(hash=False)
    computation: Computation = field(repr=False)
    compute: str | None = field(compare=False, repr=False)
    """The user's definition, or None for a library operator."""
    switches: Switches
    values: Mapping[str, Values] = field(hash=False, repr=False)
    akg_graph: Mapping[str, Any] | None = field(hash=False, repr=False)
    """The fused graph that it was read from, as AKG takes it."""
    sizes: Ranges

    @classmethod
    def from_keys(cls, keys: Mapping[str, object], sizes: Ranges) -> Self:
        inputs = fields.entry(keys, "inputs", partial(read_inputs, sizes=sizes))
        compute = fields.optional(keys, "compute", _read_compute, None)
        op, attrs, computation = (
            _own_operator(keys, inputs, compute, sizes)
            if compute
            else _library_operator(keys, inputs)
        )
        if sizes:
            with fields.at("ranges"):
                _check_ranges(sizes, computation)
        return cls(
            op=op,
            attrs=attrs,
            computation=computation,
            compute=compute,
            switches=fields.entry(keys, "emitter", Switches.from_spec),
            values=fields.entry(keys, "inputs", partial(read_values, inputs=inputs)),
            akg_graph=fields.optional(keys, "akg_graph", _read_graph, None),
            sizes=sizes,
        )

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.computation.inputs

    @cached_property
    def timed_values(self) -> Mapping[Tensor, Values]:
        """Groups of rows are even, unless the document says otherwise. Attention's lengths count
        where it gives them."""
        groupings = row_groups_in(self.computation)
        ends = {x.ends: self.values.get(x.ends.name) or Listed(x.even_ends) for x in groupings}
        lengths = _lengths_of_attention(self.computation) if self.values else ()
        return ends | {one: self.values[one.name] for one in lengths if one.name in self.values}

    def default_target(self, consumer: str | None) -> str:
        return default_target(consumer)

    def check_target(self, target: Target) -> None:
        _check_dtypes(self.computation, target)

    def to_dict(self) -> dict[str, Any]:
        results = self.computation.results if self.compute else ()
        return {
            "op": self.op,
            "inputs": {t.name: input_spec(t, self.values.get(t.name)) for t in self.inputs},
            "attrs": plain(self.attrs),
            "compute": self.compute,
            "outputs": {result.tensor.name: output_spec(result) for result in results},
            "emitter": self.switches.to_spec() if self.switches != Switches() else None,
            "akg_graph": plain(self.akg_graph),
        }

    def to_dict_at(self, point: Point) -> dict[str, Any]:
        document = self.to_dict()
        for spec in (*document["inputs"].values(), *document["outputs"].values()):
            spec["shape"] = [point.get(extent, extent) for extent in spec["shape"]]
        return document | {"compute": self.compute and with_sizes(self.compute, point)}

    def identity(self) -> dict[str, Any]:
        timed = {tensor: self.values.get(tensor.name) for tensor in self.timed_values}
        return {
            "op": self.op,
            "inputs": [input_spec(tensor, timed.get(tensor)) for tensor in self.inputs],
            "attrs": plain(self.attrs),
            "computation": graph.listing(self.computation),
            "emitter": self.switches.to_spec(),
        }

    def family(self) -> dict[str, Any]:
        outputs = [result.tensor for result in self.computation.results]
        form: dict[str, Any]
        if self.compute:
            form = {"compute": outline(self.compute), "outputs": [t.name for t in outputs]}
        else:
            sizes = {attr.name for attr in OPERATORS[self.op].attrs if attr.is_size}
            attrs = {name: value for name, value in self.attrs.items() if name not in sizes}
            form = {"attrs": plain(attrs), "stretched": _stretched(self.inputs)}
        return form | {
            "op": self.op,
            "tensors": [[len(t.shape), t.dtype.value] for t in (*self.inputs, *outputs)],
            "emitter": self.switches.to_spec(),
        }


_Parts: TypeAlias = tuple[str, dict[str, Any], Computation]


def _library_operator(keys: Mapping[str, object], inputs: tuple[Tensor, ...]) -> _Parts:
    written = fields.entry(keys, "op", fields.text)
    if not (operator := OPERATORS.get(written.strip().lower())):
        raise InputError(
            f"op: {written!r} is not in the library, and no `compute` defines it; "
            f"{unsupported(written, OPERATORS)}"
        )
    if keys.get("outputs"):
        raise InputError("outputs: only goes with `compute`; a library operator has its own result")
    with fields.at("inputs"):
        if not inputs:
            raise InputError("expected at least one, such as `x: {shape: [8, 64], dtype: float16}`")
        operator.check_inputs(inputs)
    with fields.at("attrs"):
        attrs = operator.read_attrs(keys.get("attrs"), inputs)
    with fields.at(operator.name):
        computation = operator.computation(inputs, attrs)
        for result in computation.results:
            check_shape(result.tensor.shape)
    return operator.name, attrs, computation


def _own_operator(
    keys: Mapping[str, object], inputs: tuple[Tensor, ...], compute: str, sizes: Ranges
) -> _Parts:
    if keys.get("attrs"):
        raise InputError("attrs: only library operators take them; write the values in `compute`")
    label = fields.entry(keys, "op", fields.text)
    outputs = fields.entry(keys, "outputs", partial(read_outputs, inputs=inputs, sizes=sizes))
    with fields.at("compute"):
        return label, {}, parse(compute, inputs, outputs, sizes)


def _read_compute(value: object) -> str:
    lines = map(fields.text, value if isinstance(value, list | tuple) else [value])
    if not (text := "\n".join(lines)).strip():
        raise InputError("expected at least one line, such as `y[i] = x[i] + 1`")
    return text


def _read_graph(value: object) -> dict[str, Any]:
    return dict(plain(fields.mapping(value, required=("op_desc", "output_desc"))))


def _check_ranges(sizes: Ranges, computation: Computation) -> None:
    for size in sizes:
        if any(tensor.name == size.name for tensor in computation.inputs):
            raise InputError(f"{size} is the name of an input too")
        if not any(size.is_in(tensor.shape) for tensor in computation.inputs):
            raise InputError(f"no input's shape has {size}, as in `shape: [{size}, 4096]`")
    check_uses(computation)


def _check_dtypes(computation: Computation, target: Target) -> None:
    users = {f"inputs: {tensor.name}: dtype": {tensor.dtype} for tensor in computation.inputs}
    users["a cast or a result"] = {node.dtype for node in graph.nodes(computation)}
    for place, dtypes in users.items():
        if missing := dtypes.difference(target.dtypes, [I64]):  # int64 is pairs of int32
            known = ", ".join(target.dtypes)
            raise InputError(f"{place}: {target.name} has no {min(missing)}; it has {known}")


def _stretched(inputs: tuple[Tensor, ...]) -> list[list[int]]:
    """The axes of each input, counted from the end, that broadcasting stretches."""

    def is_wide(axis: int) -> bool:
        return any(len(t.shape) >= -axis and t.shape[axis] > 1 for t in inputs)

    return [[n for n in range(-len(t.shape), 0) if t.shape[n] == 1 and is_wide(n)] for t in inputs]


def _lengths_of_attention(computation: Computation) -> Iterator[Tensor]:
    """The inputs that bound an index, where there are two products."""
    every = list(graph.nodes(computation))
    if sum(isinstance(node, Reduce) and bool(factors(node)) for node in every) > 1:
        for node in every:
            match node:
                case Apply(op, (Position(), Read(tensor)) | (Read(tensor), Position())):
                    yield from [tensor] * (op in COMPARISONS and tensor in computation.inputs)
