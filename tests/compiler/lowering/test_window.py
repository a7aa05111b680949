"""Attention over a sliding window."""

import numpy as np

import autotile


def attention(queries, keys, **attrs):
    shapes = {"q": queries, "k": keys, "v": keys}
    inputs = {name: {"shape": [1, n, 1, 64], "dtype": "half"} for name, n in shapes.items()}
    document = {"op": "attention", "inputs": inputs, "attrs": {"causal": True, **attrs}}
    return autotile.compile(autotile.Workload.from_dict(document, target="ascend910b3"))


def test_each_query_sees_only_its_latest_keys():
    draw = np.random.default_rng(0).standard_normal
    q, k, v = (draw((1, n, 1, 64)).astype(np.float16) for n in (70, 300, 300))
    (got,) = attention(70, 300, window=33).run(q=q, k=k, v=v).values()
    age = np.arange(230, 300)[:, None] - np.arange(300)
    weights = np.exp(q[0, :, 0].astype(float) @ k[0, :, 0].T / 8) * ((age >= 0) & (age < 33))
    want = weights / weights.sum(1, keepdims=True) @ v[0, :, 0]
    np.testing.assert_allclose(got[0, :, 0], want, atol=0.01)


def test_blocks_before_the_window_are_skipped():
    assert attention(32768, 32768, window=512).time_us < attention(32768, 32768).time_us / 3
