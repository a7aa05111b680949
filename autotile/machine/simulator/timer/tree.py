"""One block's work, with all that does not affect its time taken out. Equal subtrees are shared."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from autotile.machine.isa.cross_core import Mode
from autotile.machine.isa.description import Arguments, Operation
from autotile.machine.isa.program import Buffer, Invoke, Pipe
from autotile.machine.isa.transfers import LINE


class Stream(NamedTuple):
    """All loads of one tensor in a launch, or all stores."""

    tensor: Buffer
    is_store: bool


class Flow(NamedTuple):
    size: Any
    """In bytes."""
    requests: Any

    @property
    def room(self) -> Any:
        """The bytes in whose time it moves: a request holds a core's path as long as a line."""
        return self.requests * LINE


Traffic: TypeAlias = Mapping[Stream, Flow]

_NO_FLOW = Flow(0, 0)


def total_traffic(parts: Iterable[tuple[Traffic, Any]]) -> Traffic:
    """The sum of each traffic times its count."""
    total: dict[Stream, Flow] = {}
    for traffic, count in parts:
        for stream, (size, requests) in traffic.items():
            before = total.get(stream, _NO_FLOW)
            total[stream] = Flow(before.size + size * count, before.requests + requests * count)
    return total


@dataclass(slots=True, eq=False)
class ScalarWork:
    """Work of the scalar unit, which holds up the issue of everything after it."""

    constant: str
    """The target's name for its cycles."""
    line: int = field(default=0, kw_only=True)
    """In a Triton kernel's source, if it is the kernel's own work and not a routine's."""


@dataclass(slots=True, eq=False)
class Work:
    operation: Operation
    arguments: Arguments
    """What its cost depends on."""
    traffic: Traffic

    @property
    def pipe(self) -> Pipe:
        return self.operation.pipe


@dataclass(slots=True, eq=False)
class UnitFlagWork(Work):
    """It follows the other pipe through an accumulator, piece by piece: it neither begins nor ends
    before the last work that flipped the flags there."""

    accumulator: int
    """Its address in L0C."""
    flips: bool

    @property
    def clocks(self) -> tuple[str, str]:
        return f"L0C {self.accumulator} begun", f"L0C {self.accumulator} ended"


@dataclass(slots=True, eq=False)
class SetFlag:
    pipe: Pipe
    flag: str


@dataclass(slots=True, eq=False)
class WaitFlag:
    pipe: Pipe
    flag: str


@dataclass(slots=True, eq=False)
class BarrierNode:
    pipe: Pipe


@dataclass(slots=True, eq=False)
class Signal:
    """A cross-core signal. In a group's tree it is a `SetFlag`, with a clock of its own."""

    pipe: Pipe
    mode: Mode
    flag: int


@dataclass(slots=True, eq=False)
class Wait:
    """A wait for a cross-core flag. In a group's tree it is a `Receive`."""

    flag: int


@dataclass(slots=True, eq=False)
class Receive:
    """Stops the issue until the signals with these clocks have arrived."""

    signals: tuple[str, ...]


@dataclass(slots=True, eq=False)
class Meeting:
    """Holds these signals back until all groups have sent theirs. It is never within a subtree."""

    flag: int
    signals: tuple[str, ...]


@dataclass(slots=True, eq=False)
class Chain:
    parts: tuple["Node", ...]
    traffic: Traffic = field(init=False)

    def __post_init__(self) -> None:
        movers = (part for part in self.parts if isinstance(part, _MOVERS))
        self.traffic = total_traffic((part.traffic, 1) for part in movers)


@dataclass(slots=True, eq=False)
class Expansion(Chain):
    """What a routine issues."""

    invoke: Invoke


@dataclass(slots=True, eq=False)
class Repeat:
    body: Chain
    times: int

    @property
    def traffic(self) -> Traffic:
        return total_traffic([(self.body.traffic, self.times)])


@dataclass(slots=True, eq=False)
class Either:
    """A branch on data. It costs its dearer side, for each clock and each stream."""

    then: Chain
    otherwise: Chain

    @property
    def traffic(self) -> Traffic:
        then, otherwise = self.then.traffic, self.otherwise.traffic
        streams = {**then, **otherwise}
        return {s: max(then.get(s, _NO_FLOW), otherwise.get(s, _NO_FLOW)) for s in streams}


@dataclass(slots=True, eq=False)
class Turn:
    """What one core of a group does next; or both vector cores, where they do the same."""

    cores: tuple[str, ...]
    body: Chain

    @property
    def traffic(self) -> Traffic:
        return total_traffic([(self.body.traffic, len(self.cores))])

    def clock(self, own: str) -> str:
        """The group's name for one of the core's clocks."""
        return own if own.startswith(SIGNAL) else f"{self.cores[0]} {own}"


SIGNAL = "signal"
"""Begins the name of each clock that the cores of a group share."""

Subtree: TypeAlias = Chain | Repeat | Either | Turn
CrossCore: TypeAlias = Signal | Wait | Receive | Meeting
Node: TypeAlias = ScalarWork | Work | SetFlag | WaitFlag | BarrierNode | CrossCore | Subtree

_MOVERS = Work | Subtree
