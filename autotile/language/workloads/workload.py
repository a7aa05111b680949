"""One workload, to and from the document that describes it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from autotile.base import fields
from autotile.base.ranges import Range
from autotile.errors import AutotileWarning, InputError, unsupported
from autotile.language.operators import OPERATORS
from autotile.language.tensors import graph
from autotile.language.tensors.limits import check_shape
from autotile.language.tensors.nodes import Computation, Tensor
from autotile.language.tensors.parser import outline, parse
from autotile.language.tensors.varying import check_uses
from autotile.language.workloads.options import (
    Narrowing,
    Switches,
    read_bytes_per_element,
    read_space,
)
from autotile.language.workloads.ranges import document_at, read_range, read_size
from autotile.language.workloads.tensors import (
    input_spec,
    output_spec,
    read_inputs,
    read_outputs,
    read_values,
)
from autotile.language.workloads.values import Values
from autotile.machine.targets import Target, resolve_target
from autotile.machine.targets.tools import default_target

TargetSpec: TypeAlias = str | Path | Mapping[str, Any] | Target

_KEYS = (
    *("name", "op", "target", "inputs", "attrs", "compute", "outputs"),
    *("cache", "count", "space", "for", "emitter", "ranges", "akg_graph", "bytes_per_element"),
)


@dataclass(frozen=True)
class Workload:
    """A computation on given shapes, for one target. Made by `from_dict` or `load`."""

    name: str
    op: str
    target: Target
    attrs: Mapping[str, Any] = field(hash=False)
    computation: Computation = field(repr=False)
    compute: str | None = field(compare=False, repr=False)
    """The user's definition, or None for a library operator."""
    cache: str
    count: int
    space: Mapping[str, Narrowing] = field(hash=False)
    switches: Switches
    origin: str = field(compare=False)
    """Where it was written, for messages."""
    akg_graph: Mapping[str, Any] | None = field(default=None, hash=False, repr=False)
    """The fused graph that it was read from, as AKG takes it."""
    consumer: str | None = None
    """The tool whose rules narrow the space."""
    range: Range | None = None
    """The size that is known only at run time. Extents of that size are `Varying`."""
    values: Mapping[str, Values] = field(default_factory=dict, hash=False, repr=False)
    """What inputs hold, by name, where the document says."""
    bytes_per_element: float | None = None
    """What the user's kernel in that tool keeps in UB, for each element of a tile."""

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.computation.inputs

    @property
    def space_file(self) -> str:
        """The stem of its file in `search_spaces/`."""
        return "derived" if self.compute else OPERATORS[self.op].space

    @staticmethod
    def from_dict(
        document: object,
        *,
        target: TargetSpec | None = None,
        base: Path | None = None,
        origin: str = "workload",
    ) -> Workload:
        """`target` overrides the document's. A target file's path is taken from `base`."""
        with fields.at(origin):
            keys = fields.mapping(document, _KEYS, required=("op", "inputs"))
            size = fields.entry(keys, "ranges", read_range)
            inputs = fields.entry(keys, "inputs", partial(read_inputs, size=size))
            compute = fields.optional(keys, "compute", _read_compute, None)
            op, attrs, computation = (
                _own_operator(keys, inputs, compute, size)
                if compute
                else _library_operator(keys, inputs)
            )
            if size:
                with fields.at("ranges"):
                    _check_range(size, computation)
            consumer = fields.optional(keys, "for", fields.text, None)
            with fields.at("target"):
                spec: Any = keys.get("target") if target is None else target
                chip = resolve_target(default_target(consumer) if spec is None else spec, base)
            _check_dtypes(computation, chip)
            read_cache = partial(fields.choice, known=("cold", "warm"), what="state")
            workload = Workload(
                name=fields.optional(keys, "name", fields.text, None) or op,
                op=op,
                target=chip,
                attrs=attrs,
                computation=computation,
                compute=compute,
                cache=fields.optional(keys, "cache", read_cache, "cold"),
                count=fields.optional(keys, "count", fields.positive, 1),
                space=fields.entry(keys, "space", read_space),
                switches=fields.entry(keys, "emitter", Switches.from_spec),
                origin=origin,
                range=size,
                values=fields.entry(keys, "inputs", partial(read_values, inputs=inputs)),
                akg_graph=fields.optional(keys, "akg_graph", _read_graph, None),
                consumer=consumer,
                bytes_per_element=fields.optional(
                    keys, "bytes_per_element", read_bytes_per_element, None
                ),
            )
        if size and compute:  # a line that no result needs may still leave a short tensor
            with fields.at(f"with {size} = {size.least}"):
                workload.at(**{size.name: size.least})
        for warning in computation.warnings:
            warnings.warn(f"{origin}: compute: {warning}", AutotileWarning, stacklevel=2)
        return workload

    def at(self, /, **sizes: int) -> Workload:
        """The workload of fixed size that `at(tokens=64)` names."""
        if not self.range:
            raise InputError(f"{self.name} has no `ranges`: all its sizes are fixed")
        document = document_at(self.to_dict(), self.range.name, read_size(self.range, sizes))
        return Workload.from_dict(document, target=self.target, origin=self.origin)

    def between(self, least: int, most: int) -> Workload:
        """The workload over part of its range."""
        assert self.range
        document = self.to_dict() | {"ranges": {self.range.name: [least, most]}}
        return Workload.from_dict(document, target=self.target, origin=self.origin)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON that gives an equal workload on any machine. Its order matters."""
        results = self.computation.results if self.compute else ()
        document = {
            "name": self.name,
            "op": self.op,
            "target": self.target.to_spec(),
            "inputs": {t.name: input_spec(t, self.values.get(t.name)) for t in self.inputs},
            **self._ranges(),
            "attrs": _plain(self.attrs),
            "compute": self.compute,
            "outputs": {result.tensor.name: output_spec(result) for result in results},
            "cache": self.cache,
            "count": self.count,
            "space": {knob: narrowing.to_spec() for knob, narrowing in self.space.items()},
            "for": self.consumer,
            "bytes_per_element": self.bytes_per_element,
            "emitter": self.switches.to_spec() if self.switches != Switches() else None,
            "akg_graph": _plain(self.akg_graph),
        }
        return {key: x for key, x in document.items() if x not in (None, {}) or key == "inputs"}

    def identity(self) -> dict[str, Any]:
        """All that decides which dims are best on a given target, however it was spelt."""
        return {
            "op": self.op,
            "inputs": [input_spec(tensor) for tensor in self.inputs],
            **self._ranges(),
            "attrs": _plain(self.attrs),
            "computation": graph.listing(self.computation),
            "cache": self.cache,
            "emitter": self.switches.to_spec(),
        }

    def family(self) -> dict[str, Any]:
        """The identity without its sizes: workloads of one family can borrow each other's dims."""
        outputs = [result.tensor for result in self.computation.results]
        form: dict[str, Any]
        if self.compute:
            form = {"compute": outline(self.compute), "outputs": [t.name for t in outputs]}
        else:
            sizes = {attr.name for attr in OPERATORS[self.op].attrs if attr.is_size}
            attrs = {name: value for name, value in self.attrs.items() if name not in sizes}
            form = {"attrs": _plain(attrs), "stretched": _stretched(self.inputs)}
        if size := self.range:
            form["ranged"] = [[n == size.extent for n in t.shape] for t in self.inputs]
        return form | {
            "op": self.op,
            "tensors": [[len(t.shape), t.dtype.value] for t in (*self.inputs, *outputs)],
            "cache": self.cache,
            "emitter": self.switches.to_spec(),
        }

    def _ranges(self) -> dict[str, Any]:
        size = self.range
        return {"ranges": {size.name: [size.least, size.most]}} if size else {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the document: unpickled nodes would not be interned."""
        return partial(Workload.from_dict, origin=self.origin), (self.to_dict(),)


_Definition: TypeAlias = tuple[str, dict[str, Any], Computation]


def _library_operator(keys: Mapping[str, object], inputs: tuple[Tensor, ...]) -> _Definition:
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
    keys: Mapping[str, object], inputs: tuple[Tensor, ...], compute: str, size: Range | None
) -> _Definition:
    if keys.get("attrs"):
        raise InputError("attrs: only library operators take them; write the values in `compute`")
    label = fields.entry(keys, "op", fields.text)
    outputs = fields.entry(keys, "outputs", partial(read_outputs, inputs=inputs, size=size))
    with fields.at("compute"):
        return label, {}, parse(compute, inputs, outputs, size)


def _read_compute(value: object) -> str:
    lines = map(fields.text, value if isinstance(value, list | tuple) else [value])
    if not (text := "\n".join(lines)).strip():
        raise InputError("expected at least one line, such as `y[i] = x[i] + 1`")
    return text


def _read_graph(value: object) -> dict[str, Any]:
    return dict(_plain(fields.mapping(value, required=("op_desc", "output_desc"))))


def _check_range(size: Range, computation: Computation) -> None:
    if any(tensor.name == size.name for tensor in computation.inputs):
        raise InputError(f"{size} is the name of an input too")
    if not any(size.extent in tensor.shape for tensor in computation.inputs):
        raise InputError(f"no input's shape has {size}, as in `shape: [{size}, 4096]`")
    check_uses(computation, size)


def _check_dtypes(computation: Computation, target: Target) -> None:
    users = {f"inputs: {tensor.name}: dtype": {tensor.dtype} for tensor in computation.inputs}
    users["a cast or a result"] = {node.dtype for node in graph.nodes(computation)}
    for place, dtypes in users.items():
        if missing := dtypes.difference(target.dtypes):
            known = ", ".join(target.dtypes)
            raise InputError(f"{place}: {target.name} has no {min(missing)}; it has {known}")


def _stretched(inputs: tuple[Tensor, ...]) -> list[list[int]]:
    """The axes of each input, counted from the end, that broadcasting stretches."""

    def is_wide(axis: int) -> bool:
        return any(len(t.shape) >= -axis and t.shape[axis] > 1 for t in inputs)

    return [[n for n in range(-len(t.shape), 0) if t.shape[n] == 1 and is_wide(n)] for t in inputs]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    return [_plain(entry) for entry in value] if isinstance(value, list | tuple) else value
