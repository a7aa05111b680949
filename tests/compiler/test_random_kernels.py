"""A short seeded run of the hunt for miscompiles."""

from dataclasses import replace

import pytest
from hunting.cases import Case, case_of, outcome_of, shrinking

from autotile.errors import VerificationError
from autotile.language.tensors.primitives import PRIMITIVES

SEEDS_IN_A_TEST = 15


@pytest.mark.parametrize("first", range(0, 5 * SEEDS_IN_A_TEST, SEEDS_IN_A_TEST))
def test_random_kernels_give_the_reference_result(first):
    outcomes = [outcome_of(case_of(seed)) for seed in range(first, first + SEEDS_IN_A_TEST)]
    assert outcomes.count("right") >= SEEDS_IN_A_TEST // 3


def test_a_planted_miscompile_is_found_and_shrunk(monkeypatch):
    wrong = replace(PRIMITIVES["sigmoid"], expansion=PRIMITIVES["tanh"].expansion)
    monkeypatch.setitem(PRIMITIVES, "sigmoid", wrong)
    tensor = {"shape": [43], "dtype": "float32"}
    document = {
        "op": "planted",
        "target": {"base": "ascend910"},
        "inputs": {"a": tensor, "b": tensor},
        "outputs": {"y": tensor},
        "compute": "y[i] = b[i] + 2 * sigmoid(abs(a[i]))",
    }
    case = Case(document, {"i": 16, "blocks": 2})
    with pytest.raises(VerificationError) as found:
        outcome_of(case)
    *_, (small, _) = shrinking(case, found.value)
    assert (small.document["compute"], small.dims) == ("y[i] = sigmoid(a[i])", {})
