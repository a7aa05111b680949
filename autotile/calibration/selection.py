"""Which records say something about a target, and about which of its constants."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from autotile.calibration.cases import Case
from autotile.calibration.constants import Plausible, fittable
from autotile.errors import AutotileError, InputError, suggest
from autotile.loading.model import Skipped
from autotile.loading.records import Record
from autotile.machine.targets import Target


def free_constants(
    target: Target, only: Sequence[str], keep: Sequence[str]
) -> dict[str, Plausible]:
    """`only` and `keep` are names or patterns, such as `load.*`."""
    ranges = fittable(target)
    for pattern in (*only, *keep):
        if not any(fnmatchcase(name, pattern) for name in ranges):
            raise InputError(f"{pattern!r} is no constant to fit; {suggest(pattern, ranges)}")

    def matches(name: str, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    free = {n: r for n, r in ranges.items() if matches(n, only or "*") and not matches(n, keep)}
    if not free:
        raise InputError("no constant is left to fit")
    return free


def cases_of(
    records: Iterable[Record], target: Target, free: Iterable[str]
) -> Iterator[Case | Skipped]:
    """A record of a sibling chip counts for the constants that the two have in common."""
    for record in records:
        workload = record.workload
        chip = workload.target
        shared = frozenset(x for x in free if chip.constants.get(x) == target.constants[x])
        try:
            if chip.instructions != target.instructions or not shared:
                raise InputError(f"was measured on {chip}")
            if workload.range:
                raise InputError("has sizes that are known only at run time")
            yield Case(record, shared)
        except AutotileError as error:
            yield Skipped(workload.name, workload.op, str(error), 1)
