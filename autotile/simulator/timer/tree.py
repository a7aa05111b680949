"""One block's work, with all that does not affect its time taken out. Equal subtrees are shared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from autotile.isa.description import Cost
from autotile.isa.program import Buffer, Pipe


class Stream(NamedTuple):
    """All loads of one tensor in a launch, or all stores."""

    tensor: Buffer
    is_store: bool


Traffic: TypeAlias = Mapping[Stream, int]


@dataclass(slots=True, eq=False)
class Scalar:
    """Work of the scalar unit, which holds up the issue of everything after it."""

    cycles: float


@dataclass(slots=True, eq=False)
class Work:
    pipe: Pipe
    cost: Cost
    stream: Stream | None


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
        total: dict[Stream, int] = {}
        self.traffic = total
        for part in self.parts:
            if isinstance(part, Subtree):
                for stream, moved in part.traffic.items():
                    total[stream] = total.get(stream, 0) + moved
            elif isinstance(part, Work) and part.stream:
                total[part.stream] = total.get(part.stream, 0) + part.cost.gm_bytes


@dataclass(slots=True, eq=False)
class Repeat:
    body: Chain
    times: int

    @property
    def traffic(self) -> Traffic:
        return {stream: moved * self.times for stream, moved in self.body.traffic.items()}


@dataclass(slots=True, eq=False)
class Either:
    """A branch on data. It costs its dearer side, for each clock and each stream."""

    then: Chain
    otherwise: Chain

    @property
    def traffic(self) -> Traffic:
        then, otherwise = self.then.traffic, self.otherwise.traffic
        streams = {**then, **otherwise}
        return {stream: max(then.get(stream, 0), otherwise.get(stream, 0)) for stream in streams}


Subtree: TypeAlias = Chain | Repeat | Either
Node: TypeAlias = Scalar | Work | SetFlag | WaitFlag | Barrier | Subtree
