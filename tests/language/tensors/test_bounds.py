import itertools
import random

import pytest

from autotile.base.dtypes import F32, I32
from autotile.errors import InputError
from autotile.language.tensors.nodes import Tensor
from autotile.language.tensors.parser import Output, parse


def is_accepted(expression, extent=50, shape=(100, 3)):
    inputs = [Tensor("x", (extent,), F32), Tensor("ids", (100,), I32), Tensor("m", (9, 9), F32)]
    try:
        parse(f"y[t, k] = {expression}", inputs, {"y": Output(shape)})
    except InputError as error:
        if "bounds" not in str(error):
            raise
        return False
    return True


@pytest.mark.parametrize(
    "expression",
    [
        "x[t // 2] + x[t % 50] + x[49 - k]",
        "x[t + k - 1] if 0 <= t + k - 1 < 50 else 0",
        "0 if t + k < 1 or t + k > 50 else x[t + k - 1]",
        "x[t] if not t >= 50 else x[t - 50]",
        "x[2 * t + 1] if t < 25 else 0",
        "x[t] if 3 * t < 149 else 0",
        "x[t] if t // 10 < 5 else 0",
        "x[k - 1] if k else 0",
        "x[k + 48] if k != 2 else 0",
        "x[(t - k) // 2] if (t - k) % 2 == 0 and t >= k else 0",
        "x[t % 50 - 1] if t % 50 > 0 else 0",
        "x[(t - 1) // 2] if t % 2 == 1 else 0",
        "x[t] if abs(t - k) <= 2 else 0",
        "x[t] if max(t, k) < 50 else 0",
        "t < 50 and x[t] > 0",
        "t >= 50 or x[t] > 0",
        "x[t] if t < 50 and x[t] > 0 else 0",
        "sum(x[t + j] for j in range(4) if t + j < 50)",
        "sum(x[t] for j in range(4)) if t < 50 else 0",
        "m[ids[t] + 1, k]",
    ],
)
def test_safe_reads_are_accepted(expression):
    assert is_accepted(expression)


@pytest.mark.parametrize(
    "expression",
    [
        "x[t]",
        "x[-1]",
        "x[t] if t <= 50 else 0",
        "0 if t < 50 else x[t]",
        "x[t] if t < 50 or k == 0 else 0",
        "x[t] if x[0] > 0 else 0",
        "x[t] > 0 and t < 50",
        "(x[t] if t < 50 else 0) + x[t]",
        "sum(x[t] for t in range(100)) if t < 50 else 0",
        "x[t] if abs(t) * 2 ** 26 < 50 else 0",
        "m[ids[t], t]",
        "x[ids[t + 1]]",
    ],
)
def test_unsafe_reads_are_refused(expression):
    assert not is_accepted(expression)


def test_the_proof_does_not_depend_on_size():
    shape = (2**24, 2**24)
    assert is_accepted("x[t - k] if t >= k else 0", 2**24, shape)
    assert not is_accepted("x[t - k] if t + 1 >= k else 0", 2**24, shape)


def test_the_refusal_gives_an_example():
    with pytest.raises(InputError, match=r"x\[i \+ 1\] is out of bounds.* i = 7 gives 8"):
        parse("y[i] = x[i] - x[i + 1]", [Tensor("x", (8,), F32)])


def test_the_verdict_is_that_of_trying_every_position():
    rng = random.Random(0)

    def index():
        affine = f"{rng.randint(-2, 3)} * t + {rng.randint(-2, 2)} * k + {rng.randint(-3, 6)}"
        divided = f"({affine}) {rng.choice(['//', '%'])} {rng.randint(2, 5)}"
        return rng.choice([affine, divided, f"{divided} + k"])

    def condition(levels):
        if not levels:
            side = rng.choice(["{}", "{}", "abs({})", "min({}, k)"]).format(index())
            return f"{side} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {rng.randint(0, 8)}"
        form = rng.choice(["({} and {})", "({} and {})", "({} or {})", "(not {})"])
        return form.format(condition(levels - 1), condition(levels - 1))

    verdicts = []
    for _ in range(300):
        subscript, guard = index(), condition(rng.randint(0, 2))
        safe = eval(f"lambda t, k: not ({guard}) or 0 <= {subscript} < 8")
        verdicts.append(all(itertools.starmap(safe, itertools.product(range(9), range(5)))))
        expression = f"x[{subscript}] if {guard} else 0"
        assert is_accepted(expression, 8, (9, 5)) == verdicts[-1], expression
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
