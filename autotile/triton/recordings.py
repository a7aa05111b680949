"""What the user's process answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from autotile.base import fields
from autotile.base.aliases import Array
from autotile.errors import CapacityError
from autotile.machine.isa.program import Buffer, Launch, Pointer, Program
from autotile.machine.simulator import steering
from autotile.machine.targets import Target
from autotile.triton import hivm
from autotile.triton.compiler import Hivm


@dataclass(eq=False)
class RecordedLaunch:
    """Its programs hold the library's code, so each process reads them from the HIVM for itself."""

    name: str
    file: str
    """The user's, whose lines its calls carry."""
    hivm: Hivm
    grid: tuple[int, int, int]
    arguments: tuple[Pointer | int | float, ...]
    target: Target
    contents: dict[Buffer, Array | None] = field(default_factory=dict)
    """Of the tensors that timing asked for, as the launch found them."""

    @cached_property
    def program(self) -> Program:
        """As it executes."""
        with fields.at(self.name):
            launch = hivm.read_launch(self.hivm.text, self.grid, self.arguments, self.target)
        _check_capacity(launch, self.target)
        pointers = (one for one in self.arguments if isinstance(one, Pointer))
        tensors, written = tuple(dict.fromkeys(x.buffer for x in pointers)), hivm.written(launch)
        outputs, workspaces = (x for x in tensors if x in written), written.difference(tensors)
        return Program(tensors, tuple(outputs), tuple(workspaces), (launch,))

    @cached_property
    def steered(self) -> Program:
        """As it is timed: what depends on data is settled."""
        return self.steer(self.contents.get)

    def steer(self, contents: steering.Contents) -> Program:
        def kept(tensor: Buffer) -> Array | None:
            array = contents(tensor)
            return self.contents.setdefault(tensor, None if array is None else array.copy())

        program = self.program
        with fields.at(self.name):
            self.steered, _ = steering.steered(program, self.target, kept)
        return self.steered

    def __getstate__(self) -> dict[str, object]:
        return {name: x for name, x in vars(self).items() if not isinstance(x, Program)}


@dataclass(frozen=True)
class Recording:
    """The launches of one call. It lacks whatever PyTorch does between them."""

    launches: tuple[RecordedLaunch, ...]
    notes: tuple[str, ...]

    @property
    def source(self) -> str:
        """The HIVM of each different launch: the last form that the vendor's compiler prints."""
        return "\n// -----\n".join(dict.fromkeys(one.hivm.text for one in self.launches))

    @property
    def program(self) -> Program:
        return _joined(launch.program for launch in self.launches)

    @property
    def steered(self) -> Program:
        return _joined(launch.steered for launch in self.launches)


@dataclass(frozen=True)
class CallResults:
    """Of one call, executed."""

    arrays: Mapping[str, Array]
    """The arguments that were written, and then a host function's results."""
    stored: Mapping[str, Array]
    """For the arguments that launches wrote, which of their elements."""
    liberties: Mapping[str, str]
    """The faults that need not have spoilt them, by kind."""


def _joined(programs: Iterable[Program]) -> Program:
    parts = list(programs)
    return Program(
        inputs=tuple(dict.fromkeys(tensor for part in parts for tensor in part.inputs)),
        outputs=tuple(dict.fromkeys(tensor for part in parts for tensor in part.outputs)),
        workspaces=tuple(tensor for part in parts for tensor in part.workspaces),
        launches=tuple(launch for part in parts for launch in part.launches),
    )


def _check_capacity(launch: Launch, target: Target) -> None:
    """The compiler plans for the chip as it is sold, and a target may have less."""
    for memory, available in target.memories.items():
        own = [buffer for buffer in launch.buffers if buffer.memory == memory]
        if (needed := max((one.address + one.size for one in own), default=0)) > available:
            raise CapacityError(memory, needed, available, ((one.name, one.size) for one in own))
