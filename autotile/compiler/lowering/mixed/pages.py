"""Keys and values that lie in pages, which a table names."""

from dataclasses import replace
from functools import partial

from autotile.base.dtypes import I32
from autotile.compiler.lowering.cube.operands import (
    Letter,
    Matrix,
    PageTable,
    as_access,
    as_matrix,
    without,
)
from autotile.compiler.lowering.graph.nodes import Writes, nodes_of, rewrite
from autotile.language.tensors.index import Axis, Index, Indirect, Quotient, Remainder
from autotile.language.tensors.nodes import Expr, Lookup, Position, Read, Reduce, lookups_in

_WIDEST_PITCH = 2**16 - 1


def with_pages_joined(writes: Writes) -> Writes | None:
    """A maximum over pages and over the keys in each becomes one over all keys, as does every other
    reduction over those two. None if there is no such maximum."""
    nodes = nodes_of(writes)
    paging = {a for node in nodes for lookup in lookups_in(*node.indices) for a in lookup.axes}
    reductions = [node for node in nodes if isinstance(node, Reduce)]
    pairs = (sorted(x.over, key=lambda a: a not in paging) for x in reductions if x.op == "max")
    pair = next((one for one in pairs if [axis in paging for axis in one] == [True, False]), None)
    if not pair or not isinstance(pair[1].extent, int):
        return None
    is_apart = any(len({*pair} & {*node.over}) == 1 for node in reductions)
    if is_apart or any({*pair} & {*write.axes} for write in writes):
        return None
    page, place = pair
    keys = Index.of(joined := Axis(page.name, page.extent * place.extent))
    whole = partial(_rejoined, keys=keys, size=place.extent)

    def rule(node: Expr) -> Expr:
        match node:
            case Reduce() if page in node.over:
                others = (axis for axis in node.over if axis not in pair)
                return Reduce(node.op, (joined, *others), node.body)
            case Position(index):
                return Position(whole(index))
            case Read(tensor, subscripts):
                return Read(tensor, tuple(map(whole, subscripts)))
        return node

    return rewrite(writes, rule, {page: keys // place.extent, place: keys % place.extent})


def as_paged_matrix(
    value: Expr, keys: Axis, lanes: Axis, sides: tuple[Letter, Letter]
) -> Matrix | None:
    """`cache[table[..., key // size], key % size, ..., lane]`, with its subscripts in any order."""
    lookups = lookups_in(*value.indices)
    if not (isinstance(value, Read) and len(lookups) == 1):
        return None
    lookup, entry = lookups[0], lookups[0].value
    if not (isinstance(entry, Read) and entry.dtype is I32 and lanes not in entry.axes):
        return None
    if Index.of(lookup) not in value.subscripts or value.dtype.size != 2:
        return None
    quotients = (a for index in entry.indices for a in index.atoms() if isinstance(a, Quotient))
    size = next((one.divisor for one in quotients), 1 if keys in entry.axes else keys.extent)
    if not isinstance(size, int):
        return None
    page, place = Axis("page", keys.extent // size), Axis("place in a page", size)

    def in_pages(read: Read) -> Read:
        def leaf(atom: Axis | Indirect) -> Index:
            if isinstance(atom, Lookup):
                return Index.of(0)
            return Index.sum([(page, size), (place, 1)]) if atom is keys else Index.of(atom)

        return Read(read.tensor, tuple(index.substitute(leaf) for index in read.subscripts))

    table, first = as_access(in_pages(entry)), as_access(in_pages(value))
    uses = [n for n, index in enumerate(value.subscripts) if index.is_indirect]
    if not (table and first and len(uses) == 1) or table.guards or keys.extent % size:
        return None
    start, (rows, columns) = without(table.address, [page]), sides
    matrix = as_matrix(first, rows, columns, {rows: [place], columns: [lanes]}, value.dtype.lanes)
    if (
        not matrix
        or matrix.pitch > _WIDEST_PITCH
        or page in matrix.base.axes
        or place in start.axes
    ):
        return None
    if matrix.strip != value.dtype.lanes:
        return None
    count, stride = value.tensor.shape[uses[0]], value.tensor.strides[uses[0]]
    if not isinstance(count, int):
        return None
    pages = PageTable(table.tensor, start, table.address.factor(page), size, count, stride)
    return replace(matrix, pages=pages)


def _rejoined(index: Index, keys: Index, size: int) -> Index:
    """With `keys` in place of `keys // size * size + keys % size`."""
    factor = index.factor(Remainder(keys, size))
    if factor and index.factor(Quotient(keys, size)) == factor * size:
        return index + (keys - keys // size * size - keys % size) * factor
    return index
