"""Programs that load what other programs of their launch store.

The executor runs them one after another, and a load sees poison where an earlier one has stored.
It cannot know what a later one will store. So a launch that works in place is run both ways.
"""

from collections.abc import Iterable, Iterator

from autotile.base.integers import Bindings
from autotile.machine.isa.program import (
    Buffer,
    ElementStore,
    For,
    Invoke,
    Launch,
    Program,
    Statement,
    walk,
)
from autotile.machine.simulator.executor import Selection
from autotile.machine.simulator.slicing import Name, names_in, reads, tensors_named
from autotile.triton import hivm


class Backwards(Selection):
    def __init__(self, selection: Selection | None = None) -> None:
        self._selection = selection or Selection()

    def blocks(self, every: range) -> Iterable[int]:
        return reversed([*self._selection.blocks(every)])

    def trips(self, loop: For, every: range, variables: Bindings) -> Iterable[int]:
        return self._selection.trips(loop, every, variables)


def may_race(program: Program) -> bool:
    """In a mixed launch, the executor finds such races itself."""
    several = (launch for launch in program.launches if launch.blocks > 1 and not launch.mix)
    return any(loaded(launch) & hivm.written(launch) for launch in several)


def loaded(launch: Launch) -> set[Buffer]:
    return tensors_named(_loaded_by, walk(launch.body))


def _loaded_by(statement: Statement) -> Iterator[Name]:
    match statement:
        case Invoke(routine, args):
            return names_in(*(arg for n, arg in enumerate(args) if not routine.may_write(n)))
        case ElementStore(pointer, value):
            return names_in(pointer.offset, value)
    return reads(statement)
