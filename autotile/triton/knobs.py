"""What can be tuned in a user's function, and what it is today."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral

from autotile.errors import DimsError, InputError, suggest
from autotile.language.workloads import Narrowing

MULTIBUFFER = "multibuffer"

_BLOCK_SIZE = re.compile(r"(?i:block|blk|tile|chunk)|^B[A-Z]$|(^|_)ROWS($|_)")
_NO_BLOCK_SIZE = re.compile(r"(?i)stride|page|cache|table|blocks|tiles|chunks|^n(um)?_|_num$")
"""Counts of blocks, and the blocks of a paged cache, describe the data."""
_OPTIONS = ("num_warps", "num_stages", "num_ctas")
"""A config's settings that mean nothing to this compiler."""


@dataclass(frozen=True)
class Survey:
    """What one run under today's values shows. Nothing is compiled for it."""

    today: Mapping[str, int]
    """Every whole number that dims may set. A switch stays a bool."""
    arguments: frozenset[str]
    """Those of them that the function takes. The others are replaced at each launch."""
    uneven: frozenset[str]
    """Constexprs in which the launches differ. Today's value is the first's, and changes none."""
    usual: tuple[str, ...]
    """The knobs of a workload without `space`."""
    configs: tuple[Mapping[str, int], ...]
    """Those of `triton.autotune`, in the knobs that it varies."""
    extents: tuple[int, ...]
    """The sizes that a block may be cutting up."""
    declared: Mapping[str, Narrowing] = field(default_factory=dict)
    """The candidates of a tunable function, for the knobs of which `space` says nothing."""

    def knobs(self, space: Iterable[str]) -> tuple[str, ...]:
        named = [name for name in space if name != MULTIBUFFER]
        for name in named:
            if name not in self.today:
                raise InputError(f"space: {self._unknown(name)}")
        return (*(named or self.usual), MULTIBUFFER)

    def baseline(self, space: Iterable[str]) -> dict[str, int]:
        return {name: int(self.today[name]) for name in self.knobs(space)}

    def checked(self, dims: object) -> dict[str, int]:
        if not isinstance(dims, Mapping):
            raise DimsError(f"dims must map knobs to numbers, not be {dims!r}")
        for name, value in dims.items():
            if name not in self.today:
                raise DimsError(self._unknown(name))
            if not isinstance(value, Integral) or not 0 <= int(value) < 2**31:
                raise DimsError(f"{name} must be a whole number from 0 up, not {value!r}")
            if isinstance(self.today[name], bool) and value not in (0, 1):
                raise DimsError(f"{name} must be 0 or 1, not {value!r}")
        return {name: int(value) for name, value in dims.items()}

    def _unknown(self, name: object) -> str:
        return f"{name!r} is no whole-numbered argument or constexpr; {suggest(name, self.today)}"


def whole_numbers(values: Mapping[str, object]) -> dict[str, int]:
    return {name: x for name, x in values.items() if isinstance(x, int) and name not in _OPTIONS}


def usual_knobs(
    constexprs: Mapping[str, int],
    configs: Sequence[Mapping[str, object]],
    arguments: Mapping[str, int] | None = None,
) -> list[str]:
    """Those of `triton.autotune`; or else the block sizes among a host function's `arguments`;
    or else those among the constexprs."""
    tuned = [name for name in constexprs if name != MULTIBUFFER and any(name in x for x in configs)]
    return tuned or block_sizes(arguments or {}) or block_sizes(constexprs)


def narrowing_to(candidates: Sequence[int]) -> Narrowing:
    """A range stays a rule, so that the likeliest of a long one are chosen."""
    if isinstance(candidates, range) and not candidates.start % candidates.step:
        least, most = sorted([candidates[0], candidates[-1]])
        return Narrowing(None, least, most, abs(candidates.step))
    return Narrowing(tuple(sorted(set(candidates))))


def block_sizes(values: Mapping[str, int]) -> list[str]:
    """The names that look like block sizes. One in capitals rules out those that are not."""
    names = [
        name
        for name, value in values.items()
        if _BLOCK_SIZE.search(name) and not _NO_BLOCK_SIZE.search(name)
        if value > 0 and not isinstance(value, bool)
    ]
    return [name for name in names if name.isupper()] or names
