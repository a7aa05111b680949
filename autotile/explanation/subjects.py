"""One tiling at one size: what an explanation or a map is about."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from autotile.base.ranges import at_sizes, largest_point
from autotile.compiler.kernels import Kernel, RangedKernel
from autotile.compiler.lowering.design import Design, design_for
from autotile.compiler.lowering.dims import main_dims
from autotile.compiler.lowering.graph.inline import inline_stages
from autotile.compiler.lowering.graph.nodes import nodes_of
from autotile.compiler.steering import timed_contents
from autotile.language.pieces import piece_at
from autotile.language.tensors.groups import as_row_groups
from autotile.language.tensors.index import volume
from autotile.language.tensors.nodes import Read, Tensor, lookups_in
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
        point = largest_point(ranges) | dict(at or {})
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

    @property
    def bytes_read(self) -> dict[int, int]:
        """The most that its subscripts can reach of each input, by the input's place. Of what has a
        part for each group of rows, only those count that the `values` give rows."""
        workload, elements = self.kernel.workload, Counter[Tensor]()
        contents = timed_contents(workload)
        for read in nodes_of(inline_stages(workload.computation)):
            if isinstance(read, Read):
                reach = volume(read.axes)
                for groups in (as_row_groups(x.value) for x in lookups_in(*read.subscripts[:1])):
                    if groups and groups.ends in contents:
                        ends = np.clip(contents[groups.ends], 0, groups.rows.most)
                        taken = np.count_nonzero(np.diff(np.maximum.accumulate(ends), prepend=0))
                        reach = min(reach, int(taken) * read.tensor.strides[0])
                elements[read.tensor] += reach
        return {n: elements[x] * x.dtype.size for n, x in enumerate(workload.inputs)}

    def with_dims(self, dims: Mapping[str, int]) -> Kernel:
        """Where they make other stages, the heuristic tiles those."""
        if (own := main_dims(dims)) != dims:
            knobs = self.design.knobs
            staging = knobs.staging(self.design.complete(own, may_split=False))
            dims = dims if staging == knobs.staging(self.kernel.dims) else own
        kernel = toolchain_of(self.compiled_for).builder()(self.compiled_for, dims, comments=0)
        return kernel.at(**self.size) if self.size else kernel
