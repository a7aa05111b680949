"""The tiles of a contraction, as the variables of its plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from autotile.base.integers import Int, Var, round_up
from autotile.base.ranges import Varying
from autotile.compiler.lowering.cube.contraction import SIDES, Contraction
from autotile.compiler.lowering.cube.operands import Letter
from autotile.compiler.lowering.tiles.builder import BUFFERS, VECTOR_TILE
from autotile.compiler.lowering.tiles.operands import BufferStream, Count, Dim, size_along
from autotile.compiler.lowering.tiles.rings import Ring
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Tensor

KNOBS = {
    name: Var(name)
    for name in ("m0", "n0", "k0", "l1_buffers", "l0_buffers", "l0c_buffers", "swizzle")
} | {"buffers": BUFFERS, "vector_tile": VECTOR_TILE}
"""Those that are not the tile of an axis."""

BIASES = BufferStream(1, KNOBS["l1_buffers"])
SUMS = BufferStream(2, KNOBS["l0c_buffers"])
TILES = BufferStream(3, KNOBS["l1_buffers"])
FRACTALS = BufferStream(4, KNOBS["l0_buffers"])
RESULTS = BufferStream(5, BUFFERS)


class PipelineSteps(NamedTuple):
    tile: Int
    has_length: bool


@dataclass(frozen=True)
class CubeTiles:
    contraction: Contraction
    dims: Mapping[Axis, Dim]
    in_ring: Mapping[Letter, Int] = field(default_factory=dict)
    """Where the L1 tile starts in a slot of a ring, if a slot holds several."""
    steps: PipelineSteps | None = None
    """Those that the L1 tiles cut, in a software pipeline."""

    @cached_property
    def l0(self) -> dict[Letter, Dim]:
        """Their origins count from the L1 tile's."""

        def dim(letter: Letter) -> Dim:
            name, extent = f"{letter}0", self.contraction.sides[letter].extent
            is_fixed = self.l1(letter).origin == 0 and not isinstance(extent, Varying)
            if is_fixed and extent <= self.contraction.grain(letter):
                return Dim(name, extent, extent, tile=KNOBS[name])
            size = self.size_within(letter, name, KNOBS[name])
            origin, anchor = Var(f"{name}.at"), Var(f"{name}.first")
            return Dim(name, size, int(extent), origin, anchor, KNOBS[name])

        return {letter: dim(letter) for letter in SIDES}

    def size_within(self, letter: Letter, name: str, tile: Int) -> Var:
        """For a dim that cuts the L1 tile further."""
        if letter == "m" and self.contraction.groups:
            return Count(f"{name}.size", tile)
        return size_along(name, self.contraction.sides[letter].extent, tile)

    def l1(self, letter: Letter) -> Dim:
        """In the side's units; the methods below count elements."""
        return self.dims[self.contraction.axes[letter]]

    def size(self, letter: Letter) -> Int:
        return self.l1(letter).size * self.contraction.sides[letter].unit

    def origin(self, letter: Letter) -> Int:
        return self.l1(letter).origin * self.contraction.sides[letter].unit

    def padded(self, letter: Letter, size: Int) -> Int:
        padded: Int = round_up(size, self.contraction.grain(letter))
        return padded

    def start(self, tensor: Tensor, base: Index, *, is_store: bool = False) -> Int:
        return tensor.start(is_store=is_store) if isinstance(tensor, Ring) else self.address(base)

    def corner(self, tensor: Tensor, letter: Letter) -> Int:
        """The L1 tile's first row or column, counted from `start`."""
        return self.in_ring.get(letter, 0) if isinstance(tensor, Ring) else self.origin(letter)

    def address(self, base: Index) -> Int:
        terms = (self.dims[axis].origin * base.factor(axis) for axis in sorted(base.axes, key=str))
        return sum(terms) + base.constant
