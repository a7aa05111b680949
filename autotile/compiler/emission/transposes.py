"""Instructions that move elements between lanes."""

from collections.abc import Callable, Iterator, Sequence

from autotile.base.dtypes import U16, U32
from autotile.base.integers import Int, ceil_div, less, round_up
from autotile.compiler.emission.elementwise import elementwise, set_leading
from autotile.compiler.emission.steps import (
    Span,
    Step,
    Tile,
    batches,
    call,
    longest,
    looped,
    spans_of,
    step,
)
from autotile.machine.isa.instructions import limit
from autotile.machine.isa.patterns import BLOCKS_PER_REPEAT
from autotile.machine.isa.program import Addresses, Body, Call, Pipe, Pointer, Statement
from autotile.machine.isa.shuffles import EXTRACT, RECORD, RECORDS_PER_REPEAT
from autotile.machine.isa.vector import lanes_per_repeat
from autotile.machine.targets import Target

ODD_LANES = int("10" * 64, 2)


def transpose(
    target: Target, dst: Tile, src: Tile, spare: int, sizes: tuple[int, ...]
) -> Iterator[Step]:
    if dst.dtype.size == 2:
        dst, src = dst.as_type(U16), src.as_type(U16)
    if src.strides[-2] == 0 and dst.strides[-1] == dst.dtype.lanes and target.has("vbrcb"):
        yield step(Pipe.V, _broadcast(target, dst, src, sizes), dst, src)
        return
    yield step(Pipe.V, _squares(target, dst, src, spare, sizes), dst, src)
    if spare:
        *outer, rows, columns = sizes
        low = dst.moved(0, (*dst.strides[:-2], dst.strides[-1], 1))
        whole = (*outer, columns, round_up(rows, dst.dtype.lanes))
        yield elementwise(target, "copy", low, [low.moved(spare)], whole, lanes=ODD_LANES)


def extract(target: Target, dst: Tile, src: Tile, records: int, field: int) -> Step:
    groups = Span(1, (1, RECORD)).scaled(ceil_div(records, RECORDS_PER_REPEAT), RECORDS_PER_REPEAT)
    body: list[Statement] = []
    for offsets, loop, repeat in batches(groups, EXTRACT.limit("repeat")):

        def make(at: Sequence[Int], repeat: int = repeat) -> Body:
            config = EXTRACT.pack(field=field, repeat=repeat)
            return (call("vextract", target, dst=dst.at(at[0]), src=src.at(at[1]), config=config),)

        body += looped([loop], offsets, make)
    return step(Pipe.V, body, dst, src)


def pick(target: Target, dst: Tile, table: Tile, addresses: Tile, sizes: tuple[int, ...]) -> Step:
    """Lanes beyond a row are masked off, since they hold no addresses."""
    dst, addresses = dst.as_type(U16 if dst.dtype.size == 2 else U32), addresses.as_type(U32)
    rows = spans_of(sizes[:-1], [dst.strides[:-1], addresses.strides[:-1]])
    start, body = table.at(0), list[Statement]()
    base = start.buffer.address + start.offset * start.dtype.size
    for first, span, lanes in batches(Span(sizes[-1], (1, 1)), lanes_per_repeat(dst.dtype)):
        for more, loop, repeat in batches(span, limit("vgather", "repeat", target)):

            def make(at: Sequence[Int], lanes: Int = lanes, repeat: Int = repeat) -> Body:
                operands = {"dst": dst.at(at[0]), "src": addresses.at(at[1]), "base": base}
                gather = call(
                    "vgather", target, dst_repeat=BLOCKS_PER_REPEAT, repeat=repeat, **operands
                )
                return (*set_leading(lanes), gather)

            body += looped([loop, *rows], [a + b for a, b in zip(first, more, strict=True)], make)
    return step(Pipe.V, body, dst, table, addresses)


def _squares(
    target: Target, dst: Tile, src: Tile, spare: int, sizes: tuple[int, ...]
) -> list[Statement]:
    """Each repeat reads sixteen blocks and writes sixteen.

    16-bit elements make one square of them, and 32-bit elements two, side by side. Where only
    halves can move, each 32-bit row is named twice, so that a column comes out as a block of its
    low halves, each doubled, and a block of its high halves. The caller merges the two.
    """
    *outer, rows, columns = sizes
    lanes, row_pitch, column_pitch = dst.dtype.lanes, src.strides[-2], dst.strides[-1]
    width, dtype, scale = (lanes, U16, 2) if spare else (16, dst.dtype, 1)
    name = f"scatter_vnchwconv_b{8 * dtype.size}"
    if lanes == 16:
        written = [column * column_pitch for column in range(16)]
    else:
        beside = spare or lanes * column_pitch
        written = [
            column * column_pitch + other for column in range(lanes) for other in (0, beside)
        ]

    def addresses(first: int, pointer: Pointer, offsets: list[int]) -> Iterator[Call]:
        base = Pointer(pointer.buffer, dtype, pointer.offset * scale)
        for half in range(2):
            eight = tuple([offset * scale for offset in offsets[8 * half : 8 * half + 8]])
            yield Call("set_va_reg_sb", (f"VA{first + half}", Addresses(base, eight)))

    body: list[Statement] = []
    across = Span(ceil_div(columns, width), (width * column_pitch, width))
    for start, down, count in batches(Span(rows, (1, row_pitch)), lanes, padded=True):
        # The last row stands in for missing ones, so that nothing is read beyond the tile.
        read = [min(row, count - 1) * row_pitch for row in range(lanes)]
        if lanes != 16:
            read = (
                [at for at in read for _ in range(2)] if spare else read + [at + 8 for at in read]
            )

        def make(
            at: Sequence[Int], repeat: int, strides: Sequence[int], read: list[int] = read
        ) -> Body:
            # The strides of a lone repeat would move it.
            steps = [stride * less(1, repeat) for stride in strides]
            return (
                *addresses(0, dst.at(at[0]), written),
                *addresses(2, src.at(at[1]), read),
                Call(name, ("VA0", "VA2", repeat, *steps)),
            )

        spans = [across, down, *spans_of(outer, [dst.strides[:-2], src.strides[:-2]])]
        body += _repeated(target, name, spans, start, lanes, make)
    return body


def _repeated(
    target: Target,
    name: str,
    spans: list[Span],
    start: tuple[int, ...],
    lanes: int,
    make: Callable[[Sequence[Int], int, Sequence[int]], Body],
) -> Iterator[Statement]:
    widest = limit(name, "src_repeat", target) * lanes
    usable = (span for span in spans if all(0 <= stride <= widest for stride in span.strides))
    along = longest(usable, Span(1, (0, 0)))
    strides = [stride // lanes for stride in along.strides]
    for offsets, loop, repeat in batches(along, limit(name, "repeat", target)):
        loops = [loop, *(span for span in spans if span is not along)]
        first = [a + b for a, b in zip(start, offsets, strict=True)]
        yield from looped(loops, first, lambda at: make(at, repeat, strides))  # noqa: B023


def _broadcast(target: Target, dst: Tile, src: Tile, sizes: tuple[int, ...]) -> list[Statement]:
    *outer, _, columns = sizes
    groups = Span(
        ceil_div(columns, BLOCKS_PER_REPEAT),
        (BLOCKS_PER_REPEAT * dst.dtype.lanes, BLOCKS_PER_REPEAT),
    )
    others = spans_of(outer, [dst.strides[:-2], src.strides[:-2]])
    most = limit("vbrcb", "repeat", target) // 2 * 2  # the next call's source must start a block
    body: list[Statement] = []
    for offsets, loop, repeat in batches(groups, most):

        def make(at: Sequence[Int], repeat: int = repeat) -> Body:
            pointers = {"dst": dst.at(at[0]), "src": src.at(at[1])}
            return (
                call(
                    "vbrcb",
                    target,
                    dst_block=1,
                    dst_repeat=BLOCKS_PER_REPEAT,
                    repeat=repeat,
                    **pointers,
                ),
            )

        body += looped([loop, *others], offsets, make)
    return body
