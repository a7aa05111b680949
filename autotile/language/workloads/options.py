"""The keys of a workload that steer the search and the emitter: `space` and `emitter`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from autotile.base import fields
from autotile.errors import InputError

_LIMITS = {"min": "minimum", "max": "maximum", "multiple_of": "multiple_of"}


@dataclass(frozen=True)
class Narrowing:
    """The values that a workload allows for one knob. `divides` is about the knob's axis."""

    values: tuple[int, ...] | None = None
    minimum: int | None = None
    maximum: int | None = None
    multiple_of: int | None = None
    divides: bool = False

    @staticmethod
    def from_spec(spec: object, lowest: int = 1) -> Narrowing:
        """Where a knob may be 0, false and true stand for 0 and 1."""

        def read(value: object) -> int:
            is_switch = isinstance(value, bool) and not lowest
            return int(bool(value)) if is_switch else fields.integer(value, lowest)

        if not isinstance(spec, Mapping):
            return Narrowing(tuple(sorted(set(fields.one_or_more(spec, read)))))
        rule = fields.mapping(spec, [*_LIMITS, "divides"])
        least, most = (fields.optional(rule, key, read, None) for key in ("min", "max"))
        step = fields.optional(rule, "multiple_of", fields.positive, None)
        if least and most is not None and least > most:
            raise InputError(f"min {least} is above max {most}")
        divides = fields.optional(rule, "divides", fields.boolean, False)
        return Narrowing(None, least, most, step, divides)

    def to_spec(self) -> list[int] | dict[str, int]:
        if self.values is not None:
            return list(self.values)
        rule = {key: getattr(self, name) for key, name in _LIMITS.items()}
        rule["divides"] = self.divides or None
        return {key: value for key, value in rule.items() if value is not None}


@dataclass(frozen=True)
class Switches:
    """The emitter's optional techniques."""

    bisect: bool = True
    cover_protect: bool = True
    mixed: bool = True
    """Whether cube and vector cores may share a launch."""

    @staticmethod
    def from_spec(spec: object) -> Switches:
        defaults = asdict(Switches())
        given = fields.mapping(spec, defaults)
        return Switches(
            **{key: fields.optional(given, key, fields.boolean, on) for key, on in defaults.items()}
        )

    def to_spec(self) -> dict[str, bool]:
        """Stored keys are made of this, so `mixed` is only there if it is off."""
        return {name: on for name, on in asdict(self).items() if name != "mixed" or not on}


def read_bytes_per_element(value: object) -> float:
    if not 1 <= (stated := fields.number(value)) <= 2**20:
        raise fields.expected("a number from 1 to 1,048,576", value)
    return stated


def read_space(spec: object, least: int) -> dict[str, Narrowing]:
    return fields.each(spec, lambda _, rule: Narrowing.from_spec(rule, least))
