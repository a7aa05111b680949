"""Instructions that sort records, and merge sorted lists of them."""

from collections.abc import Iterator, Sequence

from autotile.base.dtypes import U32
from autotile.base.integers import Int, ceil_div
from autotile.compiler.emission.elementwise import elementwise
from autotile.compiler.emission.steps import Span, Step, Tile, batches, call, looped, spans_of, step
from autotile.compiler.lowering.tiles.sorting import WORDS
from autotile.machine.isa.instructions import limit
from autotile.machine.isa.program import Body, Pipe, Statement
from autotile.machine.isa.sorting import GROUP, WAYS, merge_of
from autotile.machine.targets import Target


def sort(
    target: Target, tiles: Sequence[Tile], sizes: tuple[int, ...], keep: int
) -> Iterator[Step]:
    """Groups are sorted, and then merged in rounds, to and fro between two buffers. A list stays
    where its first group was, and only its first `keep` records enter the next round."""
    (dst, spare, scores, indices), (*rows, count) = tiles, sizes
    lengths, pitch = [min(GROUP, count - start) for start in range(0, count, GROUP)], GROUP
    rounds = ceil_div((len(lengths) - 1).bit_length(), 2)
    src, dst = (spare, dst) if rounds % 2 else (dst, spare)
    yield _sort_groups(target, src, scores, indices.as_type(U32), rows, len(lengths))
    for _ in range(rounds):
        kept = [min(length, keep) for length in lengths]
        sets = [kept[first : first + WAYS] for first in range(0, len(kept), WAYS)]
        alike = sets.count(sets[0])  # all but the last, at least
        body = [*_merge_sets(target, dst, src, rows, sets[0], pitch, range(alike))]
        if alike < len(sets):
            body += _merge_sets(target, dst, src, rows, sets[-1], pitch, range(alike, len(sets)))
        yield step(Pipe.V, body, dst, src)
        src, dst, lengths, pitch = dst, src, list(map(sum, sets)), pitch * WAYS


def merge(dst: Tile, first: Tile, second: Tile, sizes: tuple[int, ...], keep: int) -> Step:
    *rows, count = sizes

    def make(at: Sequence[Int]) -> Body:
        return (merge_of(dst.at(at[0]), [first.at(at[1]), second.at(at[2])], [keep, count]),)

    spans = spans_of(rows, [tile.strides[:-1] for tile in (dst, first, second)])
    return step(Pipe.V, looped(spans, (0, 0, 0), make), dst, first, second)


def _sort_groups(
    target: Target, dst: Tile, scores: Tile, indices: Tile, rows: Sequence[int], groups: int
) -> Step:
    spans = spans_of(rows, [tile.strides[:-1] for tile in (dst, scores, indices)])
    body: list[Statement] = []
    along = Span(groups, (GROUP * WORDS, GROUP, GROUP))
    for offsets, loop, repeat in batches(along, limit("vbitsort", "repeat", target)):

        def make(at: Sequence[Int], repeat: int = repeat) -> Body:
            pointers = {"dst": dst.at(at[0]), "src0": scores.at(at[1]), "src1": indices.at(at[2])}
            return (call("vbitsort", target, repeat=repeat, **pointers),)

        body += looped([loop, *spans], offsets, make)
    return step(Pipe.V, body, dst, scores, indices)


def _merge_sets(
    target: Target,
    dst: Tile,
    src: Tile,
    rows: Sequence[int],
    lengths: list[int],
    pitch: int,
    sets: range,
) -> Sequence[Statement]:
    """Each of `sets` has lists of these `lengths`, which start `pitch` records apart."""
    apart, start = pitch * WORDS, sets.start * WAYS * pitch * WORDS
    if len(lengths) == 1:
        size = (*rows, lengths[0] * WORDS)
        return elementwise(target, "copy", dst.moved(start), [src.moved(start)], size).body

    def make(at: Sequence[Int]) -> Body:
        lists = [src.at(at[1] + n * apart) for n in range(len(lengths))]
        return (merge_of(dst.at(at[0]), lists, lengths),)

    strides = [(*tile.strides[:-1], WAYS * apart) for tile in (dst, src)]
    return looped(spans_of([*rows, len(sets)], strides), (start, start), make)
