"""Kernels that put the less usual parts of the vendor's library to work."""

import triton
import triton.language as tl


@triton.jit
def tile(M: tl.constexpr, N: tl.constexpr):
    return tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]


@triton.jit
def lower_triangle(x, out, M: tl.constexpr, N: tl.constexpr):
    is_below = tl.arange(0, M)[:, None] >= tl.arange(0, N)[None, :]
    tl.store(out + tile(M, N), tl.where(is_below, tl.load(x + tile(M, N)), 0))


@triton.jit
def row_argmax(x, out, M: tl.constexpr, N: tl.constexpr):
    tl.store(out + tl.arange(0, M), tl.argmax(tl.load(x + tile(M, N)), 1))


@triton.jit
def atomic_column_max(x, out, M: tl.constexpr, N: tl.constexpr):
    for row in range(M):
        tl.atomic_max(out + tl.arange(0, N), tl.load(x + row * N + tl.arange(0, N)))


@triton.jit
def high_half(x, out, M: tl.constexpr, N: tl.constexpr):
    whole = (tl.abs(tl.load(x + tile(M, N))) * 65536).to(tl.int32)
    tl.store(out + tile(M, N), tl.umulhi(whole, whole * 256))


@triton.jit
def transposed_product(x, out, M: tl.constexpr, N: tl.constexpr):
    left, right = tl.load(x + tile(M, N)), tl.load(x + M * N + tile(M, N))
    tl.store(out + tile(N, N), tl.dot(tl.trans(left), right))
