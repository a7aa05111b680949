"""One tiling at one size: what an explanation or a map is about."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from autotile.base.ranges import at_size
from autotile.compiler.kernels import Kernel, RangedKernel, build
from autotile.compiler.lowering.design import Design, design_for
from autotile.language.pieces import read_pieces
from autotile.language.workloads import Workload


@dataclass(frozen=True)
class ExplainedKernel:
    kernel: Kernel
    """Of fixed size, with a value for each knob."""
    compiled_for: Workload
    """Its workload; with `ranges`, over the sizes of the piece that runs."""
    size: Mapping[str, int]
    """Empty without `ranges`."""

    @classmethod
    def of(cls, kernel: Kernel, at: Mapping[str, int] | None = None) -> Self:
        """A ranged kernel is taken at its largest size, unless `at` names another."""
        if not isinstance(kernel, RangedKernel):
            return cls(kernel, kernel.workload, {})
        size = at or {kernel.size.name: kernel.size.most}
        sized = kernel.at(**size)
        pieces = (piece.sizes for piece in read_pieces(kernel.size, kernel.dims))
        own = next(sizes for sizes in pieces if size[sizes.name] <= sizes.most)
        return cls(sized, kernel.workload.between(own.least, own.most), size)

    @property
    def design(self) -> Design:
        return design_for(self.compiled_for, self.kernel.dims)

    @property
    def products(self) -> int:
        """The multiplications that it needs of the cube."""
        stages = self.design.stages(self.kernel.dims)
        work = sum(one.stage.products for one in stages)
        return at_size(work, *self.size.values()) if self.size else work

    def with_dims(self, dims: Mapping[str, int]) -> Kernel:
        kernel = build(self.compiled_for, dims, comments=0)
        return kernel.at(**self.size) if self.size else kernel
