"""Loads of several fields of one record, such as `box[i, 0]` and `box[i, 2]`, share one copy."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from autotile.base.integers import round_up
from autotile.compiler.lowering.graph.nodes import GlobalAccess, Load
from autotile.compiler.lowering.tiles.builder import Builder, position
from autotile.compiler.lowering.tiles.layout import Region, TileValue
from autotile.compiler.lowering.tiles.ops import Dim, Extract
from autotile.language.tensors.index import Axis, Index
from autotile.machine.isa.shuffles import EXTRACT, RECORD, RECORDS_PER_REPEAT

LONGEST_RECORD = 16


class RecordField(NamedTuple):
    """Element `number` of `record`, a load that also runs along `axis`."""

    record: Load
    axis: Axis
    number: int


def find_fields(loads: Iterable[Load]) -> dict[Load, RecordField]:
    siblings: dict[object, list[Load]] = defaultdict(list)
    for load in (load for load in loads if load.access.address.axes):
        access = load.access
        siblings[access.tensor, access.address.terms, access.guards, load.fill].append(load)
    fields = {}
    for group in siblings.values():
        first, *others = group = sorted(group, key=lambda load: load.access.address.constant)
        tensor, start = first.access.tensor, first.access.address
        length = group[-1].access.address.constant - start.constant + 1
        if others and length <= min(LONGEST_RECORD, *(abs(factor) for _, factor in start.terms)):
            axis = Axis(f"{tensor.name} field", length)
            record = Load(
                GlobalAccess.of(tensor, start + Index.of(axis), first.access.guards), first.fill
            )
            for load in group:
                fields[load] = RecordField(
                    record, axis, load.access.address.constant - start.constant
                )
    return fields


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
