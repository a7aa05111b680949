"""What a library's routine may do, and our own kernels may not."""

from dataclasses import dataclass

import pytest
from programs import GEN2, barrier, gm, load, mask, op, program, store

from autotile.base.dtypes import F32, U8
from autotile.errors import ExecutionError
from autotile.machine.isa.program import UB, Call, ElementStore, Invoke, Literal, Memref, Pointer
from autotile.machine.isa.routines import whole_memory
from autotile.machine.simulator.executor import run

ROW = Pointer(whole_memory(UB, GEN2), F32)
TENSOR = gm("x", F32, 8)


@dataclass
class Replay:
    statements: tuple
    name = "replay"

    def may_write(self, position):
        return True

    def run(self, unit, args):
        for one in self.statements:
            unit.issue(one) if isinstance(one, Call) else unit.store(one.pointer, one.value)


def execute(*body):
    whole = program(mask(64), *body, barrier(), inputs=[TENSOR], outputs=[TENSOR])
    return run(whole, GEN2, [F32.numpy.type(range(8))])[0]


def as_routine(statements, elements):
    return Invoke(Replay(statements), (Memref(ROW, (elements,), (1,)),))


def comparison(byte):
    return op("vcmpv_eq", Pointer(ROW.buffer, U8, byte), ROW, ROW)


@pytest.mark.parametrize(
    ("statements", "fault"),
    [
        ((op("vabs", ROW + 64, ROW), op("vector_dup", ROW, Literal(0, F32))), "WAR hazard"),
        ((load(ROW + 40, TENSOR), comparison(512)), "RAW hazard"),
        ((comparison(160),), "illegal aliasing"),
        ((ElementStore(ROW, 1), store(TENSOR, ROW, target=GEN2)), "RAW hazard"),
    ],
    ids=["overwriting", "junk that races", "junk in the result", "a scalar store"],
)
def test_liberties(statements, fault):
    execute(as_routine(statements, 40))
    with pytest.raises(ExecutionError, match=fault):
        execute(*statements)


@pytest.mark.parametrize(
    ("statements", "fault"),
    [
        ((load(ROW + 40, TENSOR), comparison(512)), "RAW hazard on byte 160"),
        ((op("vabs", ROW, ROW), op("vabs", ROW + 64, ROW)), "RAW hazard"),
        ((comparison(512), load(ROW, TENSOR)), "WAR hazard"),
        ((load(ROW, TENSOR), ElementStore(ROW + 3, 1)), "WAW hazard on byte 12"),
        ((ElementStore(ROW + -1, 1),), "outside UB"),
    ],
)
def test_a_routine_is_still_checked(statements, fault):
    with pytest.raises(ExecutionError, match=fault):
        execute(as_routine(statements, 41))


def test_a_view_is_junk_beyond_its_allocation():
    def comparing(room):
        replay = Replay((load(ROW + 40, TENSOR), comparison(512)))
        execute(Invoke(replay, (Memref(ROW, (64,), (1,), room),)))

    comparing(160)
    with pytest.raises(ExecutionError, match="RAW hazard"):
        comparing(164)
