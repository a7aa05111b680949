"""A suggestion mends a slip of the fingers, and never changes what was asked for."""

import pytest

from autotile import Workload
from autotile.errors import InputError, misspelt

IMAGE = {"x": {"shape": [1, 8, 8, 16], "dtype": "float16"}}
POOL = {"window": [2, 2], "stride": [2, 2], "padding": [0, 0, 0, 0]}
OPS = "sum sort elu selu prelu relu6 geglu cat tan conv3d min_pool2d log_softmax reduce_prod"


@pytest.mark.parametrize(
    "change",
    [
        *({"op": op} for op in OPS.split()),
        *({"inputs": {"x": {"shape": [8], "dtype": t}}} for t in ("int16", "uint32", "float64")),
        *({"compute": f"y = {f}(x[0, 0, 0, 0])"} for f in ("amax", "tan", "erfc", "log2", "sinh")),
        *({"op": "max_pool2d", "attrs": POOL | {"layout": a}} for a in ("NHCW", "NDHWC", "NWC")),
        *({"target": chip} for chip in ("ascend310", "ascend950", "ascend910b5")),
    ],
    ids=str,
)
def test_another_thing_is_called_unsupported(change):
    with pytest.raises(InputError, match="not supported; expected one of"):
        Workload.from_dict({"op": "relu", "inputs": IMAGE} | change)


@pytest.mark.parametrize(
    ("typed", "known", "meant"),
    [
        ("int64", "int8 int32", None),
        ("argmax", "max", None),
        ("NCHW", "NHWC", None),
        ("vcmin", "vmin", None),
        ("transpose_c", "transpose_a transpose_b", None),
        ("LayerNorm", "layer_norm rms_norm", "layer_norm"),
        ("max_pool", "max_pool2d avg_pool2d", "max_pool2d"),
        ("bflaot16", "float16 bfloat16", "bfloat16"),
        ("epsilin", "epsilon", "epsilon"),
    ],
)
def test_only_a_slip_is_mended(typed, known, meant):
    assert misspelt(typed, known.split()) == meant
