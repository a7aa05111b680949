"""Kernels that come as source: ours, and those in other people's spellings."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import invoke
from hunting.cases import assert_reads_back
from kernels import CHIPS, GEN1, GEN2, library, own

import autotile
from autotile.akg.verification import verify_foreign, verify_foreign_quickly
from autotile.errors import ExecutionError, InputError, VerificationError

EXAMPLE = Path(__file__).parents[3] / "examples" / "scale.cce"
SCALE = EXAMPLE.read_text()
X = np.arange(64, dtype="f4")
WINDOW = {"kernel": 3, "stride": 1, "padding": 1}


def source(body, arguments=""):
    """`body` is line 5. It finds x in `a`, and what it leaves there is stored to y."""
    return f"""extern "C" __global__ [aicore] void f(__gm__ float* x, __gm__ float* y{arguments}) {{
      __ubuf__  float* a = (__ubuf__  float *)(0);
      copy_gm_to_ubuf(a, x, 0, 1, 8, 0, 0);
      set_vector_mask((uint64_t)0llu, (uint64_t)-1); pipe_barrier(PIPE_ALL);
      {body}
      pipe_barrier(PIPE_ALL);
      copy_ubuf_to_gm(((__gm__ float *)y + 0), ((__ubuf__ float *)a + 0), 0, 1, 8, 0, 0);
    }}"""


def result(text, blocks=1, size=64, target=None, **keys):
    kernel, y = autotile.read_cce(text, target, blocks, **keys), np.zeros(size, "f4")
    kernel.run(X, y)
    return y, kernel.warnings


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "dims"),
    [
        ("softmax", [[9, 1000]], {}, {"j": 208, "split_k": 3}),
        ("transpose", [[37, 50, "float32"]], {"perm": [1, 0]}, {"i": 24, "blocks": 3}),
        ("matmul", [[50, 70], [70, 40], [40]], {}, {"m1": 32, "k1": 32, "split_k": 2}),
        ("conv2d", [[1, 2, 7, 7, 16], [18, 2, 16, 16]], WINDOW, None),
        ("col2im", [[1, 1, 3, 3, 8, 8, 16]], WINDOW | {"output_size": 8}, None),
        ("bounding_box_encode", [[20, 8], [2, 5, 8], [2, 20, "int32"]], {}, None),
    ],
)
def test_our_kernels_read_back_to_the_same_time_and_bytes(op, inputs, attrs, dims, chip):
    workload = library(op, *inputs, target=chip, **attrs)
    assert_reads_back(autotile.compile(workload, dims=dims))


def test_our_source_records_its_target_and_blocks():
    kernel = autotile.compile(library("exp", [50_000], target=GEN2), dims={"blocks": 7, "i": 512})
    assert autotile.read_cce(kernel.source).time_us == kernel.time_us
    overruled = autotile.read_cce(kernel.source, blocks=32)
    assert overruled.time_us == kernel.time_us
    assert "in place of 32" in overruled.warnings[0]


@pytest.mark.parametrize(
    ("body", "first"),
    [
        ("a[0] = a[5];", 5),
        ("*a = 1.5000000000000000e+00f;", 1.5),
        ("set_vector_mask(0, 1); vadds(a, a, (float)a[9], 1, 1, 1, 8, 8);", 9),
        ("int s = 0; for (int i = 10; i >= 1; i -= 3) s += i; a[0] = s;", 22),
        ("int i; for (i = 0; i < 7; i += 2) {} a[0] = i;", 8),
        ("for (int i = 0; i < 9; i++) { if (i > 3) continue; a[0] = i; }", 3),
        ("a[0] = -7 / 2 + -7 % 2 * 10;", -13),
        ("a[0] = (uint8_t)300 + (1 << 3) + (13 & 6) + (13 >> 2) + 010 + 0x10;", 83),
        ("const int n[] = {4, 6}; a[0] = block_num > 1 ? n[0] : n[1];", 6),
        ("typedef __ubuf__ float* row; row p = a; p += 8; a[0] = p[sizeof(float)];", 12),
        ("a[0] = reinterpret_cast<__ubuf__ float*>(32)[1]; /* a[0] = 0; */", 9),
        ("\n#define AT(i) a[(i) + 1]\n#ifndef AT\nnonsense\n#else\na[0] = AT(2);\n#endif", 3),
        ("vmla(a, a + 8, a + 16, 0, 1, 1, 1, 8, 8, 8); a[0] = 2;", 2),
    ],
)
def test_c_means_what_it_does_in_c(body, first):
    assert result(source(body))[0][0] == first


TILE = "struct Tile { int rows, sizes[2]; float scale; };"


@pytest.mark.parametrize(
    ("body", "first"),
    [
        ("float r[1] = {0}; r[0] = a[7]; a[7] = 0; a[0] = *r;", 7),
        ("float r[2]; r[1] = 2.5f; a[0] = r[1];", 2.5),
        ("int r[4] = {3}; r[2] += 4; r[2]++; a[0] = r[0] + r[1] + r[2];", 8),
        ("int r[2][2] = {{1}, 2, 3}; a[0] = r[0][1] + 10 * r[1][0] + 100 * r[1][1];", 320),
        ("float r[1] = {0}; for (int i = 0; i < 5; ++i) if (i < 4) r[0] = a[i]; a[0] = r[0];", 3),
        ("float r; if (block_idx) r = a[1]; else r = 0.5f; a[0] = r;", 0.5),
        ("float r[4]; for (int i = 0; i < 4; ++i) r[i] = a[9 - i]; a[0] = r[3];", 6),
        ("float r[] = {2.f, 4.f}; for (int i = 0; i < 2; ++i) a[1 - i] = r[i];", 4),
        ("int r[3] = {}; for (int i = 0; i < 999; ++i) r[i % 3] += i % 2; a[0] = r[1];", 167),
        ("int r[2] = {0, 5}; r[r[block_idx]] = 1; a[0] = 10 * r[0] + r[1];", 15),
        ("int r[] = {1}; { int r[] = {2, 3}; r[0] = 4; } a[0] = r[0];", 1),
        ("__ubuf__ float* p[2] = {a, a + 8}; p[1][0] = 3; a[0] = p[block_idx + 1][0];", 3),
        (TILE + "Tile t = {1, {2, 3}, 4.5f}; a[0] = t.scale;", 4.5),
        (
            TILE
            + "struct Tile t = {.sizes = {2, 3}}; Tile u = t; t.sizes[1] = 9; *a = u.sizes[1];",
            3,
        ),
        (
            TILE + "Tile t = {3}; for (int i = 0; i < t.rows; ++i) t.sizes[0] += 2; *a = *t.sizes;",
            6,
        ),
        ("typedef struct { int n; } S; S s[2] = {{1}, {2}}; s[0] = s[1]; a[0] = s[0].n;", 2),
        ("enum class Mode : uint8_t { A = 4, B }; Mode m = Mode::B; a[0] = (int)m;", 5),
    ],
)
def test_arrays_and_structs_mean_what_they_do_in_c(body, first):
    assert result(source(body))[0][0] == first


def test_a_loop_may_fill_a_list_of_addresses():
    body = """uint64_t list[8];
        for (int i = 0; i < 8; ++i) list[i] = (uint64_t)(a + 64 * block_idx + 8 * (7 - i));
        set_va_reg_sb(VA0, list);"""
    (launch,) = autotile.read_cce(source(body), blocks=2).program.launches
    (call,) = (one for one in launch.body if getattr(one, "name", "") == "set_va_reg_sb")
    assert call.args[1].offsets == tuple(range(56, -8, -8))


def test_data_for_the_runtime_matters_only_if_a_kernel_reads_it():
    data = """enum Kind { CUBE = 1, VECTOR };
        struct Head { unsigned short kind, length; };
        struct __attribute__((packed)) Record { Head head; enum Kind kind; };
        static const struct Record record __attribute__((used, section(".meta.f"))) =
            {{1, sizeof(unsigned int)}, VECTOR};
        union Raw { int n; float f; };
        static const Raw raw = {1};
        const char version[] = "1.0";
    """
    assert result(source("") + data)[0].tolist() == X.tolist()
    assert result(data + source("a[0] = record.head.length + record.kind;"))[0][0] == 6
    with pytest.raises(InputError, match="raw cannot be used"):
        result(data + source("a[0] = raw.n;"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("vaddd(a, a, a, 1, 1, 1, 1, 8, 8, 8);", "unknown intrinsic 'vaddd'; did you mean 'vadd'"),
        ("vadd(a, a, a, 1);", "vadd: it takes 10 operands"),
        ("vabs(a, a, 256, 1, 1, 8, 8);", "vabs: field overflow"),
        ("vabs(a, x, 1, 1, 1, 8, 8);", "vabs: src cannot be a pointer into GM"),
        ("vmaxs(a, a, 0.0f, 1, 1, 1, 8, 8);", "vmaxs: .* has no such instruction"),
        ("while (1) {}", "cannot read `while"),
        ("for (int i = 0; i < 4; ++i) break;", "cannot read `break"),
        ("for (int i = 0; i < 4; ++i) i += 1;", "the loop changes its own counter"),
        ("a[0] = b;", "unknown name 'b'"),
        ("a[0] = x[0];", "scalar access to x"),
        ("a[0] = a[1] * a[2];", ".* not modelled"),
        ("a[0] = 1 / 0;", "it divides by 0"),
        ("LocalTensor<half> t;", "a syntax error"),
        ("int r[2]; a[0] = r[1];", r"r\[1\] has no value here"),
        ("int r[2]; r[2] = 0;", r"there is no r\[2\]"),
        ("int r[1] = {1, 2};", "r has no place for `2`"),
        ("int r[999][999];", "an array or a struct holds at most"),
        ("int r[1] = {2}; for (int i = 0; i < r[0]; ++i) r[0]--;", "the loop changes its own"),
        ("#error no", "cannot read `#error"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(body, message):
    with pytest.raises(InputError, match=f"^line 5: {message}"):
        autotile.read_cce(source(body), blocks=1)


def test_count_mode_implies_a_chip_that_has_it():
    text = source("set_mask_count(); set_vector_mask(0, 9); vector_dup(a, 0.f, 1, 1, 1, 8, 8);")
    y, warnings = result(text)
    assert (y == X * (X >= 9)).all()
    assert warnings == ["line 5: ascend910 has no set_mask_count, so it is read for ascend910b1"]
    with pytest.raises(InputError, match="ascend910 has no such instruction"):
        result(text, target=GEN1)


def test_a_division_by_a_counter_at_zero_is_refused():
    with pytest.raises(InputError, match="divides by a counter"):
        autotile.read_cce(source("vabs(a, a, 8 / block_idx, 1, 1, 8, 8);"), blocks=2)


def test_scalar_arguments_take_values_by_name():
    text = source("vmuls(a, a, by, n, 1, 1, 8, 8);", ", uint8_t n, float by")
    assert (result(text, scalars={"n": 1, "by": 0.5})[0] == X / 2).all()
    for scalars, message in (
        ({"n": 1}, "`float by` needs a value"),
        ({"n": 256, "by": 1}, "cannot hold 256"),
        ({"n": 1, "by": 1, "bye": 2}, "did you mean 'by'"),
    ):
        with pytest.raises(InputError, match=message):
            result(text, scalars=scalars)


def test_what_akg_relies_on_draws_warnings():
    twice = "vadds(a, a, 1.f, 1, 1, 1, 8, 8); set_vector_mask(0, -1);" * 2
    report = "if (get_status() & 0x5B8) { uint64_t* flag = (uint64_t*)0x40000; *flag = 1; }"
    y, warnings = result(source(twice + report), size=61)
    assert (y == X[:61] + 2).all()
    assert warnings == [
        "line 5: get_status() reads as 0: no overflow is flagged",
        "line 5: only a set_vector_mask orders this after an instruction that it depends on",
        "line 7: it stores 12 bytes past the end of y",
    ]


def test_our_own_source_gets_no_such_leniency():
    kernel = autotile.compile(own("y[i] = exp(exp(x[i]))", x=[64, "float32"]))
    text = kernel.source.replace("pipe_barrier(PIPE_V);", "set_vector_mask(0, -1);")
    with pytest.raises(ExecutionError, match=r"line \d+, vexp: RAW hazard"):
        result(text)
    assert result(text.replace("Generated by autotile", ""))[1]


def test_a_race_between_pipes_is_an_error_in_any_kernel():
    text = SCALE.replace(
        "set_flag(PIPE_MTE2, PIPE_V, turn);\n    wait_flag(PIPE_MTE2, PIPE_V,", "//"
    )
    with pytest.raises(ExecutionError, match="line 17, vmuls: RAW hazard"):
        autotile.read_cce(text, blocks=1).run(*np.ones((2, 8192), "f2"))


@pytest.mark.parametrize(
    ("chip", "start"),
    [
        (GEN1, "set_ctrl((get_ctrl() & 0xcfffffffffffffff) | ((uint64_t)(0x1) << 60));"),
        (GEN2, "set_atomic_f32(); set_atomic_add();"),
    ],
)
def test_blocks_may_add_onto_the_same_elements(chip, start):
    def summed(body):
        return result(source(body), blocks=3, target=chip)[0]

    assert (summed(start) == 3 * X).all()
    for racing in (start + "set_atomic_none();", f"if (block_idx) {{ {start} }}"):
        with pytest.raises(ExecutionError, match="which block 0 also writes"):
            summed(racing)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([X], "takes 2 arrays"),
        ([X, X.astype("f8")], "y takes an array of float32"),
        ([X, list(X)], "y takes a NumPy array"),
        ([X[:8], X.copy()], "outside x"),
    ],
)
def test_arrays_must_suit_the_arguments(arrays, message):
    with pytest.raises(autotile.AutotileError, match=message):
        autotile.read_cce(source(""), blocks=1).run(*arrays)


def test_a_foreign_kernel_is_held_against_a_workload():
    program = autotile.read_cce(SCALE, blocks=2).program
    assert verify_foreign(own("y[i] = x[i] / 2", x=[16384]), program) == []
    for compute, size in (("y[i] = x[i] / 3", 16384), ("y[i] = x[i] / 2", 16385)):
        with pytest.raises(VerificationError):
            verify_foreign(own(compute, x=[size]), program)


def test_a_large_foreign_kernel_passes_on_a_sample_and_fails_only_whole(monkeypatch):
    monkeypatch.setattr("autotile.compiler.verification.runs.MOST_ELEMENTS", 0)
    text = SCALE.replace("TILES 4", "TILES 9").replace(
        "y + start", "y + (block_idx * 9 + n) * TILE"
    )
    program, size = autotile.read_cce(text, blocks=3).program, 3 * 9 * 2048
    assert verify_foreign_quickly(own("y[i] = x[i] / 2", x=[size]), program) == "sampled"
    with pytest.raises(VerificationError, match=f"of {size:,} checked"):
        verify_foreign_quickly(own(f"y[i] = x[i] / 2 if i < {size - 1} else 9", x=[size]), program)


def simulate(*arguments):
    return invoke("simulate", *arguments)


def test_simulate_times_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "scale.cce"
    path.write_bytes(b"\xef\xbb\xbf// \xb0\xa1\r\n" + SCALE.replace("\n", "\r\n").encode())
    fields = json.loads(simulate(path, "--blocks", 32, "--json").stdout)
    kernel = autotile.read_cce(SCALE, GEN1, 32)
    assert (fields["cycles"], fields["time_us"]) == (kernel.cycles, kernel.time_us)
    assert f"{kernel.time_us:.2f} us modelled" in simulate(EXAMPLE, "--blocks", 32).stdout
    assert autotile.read_cce(SCALE, GEN1, 64).cycles > kernel.cycles


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([EXAMPLE], "does not record the blocks"),
        ([EXAMPLE, "--blocks", 0], "1 to 65,535 blocks"),
        ([EXAMPLE, "--blocks", 1, "--target", "ascend910b"], "ascend910b4"),
        ([EXAMPLE, "--blocks", 1, "--scalar", "n"], "--scalar takes"),
        (["missing.cce", "--blocks", 1], "No such file"),
    ],
)
def test_simulate_refuses_bad_input(arguments, message):
    outcome = simulate(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr
