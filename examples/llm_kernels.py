"""Two Triton kernels of a decoder layer, with block sizes set by hand, and a test for a card."""

import triton
import triton.language as tl

import autotile


@triton.jit
def swiglu(x, out, tokens, WIDTH: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """silu(gate) * up, where a row of x is the gate and then the up projection."""
    for first in range(tl.program_id(0) * ROWS, tokens, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)[:, None]
        for start in range(0, WIDTH, BLOCK):
            column = start + tl.arange(0, BLOCK)[None, :]
            inside = (row < tokens) & (column < WIDTH)
            gate = tl.load(x + row * 2 * WIDTH + column, mask=inside).to(tl.float32)
            up = tl.load(x + row * 2 * WIDTH + WIDTH + column, mask=inside).to(tl.float32)
            y = gate * tl.sigmoid(gate) * up
            tl.store(out + row * WIDTH + column, y.to(out.dtype.element_ty), mask=inside)


@triton.jit
def head_norm_kernel(x, weight, out, heads, eps, D: tl.constexpr, ROWS: tl.constexpr):
    head = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, D)[None, :]
    v = tl.load(x + head * D + column, mask=head < heads).to(tl.float32)
    scale = tl.rsqrt(tl.sum(v * v, 1) / D + eps)
    y = v * scale[:, None] * tl.load(weight + column).to(tl.float32)
    tl.store(out + head * D + column, y.to(out.dtype.element_ty), mask=head < heads)


@autotile.tunable(ROWS=range(1, 257))
def head_norm(x, weight, eps=1e-6, ROWS=4):
    """The RMS norm of each head of the queries or keys, [tokens, heads, D]."""
    out, heads = x.new_empty(x.shape), x.shape[0] * x.shape[1]
    head_norm_kernel[(triton.cdiv(heads, ROWS),)](x, weight, out, heads, eps, x.shape[2], ROWS)
    return out


if __name__ == "__main__":
    import torch
    import torch_npu  # noqa: F401

    q = torch.randn(512, 32, 128, dtype=torch.bfloat16, device="npu")
    weight = torch.rand(128, dtype=torch.bfloat16, device="npu")
    torch.testing.assert_close(head_norm(q, weight), torch.rms_norm(q, [128], weight, 1e-6))
    print(triton.testing.do_bench(lambda: head_norm(q, weight)), "ms")
