"""How many vector lanes the mask turns off.

The timer's trees leave masks out. These trees are unrolled in the same
way, and hold nothing else.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from autotile.base.integers import ceil_div
from autotile.errors import InputError
from autotile.machine.isa.instructions import INSTRUCTIONS, signature
from autotile.machine.isa.program import Call, Launch, Pointer
from autotile.machine.isa.vector import lanes_per_repeat
from autotile.machine.simulator.timer.counts import CountedCall
from autotile.machine.simulator.timer.runs import counted
from autotile.machine.simulator.timer.tree import Chain, Either, Node, Repeat, ScalarWork
from autotile.machine.simulator.timer.unrolling import Nodes, Piece, Unroller
from autotile.machine.targets import Target

_HALF = 1 << 64
_ALL_LANES = _HALF * _HALF - 1


class Lanes(NamedTuple):
    """The use of vector lanes, in repeats: one with half of its lanes on counts as half a repeat
    `used`."""

    used: float = 0
    issued: float = 0

    def plus(self, other: "Lanes", times: int = 1) -> "Lanes":
        return Lanes(self.used + other.used * times, self.issued + other.issued * times)


def count_lanes(launch: Launch, target: Target) -> Lanes | None:
    """Over all blocks, for the instructions that obey the mask. None if a mask depends on data."""

    @cache
    def through(node: Node, mask: int) -> tuple[Lanes, int]:
        """The node's lanes, and the mask that it leaves."""
        match node:
            case _SetMask():
                return Lanes(), node.mask
            case _Repeats():
                on = (mask % (1 << node.width)).bit_count() / node.width
                return Lanes(node.repeats * on, node.repeats), mask
            case _Counted():
                return node.lanes, mask
            case Repeat(body, times):  # every trip leaves the mask that the first one left
                first, mask = through(body, mask)
                return first.plus(through(body, mask)[0], times - 1), mask
            case Either(then, otherwise):
                sides = through(then, mask), through(otherwise, mask)
                return max(sides, key=lambda side: side[0].issued)
        total = Lanes()
        for part in node.parts if isinstance(node, Chain) else ():
            lanes, mask = through(part, mask)
            total = total.plus(lanes)
        return total, mask

    try:
        blocks, trees = _MaskUnroller(target).blocks(launch)
    except InputError:
        return None
    total = Lanes()
    for block, count in counted(blocks):
        for tree in trees(block).values():
            total = total.plus(through(tree, _ALL_LANES)[0], count)
    return total


@dataclass(eq=False)
class _SetMask(ScalarWork):
    mask: int


@dataclass(eq=False)
class _Repeats(ScalarWork):
    repeats: int
    width: int


@dataclass(eq=False)
class _Counted(ScalarWork):
    lanes: Lanes


class _MaskUnroller(Unroller):
    def _call(self, call: Call) -> Piece:
        if call.name == "set_vector_mask":
            return self._leaf((_set_mask,), call.args)
        if not INSTRUCTIONS[call.name].obeys_mask:
            return ()
        width = min(lanes_per_repeat(one.dtype) for one in call.args if isinstance(one, Pointer))
        if isinstance(call, CountedCall):
            return self._leaf((_counted, width), [call.elements])
        repeat = call.args[signature(call.name, self._target).index("repeat")]
        return self._leaf((_repeats, min(width, _ALL_LANES.bit_count())), [repeat])


def _set_mask(high: int, low: int) -> Nodes:
    return (_SetMask("issue_cycles", high % _HALF * _HALF + low % _HALF),)


def _counted(width: int, elements: int) -> Nodes:
    return (_Counted("issue_cycles", Lanes(elements / width, ceil_div(elements, width))),)


def _repeats(width: int, repeats: int) -> Nodes:
    return (_Repeats("issue_cycles", repeats, width),)
