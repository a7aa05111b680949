"""Loads of several fields of one record, such as `box[i, 0]` and `box[i, 2]`, share one copy.

So do loads of short rows that follow one another, such as `x[i, d]` and `x[i, d + 64]`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, cast

from autotile.base.integers import round_up
from autotile.base.ranges import Varying
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load
from autotile.compiler.lowering.tiles.builder import Builder, position
from autotile.compiler.lowering.tiles.layout import Region, TileValue
from autotile.compiler.lowering.tiles.operands import Dim
from autotile.compiler.lowering.tiles.ops import Extract
from autotile.language.tensors.index import Axis, Index
from autotile.machine.isa.shuffles import EXTRACT, RECORD, RECORDS_PER_REPEAT
from autotile.machine.isa.transfers import LINE

LONGEST_RECORD = 16


class RecordField(NamedTuple):
    """`record` is a load that also runs along further axes, and this is it at `numbers`."""

    record: Load
    numbers: Mapping[Axis, int]


def find_fields(loads: Iterable[Load]) -> dict[Load, RecordField]:
    siblings: dict[object, list[Load]] = defaultdict(list)
    for load in (load for load in loads if load.access.address.axes):
        access = load.access
        siblings[access.tensor, access.address.terms, access.guards, load.fill].append(load)
    groups = (group for group in siblings.values() if len(group) > 1)
    return {load: field for group in groups for load, field in _fields(group).items()}


def _fields(group: list[Load]) -> dict[Load, RecordField]:
    first = min(group, key=lambda load: load.access.address.constant)
    tensor, start = first.access.tensor, first.access.address
    offsets = {load: load.access.address.constant - start.constant for load in group}
    (inner, step), *outer = sorted(((a, abs(n)) for a, n in start.terms), key=lambda t: t[1])
    span = max(offsets.values()) + 1
    if any(isinstance(number, Varying) for number in (step, *offsets.values())):
        return {}
    is_fixed = isinstance(inner, Axis) and type(inner.extent) is int
    row = step * cast(Axis, inner).extent if is_fixed else span
    rows = {offset // row for offset in offsets.values()}
    length = max(offset % row for offset in offsets.values()) + 1
    are_close = row * tensor.dtype.size < LINE and all(len(rows) * row <= n for _, n in outer)
    if length > min(LONGEST_RECORD, step) or max(rows) >= (len(rows) if are_close else 1):
        return {}
    strides = {
        Axis(f"{tensor.name} row", len(rows)): row,
        Axis(f"{tensor.name} field", length): 1,
    }
    strides = {axis: stride for axis, stride in strides.items() if axis.extent > 1}
    address = start + Index.sum(strides.items())
    record = Load(GlobalAccess.of(tensor, address, first.access.guards), first.fill)
    return {
        load: RecordField(
            record,
            {
                a: (offset // row if n > 1 or length == 1 else offset % row)
                for a, n in strides.items()
            },
        )
        for load, offset in offsets.items()
    }


def extract(
    builder: Builder, records: TileValue, lanes: Dim, along: Dim, number: int
) -> TileValue | None:
    """One field of each record, if they lie as `vextract` needs them."""
    suits = records.aligned and records.run == {lanes: RECORD, along: 1}
    if not (suits and builder.target.has("vextract", records.dtype)):
        return None
    if number > EXTRACT.limit("field"):
        return None
    rows, room = list(records.rows), {lanes: round_up(lanes.size, RECORDS_PER_REPEAT)}
    name = f"{records.buffer.name}_field"
    result = builder.allocate(name, records.dtype, Region.over([*rows, lanes]), room)
    builder.reserve(records, 0, RECORDS_PER_REPEAT * RECORD)
    with builder.each(rows) as at:
        dst, src = (value.view((), position(value, at)) for value in (result, records))
        builder.emit(Extract(dst, src, (lanes.size,), number))
    return result
