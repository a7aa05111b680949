"""The loops that dims bind to, read from the logs of AKG's own tiler.

They are not the tensors' axes: AKG merges, reorders and shifts those first. Its public
`get_tiling_space` knows them too, but takes minutes on a large graph.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from autotile.akg.dims import loop_knob

_AXIS = re.compile(
    r"(?P<band>\d+)_(?P<position>\d+)\| Parent \w+ \| Is inner 0\| Range \[\d+,(?P<extent>\d+)\]"
    r"\| L1 Tile \[(?P<least>\d+),(?P<most>\d+)\]\| Data size \{(?P<sizes>[^}]*)\}"
    r".*Multi-core support = (?P<parallel>\d)"
)
_OWN_TILE = re.compile(r"^index=(\d+) axis=\S+ c1_tiling_size=(\d+) c0_tiling_size=(\d+)", re.M)


@dataclass(frozen=True)
class BandLoop:
    band: int
    position: int
    extent: int
    whole: int
    """The tile that leaves it uncut. It exceeds the extent where stages were shifted apart."""
    lanes: int
    """Elements in 32 bytes if the loop runs along memory, or else 1."""
    parallel: bool
    """Whether its tiles can go to different cores."""
    cube_role: str | None
    """In a matrix product: mo, no and ko count fractals; mi and ni lie inside one."""
    own: tuple[int, int]
    """The tiles that AKG chose, at both levels."""

    @property
    def knob(self) -> str:
        return loop_knob(self.band, self.position)


def read_loops(survey: str, sizes: Collection[int] = ()) -> list[BandLoop]:
    """`sizes` are the tensors'. A loop whose steps divide none of them has been lengthened."""
    own = defaultdict(list)
    for band, outer, inner in _OWN_TILE.findall(survey):
        own[int(band)].append((int(outer), int(inner)))
    loops = {}
    for text in survey.replace("(int64)", "").split("| Axis (")[1:]:
        if not (axis := _AXIS.search(text.partition("\n")[0])):
            continue
        band, position, extent = (int(axis[name]) for name in ("band", "position", "extent"))
        attrs = text.partition("| Attrs:")[2].partition("} |")[0]
        whole = max(extent, int(axis["most"]))
        if sizes and all(size % extent for size in sizes):
            extent //= 2  # two or three stages lie end to end
        widths = [int(size) for size in re.findall(r":([1-9]\d*)", axis["sizes"])]
        role = re.search(r"\(GEMM:(\w+)\)", attrs)
        loops[band, position] = BandLoop(
            band=band,
            position=position,
            extent=extent,
            whole=whole,
            lanes=32 // min(widths, default=2) if "(VECTORIZED:" in attrs else 1,
            parallel=axis["parallel"] == "1",
            cube_role=role[1] if role else None,
            own=own[band][position] if position < len(own[band]) else (whole, whole),
        )
    return [loops[place] for place in sorted(loops)]


def read_peelings(survey: str) -> list[dict[int, int]]:
    """The ways to cut a stitched graph into independent pieces: how many along which axes."""
    lines = re.findall(r"^\d+ \d+(?: \d+ \d+)*$", survey, re.M)
    rows = ([int(number) for number in line.split()] for line in lines)
    return [dict(zip(row[::2], row[1::2], strict=True)) for row in rows]
