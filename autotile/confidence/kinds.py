"""The kinds of kernel whose errors are told apart. A kind follows from what a workload computes."""

from collections.abc import Sequence
from enum import StrEnum

from autotile.language.tensors import graph
from autotile.language.tensors.contractions import factors
from autotile.language.tensors.groups import row_groups_in
from autotile.language.tensors.nodes import Apply, Computation, Expr, Read, Reduce, lookups_in
from autotile.language.tensors.prefixes import as_prefix
from autotile.language.workloads import Workload

_KEYS_TO_RESULTS = 4
"""Attention that reads so many times more than it writes is bound by memory."""


class KernelKind(StrEnum):
    MATMUL = "matmul"
    QUANTISED = "quantised matmul"
    GROUPED = "grouped matmul"
    CONVOLUTION = "convolution"
    PREFILL = "prefill attention"
    DECODE = "decode attention"
    ELEMENTWISE = "elementwise"
    REDUCTION = "reduction"
    POOLING = "pooling"
    TRANSPOSE = "transpose"
    INDEXED = "gather or scatter"
    ORDERED = "sort or scan"
    TRITON = "Triton"

    @property
    def unit(self) -> str:
        """Where most of its work is done."""
        kinds = list(KernelKind)
        return "cube" if kinds.index(self) < kinds.index(KernelKind.ELEMENTWISE) else "vector"


def kind_of(workload: Workload) -> KernelKind:
    if workload.is_triton:
        return KernelKind.TRITON
    computation = workload.computation
    if row_groups_in(computation):
        return KernelKind.GROUPED
    nodes = list(graph.nodes(computation))
    if products := [node for node in nodes if isinstance(node, Reduce) and factors(node)]:
        return _product_kind(computation, nodes, products)
    reductions = [node for node in nodes if isinstance(node, Reduce)]
    reads = [node for node in nodes if isinstance(node, Read)]
    if any(
        type(one) is not Reduce or one.op.startswith("arg") or as_prefix(one) for one in reductions
    ):
        return KernelKind.ORDERED
    if any(y.place for y in computation.results) or any(lookups_in(*x.subscripts) for x in reads):
        return KernelKind.INDEXED
    if reductions:
        over = {axis for one in reductions for axis in one.over}
        places = (index.axes for read in reads for index in read.subscripts)
        slides = any(axes & over and axes - over for axes in places)
        return KernelKind.POOLING if slides else KernelKind.REDUCTION
    return KernelKind.TRANSPOSE if _reorders(computation, reads) else KernelKind.ELEMENTWISE


def _product_kind(
    computation: Computation, nodes: Sequence[Expr], products: Sequence[Reduce]
) -> KernelKind:
    if len(products) > 1 and any(isinstance(node, Apply) and node.op == "exp" for node in nodes):
        read, written = max(x.size for x in computation.inputs), computation.results[0].tensor.size
        return KernelKind.DECODE if read > _KEYS_TO_RESULTS * written else KernelKind.PREFILL
    if any(len(product.over) > 1 for product in products):
        return KernelKind.CONVOLUTION
    is_quantised = any(x.dtype.size == 1 for x in computation.inputs[:2])
    return KernelKind.QUANTISED if is_quantised else KernelKind.MATMUL


def _reorders(computation: Computation, reads: Sequence[Read]) -> bool:
    axes = computation.results[0].stage.axes
    orders = (
        [n for index in read.subscripts for n, axis in enumerate(axes) if axis in index.axes]
        for read in reads
    )
    return any(order != sorted(order) for order in orders)
