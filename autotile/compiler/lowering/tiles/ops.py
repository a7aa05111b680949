"""The grammar of tile programs.

    op := Copy | Map | Transpose | Fold | ReduceLanes | Ramp       on tiles
        | Extract | Patches | Sort | MergeLists | VectorGather    where the chip has them
        | NdToNz | LoadPages | Feed | LoadWindows | Mad | Drain   around the cube
        | ScalarLoad | ScalarStore                                on single elements
        | Tiles | Chunks | Slices | Each                          loops
        | DoubleBuffered | When | SingleBlock | Barrier | Note    control
        | OnUnit | Halves | SoftwarePipeline | Lagged             in a mixed launch
        | SignalPeer | AwaitPeer | SetRegister                    for its rings

Every size, stride and offset counts elements, and is an expression in the sizes of the tile at
hand, so one program serves full tiles and tails of any size. The operands are in `operands`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from autotile.base.integers import Int, Var
from autotile.compiler.lowering.tiles.operands import (
    BufferStream,
    Dim,
    Scalar,
    View,
)
from autotile.language.tensors.groups import RowGroups
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.program import Pipe

Sizes: TypeAlias = "tuple[Int, ...]"


@dataclass(frozen=True)
class Copy:
    """A copy between global memory and UB. Unless copies are exact, the last size rounds up to a
    block."""

    dst: View
    src: View
    sizes: Sizes


@dataclass(frozen=True)
class Map:
    """An elementwise operation, `copy` and `fill` among them."""

    op: str
    dst: View
    sources: tuple[View | Scalar, ...]
    sizes: Sizes
    exact: bool = False
    """Whether the padding after each row must be left alone."""


@dataclass(frozen=True)
class Transpose:
    """Sizes end in rows and columns: `src` is contiguous along columns, and `dst` along rows.

    It writes whole blocks, for 16 columns at a time. With a row stride of 0 it fills a block with
    each element. A chip that moves 32-bit elements as halves needs a second `dst`, `spare`
    elements further on.
    """

    dst: View
    src: View
    sizes: Sizes
    spare: Int


@dataclass(frozen=True)
class Fold:
    """Reduce direction `along` until at most `width` is left of it, at the front of `dst`: by
    folding it in half again and again, or else in one long chain."""

    op: str
    dst: View
    src: View
    sizes: Sizes
    along: int
    width: int
    bisect: bool


@dataclass(frozen=True)
class ReduceLanes:
    """Reduce rows that fit one repeat to one element each, or to its lane. `dst` lacks the last
    direction."""

    op: str
    dst: View
    src: View
    sizes: Sizes
    with_value: bool = False
    """Whether the element goes in front of its lane, as a record."""


@dataclass(frozen=True)
class Sort:
    """Each row's `keep` greatest scores, in order, as records with their indices. Rows of `scores`
    are padded to whole groups, and `spare` is as large as `dst`."""

    dst: View
    spare: View
    scores: View
    indices: View
    sizes: Sizes
    keep: int


@dataclass(frozen=True)
class MergeLists:
    """For each row, `keep` records of `first`, and as many of `second` as the last size says."""

    dst: View
    first: View
    second: View
    sizes: Sizes
    keep: int


@dataclass(frozen=True)
class VectorGather:
    """Each element from `table`, as many bytes into it as `addresses` says."""

    dst: View
    table: View
    addresses: View
    sizes: Sizes


@dataclass(frozen=True)
class Ramp:
    """Fills `dst` with 0, 1, 2 and so on."""

    dst: View
    sizes: Sizes


@dataclass(frozen=True)
class Extract:
    """One field of each record of eight elements."""

    dst: View
    src: View
    sizes: Sizes
    field: int


@dataclass(frozen=True)
class Patches:
    """One tap of each window, sixteen windows at a time: taken from an image in L1, or else added
    onto an image in UB."""

    dst: View
    src: View
    sizes: Sizes
    tap: Sizes
    rows: Slide
    columns: Slide


@dataclass(frozen=True)
class NdToNz:
    """ND to NZ: copies matrices from global memory to L1, each row's blocks to different strips.

    Sizes are matrices, rows and columns. The last stride of `dst` is from strip to strip.
    """

    dst: View
    src: View
    sizes: Sizes


@dataclass(frozen=True)
class LoadPages:
    """`NdToNz` of one matrix, whose rows from `origin` on lie in pages of `page` rows. The strides
    of `src` are a page's and a row's.

    A row is zeros if `table` names none of the `pages`, or if it `is_cut` off by `length`. Every
    origin is a sum of multiples of `grains`.
    """

    dst: View
    src: View
    sizes: Sizes
    table: View
    page: int
    pages: int
    origin: Int
    grains: Sizes
    length: Int
    is_cut: Int


@dataclass(frozen=True)
class Feed:
    """Fractals from L1 to L0A or L0B.

    A transposed square is two fractals unless its elements have 16 bits; they land `apart`.
    """

    dst: View
    src: View
    sizes: Sizes
    transposed: bool = False
    apart: Int = 0


@dataclass(frozen=True)
class LoadWindows:
    """Img2col (load3d) from L1 to L0. Sizes and `start` count windows, then taps' lanes."""

    dst: View
    src: View
    sizes: Sizes
    start: Sizes
    rows: Slide
    columns: Slide
    channels: Int


@dataclass(frozen=True)
class Slide:
    """How a window slides along one direction of an image."""

    extent: Int
    kernel: int
    stride: int
    dilation: int
    before: Int
    after: Int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def positions(self) -> Int:
        return (self.before + self.extent + self.after - self.span) // self.stride + 1


@dataclass(frozen=True)
class Mad:
    """A matrix product on the cube: `dst += a @ b`, for sizes m, k and n. Where `first`, it starts
    from `bias` or from 0."""

    dst: View
    a: View
    b: View
    sizes: Sizes
    first: Int
    bias: View | None
    even_k: bool
    """Whether each row of `a` has an even number of fractals."""


@dataclass(frozen=True)
class Drain:
    """Rows and columns of results out of L0C. Strides are from row to row, and strip to strip."""

    dst: View
    src: View
    sizes: Sizes
    relu: bool = False
    scale: float | None = None
    """The fixpipe applies these two."""


@dataclass(frozen=True)
class ScalarLoad:
    register: Var
    src: View


@dataclass(frozen=True)
class ScalarStore:
    dst: View
    src: View | Scalar


@dataclass(frozen=True)
class Tiles:
    """Runs `body` for each tile of this block. The last two axes are swizzled: walked in bands of
    `band` rows, a column at a time, so that blocks at work together share their operands."""

    axes: tuple[Axis, ...]
    body: Ops
    band: Int = 1
    groups: RowGroups | None = None
    """Their axis is the first. The rows, along the last axis but one, are cut into tiles group by
    group, and so at last are the spare rows, for which `IS_SPARE` holds."""


IS_SPARE = Var("is_spare")


@dataclass(frozen=True)
class Chunks:
    """Runs `body` for each tile of a serial axis, or for the share of them that is `part`'s."""

    axis: Axis
    part: Axis | None
    body: Ops
    carries: bool = False
    """Whether a tile needs what the one before it left, as in a scan."""
    is_backward: bool = False


@dataclass(frozen=True)
class Slices:
    """Cuts `extent` elements of a tile into smaller tiles, whose origins count from its own."""

    dim: Dim
    extent: Int
    body: Ops


@dataclass(frozen=True)
class DoubleBuffered:
    """Runs `body` in the next copy of a stream's double buffers (ping-pong)."""

    stream: BufferStream
    body: Ops


@dataclass(frozen=True)
class Each:
    var: Var
    count: Int
    body: Ops
    independent: bool = True


@dataclass(frozen=True)
class When:
    """A branch, settled at compile time for each class of tile unless it depends on an `Each`."""

    condition: Int
    body: Ops
    on_indices: bool = False
    """Whether it may depend on block and loop indices too. The timer then follows it."""


@dataclass(frozen=True)
class SingleBlock:
    """Work that rewrites its neighbours' bytes, so that one block must take all tiles."""

    body: Ops


@dataclass(frozen=True)
class Barrier:
    """Orders accesses to global memory. Those to UB are ordered by their dependences."""

    pipe: Pipe


@dataclass(frozen=True)
class OnUnit:
    """The part of a mixed launch that its cube cores run, or its vector cores."""

    unit: Unit
    body: Ops


@dataclass(frozen=True)
class Halves:
    """Cuts `extent` elements as `Slices` does, into one tile at most for each vector core."""

    dim: Dim
    extent: Int
    body: Ops


@dataclass(frozen=True)
class Length:
    """How far a tile goes along a pipeline's axis: `extra` more than an element of `tensor`. In
    the pipeline's conditions, `axis` stands for it."""

    axis: Axis
    tensor: Tensor
    address: Index
    extra: int


@dataclass(frozen=True)
class SoftwarePipeline:
    """For each tile of `axes` that is dealt to this block, a step for each tile of `axis`, or for
    `part`'s share of them. All these steps form one sequence, and each stage of `body` runs over
    it. A step in which one of `conditions` is negative throughout is left out."""

    axes: tuple[Axis, ...]
    axis: Axis
    part: Axis | None
    conditions: tuple[Index, ...]
    body: Ops
    length: Length | None = None


@dataclass(frozen=True)
class Lagged:
    """A stage of a pipeline that runs `lag` steps behind."""

    lag: Int
    body: Ops


IS_FIRST, IS_LAST, IS_CUT = Var("is_first"), Var("is_last"), Var("is_cut")
"""Whether a step is its tile's first, or its last; and whether a condition fails anywhere in it."""

LENGTH = Var("length")
"""Of the tile that a stage is at."""


@dataclass(frozen=True)
class SignalPeer:
    """Raises a cross-core flag of the group's other unit, once `pipe` is done."""

    flag: int
    pipe: Pipe


@dataclass(frozen=True)
class AwaitPeer:
    flag: int


@dataclass(frozen=True)
class SetRegister:
    register: Var
    value: Int


@dataclass(frozen=True)
class Note:
    text: str


Unit: TypeAlias = Literal["cube", "vector"]
Loop: TypeAlias = Tiles | Chunks | Slices
Mixed: TypeAlias = OnUnit | Halves | SoftwarePipeline | Lagged
Nested: TypeAlias = Loop | DoubleBuffered | Each | When | SingleBlock | Mixed
CubeWork: TypeAlias = NdToNz | LoadPages | Feed | LoadWindows | Mad | Drain
Reducing: TypeAlias = Fold | ReduceLanes | Sort | MergeLists
Work: TypeAlias = (
    Copy | Map | Transpose | Reducing | Ramp | Extract | Patches | VectorGather | CubeWork
)
Op: TypeAlias = (
    Work | ScalarLoad | ScalarStore | Barrier | SignalPeer | AwaitPeer | SetRegister | Note | Nested
)
Ops: TypeAlias = tuple[Op, ...]


def flattened(ops: Ops) -> Iterator[Op]:
    for op in ops:
        yield from flattened(op.body) if isinstance(op, Nested) else [op]


def views(op: Op) -> Iterator[View]:
    """The operands of an operation, or of all those in its body."""
    if isinstance(op, Nested):
        for inner in op.body:
            yield from views(inner)
        return
    for value in vars(op).values():
        yield from (v for v in (value if isinstance(value, tuple) else [value]) if type(v) is View)
