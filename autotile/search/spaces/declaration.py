"""Read the files in `search_spaces/`."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources

from autotile.base import fields
from autotile.base.documents import read_documents
from autotile.errors import InputError, suggest
from autotile.search.spaces.candidates import FAMILIES
from autotile.search.spaces.constraints import Constraint


@dataclass(frozen=True)
class Declaration:
    origin: str
    knobs: Mapping[str, tuple[int | str, ...]]
    """Candidates, under the name of a knob or the role of an axis."""
    constraints: tuple[Constraint, ...]


@cache
def declaration(name: str) -> Declaration:
    origin = f"search_spaces/{name}.yaml"
    with resources.as_file(resources.files("autotile.search_spaces") / f"{name}.yaml") as path:
        documents = read_documents(path)
    with fields.at(origin):
        document = fields.mapping(next(iter(documents), None), ["extends", "knobs", "constraints"])
        parent = fields.optional(document, "extends", fields.text, None)
        base = declaration(parent) if parent else Declaration(origin, {}, ())
        knobs = fields.optional(document, "knobs", _knobs, {})
        constraints = fields.optional(document, "constraints", _constraints, ())
    return Declaration(origin, {**base.knobs, **knobs}, base.constraints + constraints)


@cache
def declarations_digest() -> str:
    """It changes when any of the files is edited."""
    files = resources.files("autotile.search_spaces").iterdir()
    texts = sorted((one.name, one.read_bytes()) for one in files if one.name.endswith(".yaml"))
    return hashlib.sha256(repr(texts).encode()).hexdigest()


def _knobs(spec: object) -> dict[str, tuple[int | str, ...]]:
    return fields.each(spec, lambda _, entries: fields.one_or_more(entries, _candidate))


def _candidate(entry: object) -> int | str:
    if not isinstance(entry, str):
        return fields.positive(entry)
    if entry not in FAMILIES:
        raise InputError(f"unknown candidates {entry!r}; {suggest(entry, FAMILIES)}")
    return entry


def _constraints(spec: object) -> tuple[Constraint, ...]:
    return fields.one_or_more(spec, lambda text: Constraint.parse(fields.text(text)))
