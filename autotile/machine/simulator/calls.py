"""Compiles each call of a program into a function that checks it and carries it out."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, cast

from autotile.base.dtypes import DType
from autotile.base.integers import Symbolic
from autotile.errors import ExecutionError
from autotile.machine.isa import cross_core
from autotile.machine.isa.arithmetic import as_scalar
from autotile.machine.isa.atomics import AtomicMode, SetAtomic
from autotile.machine.isa.control import COUNT_MODE, SetMaskMode, check_control
from autotile.machine.isa.description import (
    Action,
    Choice,
    Field,
    Operation,
    RegisterWrite,
    Special,
)
from autotile.machine.isa.instructions import INSTRUCTIONS, operands
from autotile.machine.isa.operands import (
    VA_PAIRS,
    check_range,
    check_type,
    named_operands,
    scalar_type,
)
from autotile.machine.isa.patterns import Pattern
from autotile.machine.isa.program import CTRL, GM, Addresses, Call, Pipe, Pointer
from autotile.machine.isa.shuffles import HALVES
from autotile.machine.isa.words import WORD_BITS, Word
from autotile.machine.simulator.core import AddressList, Core, Thunk
from autotile.machine.simulator.local_memory import BoundAction, Place
from autotile.machine.simulator.ordering import Flag

_WORD = 1 << WORD_BITS
_CACHED_STEPS = 1024
"""Each holds a few sets of bytes, of up to 40 KiB apiece."""


class CallCompiler:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._bind = lru_cache(_CACHED_STEPS)(_Site.bind)
        self._decode = lru_cache(_CACHED_STEPS)(_Site.decode)

    def compile(self, call: Call) -> Thunk:
        core, given = self._core, named_operands(call, self._core.target)
        instruction = INSTRUCTIONS[call.name]
        if isinstance(instruction, Operation):
            return self._operation(_Site(core, instruction, given), call.line)
        if isinstance(instruction, RegisterWrite):
            return self._set_register(instruction, core.compile(given["config"]))
        if isinstance(instruction, SetAtomic):
            return lambda: setattr(core, "atomic", instruction.applied_to(core.atomic))
        if isinstance(instruction, SetMaskMode):
            return self._set_control(lambda: core.variables[CTRL] & ~COUNT_MODE | instruction.bit)
        match call.name:
            case "set_ctrl":
                return self._set_control(core.compile(given["config"]))
            case "set_flag":
                flag = self._flag(given)
                return lambda: core.ordering.set_flag(flag())
            case "wait_flag":
                flag = self._flag(given)
                return lambda: core.ordering.wait_flag(flag())
            case "pipe_barrier":
                pipe = Pipe(given["pipe"])
                if pipe is Pipe.S:
                    raise ExecutionError(f"there is no barrier on {pipe}")
                return lambda: core.ordering.barrier(pipe)
            case "set_vector_mask":
                return self._set_mask(core.compile(given["hi"]), core.compile(given["lo"]))
            case "set_va_reg_sb":
                return self._set_addresses(given["register"], given["addresses"])
            case cross_core.SET_BASE:
                address = core.compile(given["address"])
                return lambda: core.registers.__setitem__("ffts_base_addr", address())
            case cross_core.SIGNAL:
                return self._signal(Pipe(given["pipe"]), core.compile(given["config"]))
        raise ExecutionError("it is in the table, but has no effect defined")

    def compile_wait(self, call: Call) -> Callable[[], Iterator[int]]:
        """It yields its cross-core flag for as long as that is down."""
        core = self._core
        flag = core.compile(named_operands(call, core.target)["id"])

        def wait() -> Iterator[int]:
            check_range("id", flag(), operands(call.name, core.target)["id"], core.target)
            while not core.cross_core_flags.take(core.ordering, flag()):
                yield flag()

        return wait

    def _signal(self, pipe: Pipe, config: Thunk) -> Thunk:
        core = self._core

        def signal() -> None:
            flags = core.cross_core_flags
            # Ascend C's own start-up code sets it, out of a kernel's sight.
            if "ffts_base_addr" not in core.registers and not core.leniency:
                raise ExecutionError(f"{cross_core.SET_BASE} has not been called")
            mode, flag = cross_core.decode_signal(pipe, config(), is_strict=not core.leniency)
            flags.signal(core.ordering, pipe, mode, flag)

        return signal

    def _flag(self, given: Mapping[str, Any]) -> Thunk:
        source, destination = Pipe(given["from"]), Pipe(given["to"])
        if source is destination or Pipe.ALL in (source, destination):
            raise ExecutionError(f"there are no flags from {source} to {destination}")
        event = self._core.compile(given["id"])
        flags = [Flag(source, destination, number) for number in range(self._core.target.event_ids)]

        def flag() -> Flag:
            number: int = event()
            if not 0 <= number < len(flags):
                raise ExecutionError(f"event id {number} is outside 0 to {len(flags) - 1}")
            return flags[number]

        return flag

    def _set_mask(self, high: Thunk, low: Thunk) -> Thunk:
        core = self._core
        may_order = core.leniency and core.target.mask_write_is_barrier

        def set_mask() -> None:
            hi, lo = high(), low()
            if not (-_WORD // 2 <= hi < _WORD and -_WORD // 2 <= lo < _WORD):
                raise ExecutionError("field overflow: each half of the mask has 64 bits")
            core.mask = hi % _WORD * _WORD + lo % _WORD
            if not core.mask and not core.mask_is_count:
                raise ExecutionError("the mask is all zero")
            if may_order:
                core.ordering.mark(Pipe.V)

        return set_mask

    def _set_register(self, write: RegisterWrite, config: Thunk) -> Thunk:
        registers, layout = self._core.registers, cast(Word, write.operands["config"])

        def set_register() -> None:
            registers[write.register] = config()
            layout.unpack(registers[write.register])

        return set_register

    def _set_control(self, config: Thunk) -> Thunk:
        core, holds_atomic_mode = self._core, not self._core.target.has("set_atomic_add")

        def set_control() -> None:
            core.variables[CTRL] = core.registers["ctrl"] = word = config()
            check_control(word, core.target)
            if holds_atomic_mode:
                core.atomic = AtomicMode.of_control(word)

        return set_control

    def _set_addresses(self, register: str, addresses: Addresses) -> Thunk:
        core, base = self._core, addresses.base
        offset = core.compile(base.offset + addresses.offsets[0])
        spread = tuple(other - addresses.offsets[0] for other in addresses.offsets)

        def set_addresses() -> None:
            place = Place(base.buffer, offset() * base.dtype.size)
            core.address_lists[register] = AddressList(place, base.dtype, spread)

        return set_addresses

    def _operation(self, site: "_Site", line: int) -> Thunk:
        core, pipe = self._core, site.operation.pipe

        def begin() -> BoundAction | None:
            action = self._decode(site, site.settings())
            if action and action.stands_for:
                action = action.stands_for(*self._bind(site, action, site.places()).read())
            if action is None:
                return None
            step = self._bind(site, action, site.places())
            if action.unit_flag:
                core.access_by_unit_flag(pipe, step, line)
            else:
                core.access(pipe, step.reads, step.writes, step.buffers, line)
            if action.report:
                core.report(pipe, action.report, step.reported_rows())
            if action.orders_its_pipe:
                core.ordering.barrier(pipe)
            return step

        def on_chip() -> None:
            scalars = [as_scalar(scalar(), dtype) for scalar, dtype in site.scalars]
            if step := begin():
                step.run(*scalars)

        if site.global_pointer is None:
            return on_chip
        (operand, pointer), memory = site.global_pointer, core.global_memory
        buffer, offset, size = pointer.buffer, core.compile(pointer.offset), pointer.dtype.size

        def load() -> None:
            if step := begin():
                start = offset() * size
                bursts = [
                    memory.load(core.ordering, pipe, buffer, start, cast(Pattern, access.pattern))
                    for access in step.action.reads
                ]
                step.write(step.action.compute(*bursts))

        def store() -> None:
            if step := begin():
                (bursts,) = step.action.compute(*step.read())
                pattern = cast(Pattern, step.action.writes[0].pattern)
                start, combine = offset() * size, core.atomic.combination(buffer)
                spilt = memory.store(core.ordering, pipe, buffer, start, pattern, bursts, combine)
                if spilt and core.leniency:
                    core.leniency.spills(buffer, spilt, line)

        return load if operand == "src" else store


class _Site:
    """One call of an operation. Its settings decode to an action, which its places bind to a step;
    loops repeat both so often that each is cached."""

    def __init__(self, core: Core, operation: Operation, given: Mapping[str, Any]) -> None:
        self.operation, self._core = operation, core
        kinds = operands(operation.name, core.target)
        pointers = {name: value for name, value in given.items() if isinstance(value, Pointer)}
        self._kinds = kinds
        fields = {
            name: given[name] for name in kinds if isinstance(kinds[name], Field | Choice | Word)
        }
        self._dtypes = {name: pointer.dtype for name, pointer in pointers.items()}
        self._constants = {name: value for name, value in fields.items() if isinstance(value, int)}
        self._varying = {
            name: core.compile(value)
            for name, value in fields.items()
            if isinstance(value, Symbolic)
        }
        self._local = {name: one for name, one in pointers.items() if one.buffer.memory != GM}
        self._offsets = [core.compile(pointer.offset) for pointer in self._local.values()]
        self._va_registers = {
            f"{name}_{half}": register
            for name, kind in kinds.items()
            if kind is Special.VA_PAIR
            for half, register in zip(HALVES, (given[name], VA_PAIRS[given[name]]), strict=True)
        }
        self.global_pointer = next((p for p in pointers.items() if p[0] not in self._local), None)
        self.scalars = [
            (core.compile(given[name]), scalar_type(pointers.values()))
            for name, kind in kinds.items()
            if kind is Special.SCALAR
        ]

    def settings(self) -> tuple[Any, ...]:
        """All that can differ between two runs of this call, but for its addresses."""
        core, is_masked = self._core, self.operation.obeys_mask
        settings: list[Any] = [core.mask, core.mask_is_count] if is_masked else [0, False]
        for field in self._varying.values():
            settings.append(field())
        for register in self.operation.registers:
            settings.append(core.registers.get(register))
        if self._va_registers:
            return (*settings, *((one.dtype, one.offsets) for one in self._address_lists()))
        return tuple(settings)

    def places(self) -> tuple[Any, ...]:
        if self._va_registers:
            return tuple(addresses.place for addresses in self._address_lists())
        return tuple([offset() for offset in self._offsets])

    def decode(self, settings: tuple[Any, ...]) -> Action | None:
        """None if there is nothing to do."""
        target = self._core.target
        registers = *self.operation.registers, *self._va_registers
        names = "mask", "mask_is_count", *self._varying, *registers
        named = dict(zip(names, settings, strict=True))
        named |= {field: int(named[field]) for field in self._varying}  # a truth value too
        arguments = {**self._dtypes, **self._constants, **named}
        dtypes: dict[str, DType] = self._dtypes | {one: named[one][0] for one in self._va_registers}
        check_type(self.operation, dtypes, target)
        for field in (*self._constants, *self._varying):
            check_range(field, arguments[field], self._kinds[field], target)
        return self.operation.action(arguments)

    def bind(self, action: Action, places: tuple[Any, ...]) -> BoundAction:
        if self._va_registers:
            named = dict(zip(self._va_registers, places, strict=True))
        else:
            named = {
                name: Place(pointer.buffer, offset * pointer.dtype.size)
                for (name, pointer), offset in zip(self._local.items(), places, strict=True)
            }
        # The lanes that a routine reads beyond an operand may well lie in its result.
        return self._core.memory.bind(action, named, may_alias=self._core.meaningful is not None)

    def _address_lists(self) -> list[AddressList]:
        try:
            return [self._core.address_lists[register] for register in self._va_registers.values()]
        except KeyError as error:
            raise ExecutionError(f"{error.args[0]} has not been set") from None
