"""All that is done with one workload in the user's process."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any

from autotile.base.aliases import Array
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.language.workloads.triton import TritonCall
from autotile.language.workloads.values import ConstantValues
from autotile.machine.isa.patterns import POISON
from autotile.machine.isa.program import Buffer
from autotile.triton.compiler import Compiler
from autotile.triton.host import tensors
from autotile.triton.host.calling import Callee
from autotile.triton.host.launching import CaughtLaunch
from autotile.triton.host.memory import Memory
from autotile.triton.host.unknowns import NeededError, Unknowns
from autotile.triton.knobs import MULTIBUFFER, Survey, narrowing_to, usual_knobs, whole_numbers
from autotile.triton.races import Backwards
from autotile.triton.recordings import CallResults, RecordedLaunch, Recording

Dims = Mapping[str, int]


class Session:
    def __init__(self, workload: Workload, compiler: Compiler) -> None:
        assert isinstance(workload.definition, TritonCall)
        self.workload, self.call, self.compiler = workload, workload.definition, compiler
        self._callee = Callee(self.call, workload.target)
        self._executed: int | None = None  # what earlier runs found they could not skip

    @cached_property
    def survey(self) -> Survey:
        launches = self._dry_run({}, {}, compiles=False).caught
        self._executed = None  # without compiling, it had to take every tensor for written
        passed = whole_numbers({**self._callee.defaults, **self.call.attrs})
        seen = [whole_numbers(launch.constexprs) for launch in launches]
        first = {name: value for one in reversed(seen) for name, value in one.items()}
        if self.call.grid:
            passed = {name: value for name, value in passed.items() if name not in first}
        today = first | passed
        configs = [whole_numbers(config) for launch in launches for config in launch.configs]
        declared = {name: narrowing_to(values) for name, values in self._callee.knobs.items()}
        usual = [name for name in declared if name != MULTIBUFFER]
        usual = usual or usual_knobs(first, configs, None if self.call.grid else passed)
        if declared and MULTIBUFFER not in passed:  # on a card, nothing could set it
            declared[MULTIBUFFER] = narrowing_to([int(today[MULTIBUFFER])])
        sizes = [value for launch in launches for value in _sizes(launch, usual)]
        return Survey(
            today=today,
            arguments=frozenset(passed),
            uneven=frozenset(name for one in seen for name in one if one[name] != first[name]),
            usual=tuple(usual),
            configs=tuple({k: int(v) for k, v in x.items() if k in first} for x in configs),
            extents=tuple(sorted({size for size in sizes if size > 1})),
            declared=declared,
        )

    def record(self, dims: Dims) -> Recording:
        return self.dry_run(dims).recording()

    def dry_run(self, dims: Dims) -> "DryRun":
        return self._dry_run(*self._settings(dims), compiles=True)

    def run(self, dims: Dims, arrays: Mapping[str, Array], backwards: bool = False) -> CallResults:
        """Execute every launch, in order with the host function's own code. A tensor without an
        array holds its `values`, or else poison."""
        storages = {}
        for name, argument in self.call.tensors.items():
            contents = arrays.get(name)
            if contents is None and argument.values:
                contents = tensors.drawn(argument, argument.values)
            storages[name] = tensors.storage_for(argument, contents)
            if contents is None:
                storages[name].fill(POISON)
        before = {} if self.call.grid else {name: x.copy() for name, x in storages.items()}
        memory = Memory(storages, self.compiler, self.workload.target)
        settings, order = self._settings(dims), [Backwards()] * backwards
        with self._on_host(_poisoning):
            returned = self._callee(
                storages,
                *settings,
                lambda caught: memory.execute(memory.compile(caught).program, order),
            )
        results, stored = {}, {}
        for name, storage in storages.items():
            argument, mask = self.call.tensors[name], memory.stored.get(storage.ctypes.data)
            if mask is not None or (name in before and (before[name] != storage).any()):
                results[name] = tensors.elements_of(storage, argument).copy()
            if mask is not None:
                stored[name] = (
                    tensors.elements_of(mask, argument).view(f"u{argument.tensor.dtype.size}") > 0
                )
        for name, result in _named("result", returned):
            results[name + "_" * (name in results)] = tensors.as_array(result)
        return CallResults(results, stored, memory.liberties.taken)

    def _settings(self, dims: Dims) -> tuple[dict[str, int], dict[str, int]]:
        """The function's arguments, and what is replaced at its launches."""
        survey = self.survey
        typed = {name: type(survey.today[name])(x) for name, x in survey.checked(dims).items()}
        kept = {name for name in survey.uneven if typed.get(name) == survey.today[name]}
        arguments = {name: x for name, x in typed.items() if name in survey.arguments}
        return arguments, {k: x for k, x in typed.items() if k not in {*arguments, *kept}}

    def _dry_run(self, arguments: Dims, replacements: Dims, compiles: bool) -> "DryRun":
        """Skips all work that it can, and starts again with less skipped where it could not."""
        while True:
            run = DryRun(self, Unknowns(self._executed), compiles)
            try:
                with self._on_host(partial(_skipping, run.unknowns)):
                    run.returned = self._callee(
                        run.storages, arguments, replacements, run.on_launch
                    )
            except NeededError as needed:
                self._executed = needed.launches
                continue
            if not run.caught:
                raise InputError(f"{self.call.function.name} launches no Triton kernel")
            return run

    def _on_host(
        self, mode: Callable[[], AbstractContextManager[Any]]
    ) -> AbstractContextManager[Any]:
        return nullcontext() if self.call.grid else mode()

    @cached_property
    def stated(self) -> dict[str, Array | None]:
        """The contents that timing may see. None is all zeros, which cost nothing."""
        steering = self.call.steering
        return {
            name: None
            if argument.values == ConstantValues(0)
            else tensors.drawn(argument, argument.values)
            for name, argument in self.call.tensors.items()
            if argument.values and name in steering
        }


class DryRun:
    def __init__(self, session: Session, unknowns: Unknowns, compiles: bool) -> None:
        self.unknowns, self._compiles, self._target = unknowns, compiles, session.workload.target
        self.storages = {
            name: tensors.storage_for(argument, session.stated.get(name))
            for name, argument in session.call.tensors.items()
        }
        for name in self.storages.keys() - session.stated.keys():
            unknowns.unsaid[self.storages[name].ctypes.data] = name
        self.memory = Memory(self.storages, session.compiler, self._target)
        self.returned: object = None
        self.caught: list[CaughtLaunch] = []
        self._launches: list[RecordedLaunch] = []

    def on_launch(self, caught: CaughtLaunch) -> None:
        number, memory = len(self.caught), self.memory
        is_executed = number < self.unknowns.executed
        self.caught.append(caught)
        with self.unknowns.paused():
            if not (self._compiles or is_executed):
                for tensor in (x for x in caught.arguments.values() if hasattr(x, "data_ptr")):
                    self.unknowns.may_be_written(tensors.view_of(tensor).address, number)
                return
            compiled = memory.compile(caught)
            compiled.steer(self._contents)
            self._launches.append(compiled)
            if is_executed:
                memory.execute(compiled.program)
            for buffer in compiled.program.outputs:
                self.unknowns.written(memory.address(buffer), number)

    def is_result(self, buffer: Buffer) -> bool:
        """Whether the caller can see it, as an argument or as what is returned."""
        returned = (tensors.view_of(one).address for _, one in _named("", self.returned))
        return buffer.name in self.storages or self.memory.address(buffer) in returned

    def recording(self) -> Recording:
        notes = [
            f"the compiler dropped double buffering in {launch.name}, to fit UB"
            for launch in self._launches
            if launch.hivm.dropped_double_buffering
        ]
        notes += [
            f"the host function looks into {name}, which has no `values`: it was taken as zeros"
            for name in sorted(self.unknowns.guessed)
        ]
        return Recording(tuple(self._launches), tuple(dict.fromkeys(notes)))

    def _contents(self, buffer: Buffer) -> Array | None:
        if (address := self.memory.address(buffer)) in self.unknowns.unsaid:
            return None
        self.unknowns.read(address)
        return self.memory.contents(buffer)


def _skipping(unknowns: Unknowns) -> AbstractContextManager[None]:
    from autotile.triton.host.skipping import skipping

    return skipping(unknowns)


def _poisoning() -> Any:
    from autotile.triton.host.pytorch import Poisoning

    return Poisoning()


def _sizes(launch: CaughtLaunch, knobs: list[str]) -> Iterator[int]:
    for name in launch.function.arg_names:
        if shape := getattr(value := launch.given[name], "shape", None):
            yield from (*shape, math.prod(shape), math.prod(shape[:-1]))
        elif type(value) is int and name not in knobs and "stride" not in name.lower():
            yield value


def _named(name: str, returned: Any) -> Iterator[tuple[str, object]]:
    """The tensors in what a host function returns."""
    if isinstance(returned, Mapping):
        for key, item in returned.items():
            yield from _named(str(key), item)
    elif isinstance(returned, list | tuple):
        for index, item in enumerate(returned):
            yield from _named(f"{name}_{index}", item)
    elif hasattr(returned, "untyped_storage"):
        yield name, returned
