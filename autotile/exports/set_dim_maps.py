"""The `python` format: a `<op>_set_dim_map` table for each operator, as AKG's sources have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from autotile.errors import InputError
from autotile.exports.entries import Entry
from autotile.exports.naming import table_names
from autotile.language.pieces import timing_label
from autotile.language.workloads import Workload
from autotile.language.workloads.definition import tensors_in
from autotile.search.toolchains import toolchain_of

HEADER = '''\
"""Tile sizes found by autotile.

A key is str() of the input shapes, the first input's dtype and the operator's attributes.
Its value has a (tile, 1) pair for each axis that the comment above it names.
The pairs follow autotile's axes, not AKG's scheduled loops.
The knobs that are not tiles stand beside each table, in <op>_other_knobs.
"""
'''


RANGES_COMMENT = """\
# Where a shape has a name in it, a value maps each size up to which a tiling serves to that tiling.
# With a second name, it maps to such a map: give the sizes in the order of the key's shapes.
def at_size(pieces, size, *others):
    for up_to, tiling in pieces.items():
        if size <= up_to:
            return at_size(tiling, *others) if others else tiling
    raise ValueError(f"{size} is above the largest size, {up_to}")
"""


def as_python(entries: Sequence[Entry]) -> str:
    tables: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        table, key = tables[entry.workload.op], _key(entry.workload)
        if key in table:
            raise InputError(
                f"{_label(table[key].workload)} and {_label(entry.workload)} have the same key, "
                f"{key}; name a FILE or a --target that picks one, or use --format json"
            )
        table[key] = entry
    helpers = [RANGES_COMMENT + "\n"] * any(entry.workload.ranges for entry in entries)
    names = table_names(tables)
    texts = (_tables(op, names[op], tables[op]) for op in sorted(tables, key=names.__getitem__))
    return "\n".join([HEADER, *helpers, *texts])


def _tables(op: str, name: str, entries: dict[str, Entry]) -> str:
    tiles, others = "", ""
    for key, entry in entries.items():
        axes = toolchain_of(entry.workload).tile_knobs(entry.workload, entry.dims)
        winner = entry.winner
        pairs, rest = _values_by_piece(entry.dims, axes)
        tiles += (
            f"    # {_label(entry.workload)}, {winner.time_us:.2f} us "
            f"{timing_label(winner.timing, entry.dims)}; "
            f"axes: {', '.join(axes) or 'none'}\n"
        )
        tiles += "".join(f"    # {remark}\n" for remark in entry.confidence.remarks)
        tiles += f"    str({key}): {pairs},\n"
        others += f"    str({key}): {rest},\n"
    title = "" if name == op else f"# The operator {op!r}\n"
    return f"{title}{name}_set_dim_map = {{\n{tiles}}}\n\n{name}_other_knobs = {{\n{others}}}\n"


def _values(dims: Mapping[str, int], axes: Sequence[str]) -> tuple[Any, Any]:
    """None stands for an axis that one piece of a range has merged into another."""
    rest = {knob: value for knob, value in dims.items() if knob not in axes}
    return tuple((dims[axis], 1) if axis in dims else None for axis in axes), rest


def _values_by_piece(dims: Mapping[str, Any], axes: Sequence[str]) -> tuple[Any, Any]:
    if not isinstance(dims.get("pieces"), list):
        return _values(dims, axes)
    values = {piece["up_to"]: _values_by_piece(piece["dims"], axes) for piece in dims["pieces"]}
    pairs, rest = ({up_to: both[n] for up_to, both in values.items()} for n in (0, 1))
    return pairs, rest


def _key(workload: Workload) -> str:
    shapes = (tuple(spec["shape"]) for spec in tensors_in(workload.to_dict()).values())
    dtypes = [str(tensor.dtype) for tensor in workload.inputs]
    # str() turns a dtype, which is an enum, into plain text.
    attrs = (str(value) if isinstance(value, str) else value for value in workload.attrs.values())
    return str((*shapes, *dtypes[:1], *attrs))


def _label(workload: Workload) -> str:
    """Quoted, so that no name can end the comment that it stands in."""
    over = " and".join(f" for {size} from {size.least} to {size.most}" for size in workload.ranges)
    return f"{workload.name!r} on {workload.target.name!r}{over}"
