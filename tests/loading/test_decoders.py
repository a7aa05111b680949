"""Decoder models from their configs."""

import json
from collections import Counter

import numpy as np
import pytest
from commands import run

import autotile
from autotile.errors import InputError

SIZES = {"tokens": 24, "context": 200}
SMALL = {
    "hidden_size": 128,
    "intermediate_size": 352,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 1000,
    "torch_dtype": "bfloat16",
}
SPARSE = {"num_experts_per_tok": 2}
FAMILIES = {
    "llama": {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True},
    "qwen2": {"use_sliding_window": True, "sliding_window": 64, "max_window_layers": 2},
    "qwen3": {"head_dim": 64},
    "qwen3_moe": SPARSE | {"num_experts": 16, "moe_intermediate_size": 96, "mlp_only_layers": [1]},
    "mistral": {"sliding_window": 64},
    "mixtral": SPARSE | {"num_local_experts": 4},
}
INT8 = {"num_bits": 8, "type": "int"}


def config(family, **keys):
    return {"model_type": family} | SMALL | FAMILIES.get(family, {}) | keys


@pytest.fixture
def saved(tmp_path):
    def save(document):
        (tmp_path / "config.json").write_text(json.dumps(document))
        return tmp_path / "config.json"

    return save


def by_name(workloads, phase):
    return {
        name: workload
        for workload in workloads
        if workload.name.startswith(phase)
        for name in workload.name.partition("/")[2].split("+")
    }


def shapes(workload):
    return [tensor.shape for tensor in workload.inputs]


def weights(workloads, phase):
    """How often the step multiplies by weights of each shape, with or without a bias."""
    found = Counter()
    for one in workloads:
        if one.name.startswith(phase) and one.op.endswith("matmul"):
            found[one.inputs[1].shape, one.inputs[-1].name == "bias"] += one.count
    return found


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_products_are_those_of_transformers(family, saved, transformers):
    path = saved(config(family))
    model = transformers.AutoModelForCausalLM.from_config(
        own := transformers.AutoConfig.from_pretrained(path.parent)
    )
    named = dict(model.named_parameters(remove_duplicate=False))
    theirs = Counter(
        (tuple(weight.shape), name.replace(".weight", ".bias") in named.keys() - {name})
        for name, weight in named.items()
        if weight.dim() > 1 and "embed_tokens" not in name
    )
    ours = autotile.load(path, sizes=SIZES)
    assert weights(ours, "prefill") == weights(ours, "decode") == theirs
    own.save_pretrained(path.parent)
    assert autotile.load(path.parent, sizes=SIZES, dtype="bf16") == ours


def test_a_dense_layer_has_each_kernel_as_often_as_it_runs(saved):
    ops = Counter()
    for workload in autotile.load(saved(config("qwen3")), sizes=SIZES):
        ops[workload.op] += workload.count
    each_step = {"embedding": 3, "rms_norm": 7, "add_rms_norm": 6, "matmul": 22, "rope": 6}
    each_step |= {"scatter_rows": 6, "swiglu": 3, "argmax": 1}
    assert ops == {op: 2 * n for op, n in each_step.items()} | {
        "attention": 3,
        "paged_attention": 3,
    }


def test_cards_share_heads_widths_and_the_vocabulary(saved):
    step = by_name(autotile.load(saved(config("qwen2")), sizes=SIZES, tp=4, merged=True), "decode")
    assert shapes(step["qkv_proj"]) == [(24, 128), (96, 128), (96,)]
    assert shapes(step["o_proj"]) == [(24, 32), (128, 32)]
    assert shapes(step["gate_up_proj"])[1] == (176, 128)
    assert shapes(step["lm_head"])[1] == (250, 128)
    assert shapes(step["greedy"]) == [(24, 1000)]


def test_only_the_sliding_layers_see_a_window(saved):
    workloads = autotile.load(saved(config("qwen2")), sizes=SIZES)
    prefill, decode = by_name(workloads, "prefill"), by_name(workloads, "decode")
    assert (prefill["attention"].count, prefill["sliding_attention"].count) == (2, 1)
    assert prefill["sliding_attention"].attrs["window"] == 64
    assert decode["sliding_attention"].values["lengths"].to_spec() == 64
    unused = autotile.load(saved(config("qwen2", use_sliding_window=False)), sizes=SIZES)
    assert by_name(unused, "prefill")["attention"].count == 3


def test_sizes_that_are_not_given_are_ranges(saved):
    workloads = autotile.load(saved(config("mixtral", max_position_embeddings=4096)))
    prefill, decode = by_name(workloads, "prefill"), by_name(workloads, "decode")
    assert prefill["attention"].to_dict()["ranges"] == {"tokens": [1, 4096], "context": [1, 4096]}
    assert prefill["q_proj"].to_dict()["ranges"] == {"tokens": [1, 8192]}
    assert decode["experts.down_proj"].to_dict()["ranges"] == {"rows": [2, 512]}


def test_more_tokens_than_context_are_several_sequences(saved):
    step = by_name(autotile.load(saved(config("llama")), sizes=SIZES | {"tokens": 600}), "prefill")
    assert shapes(step["attention"])[0] == (3, 200, 4, 32)


@pytest.mark.parametrize(
    "keys",
    [
        {"quantize": "w8a8_dynamic"},
        {"quantization_config": {"quant_method": "w8a8_int8"}},
        {
            "quantization_config": {
                "config_groups": {"all": {"weights": INT8, "input_activations": INT8}}
            }
        },
    ],
)
def test_w8a8_comes_from_the_config_or_an_option(keys, saved):
    asked = autotile.load(saved(config("llama")), sizes=SIZES, quantization="W8A8")
    path = saved(config("llama", **keys))
    assert autotile.load(path, sizes=SIZES) == asked
    step = by_name(asked, "decode")
    assert (step["down_proj"].op, step["lm_head"].op) == ("quant_matmul", "matmul")
    plain = autotile.load(path, sizes=SIZES, quantization="none")
    assert by_name(plain, "decode")["down_proj"].op == "matmul"


@pytest.mark.parametrize(
    ("document", "options", "message"),
    [
        (config("gemma2"), {}, "architecture 'gemma2' is not supported"),
        (
            config("qwen2", architectures=["Qwen2ForRewardModel"]),
            {},
            "'Qwen2ForRewardModel' is not",
        ),
        (config("llama", hidden_size=None), {}, "'hidden_size' is missing"),
        (config("llama", hidden_act="gelu"), {}, "'gelu' is not supported"),
        (
            config("llama", quantization_config={"quant_method": "awq"}),
            {},
            "awq quantisation is not",
        ),
        (config("llama"), {"tp": 3}, "3 cards cannot share num_attention_heads of 4"),
        (config("llama"), {"tp": 0}, "tp: expected at least 1"),
        (config("llama"), {"sizes": {"token": 8}}, "did you mean 'tokens'"),
        (config("llama"), {"sizes": {"tokens": 0}}, "tokens: must be at least 1"),
        ({"op": "relu"}, {"tp": 2}, "only a decoder's config takes --tp"),
    ],
)
def test_refusals(document, options, message, saved):
    with pytest.raises(InputError, match=message):
        autotile.load(saved(document), **options)


def test_the_kernels_of_a_mixture_chain_to_its_result(saved):
    document = config("mixtral", torch_dtype="float16")
    step = by_name(autotile.load(saved(document), sizes=SIZES), "decode")

    def call(name, *arrays):
        kernel = autotile.compile(step[name], db=":memory:")
        names = [tensor.name for tensor in step[name].inputs]
        results = list(kernel.run(**dict(zip(names, arrays, strict=True))).values())
        return results if len(results) > 1 else results[0]

    draw = np.random.default_rng(0).standard_normal
    sizes = (24, 128), (4, 128), (4, 704, 128), (4, 128, 352)
    x, router, gate_up, down = ((draw(size) / 4).astype(np.float16) for size in sizes)
    scores, choices = call("router.top_k", call("router", x, router))
    ranks = call("sort.ranks", call("sort.one_hot", choices))
    ends = call("sort.ends", ranks[-1])
    places = call("sort.places", choices, ranks, ends)
    rows = call("sort.dispatch", np.zeros((48, 128), np.float16), x, places)
    rows = call("experts.act_fn", call("experts.gate_up_proj", rows, gate_up, ends))
    rows = call("experts.down_proj", rows, down, ends)
    got = call("experts.combine", rows, places, call("router.softmax", scores))

    logits = x.astype(float) @ router.T
    shares = np.exp(logits) * (logits >= np.sort(logits)[:, -2:-1])
    gate, up = np.split(np.einsum("th,enh->ten", x.astype(float), gate_up), 2, axis=-1)
    each = np.einsum("tef,ehf->teh", gate / (1 + np.exp(-gate)) * up, down)
    want = np.einsum("te,teh->th", shares / shares.sum(1, keepdims=True), each)
    np.testing.assert_allclose(got, want, atol=0.02)


@pytest.mark.slow
def test_tune_gives_a_total_for_each_phase_and_export_finds_the_winners(saved):
    options = saved(config("qwen3_moe")).parent, "--dim", "tokens=24", "--dim", "context=200"
    shown = run("tune", *options, "--tp", "2", "--trials", "2", "--jobs", "1").stdout
    assert "total of prefill" in shown
    assert "total of decode" in shown
    assert "untuned" not in shown
    assert json.loads(run("export", "dims", *options, "--tp", "2", "--json").stdout)


def test_weights_and_the_kv_cache_are_cold_and_activations_warm(saved):
    caches = {one.name: one.cache for one in autotile.load(saved(config("qwen3")), sizes=SIZES)}
    assert caches["decode/down_proj"] == {"a": "warm", "b": "cold"}
    assert caches["prefill/attention"] == "warm"
    attention = caches["decode/attention"]
    assert [attention[name] for name in ("q", "k_cache", "v_cache")] == ["warm", "cold", "cold"]
