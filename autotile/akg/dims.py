"""Dims for AKG, to and from an entry of its `repository.json`.

    loop2, band1_loop0    the tile of a scheduled loop; for the cube, in L1
    loop2_l0              the cube's tile of that loop in L0, where that differs
    peel0                 into how many pieces a stitched graph's axis is cut
    part1_loop0           a tile within one part of a stitched graph
    any other name        one of AKG's build attributes, such as enable_auto_inline

What the dims leave out is AKG's to choose, so empty dims are its own choice.
"""

import re
from collections import Counter

from autotile.base.aliases import Dims, Document, ReadOnlyDocument

_LOOP = re.compile(r"(?:part(\d+)_)?(?:band(\d+)_)?loop(\d+)(_l0)?")
_PEEL = re.compile(r"peel(\d+)")
_NUMERIC_ATTRS = ("bypass", "merge_outer_loop_for_multicore", "multicore_loop_max_depth")
"""The others are switches."""


def loop_knob(band: int, position: int) -> str:
    return f"band{band}_loop{position}" if band else f"loop{position}"


def has_tiles(dims: Dims) -> bool:
    return any(_LOOP.fullmatch(knob) or _PEEL.fullmatch(knob) for knob in dims)


def dim_string(dims: Dims, part: int = 0) -> str:
    """Four numbers for each loop: its band, its place in the band, and its two tiles."""
    rows = sorted(
        (int(loop[2] or 0), int(loop[3]), tile, dims.get(f"{knob}_l0", tile))
        for knob, tile in dims.items()
        if (loop := _LOOP.fullmatch(knob)) and int(loop[1] or 0) == part and not loop[4]
    )
    return " ".join(str(number) for row in rows for number in row)


def to_entry(dims: Dims) -> Document:
    attrs = {
        knob: value if knob in _NUMERIC_ATTRS else bool(value)
        for knob, value in sorted(dims.items())
        if not has_tiles({knob: value})
    }
    peels = sorted((int(peel[1]), dims[peel[0]]) for peel in map(_PEEL.fullmatch, dims) if peel)
    if not peels:
        # An entry with attrs of its own is spared those that a file gives to all of its shapes.
        return {"dim": dim_string(dims), "metadata": {"attrs": {"dim": dim_string(dims), **attrs}}}
    parts = sorted({int(loop[1]) for loop in map(_LOOP.fullmatch, dims) if loop and loop[1]})
    return {
        "peeling": " ".join(f"{axis} {pieces}" for axis, pieces in peels),
        "fold_dim": False,
        **attrs,
        **{f"sub_attr_{part}": {"dim": dim_string(dims, part)} for part in parts},
    }


def from_entry(entry: ReadOnlyDocument, shared_attrs: ReadOnlyDocument) -> dict[str, int]:
    """`shared_attrs` are those that the file gives to all shapes of the entry's graph."""
    if peeling := entry.get("peeling"):
        numbers = map(int, peeling.split())
        dims = {f"peel{axis}": pieces for axis, pieces in zip(numbers, numbers, strict=True)}
        for key, attrs in entry.items():
            if part := re.fullmatch(r"sub_attr_(\d+)", key):
                dims |= _tiles(attrs.get("dim", ""), f"part{part[1]}_")
        return dims
    attrs = entry.get("metadata", {}).get("attrs") or shared_attrs
    switches = {name: int(value) for name, value in attrs.items() if isinstance(value, int)}
    return _tiles(attrs.get("dim") or entry.get("dim", "")) | switches


def _tiles(text: str, prefix: str = "") -> dict[str, int]:
    """Tiles bind by their position within a band, whatever their labels say."""
    words, seen, dims = text.split(), Counter[int](), dict[str, int]()
    for band, outer, inner in zip(*(map(int, words[n::4]) for n in (0, 2, 3)), strict=True):
        knob = prefix + loop_knob(band, seen[band])
        dims |= {knob: outer} if outer == inner else {knob: outer, f"{knob}_l0": inner}
        seen[band] += 1
    return dims
