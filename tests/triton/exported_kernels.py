"""The kernels that a user would write for the configs that we export for our own operators."""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, XBLOCK: tl.constexpr, XBLOCK_SUB: tl.constexpr):
    for start in range(0, XBLOCK, XBLOCK_SUB):
        at = tl.program_id(0) * XBLOCK + start + tl.arange(0, XBLOCK_SUB)
        tl.store(out + at, tl.load(x + at, mask=at < n) + tl.load(y + at, mask=at < n), mask=at < n)


@triton.jit
def softmax(x, out, n, XBLOCK: tl.constexpr, XBLOCK_SUB: tl.constexpr, RYBLOCK_SUB: tl.constexpr):
    """For configs whose tile holds a whole row."""
    for start in range(0, XBLOCK, XBLOCK_SUB):
        row = tl.program_id(0) * XBLOCK + start + tl.arange(0, XBLOCK_SUB)[:, None]
        at = row * RYBLOCK_SUB + tl.arange(0, RYBLOCK_SUB)[None, :]
        v = tl.load(x + at, mask=row < n).to(tl.float32)
        e = tl.exp(v - tl.max(v, 1)[:, None])
        tl.store(out + at, (e / tl.sum(e, 1)[:, None]).to(tl.float16), mask=row < n)


@triton.jit
def reduce_sum(
    x, out, n, width, XBLOCK: tl.constexpr, XBLOCK_SUB: tl.constexpr, RYBLOCK_SUB: tl.constexpr
):
    for start in range(0, XBLOCK, XBLOCK_SUB):
        row = tl.program_id(0) * XBLOCK + start + tl.arange(0, XBLOCK_SUB)
        total = tl.zeros([XBLOCK_SUB], tl.float32)
        for first in range(0, width, RYBLOCK_SUB):
            column = first + tl.arange(0, RYBLOCK_SUB)[None, :]
            inside = (row[:, None] < n) & (column < width)
            total += tl.sum(tl.load(x + row[:, None] * width + column, mask=inside, other=0.0), 1)
        tl.store(out + row, total, mask=row < n)


@triton.jit
def matmul(
    x,
    y,
    out,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP_M: tl.constexpr,
):
    down, across = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    for tile in range(tl.program_id(0), down * across, tl.num_programs(0)):
        i, j = tl.swizzle2d(tile // across, tile % across, down, across, GROUP_M)
        row = i * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
        column = j * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
        total = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
        for first in range(0, K, BLOCK_K):
            k = first + tl.arange(0, BLOCK_K)
            a = tl.load(x + row * K + k[None, :], mask=(row < M) & (k[None, :] < K), other=0.0)
            b = tl.load(
                y + k[:, None] * N + column, mask=(k[:, None] < K) & (column < N), other=0.0
            )
            total = tl.dot(a, b, total)
        tl.store(out + row * N + column, total.to(tl.float16), mask=(row < M) & (column < N))
