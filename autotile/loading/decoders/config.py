"""What a `config.json` says of a decoder's sizes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from autotile.base import fields
from autotile.base.integers import ceil_div
from autotile.errors import InputError

MOST_LAYERS = 10_000


@dataclass(frozen=True)
class Experts:
    number: int
    chosen: int
    """By each token."""
    width: int
    layers: int
    renormalises: bool
    """Whether the chosen experts' weights are scaled to add up to 1."""


@dataclass(frozen=True)
class Decoder:
    layers: int
    hidden: int
    mlp_width: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    positions: int
    epsilon: float
    biased: frozenset[str]
    """The projections that add a bias."""
    norms_heads: bool
    window: int | None
    sliding_layers: int
    experts: Experts | None
    is_tied: bool

    @property
    def dense_layers(self) -> int:
        return self.layers - (self.experts.layers if self.experts else 0)

    def shard(self, cards: int) -> Decoder:
        """One card's part under tensor parallelism. Cards share a KV head where there are few."""

        def part(number: int, what: str) -> int:
            if number % cards:
                raise InputError(f"{cards} cards cannot share {what} of {number:,} evenly")
            return number // cards

        experts = self.experts
        return replace(
            self,
            heads=part(self.heads, "num_attention_heads"),
            kv_heads=part(self.kv_heads, "num_key_value_heads") if cards % self.kv_heads else 1,
            mlp_width=part(self.mlp_width, "intermediate_size") if self.dense_layers else 0,
            vocabulary=ceil_div(self.vocabulary, cards),
            experts=experts and replace(experts, width=part(experts.width, "an expert's width")),
        )


@dataclass(frozen=True)
class Architecture:
    name: str
    """Its class in `transformers`, less `ForCausalLM`."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    """For keys that a file may leave out. One that is missing here has no effect on the model."""
    biased: frozenset[str] = frozenset()
    norms_heads: bool = False
    has_experts: bool = False


_QKV = frozenset({"q_proj", "k_proj", "v_proj"})
_BIAS_KEYS = {
    "attention_bias": _QKV | {"o_proj"},
    "mlp_bias": frozenset({"gate_proj", "up_proj", "down_proj"}),
}
_COMMON = {
    "hidden_act": "silu",
    "rms_norm_eps": 1e-6,
    "max_position_embeddings": 32768,
    "tie_word_embeddings": False,
    "num_key_value_heads": None,
    "head_dim": None,
}
_QWEN = {"use_sliding_window": False, "sliding_window": 4096}
_QWEN_DENSE = _QWEN | {"max_window_layers": 28, "layer_types": None, "num_key_value_heads": 32}
_QWEN_SPARSE = {"decoder_sparse_step": 1, "mlp_only_layers": None, "norm_topk_prob": False}
_MISTRAL = {"num_key_value_heads": 8, "max_position_embeddings": 131072}

ARCHITECTURES = {
    "llama": Architecture(
        "Llama", {"attention_bias": False, "mlp_bias": False, "max_position_embeddings": 2048}
    ),
    "qwen2": Architecture("Qwen2", _QWEN_DENSE, biased=_QKV),
    "qwen3": Architecture(
        "Qwen3", _QWEN_DENSE | {"attention_bias": False, "head_dim": 128}, norms_heads=True
    ),
    "qwen3_moe": Architecture(
        "Qwen3Moe",
        _QWEN | _QWEN_SPARSE | {"attention_bias": False, "num_key_value_heads": 4},
        norms_heads=True,
        has_experts=True,
    ),
    "mistral": Architecture("Mistral", _MISTRAL | {"sliding_window": 4096}),
    "mixtral": Architecture(
        "Mixtral", _MISTRAL | {"sliding_window": None, "rms_norm_eps": 1e-5}, has_experts=True
    ),
}


def read_decoder(config: Mapping[str, object]) -> Decoder:
    architecture = _architecture(config)
    defaults = {**_COMMON, **architecture.defaults}
    options = {key: config.get(key, default) for key, default in defaults.items()}
    if (activation := options["hidden_act"]) not in ("silu", "swish"):
        raise InputError(f"hidden_act: {activation!r} is not supported, only silu")
    size, is_on = partial(_size, config), partial(_is_on, options)
    layers, heads = size("num_hidden_layers"), size("num_attention_heads")
    if layers > MOST_LAYERS:
        raise InputError(f"{layers:,} layers are more than the limit of {MOST_LAYERS:,}")
    kv_heads = fields.optional(options, "num_key_value_heads", fields.positive, heads)
    if heads % kv_heads:
        raise InputError(f"{kv_heads} heads of keys cannot be shared by {heads} of queries")
    hidden = size("hidden_size")
    head_size = fields.optional(options, "head_dim", fields.positive, hidden // heads)
    if head_size % 2 or not head_size:
        raise InputError(f"head_dim: rotary embeddings need an even size, got {head_size}")
    slides = "use_sliding_window" not in options or is_on("use_sliding_window")
    window = fields.optional(options, "sliding_window", fields.positive, None) if slides else None
    return Decoder(
        layers,
        hidden,
        size("intermediate_size"),
        heads,
        kv_heads,
        head_size,
        size("vocab_size"),
        fields.entry(options, "max_position_embeddings", fields.positive),
        fields.entry(options, "rms_norm_eps", fields.number),
        architecture.biased.union(*(names for key, names in _BIAS_KEYS.items() if is_on(key))),
        architecture.norms_heads,
        window,
        _sliding_layers(options, layers) if window else 0,
        _experts(config, options, layers) if architecture.has_experts else None,
        is_on("tie_word_embeddings"),
    )


def _architecture(config: Mapping[str, object]) -> Architecture:
    """A class that is named decides, since one `model_type` also has classifiers and encoders."""
    classes = {f"{one.name}ForCausalLM".lower(): one for one in ARCHITECTURES.values()}
    named = fields.optional(config, "architectures", lambda x: fields.sequence(x, fields.text), ())
    name = named[0] if named else fields.entry(config, "model_type", fields.text)
    if found := (classes if named else ARCHITECTURES).get(name.lower()):
        return found
    known = ", ".join(f"{one.name}ForCausalLM" for one in ARCHITECTURES.values())
    raise InputError(
        f"the architecture {name!r} is not supported; a config must be one of {known}. "
        "Any other model can be tuned from ONNX or from torch.export"
    )


def _size(config: Mapping[str, object], *spellings: str) -> int:
    for key in spellings:
        if config.get(key) is not None:
            return fields.entry(config, key, fields.positive)
    raise InputError(f"{spellings[0]!r} is missing")


def _is_on(options: Mapping[str, object], key: str) -> bool:
    return fields.optional(options, key, fields.boolean, False)


def _sliding_layers(options: Mapping[str, object], layers: int) -> int:
    kinds = fields.optional(options, "layer_types", lambda x: fields.sequence(x, fields.text), None)
    if kinds is not None:
        return kinds[:layers].count("sliding_attention")
    first = fields.optional(options, "max_window_layers", partial(fields.integer, least=0), 0)
    return max(layers - first, 0)


def _experts(config: Mapping[str, object], options: Mapping[str, object], layers: int) -> Experts:
    size = partial(_size, config)
    number, chosen = size("num_experts", "num_local_experts"), size("num_experts_per_tok")
    if chosen > number:
        raise InputError(f"num_experts_per_tok: {chosen} is more than the {number} experts")
    step = fields.optional(options, "decoder_sparse_step", fields.positive, 1)
    dense = fields.optional(
        options, "mlp_only_layers", lambda x: fields.sequence(x, fields.integer), ()
    )
    return Experts(
        number,
        chosen,
        size("moe_intermediate_size", "intermediate_size"),
        len(set(range(step - 1, layers, step)).difference(dense)),
        "norm_topk_prob" not in options or _is_on(options, "norm_topk_prob"),
    )
