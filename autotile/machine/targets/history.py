"""Target files outlive releases: they may use names that were retired, and lack newer ones."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from autotile.base.documents import read_shipped
from autotile.machine.targets.target import Target

RENAMED: Mapping[str, str] = {}
"""The successors of constants and instructions. A retired name without one is ignored."""

T = TypeVar("T")


class _Names(NamedTuple):
    constants: list[str]
    dtypes: list[str]
    instructions: dict[str, list[str]]
    extra_operands: dict[str, list[str]]


def in_todays_names(table: Mapping[str, T], known: Collection[str]) -> dict[str, T]:
    """Where a file has both a name and its successor, the successor counts."""
    first = (name for one in _first_release() for name in (*one.constants, *one.instructions))
    retired = {*first, *RENAMED}.difference(known)
    successors = {RENAMED[name]: value for name, value in table.items() if name in RENAMED}
    return successors | {name: value for name, value in table.items() if name not in retired}


def with_defaults(own: Target, chip: Target, lacks: Collection[str]) -> Target:
    """A target without a base takes whatever the shipped `chip` of its generation has gained since
    the first release, except the instructions that it `lacks` by its own word."""
    first = _first_release()[chip.cube_is_separate]
    constants = {name: one for name, one in chip.constants.items() if name not in first.constants}
    dtypes = (one for one in chip.dtypes if one not in (*first.dtypes, *own.dtypes))
    instructions, extras = dict(own.instructions), dict(own.extra_operands)
    for name, types in chip.instructions.items():
        if name not in first.instructions and name not in lacks:
            instructions.setdefault(name, types)
        elif instructions.get(name):
            instructions[name] |= types.difference(first.instructions.get(name, types))
    for name, operands in chip.extra_operands.items():
        if gained := set(operands).difference(first.extra_operands.get(name, ())):
            extras[name] = tuple(one for one in operands if one in {*gained, *extras.get(name, ())})
    return replace(
        own,
        constants={**constants, **own.constants},
        dtypes=(*own.dtypes, *dtypes),
        instructions=instructions,
        extra_operands=extras,
    )


@cache
def _first_release() -> list[_Names]:
    """Where cube and vector share a core, and then where they are separate."""
    generations = read_shipped(Path(__file__).parent / "first_release/names.yaml")
    return [
        _Names(
            one["constants"].split(),
            one["dtypes"].split(),
            {x: types.split() for types, xs in one["instructions"].items() for x in xs.split()},
            {name: operands.split() for name, operands in one["extra_operands"].items()},
        )
        for one in (generations["joint"], generations["separate"])
    ]
