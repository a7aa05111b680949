"""Host functions as a user would write them, for a card."""

import torch
import torch_npu  # noqa: F401
import triton
import triton.language as tl
from user_kernels import copy_prefix, increment, scale


def twice_scaled(x, factor, BLOCK=64):
    assert x.device.type == "npu"
    cores = triton.runtime.driver.active.utils.get_device_properties(torch.npu.current_device())
    first, second = torch.empty_like(x), torch.zeros(x.shape, dtype=x.dtype, device="npu")
    scale[(cores["num_vectorcore"],)](x.npu(), first, x.numel(), factor, BLOCK)
    first = first + torch.ones(1, device=torch.device("npu:0"))
    scale[(cores["num_vectorcore"],)](first, second, x.numel(), factor, BLOCK=BLOCK)
    print("scaled")
    return second


def choosy(x, BLOCK=64):
    if BLOCK == 128:
        raise ValueError("not this one")
    return twice_scaled(x, 2.0, BLOCK)


def increment_tail(x):
    tail = x[128:]
    increment[lambda meta: (triton.cdiv(len(tail), meta["WIDTH"]),)](tail, len(tail))
    return x.sum()


@triton.jit
def halve(count, half):
    tl.store(half, tl.load(count) // 2)


def copy_half(x, count):
    half, out = torch.empty(1, dtype=torch.int32, device=x.device), torch.zeros_like(x)
    halve[(1,)](count, half)
    copy_prefix[(1,)](x, half, out, BLOCK=64)
    return out[: half.item()]
