"""The format of a target file, which is also that of a `target:` mapping in a workload."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast, get_args

from autotile.base import fields
from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.dtypes import DType
from autotile.errors import InputError
from autotile.machine.targets.target import Basis, Constant

T = TypeVar("T")

OVERRIDES = ("cores", "clock_mhz", "ub_bytes")

EXTRA_OPERANDS = (
    "mode",
    "order",
    "byte_mode",
    "dst_gap",
    "feat_offset",
    "smask_offset",
    "unit_flag",
    "k_align",
    "weight_offset",
    "from_bias",
)


class ConstantGroup(NamedTuple):
    """Numbers with one provenance. `vadd: {head: 14}` defines the constant `vadd.head`."""

    basis: Basis
    source: str
    values: Document

    @property
    def flat(self) -> Document:
        return dict(_flatten(self.values))


class TargetDocument(NamedTuple):
    name: str | None
    base: Any
    cores: float | None
    clock_mhz: float | None
    ub_bytes: float | None
    constants: Sequence[ConstantGroup]
    dtypes: Sequence[DType] | None
    instructions: Mapping[str, Sequence[DType] | None]
    """A key may name several instructions, separated by spaces; null takes them away."""
    extra_operands: Mapping[str, Sequence[str]]

    @property
    def overrides(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in OVERRIDES if getattr(self, key) is not None}

    def named_constants(self) -> Iterator[tuple[str, Constant]]:
        for group in self.constants:
            for name, value in group.flat.items():
                yield name, Constant(value, group.basis, group.source)
        for name, value in self.overrides.items():
            yield name, Constant(value, "guessed", "an override")

    def to_spec(self) -> Document:
        """What it states beside its base, as plain JSON."""
        stated = self._asdict() | {"base": None, "constants": [g._asdict() for g in self.constants]}
        return {key: _plain(value) for key, value in stated.items() if value not in (None, [], {})}


def parse_document(document: object) -> TargetDocument:
    if not isinstance(document, Mapping):
        raise InputError(f"a target is a name, a path or a mapping, not {document!r}")
    keys = fields.mapping(document, TargetDocument._fields)
    operands = _list_of(partial(fields.choice, known=EXTRA_OPERANDS, what="operand"))
    cores, clock_mhz, ub_bytes = (fields.optional(keys, x, fields.number, None) for x in OVERRIDES)
    return TargetDocument(
        name=fields.optional(keys, "name", fields.text, None),
        base=keys.get("base"),
        cores=cores,
        clock_mhz=clock_mhz,
        ub_bytes=ub_bytes,
        constants=fields.optional(keys, "constants", _list_of(_group), ()),
        dtypes=fields.optional(keys, "dtypes", _dtypes, None),
        instructions=fields.entry(
            keys, "instructions", _table_of(lambda types: None if types is None else _dtypes(types))
        ),
        extra_operands=fields.entry(keys, "extra_operands", _table_of(operands)),
    )


def _group(value: object) -> ConstantGroup:
    keys = fields.mapping(value, ConstantGroup._fields, required=ConstantGroup._fields)
    basis = fields.entry(keys, "basis", partial(fields.choice, known=get_args(Basis), what="basis"))
    source = fields.entry(keys, "source", fields.text)
    return ConstantGroup(cast(Basis, basis), source, fields.entry(keys, "values", fields.mapping))


def _dtypes(value: object) -> tuple[DType, ...]:
    names = [*map(str, DType)]
    return fields.sequence(value, lambda name: DType(fields.choice(name, names, "dtype")))


def _list_of(item: Callable[[object], T]) -> Callable[[object], tuple[T, ...]]:
    return partial(fields.sequence, item=item)


def _table_of(item: Callable[[object], T]) -> Callable[[object], dict[str, T]]:
    return lambda table: fields.each(table, lambda _, value: item(value))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return str(value) if isinstance(value, DType) else value


def _flatten(values: ReadOnlyDocument, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
