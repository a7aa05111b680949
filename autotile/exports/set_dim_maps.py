"""The `python` format: a `<op>_set_dim_map` table for each operator, as AKG's sources have."""

import re
from collections import defaultdict
from collections.abc import Sequence

from autotile.errors import InputError
from autotile.exports.entries import Entry
from autotile.kernels import tile_knobs
from autotile.workloads import Workload

HEADER = '''\
"""Tile sizes found by autotile.

A key is str() of the input shapes, the first input's dtype and the operator's attributes.
Its value has a (tile, 1) pair for each axis that the comment above it names.
The pairs follow autotile's axes, not AKG's scheduled loops.
The knobs that are not tiles stand beside each table, in <op>_other_knobs.
"""
'''


def as_python(entries: Sequence[Entry]) -> str:
    tables: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        table, key = tables[_identifier(entry.workload.op)], _key(entry.workload)
        if key in table:
            raise InputError(
                f"{_label(table[key].workload)} and {_label(entry.workload)} have the same key, "
                f"{key}; name a FILE or a --target that picks one, or use --format json"
            )
        table[key] = entry
    return "\n".join([HEADER, *(_tables(op, table) for op, table in sorted(tables.items()))])


def _tables(op: str, entries: dict[str, Entry]) -> str:
    tiles, others = "", ""
    for key, entry in entries.items():
        axes, winner = tile_knobs(entry.workload), entry.winner
        pairs = tuple((entry.dims[axis], 1) for axis in axes)
        rest = {knob: value for knob, value in entry.dims.items() if knob not in axes}
        tiles += (
            f"    # {_label(entry.workload)}, {winner.time_us:.2f} us {winner.key.timing}; "
            f"axes: {', '.join(axes) or 'none'}\n"
            f"    str({key}): {pairs},\n"
        )
        others += f"    str({key}): {rest},\n"
    return f"{op}_set_dim_map = {{\n{tiles}}}\n\n{op}_other_knobs = {{\n{others}}}\n"


def _key(workload: Workload) -> str:
    shapes = (tuple(tensor.shape) for tensor in workload.inputs)
    dtypes = [str(tensor.dtype) for tensor in workload.inputs]
    # str() turns a dtype, which is an enum, into plain text.
    attrs = (str(value) if isinstance(value, str) else value for value in workload.attrs.values())
    return str((*shapes, *dtypes[:1], *attrs))


def _label(workload: Workload) -> str:
    """Quoted, so that no name can end the comment that it stands in."""
    return f"{workload.name!r} on {workload.target.name!r}"


def _identifier(op: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", op)
