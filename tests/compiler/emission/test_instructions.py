"""Which instructions a kernel gets. Every kernel here is also executed and checked."""

import re

import pytest
from kernels import CHIPS, GEN1, GEN2, calls, checked, library, own, statements

import autotile
from autotile.compiler.kernels import PASSES
from autotile.machine.isa.program import Assign, ElementStore, For, If

WINDOW = {"kernel": [3, 3], "stride": [2, 2], "padding": [2, 1, 2, 1]}


def has(kernel, kind):
    return any(type(s) is kind for one in kernel.program.launches for s in statements(one.body))


def test_more_than_255_repeats_become_a_loop():
    kernel = checked(library("abs", [128 * 511]), i=128 * 511, buffers=1)
    assert [call.args[2] for call in calls(kernel, "vabs")] == [255, 1]
    assert has(kernel, For)


def test_a_gap_too_wide_for_its_field_becomes_a_loop():
    def bursts(pitch):
        workload = own("y[i, j] = x[i, j]", x=[3, pitch], outputs={"y": {"shape": [3, 16]}})
        return [call.args[3] for call in calls(checked(workload, i=3), "copy_gm_to_ubuf")]

    assert (bursts(16 * 65_536), bursts(16 * 65_537)) == ([3], [1])


def test_loops_of_one_trip_vanish():
    assert not has(checked(library("exp", [4096]), i=1024, blocks=4), For)


def test_bisection_has_its_switch():
    def source(bisect):
        keys = {"emitter": {"bisect": bisect}}
        return checked(library("reduce_sum", [4, 4000], axis=1, keys=keys)).source

    assert "bisection" in source(True)
    assert "bisection" not in source(False)


def test_cover_protection_is_left_out_only_where_it_is_not_needed():
    def is_protected(tile, chip=GEN1, switch=True):
        workload = library("neg", [4321], target=chip, keys={"emitter": {"cover_protect": switch}})
        return "cover protection" in checked(workload, i=tile, blocks=5).source

    assert is_protected(1000)
    assert not is_protected(1024)
    assert is_protected(1024, switch=False)
    assert not is_protected(1000, GEN2)


def test_a_condition_that_reads_memory_goes_through_a_register():
    kernel = checked(own("y[t, d] = table[ids[t], d]", table=[10, 40], ids=[30, "int32"]))
    assert has(kernel, Assign)
    assert has(kernel, If)
    assert re.search(r"if \(reg\w*\)", kernel.source)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    "compute",
    [
        "y[i, j] = x[i, j] * v[i]",
        "y[j, i] = x[i, j]",
        "y[i] = max(x[i, j] for j in range(3)) + v[i]",
        "y[i, j] = x[499 - i, j] - v[i]",
    ],
)
def test_short_rows_broadcasts_and_transposes_get_vector_code(compute, chip):
    kernel = checked(own(compute, chip, x=[500, 3, "float32"], v=[500, "float32"]))
    assert not has(kernel, ElementStore)
    assert not has(kernel, Assign)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "special"),
    [
        ("im2col", [[1, 2, 14, 14, 16]], WINDOW, "img2col_cbuf_to_ub"),
        ("col2im", [[1, 1, 3, 3, 8, 8, 16]], WINDOW | {"output_size": [14, 14]}, "col2img"),
        ("bounding_box_encode", [[40, 8], [2, 5, 8], [2, 40, "int32"]], {}, "vextract"),
        ("conv2d", [[1, 1, 14, 14, 16], [9, 2, 16, 16]], WINDOW, "img2col_cbuf_to_ca"),
        ("matmul", [[40, 50], [50, 60]], {}, "copy_matrix_cc_to_ubuf"),
    ],
)
def test_special_instructions_are_used_where_the_chip_has_them(op, inputs, attrs, special):
    used = [calls(checked(library(op, *inputs, target=chip, **attrs)), special) for chip in CHIPS]
    assert list(map(bool, used)) == [True, False]


def test_col2img_sums_the_overlaps_between_tiles():
    attrs = {"kernel": [3, 3], "stride": [1, 1], "padding": [1, 0, 0, 1], "output_size": [20, 21]}
    kernel = checked(library("col2im", [1, 1, 3, 3, 19, 20, 16], **attrs), h=3, w=8)
    assert calls(kernel, "col2img")


@pytest.mark.parametrize("chip", CHIPS)
def test_the_last_mad_has_its_true_k(chip):
    kernel = checked(library("matmul", [32, 200], [200, 32], target=chip), k1=128, k0=64)
    assert {call.args[4] for call in calls(kernel, "mad")} == {64, 8}


def test_a_condition_that_rows_share_is_worked_out_once():
    kernel = checked(own("y[i, j] = x[i, j] if v[j] > 0 else 0", x=[300, 64], v=[64]), i=300)
    assert calls(kernel, "vand")
    assert not has(kernel, For)


def test_each_comment_level_says_more():
    workload = library("reduce_sum", [20, 1001], axis=1)
    sources = [autotile.compile(workload, comments=level).source for level in range(4)]
    words = "bisection", "add reduction of", "lanes"
    assert [sum(word in source for word in words) for source in sources] == [0, 1, 2, 3]
    assert len({re.sub(r"\s*//.*", "", source) for source in sources}) == 1


def test_the_program_can_be_dumped_after_each_pass():
    dumps = {}
    autotile.compile(library("sigmoid", [8, 512]), dump=dumps.__setitem__)
    assert tuple(dumps) == PASSES
    assert "for i in range(8) for j in range(512)" in dumps["inline"]
    assert "for i in range(4096)" in dumps["merge"]
    assert ("sigmoid" in dumps["pad"], "sigmoid" in dumps["legalize"]) == (True, False)
    assert ("set_flag" in dumps["select"], "set_flag" in dumps["synchronise"]) == (False, True)
