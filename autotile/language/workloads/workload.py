"""One workload, to and from the document that describes it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from autotile.base import fields
from autotile.base.caches import Cache, read_cache
from autotile.base.ranges import Range, Ranges, corners_of, spelt
from autotile.errors import AutotileWarning, InputError
from autotile.language.operators import OPERATORS
from autotile.language.tensors.nodes import Computation, Tensor
from autotile.language.workloads.definition import Definition
from autotile.language.workloads.expressions import Expressions
from autotile.language.workloads.options import (
    Narrowing,
    Switches,
    read_bytes_per_element,
    read_space,
)
from autotile.language.workloads.ranges import in_dispatch_order, read_point, read_ranges
from autotile.language.workloads.values import Values
from autotile.machine.targets import Target, resolve_target

TargetSpec: TypeAlias = str | Path | Mapping[str, Any] | Target

_TRITON_KEYS = ("triton", "args", "grid", "argv")
_KEYS = (
    *("name", "op", "target", *_TRITON_KEYS, "inputs", "ranges", "attrs", "compute", "outputs"),
    *("cache", "count", "space", "for", "bytes_per_element", "emitter", "akg_graph"),
)
"""In the order in which a document is written."""
_COMMON_KEYS = ("name", "op", "target", "ranges", "cache", "count", "space")


@dataclass(frozen=True)
class Workload:
    """A computation on given shapes, for one target. Made by `from_dict` or `load`."""

    name: str
    target: Target
    definition: Definition
    cache: Cache = field(hash=False)
    count: int
    space: Mapping[str, Narrowing] = field(hash=False)
    origin: str = field(compare=False)
    """Where it was written, for messages."""
    consumer: str | None = None
    """The tool whose rules narrow the space."""
    ranges: Ranges = ()
    """The sizes that are known only at run time, in the order in which a kernel dispatches."""
    bytes_per_element: float | None = None
    """What the user's kernel in that tool keeps in UB, for each element of a tile."""

    @property
    def op(self) -> str:
        return self.definition.op

    @property
    def range(self) -> Range | None:
        """The first of `ranges`."""
        return next(iter(self.ranges), None)

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.definition.inputs

    @property
    def attrs(self) -> Mapping[str, Any]:
        return self.definition.attrs

    @property
    def values(self) -> Mapping[str, Values]:
        return self.definition.values

    @property
    def is_triton(self) -> bool:
        """Whether it is the user's own Python, which only `tune` and `compile` may run."""
        return self.definition.backend == "triton"

    @property
    def expressions(self) -> Expressions:
        """For whatever works on tensor expressions. It refuses any other workload."""
        if not isinstance(self.definition, Expressions):
            raise InputError(
                f"{self.name} is a Triton kernel, and this takes only operators of the library "
                "and those that `compute` defines"
            )
        return self.definition

    @property
    def computation(self) -> Computation:
        return self.expressions.computation

    @property
    def compute(self) -> str | None:
        return self.expressions.compute

    @property
    def switches(self) -> Switches:
        return self.expressions.switches

    @property
    def akg_graph(self) -> Mapping[str, Any] | None:
        return self.expressions.akg_graph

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
        """`target` overrides the document's. The paths of files are taken from `base`."""
        with fields.at(origin):
            keys = _checked_keys(document)
            sizes = fields.entry(keys, "ranges", read_ranges)
            definition = _read_definition(keys, sizes, base)
            consumer = fields.optional(keys, "for", fields.text, None)
            with fields.at("target"):
                spec: Any = keys.get("target") if target is None else target
                spec = definition.default_target(consumer) if spec is None else spec
                chip = resolve_target(spec, base)
            definition.check_target(chip)
            read_states = partial(read_cache, inputs=[one.name for one in definition.inputs])
            workload = Workload(
                name=fields.optional(keys, "name", fields.text, None) or definition.op,
                target=chip,
                definition=definition,
                cache=fields.optional(keys, "cache", read_states, "cold"),
                count=fields.optional(keys, "count", fields.positive, 1),
                space=fields.entry(keys, "space", partial(read_space, least=definition.least_knob)),
                origin=origin,
                ranges=in_dispatch_order(sizes, definition.inputs),
                consumer=consumer,
                bytes_per_element=fields.optional(
                    keys, "bytes_per_element", read_bytes_per_element, None
                ),
            )
        if isinstance(definition, Expressions):
            if sizes and definition.compute:  # a line that no result needs may leave a short tensor
                for corner in corners_of(sizes)[:-1] or corners_of(sizes):
                    with fields.at(f"with {spelt(corner)}"):
                        workload.at(**corner)
            for warning in definition.computation.warnings:
                warnings.warn(f"{origin}: compute: {warning}", AutotileWarning, stacklevel=2)
        return workload

    def at(self, /, **sizes: int) -> Workload:
        """The workload of fixed size that `at(tokens=64)` names."""
        if not self.ranges:
            raise InputError(f"{self.name} has no `ranges`: all its sizes are fixed")
        fixed = self.definition.to_dict_at(read_point(self.ranges, sizes)) | {"ranges": None}
        return Workload.from_dict(self.to_dict() | fixed, target=self.target, origin=self.origin)

    def over(self, ranges: Ranges) -> Workload:
        """The workload over part of its ranges."""
        if ranges == self.ranges:
            return self
        document = self.to_dict() | _ranges_key(ranges)
        return Workload.from_dict(document, target=self.target, origin=self.origin)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON that gives an equal workload on any machine. Its order matters."""
        document = {
            "name": self.name,
            "target": self.target.to_spec(),
            **self.definition.to_dict(),
            **_ranges_key(self.ranges),
            "cache": self.cache if isinstance(self.cache, str) else dict(self.cache),
            "count": self.count,
            "space": {knob: narrowing.to_spec() for knob, narrowing in self.space.items()},
            "for": self.consumer,
            "bytes_per_element": self.bytes_per_element,
        }
        said = (key for key, value in document.items() if value not in (None, {}))
        kept = {*said, *document.keys() & {"inputs", "args"}}
        return {key: document[key] for key in _KEYS if key in kept}

    def identity(self) -> dict[str, Any]:
        """All that decides which dims are best on a given target, however it was spelt."""
        return self.definition.identity() | _ranges_key(self.ranges) | self._cache_key()

    def family(self) -> dict[str, Any]:
        """The identity without its sizes: workloads of one family can borrow each other's dims."""
        family = self.definition.family() | self._cache_key()
        for key, size in zip(("ranged", "also ranged"), self.ranges, strict=False):
            family[key] = [size.along(t.shape) for t in self.inputs]
        return family

    def _cache_key(self) -> dict[str, Any]:
        """The inputs' names are no part of it."""
        return {"cache": self.cache if isinstance(self.cache, str) else [*self.cache.values()]}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the document: unpickled nodes would not be interned."""
        return partial(Workload.from_dict, origin=self.origin), (self.to_dict(),)


def _read_definition(keys: Mapping[str, object], sizes: Ranges, base: Path | None) -> Definition:
    if "triton" not in keys:
        return Expressions.from_keys(keys, sizes)
    from autotile.language.workloads.triton import TritonCall  # only its users wait for it

    return TritonCall.from_keys(keys, sizes, base)


def _ranges_key(ranges: Ranges) -> dict[str, Any]:
    return {"ranges": {size.name: [size.least, size.most] for size in ranges}} if ranges else {}


def _checked_keys(document: object) -> dict[str, object]:
    is_triton = isinstance(document, Mapping) and "triton" in document
    if is_triton:
        keys = fields.mapping(document, _KEYS, required=["triton"])
        if strangers := [key for key in keys if key not in (*_COMMON_KEYS, *_TRITON_KEYS)]:
            raise InputError(f"{strangers[0]}: does not go with `triton`, which takes `args`")
        return keys
    if isinstance(document, Mapping) and (strangers := [k for k in _TRITON_KEYS if k in document]):
        raise InputError(f"{strangers[0]}: only goes with `triton`, which names a kernel")
    return fields.mapping(document, _KEYS, required=("op", "inputs"))
