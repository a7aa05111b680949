"""One tiling at one size: what an explanation or a map is about."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from autotile.base.ranges import at_sizes
from autotile.compiler.kernels import Kernel, RangedKernel
from autotile.compiler.lowering.design import Design, design_for
from autotile.compiler.lowering.dims import main_dims
from autotile.language.pieces import piece_at
from autotile.language.workloads import Workload
from autotile.search.toolchains import toolchain_of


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
        """A ranged kernel is taken at its largest sizes, unless `at` names others."""
        if not isinstance(kernel, RangedKernel):
            return cls(kernel, kernel.workload, {})
        ranges = kernel.workload.ranges
        point = {size.name: size.most for size in ranges} | dict(at or {})
        sized = kernel.at(**point)
        return cls(sized, kernel.workload.over(piece_at(ranges, kernel.dims, point).sizes), point)

    @property
    def design(self) -> Design:
        return design_for(self.compiled_for, self.kernel.dims)

    @property
    def products(self) -> int:
        """The multiplications that it needs of the cube."""
        stages = self.design.stages(self.kernel.dims)
        work = sum(one.stage.products for one in stages)
        return at_sizes(work, self.size)

    def with_dims(self, dims: Mapping[str, int]) -> Kernel:
        """Where they make other stages, the heuristic tiles those."""
        if (own := main_dims(dims)) != dims:
            knobs = self.design.knobs
            staging = knobs.staging(self.design.complete(own, may_split=False))
            dims = dims if staging == knobs.staging(self.kernel.dims) else own
        kernel = toolchain_of(self.compiled_for).builder()(self.compiled_for, dims, comments=0)
        return kernel.at(**self.size) if self.size else kernel
