"""One block's work, with all that does not affect its time taken out. Equal subtrees are shared."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from autotile.machine.isa.description import Arguments, Operation
from autotile.machine.isa.program import Buffer, Invoke, Pipe


class Stream(NamedTuple):
    """All loads of one tensor in a launch, or all stores."""

    tensor: Buffer
    is_store: bool


class Flow(NamedTuple):
    size: Any
    """In bytes."""
    requests: Any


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
class Scalar:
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
class SetFlag:
    pipe: Pipe
    flag: str


@dataclass(slots=True, eq=False)
class WaitFlag:
    pipe: Pipe
    flag: str


@dataclass(slots=True, eq=False)
class Barrier:
    pipe: Pipe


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


Subtree: TypeAlias = Chain | Repeat | Either
Node: TypeAlias = Scalar | Work | SetFlag | WaitFlag | Barrier | Subtree

_MOVERS = Work | Subtree
