"""Attention as Triton's and TileLang's kernels tile it: a block of queries by a block of keys."""

from collections.abc import Iterator, Mapping

from autotile.base.dtypes import FRACTAL
from autotile.base.integers import round_up
from autotile.search.consumers.consumer import NO_SPLIT, Fields, Form
from autotile.search.consumers.geometry import Geometry, Quantities

UB_PER_ELEMENT = 5
"""Of a step's scores and products. Each of two vector cores keeps its half of them twice in
float32 and once in 16 bits, as TileLang-ascend's flash_attn_bhsd.py does."""


def attention_form(queries: str, keys: str, usable_ub: int | str, own: Mapping[str, str]) -> Form:
    """For a tool that has these names for the two blocks, and its `own` further rules."""

    def fields(_: Geometry, dims: Quantities) -> Fields:
        return {queries: round_up(dims["queries"], FRACTAL), keys: dims["keys"]}

    def legend(geometry: Geometry, _: Quantities) -> Iterator[str]:
        sizes = geometry.constants
        yield "For {m} queries that share {n} keys, in each of {batch} heads.".format_map(sizes)
        if sizes["m_unit"] != 1:
            yield f"{queries} counts the {sizes['m_unit']} heads that share keys at each position."
        if sizes["m"] % FRACTAL or sizes["n"] % FRACTAL:
            yield "No block divides these lengths: the kernel must mask its last blocks."

    return Form(
        rules=NO_SPLIT
        | {
            f"queries % {FRACTAL} == 0 or queries >= m": f"{queries} is a multiple of {FRACTAL}",
            f"m % queries == 0 or m % {FRACTAL} > 0": f"{queries} divides the queries",
            f"n % keys == 0 or n % {FRACTAL} > 0": f"{keys} divides the keys",
            "4 * volume <= L0C": "a step's scores and products fit L0C",
            f"{UB_PER_ELEMENT} * volume <= {usable_ub}": "a step's scores and products fit UB",
            "l1_keys == keys": "L1 holds a whole block of keys",
            "bytes * ((queries + keys) * k + keys * (queries + width)) <= L1": "its blocks fit L1",
            **own,
        },
        candidates=dict.fromkeys(("queries", "keys", "l1_keys"), ("whole", "powers_of_two")),
        fields=fields,
        legend=legend,
    )
