"""The kernels of a mixture of experts: route the tokens, sort them by expert, multiply, combine."""

from collections.abc import Iterator
from dataclasses import dataclass

from autotile.base.dtypes import F32, I8, I32, DType
from autotile.loading.decoders.config import Experts
from autotile.loading.decoders.kernels import LayerKernel, Operand, indices
from autotile.loading.decoders.steps import DynamicSize, Extent, most

_SHARES = {"min": 0.01, "max": 1}


@dataclass(frozen=True)
class Mixture:
    experts: Experts
    hidden: int
    tokens: Extent
    dtype: DType
    is_w8a8: bool

    def kernels(self) -> Iterator[LayerKernel]:
        width = self.experts.width
        yield from self._routing()
        yield from self._sorting()
        yield from self._product("experts.gate_up_proj", self.hidden, 2 * width)
        yield LayerKernel("experts.act_fn", "swiglu", {"x": self._floats(self._rows, 2 * width)})
        yield from self._product("experts.down_proj", width, self.hidden)
        yield self._combining()

    @property
    def _rows(self) -> Extent:
        """One for each choice of each token."""
        tokens, chosen = self.tokens, self.experts.chosen
        if isinstance(tokens, DynamicSize):
            return DynamicSize("rows", tokens.least * chosen, tokens.most * chosen)
        return tokens * chosen

    @property
    def _sorted(self) -> Operand:
        """The buffer of all rows, in the order of their experts."""
        return self._floats(most(self._rows), self.hidden)

    @property
    def _places(self) -> Operand:
        return indices(I32, (self.tokens, self.experts.chosen), most(self._rows), distinct=True)

    def _floats(self, *shape: Extent) -> Operand:
        return Operand(self.dtype, shape)

    def _routing(self) -> Iterator[LayerKernel]:
        number, chosen = self.experts.number, self.experts.chosen
        inputs = {
            "a": self._floats(self.tokens, self.hidden),
            "b": self._floats(number, self.hidden),
        }
        yield LayerKernel("router", "matmul", inputs, {"transpose_b": True, "out_dtype": F32.value})
        scores = {"x": Operand(F32, (self.tokens, number))}
        yield LayerKernel("router.top_k", "top_k", scores, {"k": chosen})
        # To renormalise the chosen shares of a softmax is to take the softmax of the chosen scores.
        if self.experts.renormalises:
            scores = {"x": Operand(F32, (self.tokens, chosen))}
        yield LayerKernel("router.softmax", "softmax", scores)

    def _sorting(self) -> Iterator[LayerKernel]:
        """A counting sort. Each expert's rows are filled from their end."""
        tokens, number, chosen = self.tokens, self.experts.number, self.experts.chosen
        choices, counts = indices(I32, (tokens, chosen), number), indices(I32, (tokens, number), 2)
        ends = indices(I32, (number,), most(self._rows))
        yield LayerKernel(
            "sort.one_hot",
            "one_hot",
            {"choices": choices},
            compute=f"y[t, e] = sum(1 if choices[t, c] == e else 0 for c in range({chosen}))",
            outputs={"y": Operand(I32, counts.shape)},
        )
        yield LayerKernel("sort.ranks", "cumsum", {"x": counts}, {"axis": 0})
        yield LayerKernel("sort.ends", "cumsum", {"x": ends})
        yield LayerKernel(
            "sort.places",
            "places",
            {"choices": choices, "ranks": counts, "ends": ends},
            compute="y[t, c] = sum(ends[e] - ranks[t, e] if choices[t, c] == e else 0 "
            f"for e in range({number}))",
        )
        yield LayerKernel(
            "sort.dispatch",
            "dispatch",
            {"rows": self._sorted, "x": self._floats(tokens, self.hidden), "places": self._places},
            compute="y[places[t, c], h] = x[t, h]",
            outputs={"y": self._sorted},
            overwrites="rows",
        )

    def _product(self, name: str, depth: int, width: int) -> Iterator[LayerKernel]:
        rows, number, dtype = self._rows, self.experts.number, I8 if self.is_w8a8 else self.dtype
        if self.is_w8a8:
            yield LayerKernel(f"{name}.quant", "dynamic_quant", {"x": self._floats(rows, depth)})
        inputs = {
            "x": Operand(dtype, (rows, depth)),
            "w": Operand(dtype, (number, width, depth)),
            "ends": Operand(I32, (number,)),
        }
        yield LayerKernel(name, "grouped_matmul", inputs, {"transpose_b": True})
        if self.is_w8a8:
            inputs = {
                "sums": Operand(I32, (rows, width)),
                "row_scale": Operand(F32, (rows,), _SHARES),
                "column_scale": Operand(F32, (number, width), _SHARES),
                "expert": indices(I32, (rows,), number),
            }
            yield LayerKernel(
                f"{name}.dequant",
                "dequant",
                inputs,
                compute="y[r, n] = sums[r, n] * row_scale[r] * column_scale[expert[r], n]",
                outputs={"y": self._floats(rows, width)},
            )

    def _combining(self) -> LayerKernel:
        shares = Operand(F32, (self.tokens, self.experts.chosen), _SHARES)
        return LayerKernel(
            "experts.combine",
            "combine",
            {"rows": self._sorted, "places": self._places, "shares": shares},
            compute="y[t, h] = sum(shares[t, c] * rows[places[t, c], h] "
            f"for c in range({self.experts.chosen}))",
        )
