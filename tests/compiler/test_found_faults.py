"""What the hunt for miscompiles has found, shrunk. Each stands for its kind."""

import pytest
from kernels import CHIPS, GEN1, GEN2, checked, library, own, tensors

import autotile

F32, I8 = "float32", "int8"

PROGRAMS = {
    "an inner select widens one side of a masked one": (
        "y[j, i] = x[j, i] if j == 1 and i == z[j, i] else 3",
        {"x": [3, 8], "z": [3, 8, I8]},
        {"y": [3, 8]},
    ),
    "padding leaves nothing to reduce": (
        "y[()] = sum(x[i] for i in range(64) if 4 * i == 158)",
        {"x": [64]},
        {"y": [F32]},
    ),
    "padding has more digits than the tensor": (
        "y[i] = x[i] if i < 1 else 0.1",
        {"x": [8]},
        {"y": [8, F32]},
    ),
    "a long period with a remainder overflows UB": (
        "y[i] = (i + 4) % 129 != 116 and x[i] != 1",
        {"x": [129, "uint8"]},
        {"y": [129]},
    ),
    "a select between equal constants leaves nothing to reduce": (
        "y[i] = x[i] + sum(0.0 if j < i else 0.0 for j in range(128))",
        {"x": [128]},
        {"y": [128]},
    ),
    "the reference overflows float16 where the chip saturates": (
        "y[i] = float16(x[i]) * float16(x[i])",
        {"x": [32, "int32"]},
        {"y": [32]},
    ),
    "an axis is divided at two phases": (
        "y[i] = x[i // 3] + x[(i + 2) // 3]",
        {"x": [3]},
        {"y": [5]},
    ),
    "an axis is divided twice, with a remainder each time": (
        "y[i] = x[i // 3] + x[i // 15]",
        {"x": [40]},
        {"y": [100]},
    ),
}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("compute", "inputs", "outputs"), PROGRAMS.values(), ids=PROGRAMS)
def test_programs(compute, inputs, outputs, chip):
    checked(own(compute, chip, tensors(outputs), **inputs))


def test_a_product_in_a_type_that_the_cube_lacks_has_a_space():
    workload = library("matmul", [32, 8, F32], [8, 33, F32])
    checked(workload, **autotile.space(workload).sample(1)[0])


@pytest.mark.parametrize("columns", [5, 17, 24])
def test_a_product_of_one_row_stores_it_whole(columns):
    checked(library("matmul", [1, 40], [40, columns]))


def test_a_grouped_product_without_rows_is_verified():
    inputs = tensors({"x": [100, 100, I8], "w": [1, 200, 100, I8], "ends": [1, "int32"]})
    inputs["ends"]["values"] = [0]
    document = {"op": "grouped_matmul", "inputs": inputs, "attrs": {"transpose_b": True}}
    checked(autotile.Workload.from_dict(document, target=GEN2), k1=32, m0=48, split_k=4, blocks=7)


@pytest.mark.filterwarnings("error")
def test_an_infinite_result_leaves_a_long_reduction_its_tolerance():
    compute = "y[i] = sum(x[i, k] for k in range(40000000)) + (inf if i < 3 else 0)"
    checked(own(compute, GEN2, x=[64, 40_000_000, F32]))


def test_an_epilogue_compares_with_one_int64():
    compute = """
        s[b, i, j] = sum(q[b, i, d] * k[b, j, d] for d in range(32)) if j < n[b] else 9
        y[b, i, c] = sum(s[b, i, j] * v[b, j, c] for j in range(48))
    """
    inputs = {"q": [1, 16, 32, F32], "k": [1, 48, 32, F32], "v": [1, 48, 64, F32]}
    checked(own(compute, GEN2, **inputs, n=[1, "int64"]))


def test_a_piece_whose_main_product_has_another_type_takes_the_ranges_dims():
    compute = """
        p[i, j] = tanh(sum(q[i, d] * k[j, d] for d in range(16)))
        y[i, c] = sum(p[i, j] * v[j, c] for j in range(7))
    """
    inputs = {"q": [20, 16], "k": [7, 16], "v": [7, 32, F32]}
    document = own(compute, GEN2, tensors({"y": [20, 32, F32]}), **inputs).to_dict()
    document["inputs"]["v"]["shape"][1] = document["outputs"]["y"]["shape"][1] = "n"
    workload = autotile.Workload.from_dict(document | {"ranges": {"n": [1, 32]}})
    checked(workload, pieces=[{"up_to": end, "dims": {"k0": 8}} for end in (1, 32)])


def test_a_part_without_tiles_still_waits_for_what_was_loaded_for_it():
    compute = "y[j] = sum(x[k, j] * x[k, j] + bias[j] for k in range(n))"
    keys = {"ranges": {"n": [2, 7]}}
    workload = own(compute, GEN1, keys=keys, x=["n", 96, F32], bias=[96, F32])
    checked(workload, j=16, k=2, blocks=1, buffers=2, split_k=4)


@pytest.mark.parametrize("image", [["n", 11], [11, "n"]])
def test_an_image_may_vary_along_an_axis_that_no_window_slides_over(image):
    kernel = [1 if side == "n" else 2 for side in image]
    keys = {"ranges": {"n": [4, 50]}}
    shapes = [3, 1, *image, 16], [2, 1, 16, 16]
    checked(
        library(
            "conv2d", *shapes, target=GEN2, keys=keys, kernel=kernel, stride=[1, 1], padding=[0] * 4
        )
    )


@pytest.mark.slow
def test_a_window_and_its_tap_at_one_stride_give_the_same_kernel_every_time():
    """Sets of axes are ordered by address, which other names vary as another process would."""

    def time_us(j, s):
        compute = (
            f"y[n < 1, i < 21, {j} < 5, o < 19] = sum(("
            f"x[n, i + 2 * r - 3, {j} + {s} - 1, c] "
            f"if 0 <= i + 2 * r - 3 < 19 and 0 <= {j} + {s} - 1 < 4 else 0) * w[c, {s}, o, r] "
            f"for c in range(depth) for r in range(5) for {s} in range(3))"
        )
        inputs = {"x": [1, 19, 4, "depth", F32], "w": ["depth", 3, 19, 5, F32]}
        workload = own(compute, GEN2, keys={"ranges": {"depth": [9, 9]}}, **inputs)
        return autotile.compile(workload).time_us

    assert len({time_us(f"j{n}", f"s{n}") for n in range(8)}) == 1


@pytest.mark.parametrize("index", ["ids[j] % 3", "2 - ids[j] % 3"])
def test_a_gather_from_a_table_that_varies_is_guarded_at_its_least_size(index):
    keys = {"ranges": {"n": [1, 156]}}
    checked(own(f"y[j] = table[{index}]", keys=keys, table=["n", F32], ids=[90, "int32"]))


def test_the_spare_rows_of_a_grouped_product_fill_their_own_constants():
    compute = """
        g[i < 33] = min((e if i < ends[e] else 1) for e in range(1))
        y[i < 33, j < 32] = max(sum(x[i, k] * w[g[i], k, j] for k in range(64)) - 1, 0.5)
    """
    document = own(compute, x=[33, 64], w=[1, 64, 32], ends=[1, "int32"]).to_dict()
    document["inputs"]["ends"]["values"] = [16]
    checked(autotile.Workload.from_dict(document), m1=16, blocks=3)


def test_two_gathers_share_one_small_table():
    inputs = {"table": [20, 8], "a": [300, "int32"], "b": [300, "int32"]}
    checked(own("y[i, j < 4] = table[a[i], j] - table[b[i], j]", **inputs))


def test_a_fixed_place_on_an_axis_that_varies_is_read_only_where_it_exists():
    """With at most two pages, a key's page is a choice between `pages[b, 0]` and `pages[b, 1]`."""
    caches = [3, 128, 1, 8], [3, 128, 1, "width", "float16"]
    tables, keys = ([2, "n", "int32"], [2, "int32"]), {"ranges": {"n": [1, 2], "width": [9, 16]}}
    checked(
        library("paged_attention", [2, 1, 8], *caches, *tables, target=GEN2, keys=keys), blocks=2
    )


@pytest.mark.parametrize("n0", [16, 48])
def test_the_last_slice_of_a_bias_may_start_on_an_odd_block(n0):
    checked(library("matmul", [16, 32], [32, 64], [64], target=GEN2), n1=64, n0=n0, l1_buffers=1)


def test_a_sum_inside_a_factor_is_no_tap_of_a_convolution():
    compute = """
        s[h < n, i, j] = sum(q[i, h, d] * k[j, h // 3, d] for d in range(64))
        total[h, i] = sum(s[h, i, j] for j in range(2))
        y[i, h, c] = sum(s[h, i, j] / total[h, i] * v[j, h // 3, c] for j in range(2))
    """
    inputs = {"q": [33, "n", 64, F32], "k": [2, 2, 64, F32], "v": [2, 2, "width", F32]}
    keys = {"ranges": {"n": [3, 6], "width": [18, 24]}}
    checked(own(compute, GEN2, keys=keys, **inputs), blocks=4)


def test_a_lone_tile_may_start_where_a_size_says():
    keys = {"ranges": {"n": [39, 48]}}
    checked(
        own("y[i, j] = x[i, j] * w[j]", keys=keys, x=[4, "n", "half"], w=["n", "half"]),
        i=4,
        j=38,
        blocks=3,
    )


def test_a_result_that_shrinks_as_a_size_grows_is_refused():
    attrs = {"stride": [3, 1], "padding": [0] * 4, "layout": "NCHW"}
    with pytest.raises(autotile.AutotileError, match="shrinks as a size grows"):
        library("conv2d", [2, 20, 4, 5], [8, 20, "n", 2], keys={"ranges": {"n": [1, 3]}}, **attrs)
