"""CATLASS: the tile shapes and the swizzle of its ping-pong matmul."""

from collections.abc import Iterator

from autotile.base.dtypes import BLOCK
from autotile.base.integers import minimum, round_up
from autotile.base.ranges import Ranges
from autotile.search.consumers import sources
from autotile.search.consumers.consumer import NO_SPLIT, Consumer, Fields, Form, Section, Term
from autotile.search.consumers.geometry import Geometry, Quantities
from autotile.search.consumers.sources import cpp_test

ABOUT = "Tile shapes for CATLASS's ping-pong matmul (MmadAtlasA2Pingpong), found by autotile."

DECLARATIONS = """\
// Declared as in CATLASS, so that this file needs none of its headers, and may precede them.
namespace Catlass {
template <uint32_t M, uint32_t N, uint32_t K> struct GemmShape;
namespace Gemm { namespace Block {
template <uint32_t Offset, uint32_t Direction> struct GemmIdentityBlockSwizzle;
} }
}  // namespace Catlass
"""

ALIASES = (
    "L1TileShape = Catlass::GemmShape<{m1}, {n1}, {k1}>",
    "L0TileShape = Catlass::GemmShape<{m0}, {n0}, {k0}>",
    "BlockScheduler = Catlass::Gemm::Block::GemmIdentityBlockSwizzle<{swizzleOffset}, 0>",
)

RULES = NO_SPLIT | {
    "m0 == m1": "L1 and L0 tiles have the same M",
    "n0 == n1": "L1 and L0 tiles have the same N",
    "k0 <= k1": "the L0 tile's K is at most the L1 tile's",
    "(M == m1 or m1 >= m) and (N == n1 or n1 >= n)": "M and N are multiples of 32 bytes",
    "l1_buffers == 2": "L1 has two copies of each operand",
    "l0_buffers == 2": "L0A and L0B have two copies",
    "l0c_buffers == 1": "L0C has one accumulator",
    "2 * (M + N) * k1 * bytes <= L1": "two copies of A and B fit L1",
    "2 * M * k0 * bytes <= L0A": "two copies of A fit L0A",
    "2 * N * k0 * bytes <= L0B": "two copies of B fit L0B",
    "4 * M * N <= L0C": "the accumulator fits L0C",
}


def _in_whole_blocks(knob: str) -> Term:
    return lambda geometry, dims: round_up(dims[knob], BLOCK // dims["bytes"])


def _fields(geometry: Geometry, dims: Quantities) -> Fields:
    return {
        **{"m1": dims["M"], "n1": dims["N"], "k1": dims["k1"]},
        **{"m0": dims["M"], "n0": dims["N"], "k0": dims["k0"]},
        # Direction 0 is the nearest to our order: bands of rows, a column at a time.
        **{"swizzleOffset": dims["swizzle"], "swizzleDirection": 0},
        "blockDim": minimum(dims["blocks"], dims["tiles"]),
    }


def _legend(geometry: Geometry, dims: Quantities) -> Iterator[str]:
    if dims["m"] > dims["swizzle"] * dims["M"] and dims["n"] > dims["N"]:
        yield "CATLASS reverses every other swizzle band. The time is for bands that all run one"
        yield "way, so the reuse of B in L2 can differ."


def _types(section: Section) -> Iterator[str]:
    if not section.dispatch:
        yield from (f"using {alias.format_map(section.choices[0].fields)};" for alias in ALIASES)
        return
    for sizes, choice in section.dispatch:
        aliases = (f"  using {alias.format_map(choice.fields)};" for alias in ALIASES)
        yield from (f"struct {_struct(sizes)} {{", *aliases, "};")
    yield "// Calls launch with the struct for this size, or gives false if there is none."
    arguments = section.arguments("int64_t")
    yield f"template <class Launch> bool dispatch({arguments}, Launch &&launch) {{"
    for sizes, _ in section.dispatch:
        yield f"  if ({cpp_test(sizes)}) {{ launch({_struct(sizes)}{{}}); return true; }}"
    yield from ("  return false;", "}")


def _struct(sizes: Ranges) -> str:
    return "UpTo" + "By".join(str(size.most) for size in sizes)


CONSUMER = Consumer(
    title="CATLASS",
    forms={
        "matmul": Form(
            RULES,
            _fields,
            terms={"M": _in_whole_blocks("m1"), "N": _in_whole_blocks("n1")},
            legend=_legend,
        )
    },
    write=lambda sections: sources.header(ABOUT, sections, _types, DECLARATIONS),
)
