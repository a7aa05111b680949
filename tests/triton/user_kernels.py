"""Kernels as a user would write them. Only the process that autotile starts imports this."""

import triton
import triton.language as tl


@triton.jit
def scale(x, out, n, factor, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, mask=at < n) * factor, mask=at < n)


@triton.jit
def negate_whole_blocks(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, -tl.load(x + at))


@triton.jit
def copy_prefix(x, length, out, BLOCK: tl.constexpr):
    n = tl.load(length)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, mask=at < n), mask=at < n)


@triton.jit
def convert_rows(x, bias, out, pitch, MODE: tl.constexpr, DTYPE: tl.constexpr, N: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, N)
    v = tl.load(x + row * pitch + at)
    if bias is not None:
        v += tl.load(bias + at)
    if MODE == "double":
        v *= 2
    tl.store(out + row * N + at, v.to(DTYPE))


@triton.autotune([triton.Config({"WIDTH": 64}), triton.Config({"WIDTH": 320})], key=["n"])
@triton.heuristics({"EVEN": lambda args: args["n"] % args["WIDTH"] == 0})
@triton.jit
def increment(x, n, WIDTH: tl.constexpr, EVEN: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    if EVEN:
        tl.store(x + at, tl.load(x + at) + 1)
    else:
        tl.store(x + at, tl.load(x + at, mask=at < n) + 1, mask=at < n)


@triton.jit
def misspelt(x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, tl.lode(x + at))


@triton.jit
def copy_half_rows(x, out, N: tl.constexpr, ROWS: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    at = row * N + tl.arange(0, N // 2)[None, :]
    tl.store(out + at, tl.load(x + at))


@triton.jit
def square_indices(x, out, N: tl.constexpr, ROWS: tl.constexpr):
    at = tl.arange(0, ROWS * N)
    tl.store(out + tl.program_id(0) * ROWS * N + at, tl.load(x + at * at % N))
