"""The comments on an operation, at comment levels 2 and 3."""

from collections.abc import Iterator

from autotile.compiler.lowering.tiles import ops
from autotile.compiler.lowering.tiles.operands import Local
from autotile.compiler.lowering.tiles.printer import mnemonic
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT
from autotile.machine.isa.program import Body, Call, For, If

_CONTROL = ("set_vector_mask", "set_va_reg_sb", "pipe_barrier")


def describe(op: ops.Work, sizes: tuple[int, ...], body: Body, level: int) -> str:
    calls = list(_calls(body))
    names = dict.fromkeys(call.name for call in calls if call.name not in _CONTROL)
    text = f"{_kind(op)} of {' x '.join(map(str, sizes))}: {', '.join(names)}"
    if level < 3:
        return text
    lanes = min(view.dtype.lanes for view in ops.views(op))
    ragged = "rows end inside a block" if isinstance(sizes[-1], int) else "rows vary in length"
    facts = [ragged if sizes[-1] % lanes else "rows are whole blocks"]
    masks = [call.args for call in calls if call.name == "set_vector_mask"]
    if not all(isinstance(half, int) for mask in masks for half in mask):
        facts.append("with a tail whose mask is made at run time")
    elif used := [sum(h.bit_count() for h in mask if isinstance(h, int)) for mask in masks]:
        all_lanes = BLOCKS_PER_REPEAT * lanes
        facts.append(f"masks use {', '.join(map(str, dict.fromkeys(used)))} of {all_lanes} lanes")
        facts.append("with a tail" if len(set(used)) > 1 else "no tail")
    return f"{text} ({'; '.join(facts)})"


def _kind(op: ops.Work) -> str:
    match op:
        case ops.Copy():
            return "load" if isinstance(op.dst.base, Local) else "store"
        case ops.Map():
            broadcasts = any(0 in view.strides for view in ops.views(op))
            return f"{'broadcast' if broadcasts else 'elementwise'} {op.op}"
        case ops.Fold() | ops.ReduceLanes():
            return f"{op.op} reduction"
    return mnemonic(op)


def _calls(body: Body) -> Iterator[Call]:
    for statement in body:
        if isinstance(statement, Call):
            yield statement
        elif isinstance(statement, For):
            yield from _calls(statement.body)
        elif isinstance(statement, If):
            yield from _calls(statement.then)
