"""Ascend C: the tail-block fields of a vector operator, or the split of a matmul."""

import math
from collections.abc import Iterator, Sequence

from autotile.base.aliases import Numeric
from autotile.base.dtypes import BLOCK, FRACTAL
from autotile.base.integers import Int, ceil_div, minimum, round_up
from autotile.machine.targets import Target
from autotile.search.consumers import sources
from autotile.search.consumers.consumer import ALIGNED, NO_SPLIT, Consumer, Fields, Form, Section
from autotile.search.consumers.geometry import Geometry, KernelAxis, Quantities

ABOUT = """\
Tilings for Ascend C, found by autotile.

The first formerNum cores take formerLength each, and the other tailNum take tailLength. A core
runs its TileNum main tiles, then one of its LastTileLength. TileNum counts main tiles only, and is
not multiplied by BUFFER_NUM. "No tail" is a LastTileLength of 0, never of TileLength.
blockLength, tileNum and lastTileLength exist only where all cores take the same. The last core's
share ends with padLength that lies beyond the tensor."""

LEFT_TO_CANN = -1


def _usable_ub(target: Target) -> int:
    """Ascend C keeps 8 KiB for its own functions, and 256 bytes more on the second generation."""
    return 188_160 if target.cube_is_separate else 253_952


def _vector(geometry: Geometry, dims: Quantities) -> Fields:
    if dealt := _dealt_axis(geometry):
        total, tile = dealt.extent, dealt.tile(dims)
        tile = round_up(tile, dealt.grain) if dealt.is_contiguous else tile
        unit = math.gcd(tile, dealt.grain)
    else:
        total, tile, unit = dims["tiles"], 1, 1
    cores = minimum(dims["blocks"], dims["tiles"])
    fields = {"blockDim": cores, "BUFFER_NUM": dims["buffers"], **_shares(total, tile, cores, unit)}
    for loop in (loop for loop in geometry.loops if loop is not dealt):
        fields[f"{loop.name}_length"] = loop.extent
        fields[f"{loop.name}_tileLength"] = loop.tile(dims)
        fields[f"{loop.name}_tileNum"] = loop.extent // loop.tile(dims)
        fields[f"{loop.name}_lastTileLength"] = loop.extent % loop.tile(dims)
    return fields


def _shares(total: Int, tile: int, cores: Int, unit: int) -> Fields:
    """Cores take whole units, and the former ones take one more than the others."""
    units = ceil_div(total, unit)
    formers, share = units % cores, units // cores * unit
    fields = {"totalLength": total, "padLength": units * unit - total if unit > 1 else 0}
    fields["tileLength"] = tile
    if formers == 0:
        fields |= {"blockLength": share, "tileNum": share // tile, "lastTileLength": share % tile}
    groups = {"former": (formers, share + unit), "tail": (cores - formers, share)}
    for group, (count, length) in groups.items():
        length = 0 if count == 0 else length
        fields[f"{group}Num"], fields[f"{group}Length"] = count, length
        fields[f"{group}TileNum"], fields[f"{group}TileLength"] = length // tile, tile
        fields[f"{group}LastTileLength"] = length % tile
    return fields


def _dealt_axis(geometry: Geometry) -> KernelAxis | None:
    """With several axes to deal out, or none, the cores share whole tiles instead."""
    return geometry.parallel[0] if len(geometry.parallel) == 1 else None


def _vector_legend(geometry: Geometry, dims: Quantities) -> Sequence[str]:
    if dealt := _dealt_axis(geometry):
        unit = "elements" if len(geometry.loops) == 1 else f"rows, along {dealt}"
    else:
        axes = ", ".join(map(str, geometry.parallel))
        unit = f"tiles, numbered row-major over {axes}" if axes else "tiles"
    return [f"The cores' lengths count {unit}."]


def _product(geometry: Geometry, dims: Quantities) -> Fields:
    sizes = {side.upper(): dims[side] for side in "mnk"}
    bases = {f"base{side.upper()}": dims[f"{side}0"] for side in "mnk"}
    return {**sizes, "usedCoreNum": minimum(dims["blocks"], dims["tiles"]), **bases}


def _widest_base(geometry: Geometry, dims: Quantities) -> Numeric:
    return round_up(dims["n"], BLOCK // dims["bytes"])


def _matmul(geometry: Geometry, dims: Quantities) -> Fields:
    """SetFixSplit takes whole fractals, of no more than M rounded to one, and N to a block."""
    rows = minimum(dims["m0"], round_up(dims["m"], FRACTAL))
    columns = dims["n0"] if dims["n0"] <= dims["widest"] else LEFT_TO_CANN
    return {**_product(geometry, dims), "baseM": rows, "baseN": columns}


def _matmul_legend(geometry: Geometry, dims: Quantities) -> Iterator[str]:
    yield "Call SetDim(usedCoreNum) and SetSplit. CANN chooses the L1 steps and its own baseK:"
    yield "SetFixSplit takes only -1 for that, so baseK here is that of autotile's kernel."
    if dims["n0"] > dims["widest"]:
        yield f"CANN chooses baseN too, since {dims['n0']} is more than N rounded to a block."


def _convolution(geometry: Geometry, dims: Quantities) -> Fields:
    l1_tile = {f"l1{side.upper()}": dims[f"{side}1"] for side in "mnk"}
    copies = {
        "dbL1": "l1_buffers",
        "dbL0A": "l0_buffers",
        "dbL0B": "l0_buffers",
        "dbL0C": "l0c_buffers",
    }
    return {**_product(geometry, dims), **l1_tile, **{name: dims[k] for name, k in copies.items()}}


def _set_split(section: Section) -> Iterator[str]:
    if section.kind == "matmul":
        fields, at = section.choices[0].fields, f"at({section.arguments()})"
        size = f", {section.arguments('int64_t')}" if section.dispatch else ""
        split = (f"{at}.base{x}" if size else str(fields[f"base{x}"]) for x in "MN")
        yield f"template <class MatmulTiling> int32_t SetSplit(MatmulTiling &tiling{size}) {{"
        yield from (f"  return tiling.SetFixSplit({', '.join(split)}, {LEFT_TO_CANN});", "}")


CONSUMER = Consumer(
    title="Ascend C",
    forms={
        "vector operator": Form(
            rules=NO_SPLIT | ALIGNED | {"buffers <= 2": "BUFFER_NUM is 1 or 2"},
            fields=_vector,
            legend=_vector_legend,
        ),
        "matmul": Form(
            rules=NO_SPLIT
            | {
                f"{x}1 % {x}0 == 0 or {x}1 >= {x}": f"L1 holds whole base tiles along {x.upper()}"
                for x in "mnk"
            }
            # Fewer columns than two fractals are never cut, so there CANN chooses.
            | {f"n0 <= widest or n < {2 * FRACTAL}": "baseN is at most N rounded to a block"},
            terms={"widest": _widest_base},
            fields=_matmul,
            legend=_matmul_legend,
        ),
        "convolution": Form(
            rules=NO_SPLIT,
            fields=_convolution,
            legend=lambda *_: ["Tiles of the img2col product, for a kernel on LoadData and Mmad."],
        ),
    },
    write=lambda sections: sources.header(ABOUT, sections, _set_split),
    usable_ub=_usable_ub,
)
