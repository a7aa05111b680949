"""Cut a computation into parts, each of which becomes a stage."""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeAlias

from autotile.compiler.lowering.cube.contraction import Product, as_product, may_round_factors
from autotile.compiler.lowering.cube.convolutions import as_convolution
from autotile.compiler.lowering.cube.groups import as_grouped_product
from autotile.compiler.lowering.cube.partition import CubePart, ProductCutter
from autotile.compiler.lowering.graph.nodes import Writes, nodes_of
from autotile.compiler.lowering.mixed.online import AttentionPart, cut_attention
from autotile.compiler.lowering.mixed.pages import with_pages_joined
from autotile.compiler.lowering.mixed.softmax import SoftmaxProduct, as_softmax_product
from autotile.language.tensors.nodes import Expr, Tensor
from autotile.machine.targets import Target

Part: TypeAlias = CubePart | AttentionPart | Writes


def partition(
    writes: Writes,
    target: Target,
    in_place: Collection[Tensor],
    splits: Mapping[int, int],
    *,
    online: bool,
    algebra: bool,
    group_ends: Collection[Tensor],
) -> list[Part]:
    """The parts, in the order in which they run. `splits` has the parts of the n-th of those that
    need the cube. With `online`, a softmax between two products makes one part with them.
    With `algebra`, an image in any layout is copied into blocks, and statistics come first.
    Only the tensors in `group_ends` may steer a product's loops."""
    if online and (joined := with_pages_joined(writes)):
        patterns = {"online": True, "algebra": algebra}
        parts = partition(joined, target, in_place, splits, **patterns, group_ends=group_ends)
        if any(isinstance(part, AttentionPart) for part in parts):
            return parts
    cutter, parts, number = ProductCutter(writes, target, in_place), list[Part](), 0
    may_round = may_round_factors(writes)

    def candidates() -> Iterator[Product | SoftmaxProduct]:
        nodes = nodes_of(cutter.rest)
        matches = (as_softmax_product(node, target, may_round=may_round) for node in nodes * online)
        fused: dict[Expr, SoftmaxProduct] = {
            found.node: found
            for found in matches
            if found and cut_attention(found, cutter.rest, in_place, 1, number)
        }
        scores = {found.first.node for found in fused.values()}
        for node in (node for node in nodes if node not in scores):
            if found := fused.get(node) or as_product(node, target, may_round=may_round):
                yield found
            elif grouped := as_grouped_product(node, group_ends, target, may_round=may_round):
                yield grouped

    while found := next(candidates(), None):
        if isinstance(found, Product):
            copies = Writes()
            if algebra and (blocked := as_convolution(found, target, number)):
                copies = blocked.copies
                cutter.substitute(found.node, blocked.product.node)
                found = blocked.product
            before, product = cutter.cut(found, splits.get(number, 1))
            statistics = cutter.statistics(product) if algebra else ()
            parts += [(*copies, *before, *statistics), product]
        else:
            cut = cut_attention(found, cutter.rest, in_place, splits.get(number, 1), number)
            assert cut
            parts += [cut.before, cut.part]
            cutter.rest = cut.rest
        number += 1
    return [part for part in (*parts, cutter.rest) if part]
