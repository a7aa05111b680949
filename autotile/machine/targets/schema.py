"""The format of a target file, which is also that of a `target:` mapping in a workload."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, StrictFloat, ValidationError

from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.dtypes import DType
from autotile.errors import InputError, suggest
from autotile.machine.targets.target import Basis, Constant

OVERRIDES = ("cores", "clock_mhz", "ub_bytes")

ExtraOperand: TypeAlias = Literal[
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
]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class ConstantGroup(_Strict):
    """Numbers with one provenance. `vadd: {head: 14}` defines the constant `vadd.head`."""

    basis: Basis
    source: str
    values: Document

    @property
    def flat(self) -> Document:
        return dict(_flatten(self.values))


class TargetDocument(_Strict):
    name: str | None = None
    base: Any = None
    cores: StrictFloat | None = None
    clock_mhz: StrictFloat | None = None
    ub_bytes: StrictFloat | None = None
    constants: list[ConstantGroup] = []
    dtypes: list[DType] | None = None
    instructions: dict[str, list[DType] | None] = {}
    """A key may name several instructions, separated by spaces; null takes them away."""
    extra_operands: dict[str, list[ExtraOperand]] = {}

    @property
    def overrides(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in OVERRIDES if getattr(self, key) is not None}

    def named_constants(self) -> Iterator[tuple[str, Constant]]:
        for group in self.constants:
            for name, value in group.flat.items():
                yield name, Constant(value, group.basis, group.source)
        for name, value in self.overrides.items():
            yield name, Constant(value, "guessed", "an override")


def parse_document(document: object) -> TargetDocument:
    if not isinstance(document, Mapping):
        raise InputError(f"a target is a name, a path or a mapping, not {document!r}")
    try:
        return TargetDocument.model_validate(dict(document))
    except ValidationError as error:
        first = error.errors()[0]
        key, cause = ".".join(map(str, first["loc"])), first["msg"]
        if first["type"] == "extra_forbidden":
            model = TargetDocument if len(first["loc"]) == 1 else ConstantGroup
            cause = f"unknown key; {suggest(first['loc'][-1], model.model_fields)}"
        raise InputError(f"{key}: {cause[0].lower()}{cause[1:]}") from None


def _flatten(values: ReadOnlyDocument, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
