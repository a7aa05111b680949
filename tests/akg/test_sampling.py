from kernels import own

import autotile
from autotile.akg.verification import verify_foreign_quickly

SCALAR_LOOP = """
extern "C" __global__ __aicore__ void slow(__gm__ half* x, __gm__ half* y) {
  __ubuf__ half* cell = (__ubuf__ half*)0;
  for (int32_t i = 0; i < 1000000000; ++i) { cell[1] = cell[0]; }
  copy_ubuf_to_gm(y, cell, 0, 1, 1, 0, 0);
}
"""


def test_a_kernel_too_long_to_sample_is_not_called_verified():
    workload = own("y[i] = x[i]", x=[16])
    kernel = autotile.read_cce(SCALAR_LOOP, blocks=1)
    assert verify_foreign_quickly(workload, kernel.program) == "off"
