"""TileLang-ascend: configs for its autotuner. Its kernels drop what a block does not divide."""

import math
from collections.abc import Iterator, Sequence

from autotile.base.aliases import Numeric
from autotile.base.dtypes import BLOCK, FRACTAL
from autotile.base.integers import ceil_div, maximum, minimum
from autotile.base.ranges import Varying
from autotile.search.consumers import sources
from autotile.search.consumers.attention import attention_form
from autotile.search.consumers.consumer import ALIGNED, ALL_CORES, NO_SPLIT, Consumer, Fields, Form
from autotile.search.consumers.geometry import Geometry, Quantities

VEC_NUM = 2
USABLE_UB = 196_352

STEPS = 4
"""The pipelined GEMM frees an L1 tile at its fourth step: with fewer it hangs, with more races."""

PIPELINE = {"block_K": "k0", "S1": "l1_buffers", "S2": "l0_buffers"}

PLAIN_DEPTH = 256
"""The plain GEMM keeps this much of K in L0, as two halves."""

ABOUT = f"""\
Configs for TileLang-ascend's autotuner, found by autotile. The fastest is first.

Every block divides its axis. In a vector kernel, {VEC_NUM} cores (VEC_NUM) share block_M."""


def _matrix(geometry: Geometry) -> tuple[int, int]:
    """M and N. One flat axis keeps the tensor's rows, if the vector cores can share them."""
    if len(geometry.loops) == 2:
        return geometry.loops[0].declared, geometry.loops[1].declared
    size, columns = geometry.loops[0].declared, math.prod(geometry.shape[-1:])
    rows = size // columns
    keeps_rows = size == rows * columns and (isinstance(rows, Varying) or rows % VEC_NUM == 0)
    return (rows, columns) if keeps_rows else (VEC_NUM, size // VEC_NUM)


def _rows(geometry: Geometry, dims: Quantities) -> Numeric:
    tile = geometry.loops[0].tile(dims)
    return tile if len(geometry.loops) == 2 else ceil_div(tile, _matrix(geometry)[1])


def _columns(geometry: Geometry, dims: Quantities) -> Numeric:
    return minimum(geometry.loops[-1].tile(dims), _matrix(geometry)[1])


def _vector_objection(geometry: Geometry) -> str | None:
    first, *others = geometry.loops
    if first.is_reduced or len(others) > 1 or (others and not others[0].is_contiguous):
        return "its axes are not the rows and the columns of one matrix"
    rows, columns = _matrix(geometry)
    if isinstance(columns, Varying) or (
        isinstance(first.declared, Varying) > isinstance(rows, Varying)
    ):
        return "the length of its rows is known only at run time"
    if first.declared % VEC_NUM and not isinstance(rows, Varying):
        return f"{VEC_NUM} vector cores cannot share {first} evenly"
    return None


def _vector(geometry: Geometry, dims: Quantities) -> Fields:
    return {"block_M": VEC_NUM * dims["rows"], "block_N": dims["columns"]}


def _vector_legend(geometry: Geometry, dims: Quantities) -> Sequence[str]:
    return ["For M = {} and N = {}.".format(*_matrix(geometry))]


def _matmul_objection(geometry: Geometry) -> str | None:
    sizes = geometry.declared
    for side, grain in (("m", FRACTAL), ("n", FRACTAL), ("k", BLOCK // sizes["bytes"])):
        if sizes[side] % grain and not isinstance(sizes[side], Varying):
            return (
                f"no block divides {side.upper()} = {sizes[side]}; pad it to a multiple of {grain}"
            )
    return None


def _least_pipelined(dims: Quantities) -> int:
    """The K_L1 of the shallowest steps."""
    return STEPS * max(FRACTAL, BLOCK // int(dims["bytes"]))


def _matmul(geometry: Geometry, dims: Quantities) -> Fields:
    names = {"block_M": "m1", "block_N": "n1", "K_L1": "k1"} | ({} if dims["plain"] else PIPELINE)
    return {name: dims[knob] for name, knob in names.items()}


def _matmul_legend(geometry: Geometry, dims: Quantities) -> Iterator[str]:
    yield "For M = {m}, N = {n} and K = {k}.".format_map(geometry.declared)
    if dims["plain"]:
        multiple = _least_pipelined(dims)
        yield f"For the plain GEMM; for the pipelined one, pad K to a multiple of {multiple}."
    else:
        yield "For the pipelined GEMM. The plain one takes only those configs in which"
        most = dims["L0A"] // dims["bytes"]
        yield f"max(block_M, block_N) * min(K_L1, {PLAIN_DEPTH}) <= {most}."


CONSUMER = Consumer(
    title="TileLang",
    forms={
        "vector operator": Form(
            rules=NO_SPLIT
            | ALIGNED
            | ALL_CORES
            | {
                "rows * columns == volume": "a tile is whole rows, or part of one",
                f"varies or M % ({VEC_NUM} * rows) == 0": "block_M divides M",
                "N % columns == 0": "block_N divides N",
                "buffers == 1": "a block has one copy of each buffer",
            },
            terms={
                "M": lambda geometry, _: int(_matrix(geometry)[0]),
                "N": lambda geometry, _: _matrix(geometry)[1],
                "rows": _rows,
                "columns": _columns,
            },
            candidates=dict.fromkeys(("contiguous", "outer"), ("divisors",)),
            fields=_vector,
            legend=_vector_legend,
            objection=_vector_objection,
            divisibility=lambda geometry, dims: (
                geometry.run_time(_matrix(geometry)[0]),
                VEC_NUM * dims["rows"],
            ),
        ),
        "matmul": Form(
            rules=NO_SPLIT
            | ALL_CORES
            | {
                "varies or m % m1 == 0": "block_M divides M",
                "n % n1 == 0": "block_N divides N",
                "k % k1 == 0": "K_L1 divides K",
                f"plain or k1 == {STEPS} * k0": f"K_L1 is {STEPS} times block_K",
                "not plain or plain_l0 <= L0A": "the plain GEMM's steps fit L0A and L0B",
                "m0 == m1": "L1 and L0 tiles have the same M",
                "n0 == n1": "L1 and L0 tiles have the same N",
                "l1_buffers == 2": "the next tile is fetched into a second copy in L1",
                "l0_buffers <= 2": "L0 has two copies at most",
                "l0c_buffers == 1": "L0C has one accumulator",
                "2 * (m1 + n1) * k1 * bytes <= L1": "two copies of A and B fit L1",
                "l0_buffers * m1 * k0 * bytes <= L0A": "every copy of A fits L0A",
                "l0_buffers * n1 * k0 * bytes <= L0B": "every copy of B fits L0B",
            },
            terms={
                "plain": lambda _, dims: dims["k"] % _least_pipelined(dims) != 0,
                "plain_l0": lambda _, dims: (
                    maximum(dims["m1"], dims["n1"])
                    * minimum(dims["k1"], PLAIN_DEPTH)
                    * dims["bytes"]
                ),
            },
            optional=tuple(PIPELINE),
            candidates=dict.fromkeys(("m1", "n1", "k1", "k0"), ("divisors",)),
            fields=_matmul,
            objection=_matmul_objection,
            legend=_matmul_legend,
            divisibility=lambda _, dims: (dims["m"], dims["m1"]),
        ),
        "fused attention": attention_form("block_M", "block_N", USABLE_UB, {}),
    },
    write=lambda sections: sources.module(ABOUT, sections, "{}"),
    choices=5,
    takes_renames=True,
    usable_ub=lambda target: USABLE_UB,
)
