import csv

import pytest
from kernels import GEN2
from profiles import KERNEL_DETAILS, table

import autotile
from autotile.loading import load_files
from autotile.loading.profiler.profile import read_profile
from autotile.loading.records import load_records


def row(op, inputs, outputs, dtype="FLOAT16", formats="ND", time="12.5", core="AI_CORE"):
    """As the profiler writes it: shapes in quotes of their own, and a type for each tensor."""

    def cells(shapes, dtypes, layouts):
        count = shapes.count(";") + 1
        each = (text if ";" in text else ";".join([text] * count) for text in (dtypes, layouts))
        return [f'"{shapes}"', *each]

    last = (text.split(";")[0] for text in (dtype, formats))
    return [f"aclnn{op}", op, core, time, *cells(inputs, dtype, formats), *cells(outputs, *last)]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "op_summary.csv").write_bytes(text.encode(encoding))
        return tmp_path / "op_summary.csv"

    return save


ROWS = [
    row("Add", "64,128;128", "64,128", time="3.5"),
    row("MatMulV2", "64,128;32,128", "64,32", time="20"),
    row("Add", "64,128;128", "64,128", time="4.5"),
    row("Add", "64,128;128", "64,128", time="92"),
    row("hcom_allReduce_", "", "", time="80", core="HCCL"),
]
CLEAN = table(ROWS)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (table(ROWS, KERNEL_DETAILS, lineterminator="\n"), "utf-8"),
        (table(ROWS, delimiter="\t"), "utf-16"),
        (table(ROWS, delimiter=";").replace(".5", ",5"), "utf-8"),
        (table(ROWS, quoting=csv.QUOTE_ALL, lineterminator="\r"), "utf-8"),
        (f"Step 4,,\n\n{CLEAN},,,\n\n", "utf-8"),
        (table(ROWS[:2]) + table(ROWS[2:]), "utf-8"),
        (CLEAN.lower().replace("(us)", " (\N{MICRO SIGN}s)").replace('"""', '"'), "utf-8"),
        (CLEAN.replace(",20,", ",20.000\t,"), "utf-8"),
        (CLEAN.replace("Add,AI_CORE,92", 'ADD,AI_CORE,"1,092.0"'), "utf-8"),
        (f"{CLEAN}Total,,,200,,,,,,\n", "utf-8"),
    ],
    ids=range(12),
)
def test_every_form_gives_the_same_records(saved, text, encoding):
    records, skipped = load_records(saved(text, encoding), GEN2)
    found = [(r.workload.op, r.workload.count, r.time_us, r.dims) for r in records]
    assert found == [("add", 3, 4.5, None), ("matmul", 1, 20, None)]
    assert [t.shape for t in records[1].workload.inputs] == [(64, 128), (32, 128)]
    assert [(row.count, row.reason.upper()[:12]) for row in skipped] == [(1, "RUNS ON HCCL")]


def test_a_profile_is_a_model(saved):
    (model,) = load_files([saved(CLEAN)]).models
    assert [(w.name, w.count, w.cache) for w in model.workloads] == [
        ("aclnnAdd", 3, "cold"),
        ("aclnnMatMulV2", 1, "cold"),
    ]
    assert [(part.covered, part.total) for part in model.coverage] == [(4, 5), (120, 200)]


@pytest.mark.parametrize(
    ("cells", "op", "attrs", "is_assumed"),
    [
        (row("MatMul", "8,32;48,32", "8,48"), "matmul", {"transpose_b": True}, False),
        (row("MatMul", "32,8;32,48", "8,48"), "matmul", {"transpose_a": True}, False),
        (
            row("MatMulV3", "8,32;32,32;", "8,32", "DT_BF16;DT_BF16;DT_UNDEFINED"),
            "matmul",
            {"transpose_b": False},
            True,
        ),
        (
            row("MatMul", "2,4,16,16;3,2,16,16;40", "3,4,16,16", formats="FRACTAL_NZ"),
            "matmul",
            {"layout": "FRACTAL_NZ"},
            False,
        ),
        (
            row("ReduceSum", "32,256,169;2", "256", "FLOAT;INT64"),
            "reduce_sum",
            {"axis": (0, 2)},
            False,
        ),
        (
            row("ReduceMaxD", "8,8,5", "8,1,5"),
            "reduce_max",
            {"axis": (1,), "keepdims": True},
            False,
        ),
        (row("ReduceMean", "8,8", "8"), "reduce_mean", {"axis": (1,)}, True),
        (
            row("Transpose", "2,3,4;3", "4,2,3", "FLOAT;INT32"),
            "transpose",
            {"perm": (2, 0, 1)},
            False,
        ),
        (row("Transpose", "8,8;2", "8,8", "FLOAT;INT32"), "transpose", {"perm": (1, 0)}, False),
        (row("SoftmaxV2", "8,100", "8,100"), "softmax", {"axis": 1}, True),
        (row("LayerNormV3", "4,6,8;6,8;6,8", "4,6,8;4,1,1;4,1,1"), "layer_norm", {}, False),
        (row("Mul", "64;", "64"), "mul", {}, False),
        (row("SwiGlu", "4,64", "4,32"), "SwiGlu", {}, True),
        ([*row("TransData", "20,40", "3,2,16,16")[:-1], "FRACTAL_NZ"], "TransData", {}, False),
        (
            row("Conv2D", "1,2,56,56,16;18,4,16,16", "1,4,28,28,16"),
            "conv2d",
            {"kernel": (3, 3), "stride": (2, 2), "padding": (1, 1, 1, 1)},
            True,
        ),
    ],
)
def test_attributes_follow_from_the_shapes(saved, cells, op, attrs, is_assumed):
    path = saved(table([cells]))
    (record,), _ = load_records(path, GEN2)
    assert record.workload.op == op
    assert {name: record.workload.attrs[name] for name in attrs} == attrs
    (kernel,) = read_profile(path, record.workload.target, "warm").kernels
    assert bool(kernel.assumed) == is_assumed


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (row("Add", "8;8", "8", "DOUBLE"), "double is not supported"),
        (row("Add", "8;8", "8", "DT_BF16"), "ascend910 has no bfloat16"),
        (row("Add", "-1,8;8", "-1,8"), "empty or not fixed"),
        (row("Add", "8;8", "8,8"), "the inputs give [8], not [8, 8]"),
        ([*ROWS[0][:4], *["N/A"] * 6], "no input shapes"),
        (row("MatMul", "8,32;16,48", "8,48"), "no transposes"),
        (row("MaxPool", "1,1,8,8,16", "1,1,4,4,16"), "does not record the window"),
        (row("FlashAttentionScoreGrad", "8", "8"), "not supported"),
    ],
)
def test_a_row_that_we_cannot_model_is_listed(saved, cells, reason):
    (model,) = load_files([saved(table([ROWS[0], cells, cells]))]).models
    (skipped,) = model.skipped
    assert skipped.count == 2
    assert reason in skipped.reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column is headed 'OP Type'"),
        (table([]), "holds no row"),
        (CLEAN.replace("Input Shapes", "Input Shaps"), "'Input Shapes' is missing"),
        (CLEAN.replace("Op Name", "OP Type"), "'OP Type' is repeated"),
        (CLEAN.replace("(us)", "(cycles)"), r"holds no 'Task Duration\(us\)'"),
        (CLEAN.replace(",20,", ',"1,580",'), r"line 3: Task Duration\(us\): expected a plain"),
        (CLEAN[:-40], "line 6: .* cells, but the header has 10"),
    ],
    ids=range(7),
)
def test_refusals(saved, text, message):
    with pytest.raises(autotile.AutotileError, match=message):
        load_records(saved(text))


@pytest.mark.parametrize(
    ("unit", "time"),
    [("(ms)", "0.0125"), (" [ns]", "12500"), ("(s)", "1.25E-05"), ("(\N{MICRO SIGN}s)", "12.5")],
)
def test_durations_are_read_in_their_unit(saved, unit, time):
    text = table([row("Add", "64;64", "64", time=time)], KERNEL_DETAILS.replace("(us)", unit))
    ((record,), _) = load_records(saved(text))
    assert record.time_us == pytest.approx(12.5)


def test_a_profile_without_usable_durations_says_so(saved):
    (model,) = load_files([saved(CLEAN.replace("(us)", ""))]).models
    assert "holds no 'Task Duration(us)'" in model.caveats[0]


def test_a_file_in_another_encoding_is_told_how_to_be_saved(saved):
    with pytest.raises(autotile.AutotileError, match='save it as "CSV UTF-8"'):
        autotile.load(saved(CLEAN.replace("aclnn", "加法"), "gbk"))
