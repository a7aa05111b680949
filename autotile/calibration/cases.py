"""A measurement beside the kernel that stands for it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from autotile.loading.records import Record
from autotile.machine.simulator.timer import Timer
from autotile.machine.targets import Target
from autotile.machine.targets.target import Constant
from autotile.search.toolchains import toolchain_of
from autotile.search.tuning import tune

TRIALS = 20
"""To find the kernel that stands for somebody's well-tuned one."""

Values = Mapping[str, float]


class Case:
    """A measurement to fit. `shared` names the constants that the record's chip has in common with
    the fitted target."""

    def __init__(self, record: Record, shared: frozenset[str]) -> None:
        self.record, self.shared = record, shared
        self.choose({})

    def choose(self, values: Values) -> None:
        """Compile the record's dims, or else the best for a chip with these values."""
        workload, dims = self.record.workload, self.record.dims
        if self.stands_in:
            tuned = replace(workload, target=self._target(values))
            dims = tune(tuned, ":memory:", TRIALS, verify=False).dims
        kernel = toolchain_of(workload).builder()(workload, dims)
        self._timer = Timer(kernel.settled, workload.target)

    @property
    def stands_in(self) -> bool:
        """Whether our best kernel takes the place of the one measured. A Triton workload has its
        own, and without dims that was measured as the workload has it."""
        return self.record.dims is None and not self.record.workload.is_triton

    def time_us(self, values: Values) -> float:
        return self._timer.time(self._target(values), self.record.workload.cache).time_us

    def constants_read(self) -> set[str]:
        target = self.record.workload.target
        watched = replace(target, constants=(constants := _Watched(target.constants)))
        self._timer.time(watched, self.record.workload.cache)
        return constants.read & self.shared

    @cached_property
    def shape(self) -> str:
        """The same for all tilings of one workload on one chip."""
        workload = self.record.workload
        return f"{workload.identity()} {workload.target.name}"

    def _target(self, values: Values) -> Target:
        target = self.record.workload.target
        own = {name: Constant(x, "fitted", "") for name, x in values.items() if name in self.shared}
        return replace(target, constants={**target.constants, **own}) if own else target


class _Watched(Mapping[str, Constant]):
    def __init__(self, constants: Mapping[str, Constant]) -> None:
        self._constants, self.read = constants, set[str]()

    def __getitem__(self, name: str) -> Constant:
        self.read.add(name)
        return self._constants[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._constants)

    def __len__(self) -> int:
        return len(self._constants)
