"""The kernels of serving, as CANN and ATB name them and lay their tensors out."""
# ruff: noqa: E501

import pytest
from kernels import GEN2
from profiles import KERNEL_DETAILS, table

import autotile
from autotile.compiler.verification import verify
from autotile.loading import load_files
from autotile.loading.records import load_records

TYPES = {"b": "DT_BF16", "h": "FLOAT16", "f": "FLOAT", "i": "INT32", "l": "INT64", "c": "INT8"}
TYPES |= {"u": "UINT64", "m": "BOOL", "-": "DT_UNDEFINED"}


def row(text):
    """`Op h8,4 i2 > h2,4`: a tensor is a letter for its type, its shape, and `z` for fractals."""
    (op, *inputs), outputs = (side.split() for side in text.split(">"))

    def cells(tensors):
        return [
            '"' + ";".join(x[1:].rstrip("z") for x in tensors) + '"',
            ";".join(TYPES[x[0]] for x in tensors),
            ";".join("FRACTAL_NZ" if x.endswith("z") else "ND" for x in tensors),
        ]

    return [op, op, "MIX_AIC", "40", *cells(inputs), *cells(outputs)]


@pytest.fixture
def read(tmp_path):
    def read(*texts, **sizes):
        (tmp_path / "k.csv").write_text(table(map(row, texts), KERNEL_DETAILS))
        return load_files([tmp_path / "k.csv"], GEN2, sizes=sizes).models[0]

    return read


PAGED = "FusedInferAttentionScore b3,8,64 b40,128,128 b40,128,128 - c2048,2048 > b3,8,64 f"
GROUPED = "GroupedMatmul b48,64 b4,64,96 f u f h h l4 > b48,96"
# fmt: off
ROWS = [
    (PAGED, "paged_attention", [(3, 8, 64), (40, 128, 2, 64), (40, 128, 2, 64), (3, 8), (3,)]),
    ("PagedAttentionMaskNdKernel h2,8,64 h9,16,2,64 h9,16,2,64 i2,4 h0 > h2,8,64", "paged_attention", [(2, 8, 64), (9, 16, 2, 64), (9, 16, 2, 64), (2, 4)]),
    ("IncreFlashAttention h2,1,512 h9,16,256 h9,16,256 l2 i2,4 > h2,1,512", "paged_attention", [(2, 4, 128), (9, 16, 2, 128)]),
    ("FusedInferAttentionScore h2,8,1,64 h9,2,16,64 h9,2,16,64 l2 i2,4 > h2,8,1,64", "paged_attention", [(2, 8, 64), (9, 16, 2, 64)]),
    ("FusedInferAttentionScore h64,4,64 h9,16,128 h9,16,128 c2048,2048 l2 l2 i2,4 > h64,4,64", "attention", [(2, 32, 4, 64), (2, 64, 2, 64)]),
    ("FusedInferAttentionScore h64,4,64 h64,2,64 h64,2,64 - c2048,2048 l2 l2 > h64,4,64 f0", "attention", [(2, 32, 4, 64), (2, 32, 2, 64)]),
    ("UnpadFlashAttentionBF16NdKernel b48,256 b48,128 b48,128 b128,128 > b48,256", "attention", [(1, 48, 2, 128), (1, 48, 1, 128)]),
    ("PromptFlashAttention h1,4,48,64 h1,2,48,64 h1,2,48,64 > h1,4,48,64", "attention", [(1, 4, 48, 64), (1, 2, 48, 64)]),
    ("IncreFlashAttention h2,1,512 h2,48,128 h2,48,128 > h2,1,512", "attention", [(2, 1, 4, 128), (2, 48, 1, 128)]),
    ("FlashAttentionScore h48,2,128 h48,2,128 h48,2,128 m48,48 > f2,2,48,8 f2,2,48,8 h h48,2,128", "attention", [(2, 48, 2, 64)]),
    (GROUPED, "grouped_matmul", [(48, 64), (4, 64, 96), (4,)]),
    ("GroupedMatmulV4 h48,64 h96,64 h96,64 l2 > h48,96", "grouped_matmul", [(48, 64), (2, 96, 64)]),
    ("GroupedMatmul c48,64 c4,3,4,16,32z i b4,96 f h h l4 f48 > b48,96", None, [(48, 64), (4, 64, 96), (4,), (4, 96), (48,)]),
    ("QuantBatchMatmulV3 c2,8,64 c96,64 f96 - - f16 > b2,8,96", "quant_matmul", [(16, 64), (96, 64), (16,), (96,)]),
    ("QuantBatchMatmulV3 c16,64 c3,4,16,32z u96 - i96 > h16,96", None, [(16, 64), (64, 96), (96,), (96,)]),
    ("PpMatMulI8Bf16Kernel c16,64 c96,64 i96 f96 > b16,96", None, [(16, 64), (96, 64), (96,), (96,)]),
    ("WeightQuantBatchMatmulV2 h16,64 c64,96 h96 > h16,96", None, [(16, 64), (64, 96), (96,)]),
    ("PpMatMulF16Kernel h16,64 h96,64 > h16,96", "matmul", [(16, 64), (96, 64)]),
    ("MatMulV2 b12,64 b6,4,16,16z > b12,96", None, [(12, 64), (6, 4, 16, 16)]),
    ("AddRmsNormBias b4,64 b4,64 b64 - > b4,64 f4,1 b4,64", "add_rms_norm", [(4, 64), (4, 64), (64,)]),
    ("AddRmsNormQuant h4,64 h4,64 h64 f64 i64 > c4,64 c4,64 h4,64", None, [(4, 64)]),
    ("AddRmsNormDynamicQuant h4,64 h4,64 h64 > c4,64 c4,64 h4,64 f4", None, [(4, 64)]),
    ("AddLayerNorm h2,2,64 h2,2,64 h64 h64 > h2,2,64", None, [(4, 64), (4, 64), (64,), (64,)]),
    ("DynamicQuant b4,64 > c4,64 f4", "dynamic_quant", [(4, 64)]),
    ("DynamicQuantV2 h4,64 h64 > c4,64 f4", None, [(4, 64), (64,)]),
    ("AscendQuantV2 b4,64 b64 b64 > c4,64", None, [(4, 64), (64,), (64,)]),
    ("DequantSwigluQuant i4,128 f128 f4 > c4,64 f4", None, [(4, 128)]),
    ("SwiGluForwardKernel h4,128 > h4,64", None, [(4, 128)]),
    ("RotaryPositionEmbedding b1,4,2,64 b1,4,1,64 b1,4,1,64 > b1,4,2,64", None, [(1, 4, 2, 64)]),
    ("ApplyRotaryPosEmb h1,4,4,64 h1,4,2,64 h1,4,1,64 h1,4,1,64 > h1,4,4,64 h1,4,2,64", None, [(1, 4, 4, 64), (1, 4, 2, 64)]),
    ("AtbRopeKernel h4,256 h4,128 h4,64 h4,64 i1 > h4,256 h4,128", None, [(4, 4, 64), (4, 2, 64), (4, 1, 64)]),
    ("RopeWithSinCosCache l4 h4,256 h4,128 h99,64 > h4,256 h4,128", None, [(4,), (99, 64), (4, 4, 64)]),
    ("MoeGatingTopKSoftmaxV2 h4,64 > h4,2 i4,2", "top_k", [(4, 64)]),
    ("MoeInitRoutingV3 b4,64 i4,2 > b8,64 i8 l16", None, [(4, 64), (8,)]),
    ("MoeInitRoutingQuantV2 h4,64 i4,2 > c8,64 i8 i16 f8", None, [(4, 64), (8,)]),
    ("MoeTokenUnpermute b8,64 i8 b4,2 > b4,64", None, [(8, 64), (4, 2), (4, 2)]),
    ("MoeFinalizeRoutingV2 h8,64 i8 h4,64 - - h4,2 i4,2 > h4,64", None, [(8, 64), (4, 2), (4, 2), (4, 64)]),
    ("MoeComputeExpertTokens i24 > i16", None, [(24,)]),
    ("GatherV3 b99,64 l4 l1 > b4,64", None, [(99, 64), (4,)]),
    ("Gather16I64Kernel h2,99,64 l4 > h2,4,64", None, [(2, 99, 64), (4,)]),
    ("Index h99,64 l1 l2 l4 > h4,64", None, [(99, 64), (4,)]),
    ("Index i9,8 l2 l1 l4 l4 > i4", None, [(72, 1), (4,)]),
    ("GatherElementsV2 f4,99 l4,2 > f4,2", None, [(4, 99), (4, 2)]),
    ("ScatterElementsV2 f4,99 l4,2 f4,2 > f4,99", None, [(4, 99), (4, 2), (4, 2)]),
    ("ScatterNdUpdate h9,16,64 i4,2 h4,64 > h9,16,64", "scatter_rows", [(144, 64), (4, 64), (4,)]),
    ("ScatterUpdate h99,2,32 l4 h4,2,32 > h99,2,32", "scatter_rows", [(99, 64), (4, 64), (4,)]),
    ("Scatter h2,3,16,64 l2 h2,3,1,64 > h2,3,16,64", "scatter_rows", [(96, 64), (6, 64), (6,)]),
    ("IndexPutV2 h99,64 h4,64 l1 l2 l4 > h99,64", "scatter_rows", [(99, 64), (4, 64), (4,)]),
    ("ReshapeAndCacheNdKernel b4,2,32 b4,2,32 b9,16,2,32 b9,16,2,32 i4 > b9,16,2,32 b9,16,2,32", None, [(4, 64), (144, 64), (4, 64), (144, 64), (4,)]),
    ("ScatterPaKvCache h4,2,32 h9,16,2,32 i4 h4,2,16 h9,16,2,16 > h9,16,2,32 h9,16,2,16", None, [(4, 64), (144, 64), (4, 32), (144, 32), (4,)]),
    ("Slice b4,64 l2 l2 > b4,32", None, [(4, 64)]),
    ("StridedSliceD h4,9,64 > h4,64", None, [(4, 9, 64)]),
    ("SplitVD h4,96 > h4,64 h4,16 h4,16", None, [(4, 96)]),
    ("ConcatV2 l4 l2 l1 > l6", None, [(4,), (2,)]),
    ("Pack h4,16 h4,16 > h2,4,16", None, [(1, 4, 16)]),
    ("PadV3 h4,20 l4 h > h6,32", None, [(4, 20)]),
    ("Fill l1 i > i61", None, [()]),
    ("ZerosLike m4,9 > m4,9", None, [()]),
    ("Range l l l > l12", None, [()]),
    ("MaskedFill f4,64 m4,1 f > f4,64", None, [(4, 64), (4, 1), ()]),
    ("ArgMaxV2 f4,999 l > l4", "argmax", [(4, 999)]),
    ("ArgMaxWithValue h4,99 > i4,1 h4,1", None, [(4, 99, 1)]),
    ("TopKV2 f4,99 i > f4,5 i4,5", "top_k", [(4, 99)]),
    ("Cumsum l16 l > l16", "cumsum", [(16,)]),
    ("Add l4 l4 > l4", "add", [(4,), (4,)]),
    ("Muls h64 > h64", "mul", [(64,), ()]),
    ("Pow f4,64 f > f4,64", None, [(4, 64)]),
    ("AsStrided h4,64 l2 l2 l1 > h4,16", None, [(64,)]),
    ("MatMulV2 h12,64 h96,64z > h12,96", "matmul", [(12, 64), (96, 64)]),
    ("Cos f4,64 > f4,64", None, [(4, 64)]),
]
# fmt: on
NAMES = [text.split()[0] for text, _, _ in ROWS]


@pytest.mark.parametrize(("text", "op", "shapes"), ROWS, ids=NAMES)
def test_a_row_gives_its_workload(read, text, op, shapes):
    (workload,) = read(text).workloads
    assert workload.op == (op or text.split()[0])
    assert [x.shape for x in workload.inputs][: len(shapes)] == shapes


@pytest.mark.slow
@pytest.mark.parametrize("text", [text for text, _, _ in ROWS], ids=NAMES)
def test_its_kernel_is_right(read, text):
    assert verify(autotile.compile(read(text).workloads[0], db=":memory:")) == "full"


def test_a_missing_length_is_named_and_can_be_set(read):
    guessed, given = read(PAGED), read(PAGED, context=300)
    assert "1,024 keys in each sequence (--dim context)" in guessed.caveats[0]
    assert "keys" not in given.caveats[0]
    assert given.workloads[0].to_dict()["inputs"]["lengths"]["values"] == 300
    assert [[t.is_same_work for t in m.profiled.values()] for m in (guessed, given)] == [
        [False],
        [True],
    ]


def test_the_rows_of_the_experts_can_be_set(read):
    (workload,) = read(GROUPED, rows=10, experts=2).workloads
    assert list(workload.to_dict()["inputs"]["ends"]["values"]) == [5, 10, 10, 10]


def test_a_guessed_length_is_no_record_to_calibrate_on(read, tmp_path):
    read(PAGED, "Add l4 l4 > l4")
    records, (skipped,) = load_records(tmp_path / "k.csv", GEN2)
    assert [record.workload.op for record in records] == ["add"]
    assert "--dim context" in skipped.reason


def test_a_custom_kernel_is_not_taken_for_the_vendors(read):
    model = read("Add l4 l4 > l4", "add_kernel h4 h4 > h4", "IndexCheck l1 l4 > l1")
    assert [row.op for row in model.skipped] == ["add_kernel", "IndexCheck"]


def test_hf32_is_not_float32(tmp_path):
    rows = [
        [flag, *row(f"MatMulV2 {t}16,64 {t}64,32 > {t}16,32")]
        for t in "fh"
        for flag in ("YES", "NO")
    ]
    (tmp_path / "k.csv").write_text(table(rows, f"HF32 Eligible,{KERNEL_DETAILS}"))
    (model,) = load_files([tmp_path / "k.csv"], GEN2).models
    assert [(w.inputs[0].dtype, w.count) for w in model.workloads] == [
        ("float32", 1),
        ("float16", 2),
    ]
    assert "HF32" in model.skipped[0].reason
