import pytest

import autotile
from autotile.explanation import explain_source


@pytest.fixture(scope="session")
def explain_body():
    """Explains a kernel on ascend910 whose body has x and y in GM, and a and b in UB."""

    def explain(body, blocks=1):
        source = f"""
        extern "C" __global__ __aicore__ void k(__gm__ half* x, __gm__ half* y) {{
          __ubuf__ half* a = (__ubuf__ half*)(0);
          __ubuf__ half* b = (__ubuf__ half*)(65536);
          set_vector_mask(-1, -1);
          {body}
        }}"""
        return explain_source("k", autotile.read_cce(source, "ascend910", blocks), "cold")

    return explain


@pytest.fixture(scope="session")
def matmul():
    def make(m, k, n, target="ascend910b3"):
        shapes = {"a": [m, k], "b": [k, n]}
        inputs = {name: {"shape": shape, "dtype": "float16"} for name, shape in shapes.items()}
        return autotile.Workload.from_dict({"op": "matmul", "target": target, "inputs": inputs})

    return make
