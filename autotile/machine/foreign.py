"""Kernels that come as CCE source, from AKG, from people or from our own printer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path

from autotile.base.aliases import Array, ReadOnlyDocument
from autotile.base.caches import Cache
from autotile.errors import AutotileError, InputError
from autotile.machine.isa.program import Program
from autotile.machine.simulator.timer import Timing, time_program
from autotile.machine.simulator.timer.unrolling import DependsOnData
from autotile.machine.targets import Target, resolve_target


@dataclass(frozen=True, eq=False)
class ForeignKernel:
    """All times are modelled."""

    program: Program = field(repr=False)
    target: Target
    timed: Timing | InputError = field(repr=False)
    """Its timing, or why it has none: our own kernel with loops that depend on data still runs."""
    warnings: list[str]
    """What the reader assumed, and then what each `run` let pass."""
    is_ours: bool = field(repr=False)

    @property
    def timing(self) -> Timing:
        if isinstance(self.timed, InputError):
            raise self.timed
        return self.timed

    @property
    def cycles(self) -> float:
        """Of all launches, without the cost of launching them."""
        return self.timing.cycles

    @property
    def time_us(self) -> float:
        return self.timing.time_us

    def run(self, *arrays: Array) -> None:
        """Execute the instructions on one array for each pointer, and write to them in place.
        The workspaces of our own kernels may be left out."""
        from autotile.machine.simulator import executor  # reading and timing do without it

        found = executor.run_in_place(self.program, self.target, arrays, lenient=not self.is_ours)
        self.warnings.extend(warning for warning in found if warning not in self.warnings)


def read_cce(
    source: str,
    target: str | Path | ReadOnlyDocument | Target | None = None,
    blocks: int | None = None,
    *,
    cache: Cache = "cold",
    sizes: Sequence[int] | None = None,
    scalars: Mapping[str, float] | None = None,
) -> ForeignKernel:
    """Our own sources record their target, blocks and sizes. For others the target is, unless
    given, ascend910, or ascend910b1 if they name their cores or set the mask's mode. The
    arguments' `sizes` in bytes are, unless given, what the loads and stores can reach.
    `scalars` gives the arguments that are no pointers their values, by name."""
    from autotile.machine.cce.reader import read_program

    if not isinstance(source, str):
        raise InputError(f"read_cce takes the text of a kernel, not a {type(source).__name__}")
    if blocks is not None and (isinstance(blocks, bool) or not isinstance(blocks, Integral)):
        raise InputError(f"blocks must be a whole number, not {blocks!r}")
    for name, value in (scalars or {}).items():
        if not isinstance(value, Real):
            raise InputError(f"the scalar {name} must be a number, not {value!r}")
    chosen = None if target is None else resolve_target(target)
    program, chip, is_ours, warnings = read_program(
        source.removeprefix("\ufeff"), chosen, blocks and int(blocks), sizes, scalars or {}
    )
    timing: Timing | InputError
    try:
        timing = time_program(program, chip, cache)
    except DependsOnData:
        if not is_ours:
            raise
        timing = InputError(
            "this kernel's time depends on what its inputs hold, such as lengths or the ends of "
            "groups, and a source does not say: compile or explain its workload, with `values`"
        )
    except ZeroDivisionError:
        raise InputError("a bound, length or condition divides by a counter that is 0") from None
    return ForeignKernel(program, chip, timing, [*warnings], is_ours)


def read_cce_file(
    path: Path,
    target: str | None,
    blocks: int | None,
    cache: str,
    scalars: Mapping[str, float] | None = None,
) -> ForeignKernel:
    """Bytes that are not UTF-8 do no harm in a comment, and are a syntax error elsewhere."""
    try:
        source = path.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        return read_cce(source, target, blocks, cache=cache, scalars=scalars)
    except AutotileError as error:
        raise InputError(f"{path}: {error}") from None
