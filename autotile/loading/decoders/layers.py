"""The kernels that one card runs in one step, under the names that `transformers` gives them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from autotile.base.dtypes import F32, I8, I32, I64, DType
from autotile.base.integers import ceil_div
from autotile.loading.decoders.config import Decoder
from autotile.loading.decoders.experts import Mixture
from autotile.loading.decoders.kernels import LayerKernel, Operand, indices
from autotile.loading.decoders.steps import (
    LONGEST_TIMED,
    DynamicSize,
    Extent,
    ServingStep,
    capped,
    most,
)
from autotile.loading.model import PREFILL

PAGE = 128
"""The keys in a page of the cache, as vLLM has them on Ascend chips."""
_SCALES = {"min": 0.001, "max": 0.02}
_WAVES = {"min": -1, "max": 1}

Counted: TypeAlias = Iterator[tuple[int, LayerKernel]]


@dataclass(frozen=True)
class Forward:
    decoder: Decoder
    """One card's shard."""
    step: ServingStep
    dtype: DType
    is_w8a8: bool
    merges: bool
    """Whether projections of one input are one product."""
    whole_vocabulary: int

    def kernels(self) -> Counted:
        """Each with how often it runs."""
        model = self.decoder
        yield 1, self._embedding()
        yield 2, self._rotary_rows()
        yield 1, self._norm("input_layernorm", self.step.tokens, model.hidden)
        yield from _times(model.layers, self._around_attention())
        yield model.layers - model.sliding_layers, self._attention("attention", None)
        yield model.sliding_layers, self._attention("sliding_attention", model.window)
        yield 2 * model.layers, self._add_and_norm()
        yield from _times(model.dense_layers, self._mlp())
        if experts := model.experts:
            mixture = Mixture(experts, model.hidden, self.step.tokens, self.dtype, self.is_w8a8)
            yield from _times(experts.layers, mixture.kernels())
        yield from _times(1, self._sampling())

    def _floats(self, *shape: Extent) -> Operand:
        return Operand(self.dtype, shape)

    def _embedding(self) -> LayerKernel:
        """A token of another card's part of the table is out of range, and so reads 0."""
        table = self._floats(self.decoder.vocabulary, self.decoder.hidden)
        return self._rows_of("embed_tokens", table, self.decoder.vocabulary)

    def _rotary_rows(self) -> LayerKernel:
        table = self._floats(positions := most(self.step.context), self.decoder.head_size // 2)
        return self._rows_of("rotary_emb", table, positions)

    def _rows_of(self, name: str, table: Operand, rows: int) -> LayerKernel:
        inputs = {"table": table, "ids": indices(I64, (self.step.tokens,), rows)}
        return LayerKernel(name, "embedding", inputs, compute="y[t, h] = table[ids[t], h]")

    def _norm(self, name: str, *shape: Extent) -> LayerKernel:
        inputs = {"x": self._floats(*shape), "gamma": self._floats(shape[-1])}
        return LayerKernel(name, "rms_norm", inputs, {"epsilon": self.decoder.epsilon})

    def _add_and_norm(self) -> LayerKernel:
        rows = self._floats(self.step.tokens, self.decoder.hidden)
        inputs = {"x": rows, "residual": rows, "gamma": self._floats(self.decoder.hidden)}
        return LayerKernel("add_norm", "add_rms_norm", inputs, {"epsilon": self.decoder.epsilon})

    def _projections(
        self, depth: int, widths: Mapping[str, int], merged: str = ""
    ) -> Iterator[LayerKernel]:
        """The products of one input."""
        rows, has_bias = self.step.tokens, not self.decoder.biased.isdisjoint(widths)
        if self.merges and merged:
            widths = {merged: sum(widths.values())}
        if self.is_w8a8:
            name = f"{next(iter(widths))}.quant"
            yield LayerKernel(name, "dynamic_quant", {"x": self._floats(rows, depth)})
        for name, width in widths.items():
            bias = {"bias": self._floats(width)} if has_bias else {}
            if not self.is_w8a8:
                yield self._matmul(name, rows, depth, width, bias)
                continue
            inputs = {
                "a": Operand(I8, (rows, depth)),
                "b": Operand(I8, (width, depth)),
                "row_scale": Operand(F32, (rows,), _SCALES),
                "column_scale": Operand(F32, (width,), _SCALES),
            }
            attrs = {"transpose_b": True, "out_dtype": self.dtype.value}
            yield LayerKernel(name, "quant_matmul", inputs | bias, attrs)

    def _matmul(
        self, name: str, rows: Extent, depth: int, width: int, bias: Mapping[str, Operand]
    ) -> LayerKernel:
        inputs = {"a": self._floats(rows, depth), "b": self._floats(width, depth), **bias}
        return LayerKernel(name, "matmul", inputs, {"transpose_b": True})

    def _around_attention(self) -> Iterator[LayerKernel]:
        model, tokens = self.decoder, self.step.tokens
        wide, narrow = model.heads * model.head_size, model.kv_heads * model.head_size
        widths = {"q_proj": wide, "k_proj": narrow, "v_proj": narrow}
        yield from self._projections(model.hidden, widths, "qkv_proj")
        wave = Operand(self.dtype, (tokens, model.head_size // 2), _WAVES)
        for name, heads in (("q", model.heads), ("k", model.kv_heads)):
            if model.norms_heads:
                yield self._norm(f"{name}_norm", tokens, heads, model.head_size)
            x = self._floats(tokens, heads, model.head_size)
            yield LayerKernel(f"{name}_rope", "rope", {"x": x, "cos": wave, "sin": wave})
        slots = max(self._pages() * PAGE, most(tokens))
        inputs = {
            "cache": self._floats(slots, model.kv_heads, model.head_size),
            "rows": self._floats(tokens, model.kv_heads, model.head_size),
            "slots": indices(I32, (tokens,), slots, distinct=True),
        }
        yield from (LayerKernel(f"{name}_cache", "scatter_rows", inputs) for name in "kv")
        yield from self._projections(wide, {"o_proj": model.hidden})

    def _pages(self) -> int:
        return most(self.step.sequences) * math.ceil(most(self.step.context) / PAGE)

    def _attention(self, name: str, window: int | None) -> LayerKernel:
        model, step = self.decoder, self.step
        if step.phase == PREFILL:
            keys = self._floats(step.sequences, step.context, model.kv_heads, model.head_size)
            q = self._floats(step.sequences, step.queries, model.heads, model.head_size)
            band = {"window": window} if window and window < most(step.context) else {}
            return LayerKernel(
                name, "attention", {"q": q, "k": keys, "v": keys}, {"causal": True, **band}
            )
        seen = capped(step.context, window) if window else step.context
        lengths: object = seen
        if isinstance(seen, DynamicSize):
            lengths = {"min": seen.least, "max": min(seen.most, LONGEST_TIMED)}
        cache = self._floats(self._pages(), PAGE, model.kv_heads, model.head_size)
        table = step.sequences, ceil_div(most(seen), PAGE)
        inputs = {
            "q": self._floats(step.sequences, model.heads, model.head_size),
            "k_cache": cache,
            "v_cache": cache,
            "pages": indices(I32, table, self._pages(), distinct=True),
            "lengths": Operand(I32, (step.sequences,), lengths),
        }
        return LayerKernel(name, "paged_attention", inputs)

    def _mlp(self) -> Iterator[LayerKernel]:
        tokens, hidden, width = self.step.tokens, self.decoder.hidden, self.decoder.mlp_width
        yield from self._projections(hidden, {"gate_proj": width, "up_proj": width}, "gate_up_proj")
        if self.merges:
            yield LayerKernel("act_fn", "swiglu", {"x": self._floats(tokens, 2 * width)})
        else:
            halves = dict.fromkeys(("gate", "up"), self._floats(tokens, width))
            gated = "y[t, f] = gate[t, f] * sigmoid(gate[t, f]) * up[t, f]"
            yield LayerKernel("act_fn", "swiglu", halves, compute=gated)
        yield from self._projections(width, {"down_proj": hidden})

    def _sampling(self) -> Iterator[LayerKernel]:
        """Only each sequence's last token needs logits. Every card gathers all of them."""
        model, rows = self.decoder, self.step.sequences
        yield self._matmul("lm_head", rows, model.hidden, model.vocabulary, {})
        yield LayerKernel("greedy", "argmax", {"x": self._floats(rows, self.whole_vocabulary)})


def _times(count: int, kernels: Iterable[LayerKernel]) -> Counted:
    return ((count, kernel) for kernel in kernels)
