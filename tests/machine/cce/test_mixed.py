"""Mixed launches in C: printed, read back, and as others write them."""

import numpy as np
import pytest
from groups import ring
from host_compiler import compiler_errors, needs_compiler
from programs import GEN2

import autotile
from autotile.errors import InputError
from autotile.machine.cce import print_program
from autotile.machine.simulator.executor import run
from autotile.machine.simulator.timer import time_program

KERNEL = ring(5, 2, slots=3, lag=1, unit_flag=True)

HANDWRITTEN = """
extern "C" __global__ __mix__(1, 2)
__aicore__ void relay(uint64_t sync, __gm__ float* x, __gm__ float* y) {
  set_ffts_base_addr(sync);
#ifdef __DAV_C220_CUBE__
  wait_flag_dev(3);
  ffts_cross_core_sync(PIPE_FIX, 1 | 2 << 4 | 4 << 8);
#elif defined(__DAV_C220_VEC__)
  __ubuf__ float* u = (__ubuf__ float*)get_imm(0);
  int own = 8 * (get_block_idx() * get_subblockdim() + get_subblockid());
  copy_gm_to_ubuf(u, x + own, 0, 1, 1, 0, 0);
  ffts_cross_core_sync(PIPE_MTE2, 0x321);
  wait_flag_dev(4);
  copy_ubuf_to_gm(y + own, u, 0, 1, 1, 0, 0);
#endif
}
"""


def test_a_printed_launch_reads_back_with_its_time_and_its_results():
    source = print_program(KERNEL, GEN2)
    read = autotile.read_cce(source)
    assert "__mix__(1, 2)" in source
    assert print_program(read.program, GEN2) == source
    assert read.time_us == time_program(KERNEL, GEN2, "cold").time_us
    x, y = (np.arange(2560) % 7).astype(np.float16), np.zeros(2560, np.float32)
    read.run(x, y)
    assert (y == run(KERNEL, GEN2, [x])[0]).all()


@needs_compiler
def test_it_suits_the_vendors_prototypes():
    assert compiler_errors(print_program(KERNEL, GEN2), GEN2) == ""


def test_flags_that_go_round_the_group_order_a_cores_own_pipes():
    kernel, x, y = autotile.read_cce(HANDWRITTEN, blocks=3), *np.eye(2, 48, 40, np.float32)
    kernel.run(x, y)
    assert (y == x).all()
    assert [one.size for one in kernel.program.arguments] == [192, 192]


def test_a_group_that_no_chip_has_is_refused():
    with pytest.raises(InputError, match=r"line 3.*not \(2, 2\)"):
        autotile.read_cce(HANDWRITTEN.replace("(1, 2)", "(2, 2)"), blocks=1)
