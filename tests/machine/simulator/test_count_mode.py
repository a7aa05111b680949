"""The vector mask as a number of elements."""

import numpy as np
import pytest

import autotile
from autotile.errors import ExecutionError, InputError
from autotile.explanation.lanes import count_lanes

SIZE = 20_000
X = np.arange(SIZE, dtype="f4")
SYNC = "pipe_barrier(PIPE_ALL);"
ADD = "vadds(a, a, 1.f, 1, 1, 1, 8, 8);"


def read(body, target="ascend910b1", blocks=1):
    source = f"""__global__ __aicore__ void f(__gm__ float* x) {{
      __ubuf__ float* a = (__ubuf__ float*)0;
      __ubuf__ float* b = a + {SIZE};
      copy_gm_to_ubuf(a, x, 0, 1, {SIZE // 8}, 0, 0); {SYNC}
      {body} {SYNC}
      copy_ubuf_to_gm(x, a, 0, 1, {SIZE // 8}, 0, 0);
    }}"""
    return autotile.read_cce(source, target, blocks)


def result(body, **keys):
    read(body, **keys).run(x := X.copy())
    return x


def counted(count, body=ADD):
    return f"set_mask_count(); set_vector_mask(0, {count}); {body} set_mask_norm();"


@pytest.mark.parametrize("repeat", [0, 1])
@pytest.mark.parametrize("count", [0, 1, 64, 100, 64 * 300 + 7])
def test_the_count_overrules_the_repeat(count, repeat):
    body = counted(count, f"vadds(a, a, 1.f, {repeat}, 1, 1, 8, 8);")
    assert (result(body) - X == (count > X)).all()


@pytest.mark.parametrize(
    ("on", "off"),
    [
        ("set_ctrl(get_ctrl() | 1ULL << 56);", "set_mask_norm();"),
        ("set_mask_count();", "set_ctrl(sbitset0(get_ctrl(), 56));"),
        ("uint64_t old = get_ctrl(); set_ctrl(sbitset1(old, 56));", "set_ctrl(old);"),
    ],
)
def test_the_mode_is_bit_56_of_the_control_register(on, off):
    body = f"{on} set_vector_mask(0, 1025); {ADD} {SYNC} {off} {ADD}"
    assert (result(body) - X == 1 * (X < 1025) + np.isin(X, [0, 10])).all()
    assert count_lanes(read(body).program.launches[0], read(body).target) == (1027 / 64, 18)


def test_strides_conversions_and_reductions_apply_to_the_tail():
    strided = result(counted(70, "vadds(a, a, 1.f, 1, 2, 2, 16, 16);")) - X
    assert np.flatnonzero(strided).tolist() == [n // 8 * 16 + n % 8 for n in range(70)]
    narrowed = f"""vconv_f322f16((__ubuf__ half*)b, a + 8, 1, 1, 1, 4, 8); {SYNC}
        vconv_f162f32(a, (__ubuf__ half*)b, 1, 1, 1, 8, 4);"""
    assert (result(counted(130, narrowed)) - X == 8 * (X < 130)).all()
    sums = result(counted(130, "vcadd(a, a + 64, 1, 1, 1, 8, 0);"))[:4]
    assert sums.tolist() == [X[64:128].sum(), X[128:192].sum(), X[192:194].sum(), 3]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (counted(65, ADD + "set_vector_mask(0, 1); vabs(b, a + 64, 1, 1, 1, 8, 8);"), "RAW hazard"),
        (counted(65, "vabs(a + 64, a, 1, 1, 1, 8, 8);"), "reads what an earlier repeat wrote"),
        (counted(49_153), "outside"),
        (counted(1 << 32), "asks for 4,294,967,296 elements"),
    ],
)
def test_the_tail_is_checked_with_the_rest(body, message):
    with pytest.raises(ExecutionError, match=message):
        result(body)


def test_the_first_generation_has_no_count_mode():
    with pytest.raises(ExecutionError, match="no count mode"):
        result("set_ctrl(sbitset1(get_ctrl(), 56));", target="ascend910")


@pytest.mark.parametrize(
    "body",
    [
        "COUNT(6400) ADD(6400)",
        "COUNT(900 * block_idx + 1) ADD(900 * block_idx + 1)",
        "for (int i = 0; i < 9; ++i) { COUNT(700 * i + 5) ADD(700 * i + 5) }",
        "COUNT(1) for (int i = 0; i < 9; ++i) { ADD(700 * i + 1) COUNT(700 * i + 701) }",
        "COUNT(1) for (int i = 0; i < block_idx; ++i) { COUNT(99 * i + 99) } ADD(99 * block_idx)",
        "if (block_idx < 2) { COUNT(64) } else { COUNT(6400) } ADD(block_idx < 2 ? 64 : 6400)",
    ],
)
def test_a_count_takes_the_time_of_its_repeats(body):
    def cycles(mode, count, repeat):
        macros = f"""
            #define COUNT(n) set_vector_mask(0, {count});
            #define ADD(n) vexp(b, a, {repeat}, 1, 1, 8, 8); pipe_barrier(PIPE_V);
        """
        return read(f"{macros} set_mask_{mode}(); {body}", blocks=4).cycles

    assert cycles("count", "n", 1) == cycles("norm", -1, "((n) + 63) / 64")


def test_a_count_that_is_data_cannot_be_timed():
    with pytest.raises(InputError, match="is data"):
        read(counted("((__ubuf__ int32_t*)a)[0]"))
